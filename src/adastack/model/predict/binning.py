"""Bins values by the thresholds that an ensemble's own splits use.

A value is searched for once, after which every split on its feature is a comparison of small
integers. A number's bin is the count of thresholds below it, a category's bin is its code, and a
missing value has the last bin.

A *column* here is a feature that some split uses, numbered among those. A feature that is split
both as a number and as a category makes two columns.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import helper, inlined, kernel
from adastack._jit.shuffles import count_bits, permute_limit, plain_loop
from adastack._jit.simd import fill, load, scratch, store, where
from adastack._utils.arrays import aligned_zeros, starts_of
from adastack.model.ensemble import MISSING_CODE, NUMERIC, Ensemble
from adastack.model.predict.float32_search import Float32Trees, search_float32
from adastack.model.predict.matrix import (
    BLOCK,
    MatrixView,
    category_code,
    prefetch_rows,
    read_feature,
)

_FANOUT_BITS = 3
_FANOUT = 1 << _FANOUT_BITS
_TOP_PIVOTS = 20  # a linear scan of this many costs as much as one more layer of the search tree
_LANES = 32


class SearchTrees(NamedTuple):
    """For each column, a static B-tree over its distinct thresholds.

    A node holds `_FANOUT` pivots, so that one SIMD comparison replaces three steps of binary
    search.

    Attributes
    ----------
    feature : shape (columns,). The column's feature in the matrix.
    n_bins : shape (columns,). It includes the bin of missing values.
    pivot_start : shape (columns,). Where the column's tree starts in `pivots`; -1 if categorical.
    pivots : all the trees, each layer by layer from its root.
    """

    feature: NDArray[np.int64]
    n_bins: NDArray[np.int64]
    pivot_start: NDArray[np.int64]
    pivots: NDArray[np.float64]


class SortedSplits:
    """Some split nodes, sorted by column and then by threshold, with the bins that they define.

    Only if `stable`, which is slower, do nodes with the same threshold keep their order.

    Attributes
    ----------
    search : SearchTrees
    nodes : the nodes, sorted.
    order : the position of each of `nodes` as they were given.
    node_column : each node's column.
    node_bin : the highest bin that each node sends left, if it splits on a number.
    edges : the distinct thresholds of column `c` are `edges[edge_start[c]:edge_start[c + 1]]`.
    """

    def __init__(self, ensemble: Ensemble, nodes: NDArray[np.intp], stable: bool = False) -> None:
        is_categorical = ensemble.category_set[nodes] != NUMERIC
        keys = 2 * ensemble.feature[nodes].astype(np.int64) + is_categorical
        thresholds = ensemble.threshold[nodes]
        order = np.argsort(thresholds, kind="stable" if stable else None)
        # In their smallest type the keys get a radix sort: far quicker in all than `np.lexsort`.
        small_keys = keys.astype(np.min_scalar_type(2 * ensemble.n_features))
        self.order = order = order[np.argsort(small_keys[order], kind="stable")]
        self.nodes, keys, thresholds = nodes[order], keys[order], thresholds[order]
        new_column = starts_run(keys)
        new_edge = new_column | starts_run(thresholds)
        edge = new_edge.cumsum() - 1
        self.edges = thresholds[new_edge]
        self.edge_start = np.append(edge[new_column], len(self.edges))
        self.node_column = new_column.cumsum() - 1
        self.node_bin = edge - self.edge_start[self.node_column]

        keys = keys[new_column]
        n_edges = self.edge_start[1:] - self.edge_start[:-1]
        n_pivots = _FANOUT * (n_edges // (_FANOUT - 1) + int(n_edges.max(initial=0)).bit_length())
        self.search = SearchTrees(
            feature=keys >> 1,
            n_bins=np.where(keys & 1, MISSING_CODE + 1, n_edges + 2),
            pivot_start=np.where(keys & 1, -1, starts_of(n_pivots)),
            pivots=aligned_zeros(1, n_pivots.sum(), np.float64)[0],
        )
        _place_pivots(self.edges, self.edge_start, self.search)

    def float32_trees(self) -> Float32Trees | None:
        """The trees of a faster search, if the CPU has its instructions."""
        return (
            Float32Trees.of(self.edges, self.edge_start, _FANOUT_BITS) if permute_limit() else None
        )


def starts_run(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each value differs from the one before it."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


@inlined
def _top_shift(n_edges: int) -> int:
    """The `shift` of the top layer. A layer holds every `1 << shift`-th edge."""
    shift = 0
    while n_edges >> shift > _TOP_PIVOTS:
        shift += _FANOUT_BITS
    return shift


@inlined
def _layer_size(n_edges: int, shift: int) -> int:
    """The pivots in one layer, padded to whole nodes."""
    return ((n_edges >> shift) // _FANOUT + 1) * _FANOUT


@kernel
def _place_pivots(
    edges: NDArray[np.float64], edge_start: NDArray[np.int64], search: SearchTrees
) -> None:
    """Fill `search.pivots` from the `edges` and `edge_start` of a `SortedSplits`.

    Each layer is padded with infinities, which no value exceeds, so a search needs no bounds check.
    """
    for column in range(len(search.feature)):
        position = search.pivot_start[column]
        if position < 0:
            continue
        n_edges = edge_start[column + 1] - edge_start[column]
        for shift in range(_top_shift(n_edges), -1, -_FANOUT_BITS):
            for pivot in range(_layer_size(n_edges, shift)):
                plain_loop()
                edge = ((pivot + 1) << shift) - 1
                search.pivots[position] = (
                    edges[edge_start[column] + edge] if edge < n_edges else np.inf
                )
                position += 1


@helper
def bin_block(
    matrix: MatrixView,
    first: int,
    n_rows: int,
    search: SearchTrees,
    float32_trees: Float32Trees | None,
    column: int,
    missing_bin: int,
    bins: NDArray[np.uint32],
) -> None:
    """Bin one column of a block.

    The top layer of the search tree is scanned pivot by pivot, on a vector of rows at a time. In
    the layers below, each row is compared with a vector of pivots.

    Parameters
    ----------
    matrix, first, n_rows : the block.
    search : the search trees of all columns.
    float32_trees : what stands in for their upper layers. With None, that code is not compiled.
    column : the one to bin.
    missing_bin : what a missing number gets.
    bins : shape (at least `BLOCK`,). The output. Entries past `n_rows` are arbitrary.
    """
    values, passed_pivots = scratch(np.float64, BLOCK), scratch(np.uint8, BLOCK)
    read_feature(matrix, first, n_rows, search.feature[column], values)
    position = search.pivot_start[column]
    if position < 0:
        for row in range(n_rows):
            bins[row] = category_code(values[row])
        return
    n_edges = search.n_bins[column] - 2
    shift = _top_shift(n_edges)
    upcoming = search.feature[min(column + 1, len(search.feature) - 1)]
    n_scanned = n_rows
    if float32_trees is not None:  # noqa: SIM102 (Numba prunes only a branch of this form)
        if search_float32(
            values, n_rows, float32_trees, column, n_edges, bins, (matrix, first, upcoming)
        ):
            n_scanned = 0
            while shift > float32_trees.shift[column]:
                position += _layer_size(n_edges, shift)
                shift -= _FANOUT_BITS
    for row in range(0, n_scanned, _LANES):
        prefetch_rows(matrix, first + row, _LANES, upcoming)
        x, passed = load(values, row, _LANES), fill(np.uint32(0), _LANES)
        for pivot in range(n_edges >> shift):
            plain_loop()
            passed = where(x > search.pivots[np.uint64(position + pivot)], passed + 1, passed)
        store(bins, row, passed)
    while shift:
        position += _layer_size(n_edges, shift)
        shift -= _FANOUT_BITS
        for row in range(n_rows):
            pivots = load(search.pivots, position + np.int64(bins[row]) * _FANOUT, _FANOUT)
            store(passed_pivots, row, pivots < values[row])
        for row in range(0, n_rows, _LANES):
            plain_loop()
            below = load(bins, row, _LANES) << _FANOUT_BITS
            store(bins, row, below + count_bits(load(passed_pivots, row, _LANES)))
    for row in range(0, n_rows, _LANES):
        plain_loop()
        x, missing = load(values, row, _LANES), fill(np.uint32(missing_bin), _LANES)
        store(bins, row, where(x == x, load(bins, row, _LANES), missing))
