"""A model's scores beside those of a constant baseline."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.cli.arguments.choices import TaskType
from adastack.cli.messages import note, show
from adastack.cli.results.decision import Decision, mean_cost
from adastack.validation.decisions import has_rare_class, with_classes_swapped
from adastack.validation.metrics import METRICS, Predictions

COST = "cost"
_OF_RARE_EVENTS = (
    *("average_precision", "roc_auc", "log_loss"),
    *("precision", "recall", "binary_f1", "accuracy"),
)


@dataclass(frozen=True)
class Scores:
    task: TaskType
    method: str
    n_rows: int
    model: dict[str, float]
    baseline: dict[str, float]
    naive_prediction: str
    coverage: dict[float, float]
    """For each predicted quantile, the share of the rows at or below it."""

    def as_json(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "validation": self.method,
            "rows_scored": self.n_rows,
            "scores": self.model,
            "baseline": self.baseline,
            **({"coverage": self.coverage} if self.coverage else {}),
        }


def score(
    predictions: Predictions,
    method: str,
    first: str | None = None,
    *,
    has_probabilities: bool = True,
    labels: NDArray[Any] | None = None,
    exposure: NDArray[np.float64] | None = None,
    decision: Decision | None = None,
) -> Scores:
    """The usual metrics that these rows allow, with `first` first.

    `labels` are the positions of the predicted classes, if those may not be the likeliest. With an
    `exposure`, the predictions are of rates, and their weights include it. Totals are then scored.
    """
    decision, pairs, usual = decision or Decision(), {}, None
    if predictions.has_classes:
        likeliest = predictions.y_pred.argmax(axis=1)
        labels = likeliest if labels is None else labels
        if decision.costs:
            pairs[COST] = _costs(predictions, labels, decision.costs)
        totals = np.bincount(predictions.y_true, predictions.weights, 2)
        if decision.positive is not None and (
            has_rare_class(totals) or (labels != likeliest).any()
        ):
            usual = _OF_RARE_EVENTS
        if decision.positive == 0:
            predictions, labels = with_classes_swapped(predictions, labels)
    naive, naive_prediction = predictions.naive(), predictions.naive_prediction
    if exposure is not None:
        predictions, naive = _totals(predictions, exposure), _totals(naive, exposure)
        naive_prediction += " of the rate, and the exposure"
    pairs |= predictions.beside_naive(
        first, has_probabilities=has_probabilities, labels=labels, naive=naive, usual=usual or ()
    )
    if first and first not in pairs:
        is_undefined = has_probabilities or not predictions.has_classes
        cause = "these rows do not define it" if is_undefined else "it takes probabilities"
        note(f"There is no {first} to show: {cause}.")
    names = sorted(pairs, key=lambda name: name != first)
    model, baseline = ({name: pairs[name][side] for name in names} for side in (0, 1))
    task = TaskType.CLASSIFICATION if predictions.has_classes else TaskType.REGRESSION
    n_rows, coverage = len(predictions.y_true), predictions.coverage()
    return Scores(task, method, n_rows, model, baseline, naive_prediction, coverage)


def _costs(
    predictions: Predictions, labels: NDArray[Any], costs: tuple[float, ...]
) -> tuple[float, float]:
    """The mean cost of these labels, and that of always predicting the class that costs least."""
    y_true, _, weights, _ = predictions
    always = np.bincount(y_true, weights, len(costs)) * costs
    model, baseline = (
        mean_cost(y_true, each, labels=range(len(costs)), costs=costs, sample_weight=weights)
        for each in (labels, np.array(always.argmax()))
    )
    return model, baseline


def _totals(rates: Predictions, exposure: NDArray[np.float64]) -> Predictions:
    assert rates.weights is not None
    weights = np.divide(rates.weights, exposure, out=np.zeros(len(exposure)), where=exposure > 0)
    return Predictions(rates.y_true * exposure, (rates.y_pred.T * exposure).T, weights, rates.loss)


def show_scores(scores: Scores, label: str = "Score") -> None:
    show(label, scores.method)
    show("", f"{'':<18}{'model':>11}{'baseline':>11}")
    for metric, value in scores.model.items():
        cells = "".join(f"{_format_score(each):>11}" for each in (value, scores.baseline[metric]))
        better = "lower" if metric == COST else METRICS[metric].better
        show("", f"{metric:<18}{cells}   {better} is better")
    if {"f1", "binary_f1"} <= scores.model.keys():
        show("", "f1 is the mean over both classes, and binary_f1 that of the positive one.")
    for quantile, share in scores.coverage.items():
        show("", f"{share:.1%} of the rows are at or below their quantile {quantile:g}.")
    show("", f"The baseline knows only {scores.naive_prediction}.")


def _format_score(value: float) -> str:
    if 1e4 <= abs(value) < 1e8:
        return f"{value:,.0f}"
    return f"{value:#.4g}".rstrip(".") if value else "0"
