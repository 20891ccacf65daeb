"""Turns a column's values into ranks among the thresholds at which some splits cut it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import helper, inlined, kernel
from adastack._jit.simd import count, fill, load, scratch, store, where
from adastack._utils.arrays import aligned_zeros, starts_of
from adastack.model.ensemble import MISSING_CODE, NUMERIC, Ensemble
from adastack.model.predict.rows import BLOCK, Rows, category_code, read_column

_FAN_BITS = 3
_FAN = 1 << _FAN_BITS
_TOP_PIVOTS = 20  # trying this many on a vector of rows costs as much as one more level
_LANES = 32


class Scales(NamedTuple):
    """For each column in use, a search tree over its distinct thresholds, `_FAN` to a tree node.

    A number's rank is the count of thresholds below it, and a category's is its code. A missing
    value has the column's last rank.
    """

    feature: NDArray[np.int64]
    n_ranks: NDArray[np.int64]
    pivot_start: NDArray[np.int64]  # -1 for a column of categories
    pivots: NDArray[np.float64]


class Ranking:
    """The scales of some split nodes.

    Attributes
    ----------
    scales : Scales
    nodes : the nodes, ordered by scale and then by threshold.
    order : their positions as they were given.
    node_scale : each one's scale.
    node_rank : the highest rank that each sends left, if it splits on a number.
    edges : the distinct thresholds of scale `s` are `edges[edge_start[s]:edge_start[s + 1]]`.
    """

    def __init__(self, ensemble: Ensemble, nodes: NDArray[np.intp]) -> None:
        on_sets = ensemble.category_set[nodes] != NUMERIC
        keys = 2 * ensemble.feature[nodes].astype(np.int64) + on_sets
        thresholds = ensemble.threshold[nodes]
        self.order = order = np.lexsort((thresholds, keys))
        self.nodes, keys, thresholds = nodes[order], keys[order], thresholds[order]
        new_scale = _changes(keys)
        new_edge = new_scale | _changes(thresholds)
        edge = new_edge.cumsum() - 1
        self.edges = thresholds[new_edge]
        self.edge_start = np.append(edge[new_scale], len(self.edges))
        self.node_scale = new_scale.cumsum() - 1
        self.node_rank = edge - self.edge_start[self.node_scale]

        keys = keys[new_scale]
        n_edges = self.edge_start[1:] - self.edge_start[:-1]
        room = _FAN * (n_edges // (_FAN - 1) + int(n_edges.max(initial=0)).bit_length())
        self.scales = Scales(
            feature=keys >> 1,
            n_ranks=np.where(keys & 1, MISSING_CODE + 1, n_edges + 2),
            pivot_start=np.where(keys & 1, -1, starts_of(room)),
            pivots=aligned_zeros(1, room.sum(), np.float64)[0],
        )
        _place_pivots(self.edges, self.edge_start, self.scales)


def _changes(values: NDArray[Any]) -> NDArray[np.bool_]:
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes


@inlined
def _top_shift(n_edges: int) -> int:
    """At the top of the search tree, one pivot stands for `1 << shift` edges."""
    shift = 0
    while n_edges >> shift > _TOP_PIVOTS:
        shift += _FAN_BITS
    return shift


@inlined
def _level_size(n_edges: int, shift: int) -> int:
    return ((n_edges >> shift) // _FAN + 1) * _FAN


@kernel
def _place_pivots(
    edges: NDArray[np.float64], edge_start: NDArray[np.int64], scales: Scales
) -> None:
    """Write each tree level by level. A level ends in infinities, which no value passes."""
    for scale in range(len(scales.feature)):
        position = scales.pivot_start[scale]
        if position < 0:
            continue
        n_edges = edge_start[scale + 1] - edge_start[scale]
        for shift in range(_top_shift(n_edges), -1, -_FAN_BITS):
            for pivot in range(_level_size(n_edges, shift)):
                edge = ((pivot + 1) << shift) - 1
                scales.pivots[position] = (
                    edges[edge_start[scale] + edge] if edge < n_edges else np.inf
                )
                position += 1


@helper
def rank_block(
    rows: Rows, first: int, n_rows: int, scales: Scales, scale: int, ranks: NDArray[np.uint32]
) -> None:
    """Write the ranks on one scale of up to `BLOCK` rows. Those past `n_rows` are arbitrary.

    The top of the search tree is tried pivot by pivot on vectors of rows. Below it, each row is
    compared with a vector of pivots.
    """
    values = scratch(np.float64, BLOCK)
    read_column(rows, first, n_rows, scales.feature[scale], values)
    position = scales.pivot_start[scale]
    if position < 0:
        for row in range(n_rows):
            ranks[row] = category_code(values[row])
        return
    n_edges = scales.n_ranks[scale] - 2
    shift = _top_shift(n_edges)
    for row in range(0, n_rows, _LANES):
        x, passed = load(values, row, _LANES), fill(np.uint32(0), _LANES)
        for pivot in range(n_edges >> shift):
            passed = where(x > scales.pivots[np.uint64(position + pivot)], passed + 1, passed)
        store(ranks, row, passed)
    while shift:
        position += _level_size(n_edges, shift)
        shift -= _FAN_BITS
        for row in range(n_rows):
            below = np.int64(ranks[row]) * _FAN
            ranks[row] = below + count(load(scales.pivots, position + below, _FAN) < values[row])
    for row in range(0, n_rows, _LANES):
        x, missing = load(values, row, _LANES), fill(np.uint32(n_edges + 1), _LANES)
        store(ranks, row, where(x == x, load(ranks, row, _LANES), missing))
