"""A model's guesses beside the right answers, and the metrics that compare them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.base import is_classifier

_SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)  # as in scikit-learn's log loss


class Predictions(NamedTuple):
    """Rows to score. A class is given as its position, and a guess as its probability."""

    y_true: NDArray[Any]
    y_pred: NDArray[Any]
    weights: NDArray[np.float64] | None = None

    @property
    def has_classes(self) -> bool:
        return self.y_pred.ndim == 2

    def mean(self, values: NDArray[Any]) -> float:
        """The weighted mean of one value a row; NaN if no row has any weight."""
        if self.weights is not None and not self.weights.any():
            return math.nan
        return float(np.average(values, weights=self.weights))

    def naive(self) -> "Predictions":
        """The same rows, guessed by their mean or by the share of each class."""
        constant: Any = self.mean(self.y_true)
        if self.has_classes:
            totals = np.bincount(self.y_true, self.weights, self.y_pred.shape[1])
            constant = totals / (totals.sum() or 1)
        return self._replace(y_pred=np.broadcast_to(constant, self.y_pred.shape))

    def measure(self, metric: str) -> float:
        """One of `METRICS`, or NaN if these rows do not define it."""
        return METRICS[metric].formula(self)

    def beside_naive(
        self, first: str | None = None, *, has_probabilities: bool = True
    ) -> dict[str, tuple[float, float]]:
        """`first` and the usual metrics, if defined: of these guesses, and of the naive ones."""
        usual = ["rmse", "mae", "r2"]
        if self.has_classes:
            usual = ["accuracy", "log_loss", *["roc_auc"] * (self.y_pred.shape[1] == 2)]
        naive, found = self.naive(), {}
        for metric in dict.fromkeys(filter(None, [first, *usual])):
            is_possible = has_probabilities or metric not in ("log_loss", "roc_auc")
            if is_possible and math.isfinite(value := self.measure(metric)):
                found[metric] = value, naive.measure(metric)
        return found


def predict_response(model: Any, X: Any) -> NDArray[np.float64]:
    """Values, or each class's probability: 0 or 1 if the model has none."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    predicted = np.asarray(model.predict(X))
    return (predicted[:, None] == model.classes_) * 1.0 if is_classifier(model) else predicted


def covered(guesses: NDArray[np.float64]) -> NDArray[np.intp]:
    """The rows that have an out-of-fold guess."""
    return np.flatnonzero(~np.isnan(guesses.reshape(len(guesses), -1)).any(axis=1))


def _rmse(answers: Predictions) -> float:
    errors = answers.y_true - answers.y_pred
    unit = float(np.abs(errors).max()) or 1.0  # squares of the errors themselves may overflow
    return unit * math.sqrt(answers.mean((errors / unit) ** 2))


def _mae(answers: Predictions) -> float:
    return answers.mean(np.abs(answers.y_true - answers.y_pred))


def _r2(answers: Predictions) -> float:
    spread = _rmse(answers.naive())
    return 1 - (_rmse(answers) / spread) ** 2 if spread and np.ptp(answers.y_true) else math.nan


def _accuracy(answers: Predictions) -> float:
    return answers.mean(answers.y_pred.argmax(axis=1) == answers.y_true)


def _log_loss(answers: Predictions) -> float:
    of_truth = answers.y_pred[np.arange(len(answers.y_true)), answers.y_true]
    return answers.mean(-np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY)))


def _roc_auc(answers: Predictions) -> float:
    truth, shares, weights = answers
    if len(present := _classes_present(answers)) < 2:
        return math.nan
    positives = [1] if shares.shape[1] == 2 else present
    areas = [
        metrics.roc_auc_score(truth == k, shares[:, k], sample_weight=weights) for k in positives
    ]
    return float(np.mean(areas))


def _mean_over_classes(per_class: Callable[..., Any]) -> Callable[[Predictions], float]:
    def formula(answers: Predictions) -> float:
        truth, shares, weights = answers
        if not len(present := _classes_present(answers)):
            return math.nan
        settings = {"average": "macro", "sample_weight": weights, "zero_division": 0}
        return float(per_class(truth, shares.argmax(axis=1), labels=present, **settings))

    return formula


def _classes_present(answers: Predictions) -> NDArray[np.intp]:
    return np.flatnonzero(np.bincount(answers.y_true, answers.weights))


class Metric(NamedTuple):
    """`scorer` is scikit-learn's name for it."""

    title: str
    scorer: str
    formula: Callable[[Predictions], float]

    @property
    def better(self) -> str:
        return "lower" if self.scorer.startswith("neg_") else "higher"


METRICS = {
    "accuracy": Metric("accuracy", "accuracy", _accuracy),
    "balanced_accuracy": Metric(
        "balanced accuracy", "balanced_accuracy", _mean_over_classes(metrics.recall_score)
    ),
    "f1": Metric("F1", "f1_macro", _mean_over_classes(metrics.f1_score)),
    "log_loss": Metric("log loss", "neg_log_loss", _log_loss),
    "roc_auc": Metric("ROC AUC", "roc_auc_ovr", _roc_auc),
    "rmse": Metric("RMSE", "neg_root_mean_squared_error", _rmse),
    "mae": Metric("MAE", "neg_mean_absolute_error", _mae),
    "r2": Metric("R²", "r2", _r2),
}
