"""A random forest, or extra trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from adastack.model.ensemble import LEAF, NUMERIC, Ensemble
from adastack.model.predict import predict

_NO_CHILD = -1  # scikit-learn's mark of a leaf


@dataclass(frozen=True, eq=False)
class ForestModel:
    """The mean of trees over complete numbers, which are first rounded to float32.

    scikit-learn's trees round their input so. Every threshold is a float32 too. The trees serve
    prediction alone, so their training statistics and the values of their splits are zeros.
    """

    trees: Ensemble

    predicts_logits: ClassVar[bool] = False

    @classmethod
    def from_sklearn_arrays(
        cls, nodes: Sequence[NDArray[Any]], values: Sequence[NDArray[Any]], n_features: int
    ) -> Self:
        """Build from the `"nodes"` and `"values"` in the state of each scikit-learn `Tree`.

        Parameters
        ----------
        nodes : for each tree, records with `left_child`, `right_child`, `feature` and `threshold`.
        values : for each tree, shape (nodes, 1, 1) of means or (nodes, 1, classes) of class shares.
        n_features : the number of columns that the forest was fitted on.
        """
        left, right, feature, threshold = (
            np.concatenate([tree[field] for tree in nodes])
            for field in ("left_child", "right_child", "feature", "threshold")
        )
        value = np.concatenate(values)[:, 0]
        value = value[:, 1:] if value.shape[1] == 2 else value
        tree_start = np.cumsum([0, *map(len, nodes)], dtype=np.int64)
        order, new_left = _siblings_together(left, right, tree_start)
        is_split = left[order] != _NO_CHILD
        threshold = np.where(is_split, _float32_floor(threshold[order]), 0.0)
        n_trees, n_nodes = len(nodes), len(order)
        trees = Ensemble(
            n_features=n_features,
            combine="sum",
            baseline=np.zeros(value.shape[1]),
            tree_start=tree_start,
            tree_round=np.arange(n_trees, dtype=np.int32),
            tree_output=np.zeros(n_trees, np.int32),
            tree_weight=np.full(n_trees, 1 / n_trees),
            feature=np.where(is_split, feature[order], LEAF).astype(np.int32),
            left=new_left[order],
            threshold=threshold,
            midpoint=threshold,
            missing_left=np.zeros(n_nodes, bool),
            category_set=np.full(n_nodes, NUMERIC, np.int32),
            category_sets=np.zeros((0, 32), np.uint8),
            value=np.where(is_split[:, np.newaxis], 0.0, value[order]),
            fitted=np.zeros((n_nodes, 1)),
            cover=np.zeros(n_nodes),
            n_samples=np.zeros(n_nodes, np.int64),
            impurity=np.zeros(n_nodes),
        )
        return cls(trees)

    def predict(self, X: NDArray[np.float64], n_threads: int = 1) -> NDArray[np.float64]:
        return predict(self.trees, X.astype(np.float32), n_threads)


def _siblings_together(
    left: NDArray[np.intp], right: NDArray[np.intp], tree_start: NDArray[np.int64]
) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """Renumber the nodes so that the children of a tree's split `k` are `2k + 1` and `2k + 2`.

    Parents stay before their children. Returns the old node at each new place, and each old node's
    new left child, counted from its root.
    """
    roots = tree_start[:-1]
    splits = np.flatnonzero(left != _NO_CHILD)
    tree = np.searchsorted(roots, splits, "right") - 1
    rank = np.arange(len(splits)) - np.searchsorted(splits, roots)[tree]
    if not np.array_equal(2 * np.bincount(tree, minlength=len(roots)) + 1, np.diff(tree_start)):
        raise ValueError("A tree must have one more leaf than it has splits.")
    root = roots[tree]
    order, new_left = np.empty(len(left), np.intp), np.zeros(len(left), np.int32)
    order[roots] = roots
    order[root + 2 * rank + 1] = root + left[splits]
    order[root + 2 * rank + 2] = root + right[splits]
    new_left[splits] = 2 * rank + 1
    return order, new_left


def _float32_floor(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The largest float32 that is at most each value. A float32 compares alike with both."""
    nearest = values.astype(np.float32)
    below = np.nextafter(nearest, np.float32(-np.inf))
    return np.where(nearest > values, below, nearest).astype(np.float64)
