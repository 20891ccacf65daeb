"""A model's predictions beside the true targets, and the metrics that compare them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.base import is_classifier

from adastack.columns import encode_known_labels
from adastack.losses import (
    REGRESSION_LOSSES,
    HuberLoss,
    Loss,
    MultiQuantileLoss,
    TweedieLoss,
    quantiles_of,
    regression_loss,
)
from adastack.validation.scorers import metric_of

_SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)  # as in scikit-learn's log loss
_SMALLEST_MEAN = 1e-100  # keeps the deviance of a prediction of 0 finite
_DEVIANCES = {1.0: "poisson_deviance", 2.0: "gamma_deviance"}


class Predictions(NamedTuple):
    """Rows to score. For classes, `y_true` holds codes and `y_pred` each class's probability.

    `loss` is what a regressor minimises, from `loss_of`. If that has several quantiles, `y_pred`
    has a column for each.
    """

    y_true: NDArray[Any]
    y_pred: NDArray[Any]
    weights: NDArray[np.float64] | None = None
    loss: Loss | None = None

    @property
    def has_classes(self) -> bool:
        return self.y_pred.ndim == 2 and not self.quantiles

    @property
    def quantiles(self) -> tuple[float, ...]:
        """The quantiles that are predicted: none for a mean or for classes."""
        return quantiles_of(self.loss)

    @property
    def by_quantile(self) -> NDArray[Any]:
        """A regressor's `y_pred`, of shape (rows, quantiles), or (rows, 1) for a mean."""
        return self.y_pred.reshape(len(self.y_pred), -1)

    @property
    def central(self) -> NDArray[Any]:
        """A regressor's one prediction for each row: of several quantiles, the most central."""
        return self.by_quantile[:, most_central(self.quantiles)]

    @property
    def own_metric(self) -> str:
        """The one of `METRICS` that the model's loss stands for."""
        if self.has_classes:
            return "log_loss"
        if isinstance(self.loss, TweedieLoss):
            return _DEVIANCES.get(self.loss.power, "tweedie_deviance")
        if self.quantiles == (0.5,) or isinstance(self.loss, HuberLoss):
            return "mae"
        return "pinball_loss" if self.quantiles else "rmse"

    @property
    def naive_prediction(self) -> str:
        """What `naive` predicts, in words."""
        if self.has_classes:
            return "the share of each class"
        if self.quantiles in ((), (0.5,)):
            return "the median" if self.quantiles else "the mean"
        return "the overall quantile" + "s" * (len(self.quantiles) > 1)

    @property
    def usual_metrics(self) -> list[str]:
        if self.has_classes:
            return ["accuracy", "log_loss", *["roc_auc"] * (self.y_pred.shape[1] == 2)]
        if self.own_metric == "pinball_loss":  # a quantile is meant to be off centre
            return [self.own_metric]
        return [self.own_metric, "rmse", "mae", "r2"]

    def with_labels(self, labels: NDArray[Any] | None) -> "Predictions":
        """The same rows, predicted with certainty to be of these classes, if any are given."""
        if labels is None:
            return self
        return self._replace(y_pred=labels[:, None] == np.arange(self.y_pred.shape[1]))

    def take(self, rows: NDArray[Any]) -> "Predictions":
        weights = None if self.weights is None else self.weights[rows]
        return Predictions(self.y_true[rows], self.y_pred[rows], weights, self.loss)

    def mean(self, values: NDArray[Any]) -> float:
        """The weighted mean of one value a row; NaN if no row has any weight."""
        if self.weights is not None and not self.weights.any():
            return math.nan
        return float(np.average(values, weights=self.weights))

    def naive(self) -> "Predictions":
        """The same rows, predicted by their mean, their quantiles or the share of each class."""
        constant: Any = self.mean(self.y_true)
        if self.loss and self.quantiles:
            weights = np.ones(len(self.y_true)) if self.weights is None else self.weights
            constant = self.loss.target_summary(self.y_true.astype(np.float64), weights)
        if self.has_classes:
            totals = np.bincount(self.y_true, self.weights, self.y_pred.shape[1])
            constant = totals / (totals.sum() or 1)
        return self._replace(y_pred=np.broadcast_to(constant, self.y_pred.shape))

    def measure(self, metric: str) -> float:
        """One of `METRICS`, or NaN if these rows do not define it."""
        if len(self.quantiles) > 1 and metric != "pinball_loss":
            return math.nan
        return METRICS[metric].formula(self)

    def defined_metric(self) -> str:
        """`own_metric`, or RMSE if a target is outside the range of the model's deviance."""
        is_outside = isinstance(self.loss, TweedieLoss) and math.isnan(_deviance(self))
        return "rmse" if is_outside else self.own_metric

    def coverage(self) -> dict[float, float]:
        """For each of `quantiles`, the share of rows whose target is at most its prediction."""
        return {
            quantile: self.mean(self.y_true <= self.by_quantile[:, column])
            for column, quantile in enumerate(self.quantiles)
        }

    def beside_naive(
        self,
        first: str | None = None,
        *,
        has_probabilities: bool = True,
        labels: NDArray[Any] | None = None,
        naive: "Predictions | None" = None,
        usual: Sequence[str] = (),
    ) -> dict[str, tuple[float, float]]:
        """`first` and the usual metrics, if defined: of these predictions, and of `naive` ones.

        Metrics of labels judge `labels`, from `predict_labels`, or else the most probable class.
        """
        decided, naive, found = self.with_labels(labels), naive or self.naive(), {}
        for metric in dict.fromkeys(filter(None, [first, *(usual or self.usual_metrics)])):
            judges_labels = METRICS[metric].judges_labels
            if self.has_classes and not (judges_labels or has_probabilities):
                continue
            if math.isfinite(value := (decided if judges_labels else self).measure(metric)):
                # The best constant for this F1 is the positive class, however rare that is.
                is_positive = np.ones(len(self.y_true), np.intp) if metric == "binary_f1" else None
                found[metric] = value, naive.with_labels(is_positive).measure(metric)
        return found


