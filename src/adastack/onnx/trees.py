"""An ensemble's raw predictions, from `TreeEnsemble` operators.

A split on categories becomes a split on an indicator column, which is 1 where the row goes right.
The operator's own set membership test is not used: onnxruntime copies a subtree for each level in
the set, so deep trees with large sets would not load. Trees are divided among several operators
where the indicators, or the leaf values of many classes, would take much memory for each row, and
where one operator would be slow to open.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from adastack.model.ensemble import LEAF, NUMERIC, Ensemble
from adastack.onnx.graph import ML, GraphBuilder

_MAX_CELLS_PER_ROW = 1024
_MAX_NODES = 1 << 16  # of an operator: onnxruntime's time to open one grows faster than its size
_BRANCH_LEQ = 0  # the operator's mode for "go left if at most the threshold"


class FeatureSource(Protocol):
    """The tensors that trees split on. `GraphInputs` describes each member."""

    zeros: str

    def numbers(self, features: NDArray[np.integer]) -> list[str]: ...

    def feature(self, feature: int) -> str: ...


def raw_predictions(graph: GraphBuilder, inputs: FeatureSource, ensemble: Ensemble) -> str:
    """The ensemble's raw predictions, of shape (rows, outputs)."""
    if ensemble.combine == "median":
        values = [
            _leaf_values(graph, inputs, trees, trees.value[:, 0])
            for trees in _tree_groups(ensemble)
        ]
        return _median(graph, graph.op("Concat", *values, axis=1), ensemble.tree_weight)
    total = graph.op("Add", inputs.zeros, ensemble.baseline)
    for trees in _tree_groups(ensemble):
        total = graph.op("Add", total, _sum(graph, inputs, trees))
    return total


def _tree_groups(ensemble: Ensemble) -> Iterator[Ensemble]:
    """Runs of trees with about `_MAX_NODES` nodes and `_MAX_CELLS_PER_ROW` values a row at most."""
    on_sets = ensemble.node_tree[ensemble.category_set != NUMERIC]
    width = ensemble.value.shape[1]
    cells = np.bincount(on_sets, minlength=ensemble.n_trees) + (width if width > 1 else 0)
    group = cells.cumsum() // _MAX_CELLS_PER_ROW + ensemble.tree_start[:-1] // _MAX_NODES
    _, starts = np.unique(group, return_index=True)
    return (ensemble.take(slice(*span)) for span in pairwise([*starts, ensemble.n_trees]))


def _sum(graph: GraphBuilder, inputs: FeatureSource, trees: Ensemble) -> str:
    values = trees.value * trees.tree_weight[trees.node_tree, None]
    if values.shape[1] == 1:
        return _tree_ensemble(
            graph, inputs, trees, values[:, 0], trees.tree_output, trees.n_outputs
        )
    # The operator holds one number per leaf, so it returns the leaf's index into the values.
    is_leaf = trees.feature == LEAF
    leaves = graph.cast(_leaf_values(graph, inputs, trees, is_leaf.cumsum() - 1.0), np.int64)
    return graph.op("ReduceSum", graph.op("Gather", values[is_leaf], leaves), [1], keepdims=0)


def _median(graph: GraphBuilder, values: str, weights: NDArray[np.float64]) -> str:
    """The weighted median of each row, as AdaBoost.R2 combines its trees."""
    ascending, order = graph.op_with_outputs(2, "TopK", values, [len(weights)], largest=0)
    reached = graph.op("CumSum", graph.op("Gather", weights, order), 1)
    half = graph.op("Mul", graph.op("Gather", reached, [-1], axis=1), 0.5)
    position = graph.op("ReduceSum", graph.cast(graph.op("Less", reached, half), np.int64), [1])
    return graph.op("GatherElements", ascending, position, axis=1)


def _leaf_values(
    graph: GraphBuilder, inputs: FeatureSource, trees: Ensemble, values: NDArray[np.float64]
) -> str:
    """The entry of `values` for each row's leaf in each tree, of shape (rows, trees)."""
    return _tree_ensemble(graph, inputs, trees, values, np.arange(trees.n_trees), trees.n_trees)


