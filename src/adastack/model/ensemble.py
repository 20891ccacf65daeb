"""The fitted trees of a booster, as flat arrays."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

LEAF = -1
NUMERIC = -1


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Trees over a float matrix in which NaN is missing and a category is its code, 0 to 254.

    With `combine="sum"` a row's scores are `baseline` plus, for each tree, `tree_weight` times the
    `value` of the row's leaf, added from column `tree_output` on. With `combine="median"` its one
    score is the lowest leaf value at which the trees' weights, in order of value, reach half their
    total.

    Tree `t` owns nodes `tree_start[t]:tree_start[t + 1]`, root first, parents before children.

    Attributes
    ----------
    tree_round : the boosting round of each tree, ascending from 0. A round may hold several.
    feature : the column that a node splits, or `LEAF`.
    left : the left child, counted from the tree's root. The right child follows it.
    threshold : a number goes left if it is at most this, compared in float64. Infinite where
        a split parts the missing values from all others.
    midpoint : the threshold as scikit-learn states it, for display. It differs from `threshold`
        by less than float32 rounding.
    missing_left : whether NaN goes left.
    category_set : the row of `category_sets` that a split on categories uses, or `NUMERIC`.
    category_sets : shape (sets, 32). Code `c` goes left if bit `c % 8` of byte `c // 8` is set.
    value : shape (nodes, 1) or (nodes, outputs). What a leaf adds to the scores.
    fitted : shape (nodes, k). What the tree alone predicts: class shares, or its target's mean.
    cover : a node's share of the weight that its tree was fitted with.
    n_samples : the training rows in a node.
    impurity : a node's Gini impurity or variance.
    """

    n_features: int
    combine: Literal["sum", "median"]
    baseline: NDArray[np.float64]
    tree_start: NDArray[np.int64]
    tree_round: NDArray[np.int32]
    tree_output: NDArray[np.int32]
    tree_weight: NDArray[np.float64]
    feature: NDArray[np.int32]
    left: NDArray[np.int32]
    threshold: NDArray[np.float64]
    midpoint: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    category_set: NDArray[np.int32]
    category_sets: NDArray[np.uint8]
    value: NDArray[np.float64]
    fitted: NDArray[np.float64]
    cover: NDArray[np.float64]
    n_samples: NDArray[np.int64]
    impurity: NDArray[np.float64]

    @property
    def n_trees(self) -> int:
        return len(self.tree_weight)

    @property
    def n_outputs(self) -> int:
        return len(self.baseline)
