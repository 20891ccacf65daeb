"""Sums over rows, with no temporary array. `numpy.dot` would start BLAS's threads."""

from functools import partial

from adastack._jit.decorators import kernel
from adastack.losses.base import Floats


@partial(kernel, fastmath={"reassoc"})
def weighted_sum(values: Floats, weights: Floats) -> float:
    """Return the sum of `values * weights`, both of shape (rows,)."""
    total = 0.0
    for row in range(values.size):
        total += values[row] * weights[row]
    return total


@partial(kernel, fastmath={"reassoc"})
def squared_distance(y: Floats, predictions: Floats, weights: Floats) -> float:
    """Return the sum of `(y - predictions) ** 2 * weights`, all of shape (rows,)."""
    total = 0.0
    for row in range(y.size):
        total += (y[row] - predictions[row]) ** 2 * weights[row]
    return total
