"""Sends a block of rows through trees without a branch: the route for many rows.

The rows that reach a node are a bitset, which a split divides with a few vector instructions. The
rows that turn right at depth `d` give bit `d` of a label, which so spells each row's path. A label
of one byte picks a value from a table. A deep tree's takes two, and picks a node to walk on from.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import inlined, kernel
from adastack._jit.simd import (
    fill,
    load,
    load_bits,
    permutes_quickly,
    scratch,
    store,
    where,
)
from adastack._utils.arrays import aligned_zeros, starts_of
from adastack.model.ensemble import LEAF, Ensemble
from adastack.model.predict.bitsets import (
    EVERY_ROW,
    MAX_RANKS,
    WORDS,
    Bitsets,
    fill_bitsets,
    plan_bitsets,
    sent_left,
)
from adastack.model.predict.ranks import Ranking
from adastack.model.predict.rows import BLOCK, Route, Rows
from adastack.model.predict.totals import (
    GROUP,
    GROUP_PICKS,
    LANES,
    add_picks,
    add_small_picks,
    value_table,
)
from adastack.model.predict.walk import Forest, add_leaves, walk_on

_BYTE_DEPTH = 8
_MAX_DEPTH = 12
_TURN_WORDS = _MAX_DEPTH * WORDS

# Positions in words: of three bitsets, of the rows that reach the split, and of its depth's turns.
_BITSET_FIELDS = ("below_high", "up_to_high", "below_low")
_SPLIT = np.dtype(
    [*((name, np.uint32) for name in _BITSET_FIELDS), ("reach", np.uint16), ("turns", np.uint16)]
)


class Sieve(NamedTuple):
    """The top levels of an ensemble's trees."""

    trees: NDArray[np.int64]  # in order of output
    group_start: NDArray[np.int64]  # runs of `trees` with one output; a deep tree is alone
    depth: NDArray[np.int64]  # by tree, as are the next three
    goes_deeper: NDArray[np.bool_]
    split_start: NDArray[np.int64]
    label_start: NDArray[np.int64]
    splits: NDArray[Any]  # breadth first
    label_node: NDArray[np.uint32]  # the deep trees' come last
    table: NDArray[np.float64]  # the values of the others


class _Top(NamedTuple):
    """The nodes of the top levels, tree by tree and breadth first."""

    node: NDArray[np.int64]
    tree: NDArray[np.int64]
    depth: NDArray[np.int64]
    label: NDArray[np.int64]
    divides: NDArray[np.bool_]


def sieve_route(ensemble: Ensemble, forest: Forest) -> Route:
    """Return a route that adds what `forest.add` does, to the last bit."""
    top = _top_levels(ensemble, forest)
    ranking = Ranking(ensemble, top.node[top.divides])
    if ranking.scales.n_ranks.max(initial=0) > MAX_RANKS:
        return _in_halves(ensemble)
    plan, triples = plan_bitsets(ensemble, ranking)
    sieve = _sieve(forest, top, _splits(top, ranking, triples))
    most_nodes = np.bincount(top.tree, minlength=1).max()

    def add(rows: Rows, start: int, stop: int, totals: NDArray[np.float64]) -> None:
        bitsets = aligned_zeros(plan.bitset_start[-1], WORDS, np.uint64)
        reach = aligned_zeros(most_nodes, WORDS, np.uint64)
        _sift(rows, start, stop, plan, sieve, forest, bitsets, reach, totals)

    return add


def _in_halves(ensemble: Ensemble) -> Route:
    middle = ensemble.n_trees // 2
    halves = ensemble.take(slice(middle)), ensemble.take(slice(middle, None))
    routes = [sieve_route(half, Forest.of(half)) for half in halves]

    def add(rows: Rows, start: int, stop: int, totals: NDArray[np.float64]) -> None:
        for route in routes:
            route(rows, start, stop, totals)

    return add


def _top_levels(ensemble: Ensemble, forest: Forest) -> _Top:
    # A tree has `2 ** depth` labels, which should not dwarf the nodes of a lopsided one.
    limit = np.log2(8 * np.diff(ensemble.tree_start)).astype(int).clip(_BYTE_DEPTH + 1, _MAX_DEPTH)
    node, label, levels = forest.roots, np.zeros_like(forest.roots), []
    for depth in range(_MAX_DEPTH + 1):
        tree = ensemble.node_tree[node]
        divides = (ensemble.feature[node] != LEAF) & (depth < limit[tree])
        levels.append((node, tree, np.full_like(node, depth), label, divides))
        if not divides.any():
            break
        node = (forest.nodes["left"][node[divides], None] + np.array([0, 1])).ravel()
        label = (label[divides, None] + np.array([0, 1 << depth])).ravel()
    top = _Top._make(map(np.concatenate, zip(*levels, strict=True)))
    order = np.argsort(top.tree, kind="stable")
    return _Top._make(field[order] for field in top)


