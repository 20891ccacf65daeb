"""The weighted median by which AdaBoost.R2 combines its learners."""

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
    predictions : array of shape (rows, learners)
    weights : array of shape (learners,)

    Examples
    --------
    >>> weighted_median(np.array([[3.0, 1.0, 2.0]]), np.array([3.0, 1.0, 1.0]))
    array([3.])
    """
    order = np.argsort(predictions, axis=1)
    reached = np.cumsum(weights[order], axis=1)
    position = np.argmax(reached >= 0.5 * reached[:, -1:], axis=1)
    rows = np.arange(len(predictions))
    return predictions[rows, order[rows, position]]


def median_buffer(n_learners: int, n_rows: int) -> NDArray[np.float64]:
    """Zeros for the predictions that `bisect_medians` reads, of shape (learners, at least rows)."""
    # An odd number of whole vectors, so that the learners' rows share no sets of the CPU's cache.
    return aligned_zeros(n_learners, _LANES * (-(-n_rows // _LANES) | 1), np.float64)


@kernel
def bisect_medians(
    predictions: NDArray[np.float64],
    weights: NDArray[np.float64],
    candidates: NDArray[np.float64],
    medians: NDArray[np.float64],
) -> None:
    """Write the same medians without sorting, by bisection among all possible predictions.

    `predictions` is a `median_buffer`, and the `candidates` ascend.
    """
    half = 0.0
    for learner in range(len(weights)):
        half += weights[learner]
    weightless = half == 0  # then any one learner reaches half
    half = 1.0 if weightless else half / 2
    low = scratch(np.uint64, _LANES)
    for first in range(0, len(medians), _LANES):
        lowest, n_open = fill(np.uint64(0), _LANES), len(candidates)
        store(low, 0, lowest)
        while n_open > 1:
            step = n_open // 2
            guess, reached = look_up(candidates, step - 1, low, 0, _LANES), fill(0.0, _LANES)
            for learner in range(len(weights)):
                values = load(predictions, learner * predictions.shape[1] + first, _LANES)
                reached = where(values > guess, reached, reached + (weights[learner] + weightless))
            lowest = where(reached < half, lowest + step, lowest)
            store(low, 0, lowest)
            n_open -= step
        for row in range(min(_LANES, len(medians) - first)):
            medians[first + row] = candidates[low[row]]
