"""Kernel ridge models that choose their own penalty, at a cost linear in the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, solve_triangular

from adastack.auto.members.estimators import target_columns
from adastack.losses import PlattLoss
from adastack.model.members.kernel import GaussianKernel, KernelModel, row_blocks

_PENALTIES = (0.003, 0.03, 0.3, 3.0)
_JITTER = 1e-10
_MOST_VALIDATED_ROWS = 1_000


@dataclass(frozen=True)
class KernelRidge:
    """Ridge regression on a Gaussian kernel's values at some of the rows (Nyström's method).

    The kernel is `exp(-sharpness)` between two rows at the mean squared distance. Classes are
    fitted as indicators, and a scale chosen on left-out rows turns those into logits.
    """

    sharpness: float = 2.0
    n_landmarks: int = 1_000
    random_state: int = 0

    def fit(
        self, X: NDArray[np.float64], y: NDArray[Any], weights: NDArray[np.float64], n_classes: int
    ) -> KernelModel:
        targets = target_columns(y, n_classes) - 0.5 * (n_classes == 2)
        model, rows, left_out = self._solve(X, targets, weights)
        if not n_classes:
            return model
        loss = PlattLoss.of_scale(left_out, y[rows], weights[rows], 1 / (len(rows) + 2))
        return model.scaled(loss.fit_scale(4.0, 1e-3)[0])

    def _solve(
        self, X: NDArray[np.float64], targets: NDArray[Any], weights: NDArray[np.float64]
    ) -> tuple[KernelModel, NDArray[np.intp], NDArray[np.float64]]:
        """Fit with the penalty of least leave-one-out error on a sample of the rows.

        Returns the model, those rows, and their leave-one-out predictions.
        """
        order = np.random.default_rng(self.random_state).permutation(len(X))
        landmarks, validated = X[order[: self.n_landmarks]], order[-_MOST_VALIDATED_ROWS:]
        gamma = float(self.sharpness / (2 * X.var(axis=0).sum() or 1.0))
        kernel = GaussianKernel(landmarks, gamma)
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
        model = KernelModel(landmarks, gamma, coefficients, intercept)
        return model, validated, targets[validated] - errors / roots[validated]
