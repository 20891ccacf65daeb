"""Sends rows down trees one node at a time: the route for a few rows, and through deep trees."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import helper, inlined, kernel
from adastack._jit.simd import scratch
from adastack.model.ensemble import LEAF, MISSING_CODE, NUMERIC, Ensemble
from adastack.model.predict.rows import BLOCK, Rows, category_code, read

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
    """An ensemble with each node in one record, children counted from the first tree's root."""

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

    def add(self, rows: Rows, start: int, stop: int, totals: NDArray[np.float64]) -> None:
        """Add the trees' values to `totals[:, start:stop]`."""
        _add_trees(rows, start, stop, self, totals)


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
def walk_on(
    rows: Rows, first: int, n_rows: int, forest: Forest, n_trees: int, reached: NDArray[np.uint32]
) -> None:
    """Move the nodes `reached[tree * n_rows + row]`, at most `BLOCK` in all, on to their leaves.

    All take one step before any takes the next, so that the CPU overlaps their waits for memory.
    """
    nodes = forest.nodes
    row_of, walking = scratch(np.int64, BLOCK), scratch(np.uint32, BLOCK)
    n_walking = 0
    for member in range(n_trees):
        for row in range(n_rows):
            walk = np.uint32(member * n_rows + row)
            row_of[walk], walking[np.uint64(n_walking)] = first + row, walk
            n_walking += nodes[reached[walk]].feature != LEAF
    while n_walking:
        n_before, n_walking = n_walking, 0
        for position in range(n_before):
            walk = walking[np.uint64(position)]
            node = nodes[reached[walk]]
            x = read(rows, row_of[walk], node.feature)
            child = np.uint32(node.left + goes_right(node, x, forest.category_sets))
            reached[walk], walking[np.uint64(n_walking)] = child, walk
            n_walking += nodes[child].feature != LEAF


@inlined
def add_leaves(
    values: NDArray[np.float64],
    leaves: NDArray[np.uint32],
    totals: NDArray[np.float64],
    output: int,
    first: int,
) -> None:
    """Add the values of one tree's `leaves` to the totals of the rows from `first` on."""
    for lane in range(values.shape[1]):
        total = totals[output + lane]
        for row in range(len(leaves)):
            total[np.uint64(first + row)] += values[leaves[row], lane]


@kernel
def _add_trees(
    rows: Rows, start: int, stop: int, forest: Forest, totals: NDArray[np.float64]
) -> None:
    reached = scratch(np.uint32, BLOCK)
    for first in range(start, stop, BLOCK):
        n_rows = min(BLOCK, stop - first)
        for tree in range(0, len(forest.roots), BLOCK // n_rows):
            n_trees = min(BLOCK // n_rows, len(forest.roots) - tree)
            for member in range(n_trees):
                for row in range(n_rows):
                    reached[member * n_rows + row] = forest.roots[tree + member]
            walk_on(rows, first, n_rows, forest, n_trees, reached)
            for member in range(n_trees):
                leaves = reached[member * n_rows : (member + 1) * n_rows]
                add_leaves(forest.values, leaves, totals, forest.tree_output[tree + member], first)