def loss_of(model: Any) -> Loss | None:
    """The named loss that a fitted regressor minimises, if it has one.

    scikit-learn's boosters use the same names, so theirs is found too.
    """
    if hasattr(model, "steps"):
        return loss_of(model.steps[-1][1])
    name = getattr(model, "loss_", getattr(model, "loss", None))
    if is_classifier(model) or not isinstance(name, str) or name not in REGRESSION_LOSSES:
        return None
    quantile = getattr(model, "quantile", getattr(model, "alpha", None))
    options = {"quantile": 0.5 if quantile is None else quantile}
    if getattr(model, "loss", None) != "auto":
        options["power"] = getattr(model, "power", 1.5)
    elif quantile is None:  # an Auto model then follows its scorer
        _, scorer = metric_of(model.scoring)
        options = {"quantile": scorer.get("alpha", 0.5), "power": scorer.get("power") or 1.5}
    return regression_loss(name, **options)


def tuned_metric(model: Any) -> str | None:
    """The one of `METRICS` by which an Auto model made its choices, if that is not its loss."""
    scoring = getattr(model, "scoring", None)
    if scoring is None:
        is_free = getattr(model, "loss", None) == "auto" and getattr(model, "quantile", 0) is None
        return "rmse" if is_free else None
    found = next((name for name, metric in METRICS.items() if metric.scorer == scoring), None)
    classes = list(getattr(model, "classes_", ()))
    if found in OF_SECOND_CLASS and len(classes) == 2 and classes[1] != 1:
        return None  # scikit-learn's scorers judge the label 1, which is here the first class
    return found


def most_central(quantiles: tuple[float, ...]) -> int:
    """The position of the first quantile that is nearest to the median, or 0 if there is none."""
    return int(np.abs(np.subtract(quantiles or 0.5, 0.5)).round(12).argmin())


def predict_response(model: Any, X: Any) -> NDArray[np.float64]:
    """Values, or each class's probability: 0 or 1 if the model has none."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    predicted = np.asarray(model.predict(X))
    return (predicted[:, None] == model.classes_) * 1.0 if is_classifier(model) else predicted


def predict_labels(model: Any, X: Any) -> NDArray[Any] | None:
    """Return a classifier's own `predict` as positions in its classes, or None for a regressor.

    That need not be the most probable class: a model may have a decision threshold of its own.
    """
    if not is_classifier(model):
        return None
    labels = np.ravel(model.predict(X))  # CatBoost's are a column
    return encode_known_labels(labels, len(labels), np.asarray(model.classes_))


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


def _deviance(predictions: Predictions, power: float | None = None) -> float:
    """The mean Tweedie deviance of this power, or of the model's own. NaN outside its range."""
    y_true, y_pred, weights, loss = predictions
    loss = TweedieLoss(power) if power else loss
    loss = loss if isinstance(loss, TweedieLoss) else TweedieLoss()
    is_outside = (y_true <= 0 if loss.power == 2 else y_true < 0) | (y_pred < 0)
    if (is_outside if weights is None else is_outside & (weights > 0)).any():
        return math.nan
    return predictions.mean(unit_deviances(y_true, y_pred, loss))


def unit_deviances(y_true: NDArray[Any], y_pred: NDArray[Any], loss: TweedieLoss) -> NDArray[Any]:
    """Each row's deviance, from its predicted mean."""
    return loss.validation_loss(y_true, np.log(np.maximum(y_pred, _SMALLEST_MEAN))[:, np.newaxis])


