"""Ordinary tree traversal: the evaluator for a few rows, and for the bottom of deep trees."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel, helper, inlined
from adastack._jit.intrinsics import prefetch
from adastack._jit.shuffles import plain_loop
from adastack._jit.simd import scratch
from adastack.model.ensemble import LEAF, MISSING_CODE, NUMERIC, Ensemble
from adastack.model.predict.matrix import BLOCK, MatrixView, category_code, read_cell

_PAIRS = 256  # (tree, row) pairs in flight: their nodes stay in the CPU's first cache
_NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("feature", np.int32),
        ("left", np.uint32),
        ("category_set", np.int32),
        ("missing_right", np.bool_),
        ("child_splits", np.uint8),  # bit 0 is set if the left child is no leaf; bit 1, the right
    ],
    align=True,
)


class Forest(NamedTuple):
    """An ensemble packed for traversal, with one record a node so that a step reads one cache line.

    Attributes
    ----------
    roots : shape (trees,). Each tree's first node.
    tree_output : shape (trees,). The first output that each tree adds to.
    nodes : shape (nodes,). Records whose `left` is counted from the first tree's root.
    category_sets : as in `Ensemble`.
    values : shape (nodes, 1 or outputs). Leaf values, multiplied by their tree's weight.
    """

    roots: NDArray[np.int64]
    tree_output: NDArray[np.int64]
    nodes: NDArray[Any]
    category_sets: NDArray[np.uint8]
    values: NDArray[np.float64]

    @classmethod
    def of(cls, ensemble: Ensemble) -> "Forest":
        roots, sizes = ensemble.tree_start[:-1].astype(np.int64), np.diff(ensemble.tree_start)
        left = roots.repeat(sizes) + ensemble.left
        is_split = (ensemble.feature != LEAF).view(np.uint8)
        nodes = np.empty(len(left), _NODE)
        nodes["threshold"] = ensemble.threshold
        nodes["feature"] = ensemble.feature
        nodes["left"] = left
        nodes["category_set"] = ensemble.category_set
        nodes["missing_right"] = ~ensemble.missing_left
        nodes["child_splits"] = (is_split + 2 * np.roll(is_split, -1)).take(left, mode="clip")
        values = np.multiply(ensemble.value, ensemble.tree_weight.repeat(sizes)[:, None], order="C")
        sets = ensemble.category_sets.copy()
        return cls(roots, ensemble.tree_output.astype(np.int64), nodes, sets, values)

    def add(self, matrix: MatrixView, start: int, stop: int, raw: NDArray[np.float64]) -> None:
        """The `Evaluator`: add the trees' leaf values to `raw[:, start:stop]`."""
        _add_trees(matrix, start, stop, self, raw)


@inlined
def goes_right(node: Any, x: float, category_sets: NDArray[np.uint8]) -> Any:
    """Whether the split in a record of `Forest.nodes` sends the value `x` right."""
    if node.category_set == NUMERIC:
        return (x > node.threshold) | (np.isnan(x) & node.missing_right)
    code = category_code(x)
    if code == MISSING_CODE:
        return node.missing_right
    return (category_sets[node.category_set, code >> 3] >> (code & 7)) & 1 == 0


@helper
def traverse(
    matrix: MatrixView,
    first: int,
    n_rows: int,
    forest: Forest,
    n_trees: int,
    current: NDArray[np.uint32],
) -> None:
    """Advance several (tree, row) pairs from their current nodes to their leaves.

    The traversals are interleaved: all take one step before any takes the next, and prefetches the
    node that it reaches, so that the cache misses overlap.

    Parameters
    ----------
    matrix, first, n_rows : the block.
    forest : the trees.
    n_trees : how many trees `current` covers. `n_trees * n_rows` is at most `BLOCK`.
    current : shape (pairs,). The node of each pair, tree by tree. Updated in place.
    """
    nodes = forest.nodes
    row_of, active = scratch(np.int64, BLOCK), scratch(np.uint32, BLOCK)
    n_active = 0
    for nth_tree in range(n_trees):
        for row in range(n_rows):
            plain_loop()
            pair = np.uint32(nth_tree * n_rows + row)
            row_of[pair], active[np.uint64(n_active)] = first + row, pair
            n_active += nodes[current[pair]].feature != LEAF
    while n_active:
        n_pending, n_active = n_active, 0
        for position in range(n_pending):
            pair = active[np.uint64(position)]
            node = nodes[current[pair]]
            x = read_cell(matrix, row_of[pair], node.feature)
            is_right = x > node.threshold
            if np.isnan(x) or node.category_set != NUMERIC:
                is_right = goes_right(node, x, forest.category_sets)
            child = np.uint32(node.left + is_right)
            prefetch(nodes, np.uint64(child))
            current[pair], active[np.uint64(n_active)] = child, pair
            n_active += node.child_splits >> is_right & 1


@inlined
def add_leaves(
    values: NDArray[np.float64],
    leaves: NDArray[np.uint32],
    position: int,
    raw: NDArray[np.float64],
    output: int,
    first: int,
    n_rows: int,
) -> None:
    """Add one tree's leaf values to the raw predictions of a block.

    Parameters
    ----------
    values : `Forest.values`.
    leaves, position : each row's leaf is in `leaves`, from `position` on.
    raw : shape (outputs, all rows). Updated in place.
    output : the first output to add to.
    first, n_rows : the block.
    """
    for row in range(n_rows):
        leaf = leaves[np.uint64(position + row)]
        for offset in range(values.shape[1]):
            plain_loop()
            raw[np.uint64(output + offset), np.uint64(first + row)] += values[leaf, offset]


@fixed_kernel
def _add_trees(
    matrix: MatrixView, start: int, stop: int, forest: Forest, raw: NDArray[np.float64]
) -> None:
    """The kernel of `Forest.add`. The fewer the rows, the more trees are traversed at once."""
    current, values = scratch(np.uint32, _PAIRS), forest.values
    for first in range(start, stop, _PAIRS):
        n_rows = min(_PAIRS, stop - first)
        for tree in range(0, len(forest.roots), _PAIRS // n_rows):
            n_trees = min(_PAIRS // n_rows, len(forest.roots) - tree)
            for nth_tree in range(n_trees):
                root = forest.roots[np.uint64(tree + nth_tree)]
                prefetch(forest.nodes, np.uint64(root))
                for row in range(n_rows):
                    plain_loop()
                    current[np.uint64(nth_tree * n_rows + row)] = root
            traverse(matrix, first, n_rows, forest, n_trees, current)
            for pair in range(n_trees * n_rows):
                plain_loop()
                prefetch(values, np.uint64(current[pair] * values.shape[1]))
            for nth_tree in range(n_trees):
                output = forest.tree_output[np.uint64(tree + nth_tree)]
                add_leaves(values, current, nth_tree * n_rows, raw, output, first, n_rows)
