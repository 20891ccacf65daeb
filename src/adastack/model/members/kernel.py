"""Kernel ridge regression with a Gaussian (RBF) kernel."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

LEAST_EXPONENT = -60.0  # products of smaller kernel values would be subnormal, which is very slow
_BLOCK_ROWS = 2_000  # bounds the memory of a kernel matrix
_CACHED_CELLS, _FEWEST_ROWS = 1 << 17, 64  # in prediction, that matrix should stay in the cache


@dataclass(frozen=True, eq=False)
class KernelModel:
    """`GaussianKernel(landmarks, gamma)(X) @ coefficients + intercept`.

    Attributes
    ----------
    landmarks : shape (landmarks, features). Some of the scaled training rows.
    gamma : the kernel is `exp(-gamma * squared distance)`.
    coefficients : shape (landmarks, outputs).
    intercept : shape (outputs,).
    """

    landmarks: NDArray[np.float64]
    gamma: float
    coefficients: NDArray[np.float64]
    intercept: NDArray[np.float64]

    predicts_logits: ClassVar[bool] = True

    def scaled(self, factor: float) -> "KernelModel":
        """Return the model whose outputs are `factor` times these."""
        return KernelModel(
            self.landmarks, self.gamma, self.coefficients * factor, self.intercept * factor
        )

    @cached_property
    def _kernel(self) -> "GaussianKernel":
        return GaussianKernel(self.landmarks, self.gamma)

    def predict(self, X: NDArray[np.float64], n_threads: int = 1) -> NDArray[np.float64]:
        size = max(_FEWEST_ROWS, _CACHED_CELLS // len(self.landmarks))
        blocks = [self._kernel(X[rows]) @ self.coefficients for rows in row_blocks(len(X), size)]
        return np.concatenate(blocks) + self.intercept


class GaussianKernel:
    """A function from rows to their kernel with each landmark, of shape (rows, landmarks)."""

    def __init__(self, landmarks: NDArray[np.float64], gamma: float) -> None:
        self._gamma, self._slopes = gamma, 2 * gamma * landmarks.T
        self._offsets = gamma * (landmarks**2).sum(axis=1)

    def __call__(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        exponents = X @ self._slopes
        exponents -= self._gamma * (X**2).sum(axis=1, keepdims=True)
        exponents -= self._offsets
        return np.exp(np.maximum(exponents, LEAST_EXPONENT, out=exponents), out=exponents)


def row_blocks(n_rows: int, size: int = _BLOCK_ROWS) -> list[slice]:
    return [slice(start, start + size) for start in range(0, n_rows, size)]
