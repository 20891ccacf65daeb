"""Sends a block of rows through trees without a branch: the route for many rows.

The block is first turned into strips of one byte a row. In a tree every row then carries a label of
one byte, 0 at the root. One child of a split keeps its parent's label and the other has a new one,
so a split is a move: "rows with this label whose byte passes this test get that label". A move
takes a few vector instructions for the whole block. A byte has labels for the first 255 splits of a
tree; from there on rows walk.

A strip of a numeric column holds a window of its ranks, with 255 for missing. A strip of categories
holds one bit for each of eight codes, and a split on them takes one move for each strip it touches.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.engine.jit import helper, inlined, kernel
from adastack.model.ensemble import LEAF, MISSING_CODE, NUMERIC, Ensemble
from adastack.model.ranks import Ranking, Scales, rank_block
from adastack.model.rows import BLOCK, Rows
from adastack.model.simd import aligned_empty, fill, load, scratch, store, where
from adastack.model.totals import GROUP, add_picks, value_table
from adastack.model.walk import Forest, finish_trees

_MAX_SPLITS = 255
_WINDOW = 254
_GROUP_LABELS = GROUP * BLOCK

# A row passes if `(byte + shift) & bits > limit`. A shift of 1 wraps missing round to the lowest.
_MOVE = np.dtype(
    [("strip", np.int64)]
    + [(name, np.uint8) for name in ("label", "to", "shift", "bits", "limit")],
    align=True,
)


class Sieve(NamedTuple):
    """The moves of an ensemble's trees, which are ordered by output.

    Each `*_start` array gives the first item of each owner and ends with the number of items.
    """

    strip_start: NDArray[np.int64]  # by scale
    strip_window: NDArray[np.int64]
    trees: NDArray[np.int64]
    group_start: NDArray[np.int64]  # runs of `trees` with one output; a deep tree is alone
    deep: NDArray[np.bool_]  # by tree, as are the next two
    move_start: NDArray[np.int64]
    label_start: NDArray[np.int64]
    moves: NDArray[Any]
    label_node: NDArray[np.uint32]
    table: NDArray[np.float64]


class Sifter:
    """Adds the trees' values to the totals, exactly as `Forest.add` does."""

    def __init__(self, ensemble: Ensemble, forest: Forest) -> None:
        is_split = ensemble.feature != LEAF
        splits_before = np.append(0, is_split.cumsum())
        number = splits_before[1:] - splits_before[ensemble.tree_start[ensemble.node_tree]]
        n_splits = np.diff(splits_before[ensemble.tree_start])
        nodes = np.flatnonzero(is_split & (number <= _MAX_SPLITS))
        label_start = np.append(0, (np.minimum(n_splits, _MAX_SPLITS) + 1).cumsum())
        label, label_node = _labels(ensemble, forest, nodes, number, label_start)

        ranking = Ranking(ensemble, nodes)
        owner, scale, window, moves = _moves(ensemble, ranking)
        strips, moves["strip"] = np.unique(scale << 32 | window, return_inverse=True)
        moves["label"], moves["to"] = label[owner], number[owner]

        deep = n_splits > _MAX_SPLITS
        trees = np.argsort(ensemble.tree_output, kind="stable")
        self._scales, self._forest = ranking.scales, forest
        self._sieve = Sieve(
            strip_start=np.searchsorted(strips >> 32, np.arange(len(ranking.scales.feature) + 1)),
            strip_window=strips & 0xFFFFFFFF,
            trees=trees,
            group_start=_groups(ensemble.tree_output[trees], deep[trees]),
            deep=deep,
            move_start=np.searchsorted(owner, ensemble.tree_start),
            label_start=label_start,
            moves=moves,
            label_node=label_node,
            table=value_table(forest.values[label_node]),
        )

    def add(self, rows: Rows, start: int, stop: int, totals: NDArray[np.float64]) -> None:
        """Add the trees' values to `totals[:, start:stop]`."""
        strips = aligned_empty(len(self._sieve.strip_window), BLOCK, np.uint8)
        _sift(rows, start, stop, self._scales, self._sieve, self._forest, strips, totals)


def _labels(
    ensemble: Ensemble,
    forest: Forest,
    nodes: NDArray[np.intp],
    number: NDArray[np.intp],
    label_start: NDArray[np.int64],
) -> tuple[NDArray[np.intp], NDArray[np.uint32]]:
    """Each node's label, and the node at which each label of each tree ends up."""
    # On categories the missing values stay, since they set no bit in any strip.
    left_moves = (ensemble.category_set[nodes] != NUMERIC) & ~ensemble.missing_left[nodes]
    left = forest.nodes["left"][nodes].astype(np.intp)
    staying, moving = left + left_moves, left + ~left_moves
    label, source = np.zeros_like(number), np.arange(len(number))
    label[moving], source[staying] = number[nodes], nodes
    for _ in range(_MAX_SPLITS.bit_length()):  # each pass looks twice as far up the tree
        source = source[source]
    label = label[source]
    ends = np.zeros(len(label), bool)
    ends[forest.roots] = ends[staying] = ends[moving] = True
    ends[nodes] = False
    label_node = np.empty(label_start[-1], np.uint32)
    label_node[label_start[ensemble.node_tree[ends]] + label[ends]] = np.flatnonzero(ends)
    return label, label_node


