"""Final models that take a weighted average of the members.

Weights that cannot be negative cannot exploit what out-of-fold columns give away: the mean of the
other folds is low exactly where a fold's own targets are high.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize, nnls
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from adastack.columns import encode_weights

# Keeps the loss and its gradient finite on a row that every member gets wholly wrong.
PROBABILITY_FLOOR = 1e-9
ROUNDING = 1e-3


class NonNegativeRegressor(RegressorMixin, BaseEstimator):
    """The weighted average of the columns that has the least squared error.

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        Non-negative, with a sum of 1.

    Examples
    --------
    >>> predictions = [[0.0, 4.0], [1.0, 5.0], [2.0, 6.0]]
    >>> NonNegativeRegressor().fit(predictions, [1.0, 2.0, 3.0]).weights_.round(2)
    array([0.75, 0.25])
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the weights. Each column of X is one member's prediction of y."""
        columns, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        errors = columns - target[:, np.newaxis]
        errors *= np.sqrt(_shares(sample_weight, len(target)))[:, np.newaxis]
        factor = np.asarray(np.linalg.qr(errors, mode="r"))
        factor /= np.linalg.norm(factor, axis=0).min() or 1.0
        # The least |errors u|^2 + (sum(u) - 1)^2 lies on the ray through the best average.
        system = np.vstack([factor, np.ones(factor.shape[1])])
        solution = nnls(system, np.append(np.zeros(len(factor)), 1.0))[0]
        self.weights_ = solution / solution.sum()
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the weighted average of the columns."""
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False) @ self.weights_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # on columns that are not predictions
        return tags


class NonNegativeClassifier(ClassifierMixin, BaseEstimator):
    """The weighted average of the members' probabilities that has the least log loss.

    X is laid out as a stack does it: for two classes, one column a member, with the probability of
    the second class; for more, one column a class, member after member.

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        Non-negative, with a sum of 1.
    classes_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> probabilities = [[0.1, 0.6], [0.9, 0.4], [0.8, 0.5]]
    >>> NonNegativeClassifier().fit(probabilities, ["no", "yes", "yes"]).weights_.round(2)
    array([1., 0.])
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Fit the weights. `classes` lists the classes of the columns, if y lacks some of them."""
        columns, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels if classes is None else classes)
        if not np.isin(labels, self.classes_).all():
            raise ValueError("y has labels that are not in classes.")
        codes = np.searchsorted(self.classes_, labels)
        given = self._by_member(columns)[np.arange(len(codes)), :, codes]
        self.weights_ = _likeliest_mixture(given, _shares(sample_weight, len(codes)))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the weighted average of the members' probabilities."""
        check_is_fitted(self)
        columns = validate_data(self, X, dtype=np.float64, reset=False)
        mixed = np.einsum("rmc,m->rc", self._by_member(columns), self.weights_)
        return mixed / mixed.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _by_member(self, columns: np.ndarray) -> np.ndarray:
        """The probabilities, with shape (rows, members, classes)."""
        n_classes = len(self.classes_)
        if n_classes == 2:
            columns = np.stack([1 - columns, columns], axis=2).reshape(len(columns), -1)
        if columns.shape[1] % n_classes == 0 and columns.min() > -ROUNDING:
            blocks = columns.reshape(len(columns), -1, n_classes)
            if np.abs(blocks.sum(axis=2) - 1).max() < ROUNDING:
                return np.maximum(blocks, 0)
        raise ValueError(
            f"NonNegativeClassifier averages probabilities of {n_classes} classes, but X holds "
            "other values. Give every member a predict_proba (CalibratedClassifierCV adds one), "
            "and leave passthrough off."
        )


def _shares(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    weights = encode_weights(sample_weight, n_rows)
    if weights is None:
        return np.full(n_rows, 1 / n_rows)
    return weights / weights.sum()


def _likeliest_mixture(given: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The weights of least log loss, from each member's probability of each row's true class."""
    given = np.maximum(given, PROBABILITY_FLOOR)

    # Adding the sum of the weights to the loss puts its minimum where that sum is 1.
    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixed = given @ weights + PROBABILITY_FLOOR**2
        return weights.sum() - shares @ np.log(mixed), 1 - (shares / mixed) @ given

    n_members = given.shape[1]
    weights = minimize(
        loss_and_gradient,
        np.full(n_members, 1 / n_members),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * n_members,
        options={"ftol": 1e-12, "maxiter": 500},
    ).x
    return weights / weights.sum()