def _tree_ensemble(
    graph: GraphBuilder,
    inputs: FeatureSource,
    trees: Ensemble,
    values: NDArray[np.float64],
    tree_output: NDArray[np.integer],
    n_outputs: int,
) -> str:
    """Add the entry of `values` for each row's leaf in each tree to that tree's output."""
    matrix, column = _split_columns(graph, inputs, trees)
    is_leaf, roots = trees.feature == LEAF, trees.tree_start[:-1]
    first_child = roots[trees.node_tree] + trees.left
    splits, leaves = _node_order(is_leaf, roots, first_child)
    number = np.zeros(len(is_leaf), np.intp)
    number[leaves], number[splits] = np.arange(len(leaves)), np.arange(len(splits))
    # A lone leaf is listed as a split, with two copies of itself as children.
    is_lone = is_leaf[splits]
    left = np.where(is_lone, splits, first_child[splits])
    right = left + ~is_lone
    copies = len(leaves) + 2 * (is_lone.cumsum() - 1)
    leaves = np.append(leaves, splits[is_lone].repeat(2))
    is_numeric = ~is_leaf & (trees.category_set == NUMERIC)
    return graph.op(
        "TreeEnsemble",
        matrix,
        domain=ML,
        n_targets=n_outputs,
        tree_roots=number[roots].tolist(),
        nodes_featureids=column[splits].tolist(),
        nodes_modes=np.full(len(splits), _BRANCH_LEQ, np.uint8),
        nodes_splits=np.where(is_numeric, trees.threshold, 0.5)[splits],
        nodes_missing_value_tracks_true=trees.missing_left[splits].astype(int).tolist(),
        nodes_truenodeids=np.where(is_lone, copies, number[left]).tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=np.where(is_lone, copies + 1, number[right]).tolist(),
        nodes_falseleafs=is_leaf[right].astype(int).tolist(),
        leaf_targetids=tree_output[trees.node_tree[leaves]].tolist(),
        leaf_weights=values[leaves],
    )


def _node_order(
    is_leaf: NDArray[np.bool_], roots: NDArray[np.int64], first_child: NDArray[np.int64]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The order of the operator's two lists: the splits with every root, and the other leaves.

    Some versions of onnxruntime, such as 1.24, misread a root whose children have the same index,
    even in different lists. So where a root has a split and a leaf as children, the split goes
    early in its list and the leaf late in the other.
    """
    is_split, in_pair = ~is_leaf, np.zeros_like(is_leaf)
    is_split[roots] = True
    left = first_child[roots[~is_leaf[roots]]]
    left = left[is_leaf[left] != is_leaf[left + 1]]
    in_pair[left] = in_pair[left + 1] = True
    splits = np.append(np.flatnonzero(is_split & in_pair), np.flatnonzero(is_split & ~in_pair))
    leaves = np.append(np.flatnonzero(~is_split & ~in_pair), np.flatnonzero(~is_split & in_pair))
    return splits, leaves


def _split_columns(
    graph: GraphBuilder, inputs: FeatureSource, trees: Ensemble
) -> tuple[str, NDArray[np.intp]]:
    """A matrix of what the trees split on, and each node's column in it. Leaves get column 0."""
    is_split, on_sets = trees.feature != LEAF, trees.category_set != NUMERIC
    column = np.zeros(len(is_split), np.intp)
    features, position = np.unique(trees.feature[is_split & ~on_sets], return_inverse=True)
    column[is_split & ~on_sets] = 1 + position
    blocks, width = [inputs.zeros, *inputs.numbers(features)], 1 + len(features)
    for feature in np.unique(trees.feature[is_split & on_sets]).tolist():
        nodes = np.flatnonzero(on_sets & (trees.feature == feature))
        goes_right = ~trees.goes_left(nodes)
        keys = np.packbits(goes_right, axis=1).view("V32")[:, 0]  # far quicker to sort than rows
        _, distinct, position = np.unique(keys, return_index=True, return_inverse=True)
        indicators = graph.op("Gather", goes_right[distinct].T, inputs.feature(feature))
        blocks.append(graph.cast(indicators, np.float64))
        column[nodes] = width + position
        width += len(distinct)
    return graph.op("Concat", *blocks, axis=1), column
