"""The page that `fit --report` writes."""

from pathlib import Path

from adastack.cli.messages import note
from adastack.cli.training.data import TrainingData
from adastack.cli.training.models import Trained
from adastack.explain.page import Evidence, write_page
from adastack.explain.scoring import Answers


def write_report(trained: Trained, data: TrainingData, path: Path) -> None:
    """It judges the model by the held-back predictions that gave the printed score."""
    evidence = Evidence(Answers(*trained.answers), trained.tested, trained.scores.method)
    model, target = trained.estimator, data.target
    write_page(model, data.X, target.y, evidence, target.name, path, data.row_word, data.lines)
    note(f"Wrote the report to {path}.")
