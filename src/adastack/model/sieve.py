"""Sends a block of rows through trees without a branch: the route for many rows.

The rows that reach a node are a bitset, which a split divides with a few vector instructions. The
rows that turn right at depth `d` give bit `d` of a label, which so spells each row's path and picks
its value from a table. A label is a byte: below depth 8, rows walk.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.engine.jit import inlined, kernel
from adastack.model.bitsets import MAX_RANKS, WORDS, Bitsets, fill_bitsets, plan_bitsets, sent_left
from adastack.model.ensemble import LEAF, Ensemble
from adastack.model.ranks import Ranking
from adastack.model.rows import BLOCK, Route, Rows
from adastack.model.simd import aligned_empty, fill, load, load_bits, scratch, store, where
from adastack.model.totals import GROUP, LANES, add_picks, add_small_picks, value_table
from adastack.model.walk import Forest, finish_trees

_MAX_DEPTH = 8
_GROUP_LABELS = GROUP * BLOCK
_REACH_WORDS = (2 << _MAX_DEPTH) * WORDS
_TURN_WORDS = _MAX_DEPTH * WORDS

# Positions in words: of three bitsets, of the rows that reach the split, and of its depth's turns.
_SPLIT = np.dtype(
    [
        *((name, np.uint32) for name in ("below_high", "up_to_high", "below_low")),
        *((name, np.uint16) for name in ("reach", "turns")),
    ]
)


class Sieve(NamedTuple):
    """The top levels of an ensemble's trees. Each `*_start` array ends with the number of items."""

    trees: NDArray[np.int64]  # in order of output
    group_start: NDArray[np.int64]  # runs of `trees` with one output; a deep tree is alone
    deep: NDArray[np.bool_]  # by tree, as are the next three
    depth: NDArray[np.int64]
    split_start: NDArray[np.int64]
    label_start: NDArray[np.int64]
    splits: NDArray[Any]  # breadth first
    label_node: NDArray[np.uint32]
    table: NDArray[np.float64]


def sieve_route(ensemble: Ensemble, forest: Forest) -> Route:
    """Return a route that adds what `forest.add` does, to the last bit."""
    nodes, depth, label, place = _top_levels(forest, ensemble.node_tree)
    tree, is_split = ensemble.node_tree[nodes], ensemble.feature[nodes] != LEAF
    sifted = is_split & (depth < _MAX_DEPTH)
    ranking = Ranking(ensemble, nodes[sifted])
    if ranking.scales.n_ranks.max(initial=0) > MAX_RANKS:
        return _in_halves(ensemble)
    plan, triples = plan_bitsets(ensemble, ranking)
    splits = np.empty(len(ranking.nodes), _SPLIT)
    for name, bitset in zip(("below_high", "up_to_high", "below_low"), triples, strict=True):
        splits[name][ranking.order] = bitset * WORDS
    splits["reach"], splits["turns"] = place[sifted] * WORDS, depth[sifted] * WORDS

    tree_depth = depth[np.searchsorted(tree, np.arange(ensemble.n_trees), "right") - 1]
    label_start = np.append(0, (1 << tree_depth).cumsum())
    label_node = np.zeros(label_start[-1], np.uint32)
    label_node[(label_start[tree] + label)[~sifted]] = nodes[~sifted]
    deep = np.bincount(tree[is_split & ~sifted], minlength=ensemble.n_trees) > 0
    trees = np.argsort(ensemble.tree_output, kind="stable")
    sieve = Sieve(
        trees=trees,
        group_start=_groups(ensemble.tree_output[trees], deep[trees]),
        deep=deep,
        depth=tree_depth,
        split_start=np.searchsorted(tree[sifted], np.arange(ensemble.n_trees + 1)),
        label_start=label_start,
        splits=splits,
        label_node=label_node,
        table=value_table(forest.values[label_node]),
    )

    def add(rows: Rows, start: int, stop: int, totals: NDArray[np.float64]) -> None:
        bitsets = aligned_empty(plan.bitset_start[-1], WORDS, np.uint64)
        _sift(rows, start, stop, plan, sieve, forest, bitsets, totals)

    return add


def _in_halves(ensemble: Ensemble) -> Route:
    middle = ensemble.n_trees // 2
    halves = ensemble.take(slice(middle)), ensemble.take(slice(middle, None))
    routes = [sieve_route(half, Forest.of(half)) for half in halves]

    def add(rows: Rows, start: int, stop: int, totals: NDArray[np.float64]) -> None:
        for route in routes:
            route(rows, start, stop, totals)

    return add


