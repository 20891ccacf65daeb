"""Binary search among thresholds inside AVX-512 registers, on values that are rounded to float32.

One instruction fetches the next pivot of 16 searches, where the B-tree of `binning` takes a load
for each. Rounding keeps the order of two numbers unless it makes them equal. So the result is exact
unless a value ties with a pivot, and then the B-tree searches the block again.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import inlined
from adastack._jit.shuffles import (
    FLOAT32_ENTRIES,
    any_lane,
    permute_float32,
    plain_loop,
    to_float32,
)
from adastack._jit.simd import fill, load, store, where
from adastack._utils.arrays import aligned_zeros, starts_of
from adastack.model.predict.matrix import MatrixView, prefetch_rows

_MAX_STEPS = 10  # a step costs twice the one before, and three more cost less in the B-tree
_LANES = 128


class Float32Trees(NamedTuple):
    """For each column, a binary search tree over every `1 << shift`-th threshold.

    Attributes
    ----------
    shift : shape (columns,). 0 unless there are too many thresholds for the registers.
    may_tie : shape (columns,). Whether a value above a threshold can round to the same float32.
    pivot_start : shape (columns,). Where the column's tree starts in `pivots`.
    pivots : all the trees, each layer by layer from its root. A layer is padded with infinities to
        a multiple of `FLOAT32_ENTRIES`.
    """

    shift: NDArray[np.int64]
    may_tie: NDArray[np.bool_]
    pivot_start: NDArray[np.int64]
    pivots: NDArray[np.float32]

    @classmethod
    def of(
        cls, edges: NDArray[np.float64], edge_start: NDArray[np.int64], shift_unit: int
    ) -> "Float32Trees":
        """The trees of a `SortedSplits`. Each `shift` is a multiple of `shift_unit`."""
        n_edges = np.diff(edge_start)
        n_bits = np.frexp(n_edges)[1].astype(np.int64)
        shift = -(np.minimum(_MAX_STEPS - n_bits, 0) // shift_unit) * shift_unit
        with np.errstate(over="ignore", under="ignore"):
            rounded = edges.astype(np.float32)
            may_tie = (np.nextafter(edges, np.inf).astype(np.float32) == rounded) & (edges < np.inf)

        first_layer = starts_of(n_bits - shift)
        column = np.arange(len(n_edges)).repeat(n_bits - shift)  # of each layer
        bit = (first_layer + n_bits - 1)[column] - np.arange(
            len(column)
        )  # of the bin, that it sets
        sizes = ((n_edges[column] >> bit + 1) // FLOAT32_ENTRIES + 1) * FLOAT32_ENTRIES
        node = np.arange(sizes.sum()) - starts_of(sizes).repeat(sizes)
        column = column.repeat(sizes)  # of each pivot
        edge = edge_start[column] + (2 * node + 1 << bit.repeat(sizes)) - 1
        pivots = aligned_zeros(1, len(edge), np.float32)[0]
        pivots[:] = np.where(edge < edge_start[column + 1], rounded.take(edge, mode="clip"), np.inf)
        may_tie = np.logical_or.reduceat(may_tie, edge_start[:-1])
        return cls(shift, may_tie, starts_of(sizes)[first_layer], pivots)


@inlined
def search_float32(
    values: NDArray[np.float64],
    n_rows: int,
    trees: Float32Trees,
    column: int,
    n_edges: int,
    bins: NDArray[np.uint32],
    upcoming: tuple[MatrixView, int, int],
) -> bool:
    """Count the pivots below each value. Return False, with the work unfinished, on a tie.

    Parameters
    ----------
    values, n_rows : one column of a block.
    trees, column, n_edges : the search trees, the one to use, and its number of thresholds.
    bins : shape (`BLOCK`,). The output: each bin, shifted right by the column's `shift`.
    upcoming : the matrix, the block's first row and the feature to prefetch meanwhile.
    """
    n_pivots, n_steps = n_edges >> trees.shift[column], 0
    while n_pivots >> n_steps:
        n_steps += 1
    for row in range(0, n_rows, _LANES):
        prefetch_rows(upcoming[0], upcoming[1] + row, _LANES, upcoming[2])
        x = to_float32(load(values, row, _LANES))
        passed, next_above = fill(np.uint32(0), _LANES), fill(np.float32(np.nan), _LANES)
        position, steps_left = trees.pivot_start[column], n_steps
        while steps_left:
            plain_loop()
            node = passed >> steps_left
            pivot, first_node = permute_float32(trees.pivots, position, node), FLOAT32_ENTRIES
            while first_node <= n_pivots >> steps_left:
                plain_loop()
                later = permute_float32(trees.pivots, position + first_node, node)
                pivot = where(node >= first_node, later, pivot)
                first_node += FLOAT32_ENTRIES
            is_above, steps_left = x > pivot, steps_left - 1
            passed = where(is_above, passed + (1 << steps_left), passed)
            next_above = where(is_above, next_above, pivot)
            position += first_node
        store(bins, row, passed)
        if trees.may_tie[column] and any_lane(x == next_above):
            return False
    return True
