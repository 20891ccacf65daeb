"""A model's scores beside those of a naive guess."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from adastack.cli.choices import Metric, Task
from adastack.cli.messages import show

SCORING = {
    Metric.ACCURACY: "accuracy",
    Metric.BALANCED_ACCURACY: "balanced_accuracy",
    Metric.F1: "f1_macro",
    Metric.LOG_LOSS: "neg_log_loss",
    Metric.ROC_AUC: "roc_auc_ovr",
    Metric.RMSE: "neg_root_mean_squared_error",
    Metric.MAE: "neg_mean_absolute_error",
    Metric.R2: "r2",
}
"""scikit-learn's name for each metric."""

_USUAL = {
    Task.CLASSIFICATION: [Metric.ACCURACY, Metric.LOG_LOSS, Metric.ROC_AUC],
    Task.REGRESSION: [Metric.RMSE, Metric.MAE, Metric.R2],
}
_LOWER_IS_BETTER = (Metric.LOG_LOSS, Metric.RMSE, Metric.MAE)
_SMALLEST_PROBABILITY = 1e-15


class Answers(NamedTuple):
    """Rows to score. A class is given as its position, and a guess as its probability."""

    truth: NDArray[Any]
    guess: NDArray[Any]
    weights: NDArray[np.float64] | None = None

    @property
    def task(self) -> Task:
        return Task.CLASSIFICATION if self.guess.ndim == 2 else Task.REGRESSION


@dataclass(frozen=True)
class Scores:
    task: Task
    method: str
    n_rows: int
    model: dict[Metric, float]
    baseline: dict[Metric, float]

    def as_json(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "validation": self.method,
            "rows_scored": self.n_rows,
            "scores": self.model,
            "baseline": self.baseline,
        }


def score(
    answers: Answers, method: str, first: Metric | None = None, *, has_probabilities: bool = True
) -> Scores:
    """The usual metrics that these rows allow, with `first` first."""
    naive = answers._replace(guess=np.broadcast_to(_constant(answers), answers.guess.shape))
    model, baseline = {}, {}
    for metric in dict.fromkeys([first, *_USUAL[answers.task]]):
        if metric is None or (
            metric in (Metric.LOG_LOSS, Metric.ROC_AUC) and not has_probabilities
        ):
            continue
        if metric == Metric.ROC_AUC and metric != first and answers.guess.shape[1] > 2:
            continue
        if math.isfinite(value := _measure(metric, *answers)):
            model[metric], baseline[metric] = value, _measure(metric, *naive)
    return Scores(answers.task, method, len(answers.truth), model, baseline)


def show_scores(scores: Scores) -> None:
    show("Score", scores.method)
    show("", f"{'':<18}{'model':>11}{'baseline':>11}")
    for metric, value in scores.model.items():
        better = "lower" if metric in _LOWER_IS_BETTER else "higher"
        figures = "".join(f"{_figure(each):>11}" for each in (value, scores.baseline[metric]))
        show("", f"{metric:<18}{figures}   {better} is better")
    naive = "the mean" if scores.task == Task.REGRESSION else "the share of each class"
    show("", f"The baseline knows only {naive}.")


def _figure(value: float) -> str:
    if 1e4 <= abs(value) < 1e8:
        return f"{value:,.0f}"
    return f"{value:#.4g}".rstrip(".") if value else "0"


def _constant(answers: Answers) -> Any:
    truth, guess, weights = answers
    if answers.task == Task.REGRESSION:
        return np.average(truth, weights=weights)
    totals = np.bincount(truth, weights, minlength=guess.shape[1])
    return totals / totals.sum()


def _measure(metric: Metric, truth: NDArray[Any], guess: NDArray[Any], weights: Any) -> float:
    """NaN where these rows do not define the metric."""

    def mean(values: NDArray[Any]) -> float:
        return float(np.average(values, weights=weights))

    match metric:
        case Metric.RMSE:
            return math.sqrt(mean((truth - guess) ** 2))
        case Metric.MAE:
            return mean(np.abs(truth - guess))
        case Metric.R2:
            spread = mean((truth - mean(truth)) ** 2)
            return 1 - mean((truth - guess) ** 2) / spread if spread else math.nan
        case Metric.ACCURACY:
            return mean(guess.argmax(axis=1) == truth)
        case Metric.LOG_LOSS:
            of_truth = guess[np.arange(len(truth)), truth]
            return mean(-np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY)))
    present = np.flatnonzero(np.bincount(truth, weights))
    if metric == Metric.ROC_AUC:
        if len(present) < 2:
            return math.nan
        positives = [1] if guess.shape[1] == 2 else present
        areas = [
            metrics.roc_auc_score(truth == k, guess[:, k], sample_weight=weights) for k in positives
        ]
        return float(np.mean(areas))
    per_class = metrics.f1_score if metric == Metric.F1 else metrics.recall_score
    chosen = guess.argmax(axis=1)
    return float(
        per_class(
            truth, chosen, labels=present, average="macro", sample_weight=weights, zero_division=0
        )
    )
