"""Lets a scikit-learn scorer, which wants an estimator, score predictions that are already made."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from adastack.losses import probabilities, regression_values


def precomputed_model(
    raw: NDArray[np.float64], classes: NDArray[Any] | None, link: str = "identity"
) -> BaseEstimator:
    """Return an estimator that ignores X, and answers from these raw predictions."""
    if classes is None:
        return _PrecomputedRegressor(regression_values(raw, link))
    return _PrecomputedClassifier(raw, classes)


class _PrecomputedRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, values: NDArray[np.float64]) -> None:
        self.values = values

    def predict(self, X: Any) -> NDArray[np.float64]:
        return self.values


class _PrecomputedClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, logits: NDArray[np.float64], classes: NDArray[Any]) -> None:
        self.logits, self.classes = logits, classes
        self.classes_ = classes

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        return self.logits[:, 0] if len(self.classes_) == 2 else self.logits

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return probabilities(self.logits.copy(), len(self.classes_))

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
