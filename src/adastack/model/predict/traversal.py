"""Ordinary tree traversal: the evaluator for a few rows, and for the bottom of deep trees."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import helper, inlined, kernel
from adastack._jit.simd import scratch
from adastack.model.ensemble import LEAF, MISSING_CODE, NUMERIC, Ensemble
from adastack.model.predict.matrix import BLOCK, MatrixView, category_code, read_cell

_NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("feature", np.int32),
        ("left", np.uint32),
        ("category_set", np.int32),
        ("missing_right", np.bool_),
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
        roots, tree = ensemble.tree_start[:-1].astype(np.int64), ensemble.node_tree
        nodes = np.empty(len(tree), _NODE)
        nodes["threshold"] = ensemble.threshold
        nodes["feature"] = ensemble.feature
        nodes["left"] = roots[tree] + ensemble.left
        nodes["category_set"] = ensemble.category_set
        nodes["missing_right"] = ~ensemble.missing_left
        values = np.multiply(ensemble.value, ensemble.tree_weight[tree, None], order="C")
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

    The traversals are interleaved: all take one step before any takes the next, so that the CPU
    overlaps their cache misses.

    Parameters
    ----------
    matrix, first, n_rows : the block.
    forest : the trees.
    n_trees : how many trees `current` covers. `n_trees * n_rows` is at most `BLOCK`.
    current : shape (`BLOCK`,). The node of each pair, tree by tree. Updated in place.
    """
    nodes = forest.nodes
    row_of, active = scratch(np.int64, BLOCK), scratch(np.uint32, BLOCK)
    n_active = 0
    for nth_tree in range(n_trees):
        for row in range(n_rows):
            pair = np.uint32(nth_tree * n_rows + row)
            row_of[pair], active[np.uint64(n_active)] = first + row, pair
            n_active += nodes[current[pair]].feature != LEAF
    while n_active:
        n_pending, n_active = n_active, 0
        for position in range(n_pending):
            pair = active[np.uint64(position)]
            node = nodes[current[pair]]
            x = read_cell(matrix, row_of[pair], node.feature)
            child = np.uint32(node.left + goes_right(node, x, forest.category_sets))
            current[pair], active[np.uint64(n_active)] = child, pair
            n_active += nodes[child].feature != LEAF


@inlined
def add_leaves(
    values: NDArray[np.float64],
    leaves: NDArray[np.uint32],
    raw: NDArray[np.float64],
    output: int,
    first: int,
) -> None:
    """Add one tree's leaf values to the raw predictions of a block.

    Parameters
    ----------
    values : `Forest.values`.
    leaves : shape (rows of the block,). Each row's leaf.
    raw : shape (outputs, all rows). Updated in place.
    output, first : the first output and the first row to add to.
    """
    for offset in range(values.shape[1]):
        of_output = raw[output + offset]
        for row in range(len(leaves)):
            of_output[np.uint64(first + row)] += values[leaves[row], offset]


@kernel
def _add_trees(
    matrix: MatrixView, start: int, stop: int, forest: Forest, raw: NDArray[np.float64]
) -> None:
    """The kernel of `Forest.add`. The fewer the rows, the more trees are traversed at once."""
    current = scratch(np.uint32, BLOCK)
    for first in range(start, stop, BLOCK):
        n_rows = min(BLOCK, stop - first)
        for tree in range(0, len(forest.roots), BLOCK // n_rows):
            n_trees = min(BLOCK // n_rows, len(forest.roots) - tree)
            for nth_tree in range(n_trees):
                for row in range(n_rows):
                    current[nth_tree * n_rows + row] = forest.roots[tree + nth_tree]
            traverse(matrix, first, n_rows, forest, n_trees, current)
            for nth_tree in range(n_trees):
                leaves = current[nth_tree * n_rows : (nth_tree + 1) * n_rows]
                add_leaves(forest.values, leaves, raw, forest.tree_output[tree + nth_tree], first)
