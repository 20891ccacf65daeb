"""The weighted median by which AdaBoost.R2 combines its estimators."""

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack._jit.simd import fill, load, look_up, scratch, store, where
from adastack._utils.arrays import aligned_zeros

_LANES = 32


def weighted_median(
    predictions: NDArray[np.float64], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return each row's lowest prediction at which the weights, in order, reach half their total.

    Parameters
    ----------
    predictions : array of shape (rows, estimators)
    weights : array of shape (estimators,)

    Examples
    --------
    >>> weighted_median(np.array([[3.0, 1.0, 2.0]]), np.array([3.0, 1.0, 1.0]))
    array([3.])
    """
    order = np.argsort(predictions, axis=1)
    cumulative = np.cumsum(weights[order], axis=1)
    position = np.argmax(cumulative >= 0.5 * cumulative[:, -1:], axis=1)
    rows = np.arange(len(predictions))
    return predictions[rows, order[rows, position]]


def median_buffer(n_estimators: int, n_rows: int) -> NDArray[np.float64]:
    """Zeros for the input of `bisect_medians`, of shape (estimators, at least `n_rows`)."""
    # An odd number of whole vectors, as a power-of-two stride would cause cache conflicts.
    return aligned_zeros(n_estimators, _LANES * (-(-n_rows // _LANES) | 1), np.float64)


@kernel
def bisect_medians(
    predictions: NDArray[np.float64],
    weights: NDArray[np.float64],
    candidates: NDArray[np.float64],
    medians: NDArray[np.float64],
) -> None:
    """Compute `weighted_median` by binary search over all possible predictions.

    Unlike a sort of each row, the search has no branches and runs on a vector of rows at a time.

    Parameters
    ----------
    predictions : a filled `median_buffer`.
    weights : shape (estimators,).
    candidates : every value that a prediction can take, ascending.
    medians : shape (rows,). The output.
    """
    half = 0.0
    for estimator in range(len(weights)):
        half += weights[estimator]
    weightless = half == 0  # then any one estimator reaches half
    half = 1.0 if weightless else half / 2
    low = scratch(np.uint64, _LANES)
    for first in range(0, len(medians), _LANES):
        lowest, n_remaining = fill(np.uint64(0), _LANES), len(candidates)
        store(low, 0, lowest)
        while n_remaining > 1:
            step = n_remaining // 2
            pivot, cumulative = look_up(candidates, step - 1, low, 0, _LANES), fill(0.0, _LANES)
            for estimator in range(len(weights)):
                values = load(predictions, estimator * predictions.shape[1] + first, _LANES)
                cumulative = where(
                    values > pivot, cumulative, cumulative + (weights[estimator] + weightless)
                )
            lowest = where(cumulative < half, lowest + step, lowest)
            store(low, 0, lowest)
            n_remaining -= step
        for row in range(min(_LANES, len(medians) - first)):
            medians[first + row] = candidates[low[row]]
