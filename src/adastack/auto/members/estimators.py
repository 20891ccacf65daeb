"""scikit-learn estimators around the members that are fitted straight into arrays."""

from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from adastack.losses import regression_values
from adastack.model.members import ArrayModel, FoldModel


class ArrayLearner(Protocol):
    """The settings of a member."""

    def fit(
        self, X: NDArray[np.float64], y: NDArray[Any], weights: NDArray[np.float64], n_classes: int
    ) -> ArrayModel:
        """Fit complete numbers to class codes or, if `n_classes` is 0, to values.

        Every weight is above zero.
        """


class ArrayRegressor(RegressorMixin, BaseEstimator):
    """With `link="log"`, the learner's model gives the logarithms of the predictions."""

    def __init__(self, learner: ArrayLearner, link: str = "identity") -> None:
        self.learner, self.link = learner, link

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.model_ = self.learner.fit(X, y, weights, 0)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        return regression_values(self.model_.predict(X), self.link)


class ArrayClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, learner: ArrayLearner) -> None:
        self.learner = learner

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.model_ = self.learner.fit(X, codes.astype(np.int32), weights, len(self.classes_))
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return FoldModel(self.model_, None, None, np.zeros(1)).predict(X, len(self.classes_))


def target_columns(y: NDArray[Any], n_classes: int) -> NDArray[np.float64]:
    """The values, the second of two classes, or an indicator of each class: (rows, outputs)."""
    return np.eye(n_classes)[y] if n_classes > 2 else y[:, np.newaxis].astype(np.float64)
