"""The bitvector predictor: evaluates a block of rows without branches, for large batches.

Ordinary traversal mispredicts a branch or waits for memory at node after node. Here the rows that
reach a node are a bitset, which a split divides between its children in a few SIMD instructions.

A row's *leaf index* in a tree is its path: bit `d` is set if it turns right at depth `d`. Up to
depth 8 that is one byte, which indexes a table of leaf values. In a deeper tree it is two bytes,
which index a table of nodes, and whatever lies below those is finished by ordinary traversal.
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
from adastack.model.predict.binning import SortedSplits
from adastack.model.predict.bitsets import (
    EVERY_ROW,
    MAX_BINS,
    WORDS,
    BitsetPlan,
    fill_bitsets,
    plan_bitsets,
    rows_going_left,
)
from adastack.model.predict.lookup import (
    GROUP,
    GROUP_INDICES,
    LANES,
    add_lookups,
    add_small_lookups,
    value_table,
)
from adastack.model.predict.matrix import BLOCK, Evaluator, MatrixView
from adastack.model.predict.traversal import Forest, add_leaves, traverse

_BYTE_DEPTH = 8
_MAX_DEPTH = 12
_TURN_WORDS = _MAX_DEPTH * WORDS

# A split's record holds offsets in words: of its three bitsets, of the rows that reach it (in
# `node_rows`), and of its depth's bitset (in `right_turns`).
_BITSET_FIELDS = ("below_high", "up_to_high", "below_low")
_SPLIT = np.dtype(
    [
        *((name, np.uint32) for name in _BITSET_FIELDS),
        ("node_rows", np.uint16),
        ("right_turns", np.uint16),
    ]
)


class BitvectorTrees(NamedTuple):
    """The nodes of each tree down to at most `_MAX_DEPTH`, laid out for the kernel.

    A tree is *deep* if its leaf index takes two bytes.

    Attributes
    ----------
    trees : shape (trees,). The trees' numbers, in order of their output.
    group_start : runs of `trees` that share an output and are added at once. A deep tree is alone.
    depth : shape (trees,). The bits in each tree's leaf index.
    goes_deeper : shape (trees,). Whether a tree has nodes below that depth.
    split_start : shape (trees + 1,). Each tree's first record in `splits`.
    leaf_start : shape (trees,). Each tree's first entry in `leaf_node` and `table`.
    splits : `_SPLIT` records, tree by tree and breadth first.
    leaf_node : the node at each leaf index. The deep trees' entries come last.
    table : the leaf value at each leaf index, for the trees that are not deep.
    """

    trees: NDArray[np.int64]
    group_start: NDArray[np.int64]
    depth: NDArray[np.int64]
    goes_deeper: NDArray[np.bool_]
    split_start: NDArray[np.int64]
    leaf_start: NDArray[np.int64]
    splits: NDArray[Any]
    leaf_node: NDArray[np.uint32]
    table: NDArray[np.float64]


class _TopNodes(NamedTuple):
    """The nodes that are evaluated by bitvector, tree by tree and breadth first."""

    node: NDArray[np.int64]
    tree: NDArray[np.int64]
    depth: NDArray[np.int64]
    leaf_index: NDArray[np.int64]  # the path to the node
    is_split: NDArray[np.bool_]  # false for a leaf, and where traversal takes over


def bitvector_evaluator(ensemble: Ensemble, forest: Forest) -> Evaluator:
    """Return an evaluator whose results equal those of `forest.add`, to the last bit."""
    top = _top_nodes(ensemble, forest)
    sorted_splits = SortedSplits(ensemble, top.node[top.is_split])
    if sorted_splits.search.n_bins.max(initial=0) > MAX_BINS:
        return _in_halves(ensemble)
    plan, triples = plan_bitsets(ensemble, sorted_splits)
    layout = _lay_out(forest, top, _split_records(top, sorted_splits, triples))
    most_nodes = np.bincount(top.tree, minlength=1).max()

    def add(matrix: MatrixView, start: int, stop: int, raw: NDArray[np.float64]) -> None:
        bitsets = aligned_zeros(plan.bitset_start[-1], WORDS, np.uint64)
        node_rows = aligned_zeros(most_nodes, WORDS, np.uint64)
        _add_trees(matrix, start, stop, plan, layout, forest, bitsets, node_rows, raw)

    return add


def _in_halves(ensemble: Ensemble) -> Evaluator:
    """Evaluate the trees in two halves, when a column has more bins than two digits can hold."""
    middle = ensemble.n_trees // 2
    halves = ensemble.take(slice(middle)), ensemble.take(slice(middle, None))
    evaluators = [bitvector_evaluator(half, Forest.of(half)) for half in halves]

    def add(matrix: MatrixView, start: int, stop: int, raw: NDArray[np.float64]) -> None:
        for evaluator in evaluators:
            evaluator(matrix, start, stop, raw)

    return add


def _top_nodes(ensemble: Ensemble, forest: Forest) -> _TopNodes:
    # A tree's table has `2 ** depth` entries, so a deep tree with few nodes is cut off sooner.
    limit = np.log2(8 * np.diff(ensemble.tree_start)).astype(int).clip(_BYTE_DEPTH + 1, _MAX_DEPTH)
    node, leaf_index, layers = forest.roots, np.zeros_like(forest.roots), []
    for depth in range(_MAX_DEPTH + 1):
        tree = ensemble.node_tree[node]
        is_split = (ensemble.feature[node] != LEAF) & (depth < limit[tree])
        layers.append((node, tree, np.full_like(node, depth), leaf_index, is_split))
        if not is_split.any():
            break
        node = (forest.nodes["left"][node[is_split], None] + np.array([0, 1])).ravel()
        leaf_index = (leaf_index[is_split, None] + np.array([0, 1 << depth])).ravel()
    top = _TopNodes._make(map(np.concatenate, zip(*layers, strict=True)))
    order = np.argsort(top.tree, kind="stable")
    return _TopNodes._make(field[order] for field in top)


def _split_records(
    top: _TopNodes, sorted_splits: SortedSplits, triples: NDArray[np.int64]
) -> NDArray[Any]:
    splits = np.empty(len(sorted_splits.nodes), _SPLIT)
    for name, bitset in zip(_BITSET_FIELDS, triples, strict=True):
        splits[name][sorted_splits.order] = bitset * WORDS
    place_in_tree = np.arange(len(top.node)) - np.flatnonzero(top.depth == 0)[top.tree]
    splits["node_rows"] = place_in_tree[top.is_split] * WORDS
    splits["right_turns"] = top.depth[top.is_split] * WORDS
    return splits


def _lay_out(forest: Forest, top: _TopNodes, splits: NDArray[Any]) -> BitvectorTrees:
    bounds = np.arange(len(forest.roots) + 1)
    depth = top.depth[np.searchsorted(top.tree, bounds[1:]) - 1]
    deep, n_leaf_indices = depth > _BYTE_DEPTH, 1 << depth
    deep_last = np.argsort(deep, kind="stable")
    leaf_start = np.empty_like(n_leaf_indices)
    leaf_start[deep_last] = starts_of(n_leaf_indices[deep_last])
    leaf_node = np.zeros(n_leaf_indices.sum(), np.uint32)
    leaf_node[(leaf_start[top.tree] + top.leaf_index)[~top.is_split]] = top.node[~top.is_split]
    trees = np.argsort(forest.tree_output, kind="stable")
    return BitvectorTrees(
        trees=trees,
        group_start=_group_starts(forest.tree_output[trees], deep[trees]),
        depth=depth,
        goes_deeper=np.bincount(top.tree) < np.diff(forest.roots, append=len(forest.nodes)),
        split_start=np.searchsorted(top.tree[top.is_split], bounds),
        leaf_start=leaf_start,
        splits=splits,
        leaf_node=leaf_node,
        table=value_table(forest.values[leaf_node[: n_leaf_indices[~deep].sum()]]),
    )


def _group_starts(outputs: NDArray[np.int64], deep: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Cut the trees into runs of at most `GROUP` with one output. A deep tree is a run alone."""
    starts = deep | (np.arange(len(deep)) % GROUP == 0)
    starts[1:] |= deep[:-1] | (outputs[1:] != outputs[:-1])
    return np.append(np.flatnonzero(starts), len(deep))


