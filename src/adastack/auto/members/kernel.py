"""Kernel ridge models that choose their own penalty, at a cost linear in the rows."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, solve_triangular
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from adastack.losses import ScaledLogLoss, fit_scale, probabilities
from adastack.model.members.kernel import KernelModel, gaussian_kernel, row_blocks

_PENALTIES = (0.003, 0.03, 0.3, 3.0)
_JITTER = 1e-10
_MOST_VALIDATED_ROWS = 1_000


class _KernelRidge(BaseEstimator):
    """Ridge regression on a Gaussian kernel's values at some of the rows (Nyström's method).

    Parameters
    ----------
    sharpness : float
        The kernel is exp(-sharpness) between two rows at the mean squared distance.
    n_landmarks : int
    random_state : int
    """

    def __init__(self, sharpness: float = 2.0, n_landmarks: int = 1_000, random_state: int = 0):
        self.sharpness = sharpness
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def _solve(
        self, X: NDArray[np.float64], targets: NDArray[Any], weights: NDArray[np.float64]
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Fit with the penalty of least leave-one-out error on a sample of the rows.

        Returns those rows, and their leave-one-out predictions.
        """
        order = np.random.default_rng(self.random_state).permutation(len(X))
        landmarks, validated = X[order[: self.n_landmarks]], order[-_MOST_VALIDATED_ROWS:]
        gamma = float(self.sharpness / (2 * X.var(axis=0).sum() or 1.0))
        kernel = partial(gaussian_kernel, landmarks=landmarks, gamma=gamma)
        intercept = np.average(targets, axis=0, weights=weights)
        roots = np.sqrt(weights)[:, np.newaxis]
        centred = (targets - intercept) * roots
        size = len(landmarks)
        gram, moments = np.zeros((size, size)), np.zeros((size, targets.shape[1]))
        for rows in row_blocks(len(X)):
            block = kernel(X[rows]) * roots[rows]
            gram += block.T @ block
            moments += block.T @ centred[rows]
        norm, sample = kernel(landmarks), kernel(X[validated]) * roots[validated]
        jitter = _JITTER * (1 + np.trace(gram)) * np.eye(size)
        solutions = []
        for penalty in _PENALTIES:
            factor = cholesky(gram + penalty * norm + jitter, lower=True, check_finite=False)
            coefficients = cho_solve((factor, True), moments, check_finite=False)
            halves = solve_triangular(factor, sample.T, lower=True, check_finite=False)
            leverages = np.einsum("lr,lr->r", halves, halves)[:, np.newaxis]
            errors = (centred[validated] - sample @ coefficients) / np.maximum(1 - leverages, 1e-9)
            solutions.append((np.sum(errors**2), coefficients, errors))
        _, coefficients, errors = min(solutions, key=lambda solution: solution[0])
        self.model_ = KernelModel(landmarks, gamma, coefficients, intercept)
        return validated, targets[validated] - errors / roots[validated]


class KernelRegressor(RegressorMixin, _KernelRidge):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on complete numbers. Weights must be above zero."""
        self._solve(
            X, y[:, np.newaxis], np.ones(len(y)) if sample_weight is None else sample_weight
        )
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the predicted value of each row."""
        return self.model_.predict(X)[:, 0]


class KernelClassifier(ClassifierMixin, _KernelRidge):
    """Fits the classes' indicators. A scale chosen on left-out rows turns them into logits."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on complete numbers. Weights must be above zero."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        n_classes = len(self.classes_)
        targets = codes[:, np.newaxis] - 0.5 if n_classes == 2 else np.eye(n_classes)[codes]
        rows, left_out = self._solve(X, targets, weights)
        labels = codes[rows].astype(np.int32)
        loss = ScaledLogLoss(
            left_out.T.copy(), labels, weights[rows], smoothing=1 / (len(rows) + 2)
        )
        self.scale_ = fit_scale(loss, 4.0, 1e-3)[0]
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the probability of each of `classes_`."""
        return probabilities(self.model_.predict(X) * self.scale_, len(self.classes_))
