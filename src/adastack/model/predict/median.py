"""The weighted median by which AdaBoost.R2 combines its estimators."""

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel
from adastack._jit.shuffles import any_lane, plain_loop, to_uint32
from adastack._jit.simd import fill, load, minimum, scratch, store, to_bits, where
from adastack._utils.arrays import aligned_zeros
from adastack.model.ensemble import LEAF, Ensemble

_LANES = 64
_MANTISSA_BITS = 52
_HALF = 1 << 30  # of all the weight, as an integer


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


class LeafRanks:
    """Finds an ensemble's medians from the ranks of its leaf values, which are quick to compare.

    A sum of trees gives the ranks. A float64 holds 52 bits exactly, so several trees share one of
    its outputs, each in a bit field of its own.

    Attributes
    ----------
    ensemble : that sum of trees.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        self._weights, is_leaf = ensemble.tree_weight, ensemble.feature == LEAF
        self._weighed = _weigh(self._weights)
        self._candidates, ranks = np.unique(ensemble.value[is_leaf, 0], return_inverse=True)
        self._n_bits = max(1, (len(self._candidates) - 1).bit_length())
        n_fields = _MANTISSA_BITS // self._n_bits
        value = np.zeros((len(is_leaf), 1))
        value[is_leaf, 0] = ranks << ensemble.node_tree[is_leaf] % n_fields * self._n_bits
        self.ensemble = ensemble.as_outputs(value, n_fields)

    def buffer(self, n_rows: int) -> NDArray[np.float64]:
        """Zeros to sum the ranks into, of shape (outputs, at least `n_rows`)."""
        # An odd number of whole vectors, as a power-of-two stride would cause cache conflicts.
        return np.zeros((self.ensemble.n_outputs, _LANES * (-(-n_rows // _LANES) | 1)))

    def find_medians(
        self, sums: NDArray[np.float64], medians: NDArray[np.float64], n_trees: int | None = None
    ) -> None:
        """Fill `medians` from a filled `buffer`, by the first `n_trees` trees or by all."""
        weighed = self._weighed if n_trees is None else _weigh(self._weights[:n_trees])
        work = aligned_zeros(len(weighed[0]), _LANES, np.uint32)
        _bisect(sums, self._n_bits, *weighed, self._candidates, work, medians)


def _weigh(
    weights: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.uint32], int, float]:
    """Return the weights in both forms, and what `_bisect` compares their sums with.

    These are the weights; their shares of `2 * _HALF`, rounded down; how far a sum of shares may
    fall short; and half the total weight.
    """
    if not weights.any():  # then any one tree reaches half
        return np.ones(len(weights)), np.zeros(len(weights), np.uint32), _HALF, 1.0
    total = weights.cumsum()[-1]  # in the order in which `_bisect` adds
    shares = (weights / total * (2 * _HALF)).astype(np.uint32)
    return weights.astype(np.float64), shares, len(weights) + 1, total / 2


@fixed_kernel
def _bisect(
    sums: NDArray[np.float64],
    n_bits: int,
    weights: NDArray[np.float64],
    shares: NDArray[np.uint32],
    error: int,
    half: float,
    candidates: NDArray[np.float64],
    work: NDArray[np.uint32],
    medians: NDArray[np.float64],
) -> None:
    """Compute `weighted_median` by binary search over the ranks, one bit at a time.

    Unlike a sort of each row, the search has no branches and runs on a vector of rows at a time.
    It adds the weights as 32-bit integers, and as floats only where those are too close to call.

    Parameters
    ----------
    sums, n_bits : a filled `LeafRanks.buffer`, and the width of its bit fields.
    weights, shares, error, half : see `_weigh`.
    candidates : the value that each rank stands for.
    work : shape (trees, `_LANES`). Work space for some rows' ranks.
    medians : shape (rows,). The output.
    """
    n_trees = len(weights)
    found, zeros = scratch(np.uint32, _LANES), fill(np.uint32(0), _LANES)
    for first in range(0, len(medians), _LANES):
        position, shift = first, 0
        for tree in range(n_trees):
            plain_loop()
            if shift + n_bits > _MANTISSA_BITS:
                position, shift = position + sums.shape[1], 0
            fields = to_bits(load(sums, position, _LANES) + 2.0**_MANTISSA_BITS)
            store(work, tree * _LANES, to_uint32(fields >> shift) & (1 << n_bits) - 1)
            shift += n_bits
        lowest, step = zeros, 1 << n_bits - 1
        while step:
            trial, below = lowest + step, zeros
            for tree in range(n_trees):
                plain_loop()
                is_below = load(work, tree * _LANES, _LANES) < trial
                below = where(is_below, below + shares[tree], below)
            is_short = below < _HALF
            if any_lane(below - (_HALF - error) <= error + 1):
                exact = fill(0.0, _LANES)
                for tree in range(n_trees):
                    plain_loop()
                    is_below = load(work, tree * _LANES, _LANES) < trial
                    exact = where(is_below, exact + weights[tree], exact)
                is_short = exact < half
            lowest, step = where(is_short, trial, lowest), step >> 1
        store(found, 0, minimum(lowest, len(candidates) - 1))
        for row in range(min(_LANES, len(medians) - first)):
            plain_loop()
            medians[first + row] = candidates[found[row]]