@inlined
def _find_right_turns(
    splits: NDArray[Any],
    depth: int,
    bitsets: NDArray[np.uint64],
    node_rows: NDArray[np.uint64],
    right_turns: NDArray[np.uint64],
) -> None:
    """Find the rows of a block that turn right at each depth of one tree.

    Parameters
    ----------
    splits : the tree's records, breadth first, so split `i` has the children `2i + 1` and `2i + 2`.
    depth : the tree's depth.
    bitsets : the block's, from `fill_bitsets`.
    node_rows : shape (nodes, `WORDS`). Work space for the rows that reach each node.
    right_turns : shape (`depth * WORDS`,). The output: one bitset for each depth.
    """
    store(node_rows, 0, fill(EVERY_ROW, WORDS))
    # A running XOR over all depths, as a reset would need a branch. The next loop separates them.
    turned = fill(np.uint64(0), WORDS)
    for number in range(len(splits)):
        split = splits[number]
        here = load(node_rows, split.node_rows, WORDS)
        left = here & rows_going_left(bitsets, split)
        right = here ^ left
        turned = turned ^ right
        store(node_rows, (2 * number + 1) * WORDS, left)
        store(node_rows, (2 * number + 2) * WORDS, right)
        store(right_turns, split.right_turns, turned)
    for deeper in range(depth - 1, 0, -1):
        above = load(right_turns, (deeper - 1) * WORDS, WORDS)
        store(right_turns, deeper * WORDS, load(right_turns, deeper * WORDS, WORDS) ^ above)


