"""The page that `fit --report` writes."""

from pathlib import Path

from adastack.cli.arguments.choices import MetricName
from adastack.cli.messages import note
from adastack.cli.training.data import TrainingData
from adastack.cli.training.models import Trained
from adastack.report import Evidence, write_page


def write_report(
    trained: Trained, data: TrainingData, metric: MetricName | None, path: Path
) -> None:
    """It judges the model by the held-back predictions that gave the printed score."""
    evidence = Evidence(trained.predictions, trained.tested, trained.scores.method, metric)
    model, target = trained.estimator, data.target
    write_page(model, data.X, target.y, evidence, target.name, path, data.row_word, data.lines)
    note(f"Wrote the report to {path}.")
