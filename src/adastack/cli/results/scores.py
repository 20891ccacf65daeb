"""A model's scores beside those of a constant baseline."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.cli.arguments.choices import MetricName, TaskType
from adastack.cli.messages import note, show
from adastack.validation.metrics import METRICS, Predictions


@dataclass(frozen=True)
class Scores:
    task: TaskType
    method: str
    n_rows: int
    model: dict[str, float]
    baseline: dict[str, float]

    def as_json(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "validation": self.method,
            "rows_scored": self.n_rows,
            "scores": self.model,
            "baseline": self.baseline,
        }


def score(
    predictions: Predictions,
    method: str,
    first: MetricName | None = None,
    *,
    has_probabilities: bool = True,
    labels: NDArray[np.intp] | None = None,
) -> Scores:
    """The usual metrics that these rows allow, with `first` first.

    `labels` are the positions of the predicted classes, if those may not be the likeliest.
    """
    pairs = predictions.beside_naive(first, has_probabilities=has_probabilities)
    if labels is not None:
        decided = predictions._replace(
            y_pred=labels[:, None] == np.arange(predictions.y_pred.shape[1])
        )
        for name in pairs.keys() & {
            MetricName.ACCURACY,
            MetricName.BALANCED_ACCURACY,
            MetricName.F1,
        }:
            pairs[name] = decided.measure(name), pairs[name][1]
    if first and first not in pairs:
        cause = "these rows do not define it" if has_probabilities else "it takes probabilities"
        note(f"There is no {first} to show: {cause}.")
    model, baseline = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
    task = TaskType.CLASSIFICATION if predictions.has_classes else TaskType.REGRESSION
    return Scores(task, method, len(predictions.y_true), model, baseline)


def show_scores(scores: Scores) -> None:
    show("Score", scores.method)
    show("", f"{'':<18}{'model':>11}{'baseline':>11}")
    for metric, value in scores.model.items():
        cells = "".join(f"{_format_score(each):>11}" for each in (value, scores.baseline[metric]))
        show("", f"{metric:<18}{cells}   {METRICS[metric].better} is better")
    naive = "the mean" if scores.task == TaskType.REGRESSION else "the share of each class"
    show("", f"The baseline knows only {naive}.")


def _format_score(value: float) -> str:
    if 1e4 <= abs(value) < 1e8:
        return f"{value:,.0f}"
    return f"{value:#.4g}".rstrip(".") if value else "0"
