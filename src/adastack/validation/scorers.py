"""Lets a scikit-learn scorer, which wants an estimator, score predictions that are already made."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from adastack.losses import log_probabilities, probabilities, regression_values


def metric_of(scoring: Any) -> tuple[Any, dict[str, Any]]:
    """Return the metric that a name or a scorer from `make_scorer` stands for, and its options.

    Any other `scoring` gives None and no options.
    """
    from sklearn.metrics import get_scorer

    scorer = get_scorer(scoring)  # no public attribute holds either
    return getattr(scorer, "_score_func", None), getattr(scorer, "_kwargs", {})


def is_greater_better(scoring: Any) -> bool:
    """Whether a scorer gives its metric as it is, and not negated."""
    from sklearn.metrics import get_scorer

    return bool(getattr(get_scorer(scoring), "_sign", 1) > 0)


def accepts_sample_weight(scoring: Any) -> bool:
    """Whether a scorer can be given `sample_weight`. The maximum error, for one, cannot."""
    parameters = inspect.signature(metric_of(scoring)[0] or scoring).parameters
    return "sample_weight" in parameters


def precomputed_model(
    raw: NDArray[np.float64], classes: NDArray[Any] | None, link: str = "identity"
) -> BaseEstimator:
    """Return an estimator that ignores X, and answers from these raw predictions."""
    if classes is None:
        return _PrecomputedRegressor(regression_values(raw, link))
    return PrecomputedClassifier(raw, classes)


class _PrecomputedRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, values: NDArray[np.float64]) -> None:
        self.values = values

    def predict(self, X: Any) -> NDArray[np.float64]:
        return self.values.copy()


class PrecomputedClassifier(ClassifierMixin, BaseEstimator):
    """`y_pred` are the positions of the classes to predict: by default, the most probable."""

    def __init__(
        self, logits: NDArray[np.float64], classes: NDArray[Any], y_pred: NDArray[Any] | None = None
    ) -> None:
        self.logits, self.classes, self.y_pred = logits, classes, y_pred
        self.classes_, self.has_predicted = classes, False

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        return self.logits[:, 0] if len(self.classes_) == 2 else self.logits

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return probabilities(self.logits.copy(), len(self.classes_))

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        return log_probabilities(self.logits, len(self.classes_))

    def predict(self, X: Any) -> NDArray[Any]:
        self.has_predicted = True
        y_pred = self.predict_proba(X).argmax(axis=1) if self.y_pred is None else self.y_pred
        return self.classes_[y_pred]
