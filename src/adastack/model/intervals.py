"""Prediction intervals by normalised conformal prediction (Papadopoulos and others, 2002)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack.losses import regression_values
from adastack.model.ensemble import Ensemble, Matrix
from adastack.model.predict import predict


@dataclass(frozen=True, eq=False)
class ConformalIntervals:
    """A row's interval is `clip(center + exp(log_scale) * factors(coverage), *bounds)`.

    The center is the row's prediction or, of several quantiles, their mean.

    Attributes
    ----------
    log_scale : trees that predict the logarithm of a row's expected absolute error. They read the
        model's features, and then the center as one more column.
    scores : ascending quantiles of the out-of-fold residuals, each divided by its row's scale. Of
        `n` scores, number `i` from 1 is the quantile `i / (n + 1)`.
    bounds : the lowest and the highest value that the target can take. They may be infinite.
    """

    log_scale: Ensemble
    scores: NDArray[np.float64]
    bounds: tuple[float, float]

    def factors(self, coverage: float) -> NDArray[np.float64]:
        """Return the two scores that have half of `1 - coverage`, or less, beyond each."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must be between 0 and 1, such as 0.9. Got {coverage!r}.")
        n_scores = len(self.scores)
        rank = math.floor(round((n_scores + 1) * (1 - coverage) / 2, 9))
        if rank < 1:
            highest = math.floor(1e4 * (n_scores - 1) / (n_scores + 1)) / 1e4
            raise ValueError(
                f"A coverage of {coverage} is more than the model's {n_scores:,} out-of-fold "
                f"residuals can vouch for. The most is {highest:g}."
            )
        return self.scores[[rank - 1, -rank]]

    def predict(
        self, X: Matrix, predictions: NDArray[np.float64], coverage: float, n_threads: int = 1
    ) -> NDArray[np.float64]:
        """Return the lower and upper ends, of shape (rows, 2), for a matrix of the features."""
        factors, centers = self.factors(coverage), centers_of(predictions)
        scales = regression_values(
            predict(self.log_scale, with_column(X, centers), n_threads), "log"
        )
        return np.clip(centers[:, np.newaxis] + np.outer(scales, factors), *self.bounds)


def centers_of(predictions: NDArray[np.float64]) -> NDArray[np.float64]:
    return predictions if predictions.ndim == 1 else predictions.mean(axis=1)


def with_column(X: Matrix, values: NDArray[np.float64]) -> Matrix:
    """Return the matrix with one more column, at the end."""
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_matrix(values[:, np.newaxis])], format="csr")
    return np.column_stack([X, values])