def _splits(top: _Top, ranking: Ranking, triples: NDArray[np.int64]) -> NDArray[Any]:
    splits = np.empty(len(ranking.nodes), _SPLIT)
    for name, bitset in zip(_BITSET_FIELDS, triples, strict=True):
        splits[name][ranking.order] = bitset * WORDS
    place_in_tree = np.arange(len(top.node)) - np.flatnonzero(top.depth == 0)[top.tree]
    splits["reach"] = place_in_tree[top.divides] * WORDS
    splits["turns"] = top.depth[top.divides] * WORDS
    return splits


def _sieve(forest: Forest, top: _Top, splits: NDArray[Any]) -> Sieve:
    bounds = np.arange(len(forest.roots) + 1)
    depth = top.depth[np.searchsorted(top.tree, bounds[1:]) - 1]
    deep, n_labels = depth > _BYTE_DEPTH, 1 << depth
    deep_last = np.argsort(deep, kind="stable")
    label_start = np.empty_like(n_labels)
    label_start[deep_last] = starts_of(n_labels[deep_last])
    label_node = np.zeros(n_labels.sum(), np.uint32)
    label_node[(label_start[top.tree] + top.label)[~top.divides]] = top.node[~top.divides]
    trees = np.argsort(forest.tree_output, kind="stable")
    return Sieve(
        trees=trees,
        group_start=_groups(forest.tree_output[trees], deep[trees]),
        depth=depth,
        goes_deeper=np.bincount(top.tree) < np.diff(forest.roots, append=len(forest.nodes)),
        split_start=np.searchsorted(top.tree[top.divides], bounds),
        label_start=label_start,
        splits=splits,
        label_node=label_node,
        table=value_table(forest.values[label_node[: n_labels[~deep].sum()]]),
    )


def _groups(outputs: NDArray[np.int64], deep: NDArray[np.bool_]) -> NDArray[np.int64]:
    starts = deep | (np.arange(len(deep)) % GROUP == 0)
    starts[1:] |= deep[:-1] | (outputs[1:] != outputs[:-1])
    return np.append(np.flatnonzero(starts), len(deep))


@inlined
def _find_turns(
    splits: NDArray[Any],
    depth: int,
    bitsets: NDArray[np.uint64],
    reach: NDArray[np.uint64],
    turns: NDArray[np.uint64],
) -> None:
    """Write the rows that turn right at each depth of one tree."""
    store(reach, 0, fill(EVERY_ROW, WORDS))
    # Never reset between depths, so that the loop has no branch. The next loop undoes that.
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


@inlined
def _spell(turns: NDArray[np.uint64], start: int, stop: int) -> Any:
    """For each row, a byte of its turns from depth `start` to `stop`."""
    labels = fill(np.uint8(0), BLOCK)
    for bit in range(stop - start):
        labels = where(load_bits(turns, (start + bit) * WORDS, BLOCK), labels + (1 << bit), labels)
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
    reach: NDArray[np.uint64],
    totals: NDArray[np.float64],
) -> None:
    labels, starts = scratch(np.uint8, GROUP_PICKS), scratch(np.int64, GROUP)
    turns, reached = scratch(np.uint64, _TURN_WORDS), scratch(np.uint32, BLOCK)
    for first in range(start, stop, BLOCK):
        n_rows = min(BLOCK, stop - first)
        may_permute = permutes_quickly() and n_rows == BLOCK and sieve.table.shape[1] == 1
        fill_bitsets(rows, first, n_rows, plan, bitsets)
        for group in range(len(sieve.group_start) - 1):
            trees = sieve.trees[sieve.group_start[group] : sieve.group_start[group + 1]]
            deepest = 0
            for member in range(len(trees)):
                tree = trees[member]
                splits = sieve.splits[sieve.split_start[tree] : sieve.split_start[tree + 1]]
                depth, starts[member] = sieve.depth[tree], sieve.label_start[tree]
                _find_turns(splits, depth, bitsets, reach, turns)
                store(labels, member * BLOCK, _spell(turns, np.int64(0), min(depth, _BYTE_DEPTH)))
                deepest = max(deepest, depth)
            output = forest.tree_output[trees[0]]
            if deepest > _BYTE_DEPTH:
                store(labels, BLOCK, _spell(turns, np.int64(_BYTE_DEPTH), deepest))
                for row in range(n_rows):
                    label = labels[row] + (labels[BLOCK + row] << _BYTE_DEPTH)
                    reached[row] = sieve.label_node[np.uint64(starts[0] + label)]
                if sieve.goes_deeper[trees[0]]:
                    walk_on(rows, first, n_rows, forest, len(trees), reached)
                add_leaves(forest.values, reached[:n_rows], totals, output, first)
            elif may_permute and 1 << deepest <= LANES:
                add_small_picks(sieve.table, starts[: len(trees)], labels, totals[output], first)
            else:
                add_picks(sieve.table, starts[: len(trees)], labels, totals, output, first, n_rows)
