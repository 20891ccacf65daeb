"""A model's predictions beside the true targets, and the metrics that compare them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.base import is_classifier

_SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)  # as in scikit-learn's log loss


class Predictions(NamedTuple):
    """Rows to score. For classes, `y_true` holds codes and `y_pred` each class's probability."""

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
        """The same rows, predicted by their mean or by the share of each class."""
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
        """`first` and the usual metrics, if defined: of these predictions, and of naive ones."""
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


def covered(predictions: NDArray[np.float64]) -> NDArray[np.intp]:
    """The rows that have an out-of-fold prediction."""
    return np.flatnonzero(~np.isnan(predictions.reshape(len(predictions), -1)).any(axis=1))


def _rmse(predictions: Predictions) -> float:
    errors = predictions.y_true - predictions.y_pred
    scale = float(np.abs(errors).max()) or 1.0  # squares of the errors themselves may overflow
    return scale * math.sqrt(predictions.mean((errors / scale) ** 2))


def _mae(predictions: Predictions) -> float:
    return predictions.mean(np.abs(predictions.y_true - predictions.y_pred))


def _r2(predictions: Predictions) -> float:
    spread = _rmse(predictions.naive())
    return (
        1 - (_rmse(predictions) / spread) ** 2
        if spread and np.ptp(predictions.y_true)
        else math.nan
    )


def _accuracy(predictions: Predictions) -> float:
    return predictions.mean(predictions.y_pred.argmax(axis=1) == predictions.y_true)


def _log_loss(predictions: Predictions) -> float:
    of_true_class = predictions.y_pred[np.arange(len(predictions.y_true)), predictions.y_true]
    return predictions.mean(-np.log(np.maximum(of_true_class, _SMALLEST_PROBABILITY)))


def _roc_auc(predictions: Predictions) -> float:
    y_true, y_pred, weights = predictions
    if len(present := _classes_present(predictions)) < 2:
        return math.nan
    positives = [1] if y_pred.shape[1] == 2 else present
    areas = [
        metrics.roc_auc_score(y_true == k, y_pred[:, k], sample_weight=weights) for k in positives
    ]
    return float(np.mean(areas))


def _mean_over_classes(per_class: Callable[..., Any]) -> Callable[[Predictions], float]:
    def formula(predictions: Predictions) -> float:
        y_true, y_pred, weights = predictions
        if not len(present := _classes_present(predictions)):
            return math.nan
        settings = {"average": "macro", "sample_weight": weights, "zero_division": 0}
        return float(per_class(y_true, y_pred.argmax(axis=1), labels=present, **settings))

    return formula


def _classes_present(predictions: Predictions) -> NDArray[np.intp]:
    return np.flatnonzero(np.bincount(predictions.y_true, predictions.weights))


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