def _pinball_loss(predictions: Predictions) -> float:
    """The mean over the model's quantiles; that of the median, for a model that has none."""
    loss = MultiQuantileLoss(predictions.quantiles or (0.5,))
    return predictions.mean(loss.pointwise(predictions.y_true, predictions.by_quantile))


def _accuracy(predictions: Predictions) -> float:
    return predictions.mean(predictions.y_pred.argmax(axis=1) == predictions.y_true)


def _log_loss(predictions: Predictions) -> float:
    of_true_class = predictions.y_pred[np.arange(len(predictions.y_true)), predictions.y_true]
    return predictions.mean(-np.log(np.maximum(of_true_class, _SMALLEST_PROBABILITY)))


def _one_against_rest(of_scores: Callable[..., Any]) -> Callable[[Predictions], float]:
    """A metric of ranking: of the second of two classes, or else the mean over the classes."""

    def formula(predictions: Predictions) -> float:
        y_true, y_pred, weights, _ = predictions
        if len(present := _classes_present(predictions)) < 2:
            return math.nan
        positives = [1] if y_pred.shape[1] == 2 else present
        areas = [of_scores(y_true == k, y_pred[:, k], sample_weight=weights) for k in positives]
        return float(np.mean(areas))

    return formula


def _of_second_class(per_class: Callable[..., Any]) -> Callable[[Predictions], float]:
    def formula(predictions: Predictions) -> float:
        y_true, y_pred, weights, _ = predictions
        if y_pred.shape[1] != 2 or 1 not in _classes_present(predictions):
            return math.nan
        labels = y_pred.argmax(axis=1)
        return float(per_class(y_true, labels, sample_weight=weights, zero_division=0))

    return formula


def _mcc(predictions: Predictions) -> float:
    y_true, y_pred, weights, _ = predictions
    if len(_classes_present(predictions)) < 2:
        return math.nan
    return float(metrics.matthews_corrcoef(y_true, y_pred.argmax(axis=1), sample_weight=weights))


def _mean_over_classes(per_class: Callable[..., Any]) -> Callable[[Predictions], float]:
    def formula(predictions: Predictions) -> float:
        y_true, y_pred, weights, _ = predictions
        if not len(present := _classes_present(predictions)):
            return math.nan
        settings = {"average": "macro", "sample_weight": weights, "zero_division": 0}
        return float(per_class(y_true, y_pred.argmax(axis=1), labels=present, **settings))

    return formula


def _classes_present(predictions: Predictions) -> NDArray[np.intp]:
    return np.flatnonzero(np.bincount(predictions.y_true, predictions.weights))


class Metric(NamedTuple):
    """`scorer` is scikit-learn's name for it, or None if that needs a parameter."""

    title: str
    scorer: str | None
    formula: Callable[[Predictions], float]
    judges_labels: bool = False

    @property
    def better(self) -> str:
        return "lower" if self.scorer is None or self.scorer.startswith("neg_") else "higher"


OF_SECOND_CLASS = ("binary_f1", "precision", "recall", "average_precision")
METRICS = {
    "accuracy": Metric("accuracy", "accuracy", _accuracy, True),
    "balanced_accuracy": Metric(
        "balanced accuracy", "balanced_accuracy", _mean_over_classes(metrics.recall_score), True
    ),
    "f1": Metric("F1", "f1_macro", _mean_over_classes(metrics.f1_score), True),
    "binary_f1": Metric("binary F1", "f1", _of_second_class(metrics.f1_score), True),
    "precision": Metric("precision", "precision", _of_second_class(metrics.precision_score), True),
    "recall": Metric("recall", "recall", _of_second_class(metrics.recall_score), True),
    "mcc": Metric("Matthews correlation", "matthews_corrcoef", _mcc, True),
    "log_loss": Metric("log loss", "neg_log_loss", _log_loss),
    "roc_auc": Metric("ROC AUC", "roc_auc_ovr", _one_against_rest(metrics.roc_auc_score)),
    "average_precision": Metric(
        "average precision", "average_precision", _one_against_rest(metrics.average_precision_score)
    ),
    "rmse": Metric("RMSE", "neg_root_mean_squared_error", _rmse),
    "mae": Metric("MAE", "neg_mean_absolute_error", _mae),
    "r2": Metric("R²", "r2", _r2),
    "poisson_deviance": Metric(
        "Poisson deviance", "neg_mean_poisson_deviance", partial(_deviance, power=1.0)
    ),
    "gamma_deviance": Metric(
        "Gamma deviance", "neg_mean_gamma_deviance", partial(_deviance, power=2.0)
    ),
    "tweedie_deviance": Metric("Tweedie deviance", None, _deviance),
    "pinball_loss": Metric("pinball loss", None, _pinball_loss),
}