@inlined
def _leaf_index_byte(right_turns: NDArray[np.uint64], start: int, stop: int) -> Any:
    """Transpose bitsets into one byte a row: the leaf index's bits from `start` to `stop`."""
    leaf_indices = fill(np.uint8(0), BLOCK)
    for bit in range(stop - start):
        turns_right = load_bits(right_turns, (start + bit) * WORDS, BLOCK)
        leaf_indices = where(turns_right, leaf_indices + (1 << bit), leaf_indices)
    return leaf_indices


@kernel
def _add_trees(
    matrix: MatrixView,
    start: int,
    stop: int,
    plan: BitsetPlan,
    layout: BitvectorTrees,
    forest: Forest,
    bitsets: NDArray[np.uint64],
    node_rows: NDArray[np.uint64],
    raw: NDArray[np.float64],
) -> None:
    """Add all trees' leaf values to the raw predictions of some rows, block by block.

    Parameters
    ----------
    matrix, start, stop : the rows.
    plan : the bitsets that the splits read.
    layout, forest : the top of the trees, and the whole trees for what lies below it.
    bitsets : shape (`plan.bitset_start[-1]`, `WORDS`). Work space.
    node_rows : shape (most nodes in the top of a tree, `WORDS`). Work space.
    raw : shape (outputs, all rows). Updated in place.
    """
    leaf_indices, starts = scratch(np.uint8, GROUP_INDICES), scratch(np.int64, GROUP)
    right_turns, current = scratch(np.uint64, _TURN_WORDS), scratch(np.uint32, BLOCK)
    for first in range(start, stop, BLOCK):
        n_rows = min(BLOCK, stop - first)
        may_permute = permutes_quickly() and n_rows == BLOCK and layout.table.shape[1] == 1
        fill_bitsets(matrix, first, n_rows, plan, bitsets)
        for group in range(len(layout.group_start) - 1):
            trees = layout.trees[layout.group_start[group] : layout.group_start[group + 1]]
            deepest = 0
            for nth_tree in range(len(trees)):
                tree = trees[nth_tree]
                splits = layout.splits[layout.split_start[tree] : layout.split_start[tree + 1]]
                depth, starts[nth_tree] = layout.depth[tree], layout.leaf_start[tree]
                _find_right_turns(splits, depth, bitsets, node_rows, right_turns)
                low_byte = _leaf_index_byte(right_turns, np.int64(0), min(depth, _BYTE_DEPTH))
                store(leaf_indices, nth_tree * BLOCK, low_byte)
                deepest = max(deepest, depth)
            output, leaf_starts = forest.tree_output[trees[0]], starts[: len(trees)]
            if deepest > _BYTE_DEPTH:
                high_byte = _leaf_index_byte(right_turns, np.int64(_BYTE_DEPTH), deepest)
                store(leaf_indices, BLOCK, high_byte)
                for row in range(n_rows):
                    leaf_index = leaf_indices[row] + (leaf_indices[BLOCK + row] << _BYTE_DEPTH)
                    current[row] = layout.leaf_node[np.uint64(starts[0] + leaf_index)]
                if layout.goes_deeper[trees[0]]:
                    traverse(matrix, first, n_rows, forest, len(trees), current)
                add_leaves(forest.values, current[:n_rows], raw, output, first)
            elif may_permute and 1 << deepest <= LANES:
                add_small_lookups(layout.table, leaf_starts, leaf_indices, raw[output], first)
            else:
                add_lookups(layout.table, leaf_starts, leaf_indices, raw, output, first, n_rows)
