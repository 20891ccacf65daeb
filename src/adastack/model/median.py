"""The weighted median by which AdaBoost.R2 combines its learners."""

import numpy as np
from numpy.typing import NDArray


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