def _moves(ensemble: Ensemble, ranking: Ranking) -> tuple[NDArray[Any], ...]:
    """The node, scale, window and test of each move, in order of node."""
    nodes = ranking.nodes
    numeric = ensemble.category_set[nodes] == NUMERIC
    on_numbers, on_sets = np.flatnonzero(numeric), np.flatnonzero(~numeric)
    movers = ensemble.category_sets[ensemble.category_set[nodes[on_sets]]]
    movers[ensemble.missing_left[nodes[on_sets]]] ^= 0xFF
    movers[:, -1] &= 0x7F  # the bit of `MISSING_CODE`
    which_set, byte = np.nonzero(movers)
    window, limit = np.divmod(ranking.node_rank[on_numbers], _WINDOW)
    shift = ensemble.missing_left[nodes[on_numbers]]

    split = np.append(on_numbers, on_sets[which_set])
    moves = np.zeros(len(split), _MOVE)
    numbers, sets = moves[: len(on_numbers)], moves[len(on_numbers) :]
    numbers["shift"], numbers["bits"], numbers["limit"] = shift, 0xFF, limit + shift
    sets["bits"] = movers[which_set, byte]
    order = np.argsort(nodes[split])
    split, window = split[order], np.append(window, byte)[order]
    return nodes[split], ranking.node_scale[split], window, moves.take(order)


def _groups(outputs: NDArray[np.int32], deep: NDArray[np.bool_]) -> NDArray[np.int64]:
    starts = deep | (np.arange(len(deep)) % GROUP == 0)
    starts[1:] |= deep[:-1] | (outputs[1:] != outputs[:-1])
    return np.append(np.flatnonzero(starts), len(deep))


@helper
def _fill_strips(
    rows: Rows, first: int, n_rows: int, scales: Scales, sieve: Sieve, strips: NDArray[np.uint8]
) -> None:
    ranks = scratch(np.uint32, BLOCK)
    for scale in range(len(scales.feature)):
        rank_block(rows, first, n_rows, scales, scale, ranks)
        missing = np.uint32(scales.n_ranks[scale] - 1)
        for number in range(sieve.strip_start[scale], sieve.strip_start[scale + 1]):
            strip, window = strips[number], sieve.strip_window[number]
            if scales.pivot_start[scale] < 0:
                for row in range(n_rows):
                    strip[row] = (ranks[row] >> 3 == window) << (ranks[row] & 7)
            else:
                for row in range(n_rows):
                    byte = min(max(np.int32(ranks[row] - window * _WINDOW), 0), _WINDOW)
                    strip[row] = MISSING_CODE if ranks[row] == missing else byte


@inlined
def _label_rows(sieve: Sieve, tree: int, strips: NDArray[np.uint8]) -> Any:
    labels = fill(np.uint8(0), BLOCK)
    for number in range(sieve.move_start[tree], sieve.move_start[tree + 1]):
        move = sieve.moves[np.uint64(number)]
        passes = (load(strips, move.strip * BLOCK, BLOCK) + move.shift) & move.bits > move.limit
        labels = where(passes & (labels == move.label), move.to, labels)
    return labels


@kernel
def _sift(
    rows: Rows,
    start: int,
    stop: int,
    scales: Scales,
    sieve: Sieve,
    forest: Forest,
    strips: NDArray[np.uint8],
    totals: NDArray[np.float64],
) -> None:
    labels, starts = scratch(np.uint8, _GROUP_LABELS), scratch(np.int64, GROUP)
    reached = scratch(np.uint32, BLOCK)
    for first in range(start, stop, BLOCK):
        n_rows = min(BLOCK, stop - first)
        _fill_strips(rows, first, n_rows, scales, sieve, strips)
        for group in range(len(sieve.group_start) - 1):
            trees = sieve.trees[sieve.group_start[group] : sieve.group_start[group + 1]]
            for member in range(len(trees)):
                store(labels, member * BLOCK, _label_rows(sieve, trees[member], strips))
                starts[member] = sieve.label_start[trees[member]]
            if sieve.deep[trees[0]]:
                for row in range(n_rows):
                    reached[row] = sieve.label_node[starts[0] + labels[row]]
                finish_trees(rows, first, n_rows, forest, trees[0], len(trees), reached, totals)
            else:
                output = forest.tree_output[trees[0]]
                add_picks(sieve.table, starts[: len(trees)], labels, totals, output, first, n_rows)