def _top_levels(forest: Forest, node_tree: NDArray[np.intp]) -> NDArray[np.int64]:
    """The nodes down to `_MAX_DEPTH`, tree by tree and breadth first.

    Returns four rows: the node, its depth, its label and its place in its tree in this order.
    """
    nodes, label, levels = forest.roots, np.zeros_like(forest.roots), []
    for depth in range(_MAX_DEPTH + 1):
        levels.append([nodes, np.full_like(nodes, depth), label, label])
        splits = forest.nodes["feature"][nodes] != LEAF
        if not splits.any():
            break
        nodes = (forest.nodes["left"][nodes[splits], None] + np.array([0, 1])).ravel()
        label = (label[splits, None] + np.array([0, 1 << depth])).ravel()
    columns = np.hstack(levels)
    columns = columns[:, np.argsort(node_tree[columns[0]], kind="stable")]
    columns[3] = (
        np.arange(columns.shape[1]) - np.flatnonzero(columns[1] == 0)[node_tree[columns[0]]]
    )
    return columns


def _groups(outputs: NDArray[np.int32], deep: NDArray[np.bool_]) -> NDArray[np.int64]:
    starts = deep | (np.arange(len(deep)) % GROUP == 0)
    starts[1:] |= deep[:-1] | (outputs[1:] != outputs[:-1])
    return np.append(np.flatnonzero(starts), len(deep))


@inlined
def _label_rows(splits: NDArray[Any], depth: int, bitsets: NDArray[np.uint64]) -> Any:
    reach, turns = scratch(np.uint64, _REACH_WORDS), scratch(np.uint64, _TURN_WORDS)
    store(reach, 0, fill(np.uint64(2**64 - 1), WORDS))
    # Running over all depths, so that the loop has no branch. Neighbours differ by one depth's.
    turned = fill(np.uint64(0), WORDS)
    for number in range(len(splits)):
        split = splits[number]
        here = load(reach, split.reach, WORDS)
        left = here & sent_left(bitsets, split)
        right = here ^ left
        turned = turned ^ right
        store(reach, (2 * number + 1) * WORDS, left)
        store(reach, (2 * number + 2) * WORDS, right)
        store(turns, split.turns, turned)
    for level in range(depth - 1, 0, -1):
        above = load(turns, (level - 1) * WORDS, WORDS)
        store(turns, level * WORDS, load(turns, level * WORDS, WORDS) ^ above)
    labels = fill(np.uint8(0), BLOCK)
    for level in range(depth):
        labels = where(load_bits(turns, level * WORDS, BLOCK), labels + (1 << level), labels)
    return labels


@kernel
def _sift(
    rows: Rows,
    start: int,
    stop: int,
    plan: Bitsets,
    sieve: Sieve,
    forest: Forest,
    bitsets: NDArray[np.uint64],
    totals: NDArray[np.float64],
) -> None:
    labels, starts = scratch(np.uint8, _GROUP_LABELS), scratch(np.int64, GROUP)
    reached = scratch(np.uint32, BLOCK)
    for first in range(start, stop, BLOCK):
        n_rows = min(BLOCK, stop - first)
        fill_bitsets(rows, first, n_rows, plan, bitsets)
        for group in range(len(sieve.group_start) - 1):
            trees = sieve.trees[sieve.group_start[group] : sieve.group_start[group + 1]]
            small = n_rows == BLOCK and sieve.table.shape[1] == 1
            for member in range(len(trees)):
                tree = trees[member]
                splits = sieve.splits[sieve.split_start[tree] : sieve.split_start[tree + 1]]
                store(labels, member * BLOCK, _label_rows(splits, sieve.depth[tree], bitsets))
                starts[member] = sieve.label_start[tree]
                small &= 1 << sieve.depth[tree] <= LANES
            output = forest.tree_output[trees[0]]
            if sieve.deep[trees[0]]:
                for row in range(n_rows):
                    reached[row] = sieve.label_node[starts[0] + labels[row]]
                finish_trees(rows, first, n_rows, forest, trees[0], len(trees), reached, totals)
            elif small:
                add_small_picks(sieve.table, starts[: len(trees)], labels, totals[output], first)
            else:
                add_picks(sieve.table, starts[: len(trees)], labels, totals, output, first, n_rows)
