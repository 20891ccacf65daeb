"""Weighted quantiles of all rows, or of the rows of each leaf."""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack.losses.base import Floats


def weighted_quantiles(
    values: Floats,
    weights: Floats,
    quantile: float,
    leaves: NDArray[np.int32] | None = None,
    n_nodes: int = 1,
) -> Floats:
    """Return each leaf's lowest value at which its weights, in order, reach the quantile."""
    leaves = np.zeros(len(values), np.int32) if leaves is None else leaves
    remaining = np.bincount(leaves, weights, n_nodes) * (quantile * (1 - 1e-12))
    quantiles = np.zeros(n_nodes)
    _find_quantiles(quantiles, remaining, leaves, values, weights, np.argsort(values))
    return quantiles


@kernel
def _find_quantiles(
    quantiles: Floats,
    remaining: Floats,
    leaves: NDArray[np.int32],
    values: Floats,
    weights: Floats,
    order: NDArray[np.int64],
) -> None:
    """Find the quantiles of all leaves in one pass over the sorted rows.

    Parameters
    ----------
    quantiles : (nodes,). Output.
    remaining : (nodes,). The weight that lies below each leaf's quantile. It is used up.
    leaves, values, weights : (rows,).
    order : (rows,). The rows by ascending value.
    """
    for row in order:
        leaf = uint64(leaves[uint64(row)])
        if remaining[leaf] > 0 and weights[uint64(row)] > 0:
            quantiles[leaf] = values[uint64(row)]
            remaining[leaf] -= weights[uint64(row)]
