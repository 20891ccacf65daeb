"""The fitted trees of a booster, as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEAF = -1
NUMERIC = -1
MISSING_CODE = 255
Matrix = Any  # a float array, or a SciPy CSR or CSC matrix

_TREE_FIELDS = ("tree_round", "tree_output", "tree_weight")
_NODE_FIELDS = (
    "feature",
    "left",
    "threshold",
    "midpoint",
    "missing_left",
    "category_set",
    "value",
    "fitted",
    "cover",
    "n_samples",
    "impurity",
)


@dataclass(frozen=True, eq=False)
class PicklesFields:
    """A dataclass that is pickled as its fields alone: whatever is cached is quick to rebuild."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, eq=False)
class Ensemble(PicklesFields):
    """Trees over a float matrix in which NaN is missing and a category is its code, 0 to 254.

    With `combine="sum"` a row's scores are `baseline` plus, for each tree, `tree_weight` times the
    `value` of the row's leaf, added from column `tree_output` on. With `combine="median"` its one
    score is the lowest leaf value at which the trees' weights, in order of value, reach half their
    total.

    Tree `t` owns nodes `tree_start[t]:tree_start[t + 1]`, root first, parents before children.

    Attributes
    ----------
    tree_round : the boosting round of each tree, ascending from 0. A round may hold several.
    tree_weight : each tree's estimator weight.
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
    cover : a node's share of the weight that its tree was fitted with or, for a Newton step, its
        sum of hessians, with sample weights that total 1.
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

    @property
    def n_rounds(self) -> int:
        return int(self.tree_round[-1]) + 1 if self.n_trees else 0

    @cached_property
    def node_tree(self) -> NDArray[np.intp]:
        """The tree that owns each node."""
        return np.repeat(np.arange(self.n_trees), np.diff(self.tree_start))

    @property
    def is_additive(self) -> bool:
        """Whether no tree has more than one split."""
        return bool((self.tree_start[1:] - self.tree_start[:-1] <= 3).all())

    def left_codes(self, sets: ArrayLike) -> NDArray[np.bool_]:
        """Return whether each code from 0 to 254 goes left, for rows of `category_sets`."""
        bits = self.category_sets[np.asarray(sets)]
        return np.unpackbits(bits, axis=-1, count=MISSING_CODE, bitorder="little").view(bool)

    def goes_left(self, nodes: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Return whether splits on categories send each code left, and last a missing value."""
        codes = self.left_codes(self.category_set[nodes])
        return np.hstack([codes, self.missing_left[nodes, None]])

    def leaf_scores(self) -> NDArray[np.float64]:
        """Return what each node would add to the scores as a leaf, of shape (nodes, outputs)."""
        return self._widened_value() * self.tree_weight[self.node_tree, None]

    def take(self, trees: slice | ArrayLike) -> "Ensemble":
        """Return the ensemble of some trees, with the same baseline and rounds counted from 0."""
        chosen = _chosen(trees, self.n_trees)
        sizes = self.tree_start[chosen + 1] - self.tree_start[chosen]
        tree_start = _starts(sizes)
        nodes = np.repeat(self.tree_start[chosen] - tree_start[:-1], sizes)
        nodes += np.arange(len(nodes))
        parts = {name: getattr(self, name)[nodes] for name in _NODE_FIELDS}
        on_sets = parts["category_set"] != NUMERIC
        sets, parts["category_set"][on_sets] = np.unique(
            parts["category_set"][on_sets], return_inverse=True
        )
        rounds = self.tree_round[chosen]
        return replace(
            self,
            tree_start=tree_start,
            tree_round=np.cumsum(np.diff(rounds, prepend=rounds[:1]) != 0, dtype=np.int32),
            tree_output=self.tree_output[chosen],
            tree_weight=self.tree_weight[chosen],
            category_sets=self.category_sets[sets],
            **parts,
        )

    def as_outputs(self, value: NDArray[np.float64], trees_per_output: int = 1) -> "Ensemble":
        """Return the same splits with another `value`, summed unweighted by runs of trees."""
        return replace(
            self,
            combine="sum",
            baseline=np.zeros(-(-self.n_trees // trees_per_output)),
            tree_output=np.arange(self.n_trees, dtype=np.int32) // trees_per_output,
            tree_weight=np.ones(self.n_trees),
            value=value,
        )

    @staticmethod
    def concatenate(ensembles: Sequence["Ensemble"]) -> "Ensemble":
        """Join ensembles over the same columns: their baselines add and their rounds follow on."""
        if len({(part.n_features, part.n_outputs, part.combine) for part in ensembles}) != 1:
            raise ValueError("Ensembles can be joined only with the same inputs, outputs and kind.")
        value_width = max(part.value.shape[1] for part in ensembles)
        fitted_width = max(part.fitted.shape[1] for part in ensembles)
        parts, n_rounds, n_sets = [], 0, 0
        for part in ensembles:
            parts.append(part._widened(value_width, fitted_width)._shifted(n_rounds, n_sets))
            n_rounds += part.n_rounds
            n_sets += len(part.category_sets)
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in (*_NODE_FIELDS, *_TREE_FIELDS, "category_sets")
        }
        return replace(
            ensembles[0],
            baseline=np.sum([part.baseline for part in parts], axis=0),
            tree_start=_starts(np.concatenate([np.diff(part.tree_start) for part in parts])),
            **joined,
        )

    def _shifted(self, n_rounds: int, n_sets: int) -> "Ensemble":
        category_set = np.where(self.category_set == NUMERIC, NUMERIC, self.category_set + n_sets)
        return replace(self, tree_round=self.tree_round + n_rounds, category_set=category_set)

    def _widened(self, value_width: int, fitted_width: int) -> "Ensemble":
        fitted = np.pad(self.fitted, [(0, 0), (0, fitted_width - self.fitted.shape[1])])
        if self.value.shape[1] == value_width:
            return replace(self, fitted=fitted)
        tree_output = np.zeros_like(self.tree_output)
        return replace(self, fitted=fitted, value=self._widened_value(), tree_output=tree_output)

    def _widened_value(self) -> NDArray[np.float64]:
        if self.value.shape[1] == self.n_outputs:
            return self.value
        value = np.zeros((len(self.value), self.n_outputs))
        value[np.arange(len(value)), self.tree_output[self.node_tree]] = self.value[:, 0]
        return value

    def impurity_decrease(self) -> NDArray[np.float64]:
        """Return each split's weighted impurity less its children's, in the order of the nodes."""
        splits = np.flatnonzero(self.feature != LEAF)
        left = self.tree_start[self.node_tree[splits]] + self.left[splits]
        with np.errstate(over="ignore", invalid="ignore"):  # a huge target's variance is infinite
            weighted = self.cover * self.impurity
            decrease = weighted[splits] - weighted[left] - weighted[left + 1]
        return np.where(np.isfinite(decrease) & (decrease > 0), decrease, 0.0)

    def importances(self) -> NDArray[np.float64]:
        """Return each feature's share of a tree's impurity decrease, averaged by estimator weight.

        This is AdaBoost's measure. A tree that lowers no impurity counts as zeros.
        """
        decrease, trees = self.impurity_decrease(), self.node_tree[self.feature != LEAF]
        totals = np.bincount(trees, decrease, self.n_trees)[trees]
        shares = np.divide(decrease, totals, out=np.zeros_like(decrease), where=totals > 0)
        return self._weighted_sum_by_feature(shares)

    def impurity_decrease_shares(self) -> NDArray[np.float64]:
        """Return each feature's share of the impurity decrease over all trees.

        Where trees fit residuals, this keeps the many late ones, which fit noise, from outvoting.
        """
        totals = self._weighted_sum_by_feature(self.impurity_decrease())
        return totals / (totals.sum() or 1.0)

    def _weighted_sum_by_feature(self, of_splits: NDArray[np.float64]) -> NDArray[np.float64]:
        """Sum a number of each split, times its tree's share of the estimator weights."""
        weights = np.abs(self.tree_weight)
        weights = weights / weights.max() if weights.any() else np.ones_like(weights)
        weights /= weights.sum() or 1.0
        is_split = self.feature != LEAF
        weighted = of_splits * weights[self.node_tree[is_split]]
        return np.bincount(self.feature[is_split], weighted, self.n_features).astype(np.float64)


def _starts(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(sizes)], dtype=np.int64)


def _chosen(trees: slice | ArrayLike, n_trees: int) -> NDArray[np.intp]:
    if isinstance(trees, slice):
        return np.arange(*trees.indices(n_trees))
    indices = np.atleast_1d(trees)
    return np.arange(n_trees)[indices if indices.size else indices.astype(np.intp)]
