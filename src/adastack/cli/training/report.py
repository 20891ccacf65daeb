"""The page that `fit --report` writes."""

from pathlib import Path

from adastack.cli.arguments.choices import MetricName
from adastack.cli.messages import note
from adastack.cli.results.scores import COST
from adastack.cli.training.data import TrainingData
from adastack.cli.training.models import OF_TOTALS, Trained
from adastack.report import Evaluation, write_page
from adastack.validation.metrics import tuned_metric


def write_report(
    trained: Trained, data: TrainingData, metric: MetricName | None, path: Path
) -> None:
    """It judges the model by the held-back predictions that gave the printed score."""
    model, target = trained.estimator, data.target
    method = trained.scores.method.replace(OF_TOTALS, ", of the rates")
    positive, scores = trained.decision.positive, trained.scores
    evaluation = Evaluation(
        trained.predictions,
        trained.tested,
        method,
        metric or tuned_metric(model),
        trained.labels,
        positive,
        metric_class=1 if positive is None else positive,
        cost=(scores.model[COST], scores.baseline[COST]) if trained.decision.costs else None,
    )
    write_page(
        model,
        data.X,
        target.y,
        evaluation,
        target.title,
        path,
        data.row_word,
        data.lines,
        sample_weight=data.weights,
        groups=data.groups,
    )
    note(f"Wrote the report to {path}.")
