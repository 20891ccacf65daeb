"""One tree of an ensemble as a fitted scikit-learn tree, for `estimators_`."""

from itertools import compress
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

# No public call builds a `Tree`, so one is restored from the state that it is pickled as.
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED, Tree
from sklearn.utils.validation import validate_data

from adastack.columns import Schema
from adastack.model.ensemble import LEAF, MISSING_CODE, NUMERIC, Ensemble
from adastack.model.predict import apply

# scikit-learn 1.10 added splits on categories, and with them a kind of split to each node. Ours are
# all stated as numeric there: `_OwnRouting` follows the categories, in every version alike.
_HAS_SPLIT_KIND = "split_kind" in NODE_DTYPE.names
_SPLIT_LEAF, _SPLIT_NUMERIC = -1, 0


class _OwnRouting:
    """Finds leaves with the ensemble's own splits, as `tree_` has no float64 and no raw categories.

    Attributes
    ----------
    left_categories_ : dict
        For each node that splits on categories, those that go left. If they are the column's first
        ones, the node's threshold separates their codes from the rest. Otherwise it is NaN.
    """

    tree_: Tree
    left_categories_: dict[int, list[Any]]
    _source: Ensemble
    _schema: Schema | None
    _preorder: NDArray[np.intp]

    def fit(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refuse, as refitting would leave the tree and its booster out of step."""
        raise TypeError("This tree is part of a booster. Fit sklearn.base.clone(tree) instead.")

    def __sklearn_clone__(self: Any) -> Any:
        kind = DecisionTreeClassifier if is_classifier(self) else DecisionTreeRegressor
        return kind(**self.get_params())

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """Return the leaf of each row."""
        if self._schema is not None:
            X = self._schema.encode(X, type(self).__name__)
        else:
            X = validate_data(
                self,
                X,
                reset=False,
                dtype=[np.float64, np.float32],
                accept_sparse=["csr", "csc"],
                ensure_all_finite="allow-nan",
            )
        return self._preorder[apply(self._source, X)[:, 0]]

    def decision_path(self, X: Any, check_input: bool = True) -> sparse.csr_matrix:
        """Return a matrix of shape (rows, nodes) that marks the nodes that each row visits."""
        paths = [[0] for _ in range(self.tree_.node_count)]
        for node in np.flatnonzero(self.tree_.children_left != TREE_LEAF):
            for child in (self.tree_.children_left[node], self.tree_.children_right[node]):
                paths[child] = [*paths[node], child]
        nodes, starts = np.concatenate(paths), np.cumsum([0, *map(len, paths)])
        return sparse.csr_matrix((np.ones_like(nodes), nodes, starts))[self.apply(X)]


class TreeClassifier(_OwnRouting, DecisionTreeClassifier):
    """A fitted `DecisionTreeClassifier` that also knows categories and float64 thresholds."""

    def predict_proba(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Return the class shares of each row's leaf."""
        return self.tree_.value[self.apply(X), 0]

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Return the largest class of each row's leaf."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class TreeRegressor(_OwnRouting, DecisionTreeRegressor):
    """A fitted `DecisionTreeRegressor` that also knows categories and float64 thresholds."""

    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Return the value of each row's leaf."""
        values = self.tree_.value[self.apply(X), :, 0]
        return values[:, 0] if self.n_outputs_ == 1 else values


def to_sklearn_tree(
    ensemble: Ensemble,
    tree: int,
    template: Any,
    *,
    classes: NDArray[Any] | None = None,
    schema: Schema | None = None,
) -> Any:
    """Return tree number `tree` as a fitted scikit-learn tree.

    Parameters
    ----------
    ensemble : Ensemble
    tree : int
    template : DecisionTreeClassifier or DecisionTreeRegressor
        Gives the kind of tree and its parameters. It is not changed.
    classes : array, optional
        A classifier's labels, one for each column of `ensemble.fitted`.
    schema : Schema, optional
        With it, the tree takes the columns of categories and dates that the booster takes.
        Without it, the tree takes their codes.

    Returns
    -------
    estimator
        Of the template's class where that can route every row rightly, and otherwise a
        `TreeClassifier` or `TreeRegressor`, which are subclasses.
    """
    source = ensemble.take([tree])
    if schema is not None and all(column.kind == "number" for column in schema.columns):
        schema = None
    nodes, left_categories = _nodes(source, schema)
    order, depth = _preorder(nodes)
    number = np.argsort(order)
    for side in ("left_child", "right_child"):
        nodes[side] = np.where(source.feature == LEAF, TREE_LEAF, number[nodes[side]])

    if schema is None and _is_exact_in_float32(source):
        estimator = type(template)(**template.get_params())
    else:
        kind = TreeClassifier if is_classifier(template) else TreeRegressor
        estimator = kind(**template.get_params())
        estimator._source, estimator._schema, estimator._preorder = source, schema, number
        estimator.left_categories_ = {int(number[at]): left for at, left in left_categories.items()}
    values = source.fitted[order, :, None]
    if is_classifier(template):
        estimator.classes_ = np.asarray(classes)
        estimator.n_classes_ = len(estimator.classes_)
        values = source.fitted[order, None, :]
    n_columns = schema.n_features if schema else ensemble.n_features
    _set_fitted_state(estimator, n_columns, nodes[order], values, depth)
    return estimator


def sklearn_leaves(ensemble: Ensemble, X: Any, schema: Schema | None = None) -> NDArray[np.intp]:
    """Return each row's leaf in each tree, numbered as in `to_sklearn_tree`: (rows, trees)."""
    nodes, _ = _nodes(ensemble, schema)
    trees = np.split(nodes, ensemble.tree_start[1:-1])
    numbers = np.concatenate([np.argsort(_preorder(tree)[0]) for tree in trees])
    return numbers[apply(ensemble, X) + ensemble.tree_start[:-1]]


def _set_fitted_state(
    estimator: Any, n_features: int, nodes: NDArray[Any], values: NDArray[np.float64], depth: int
) -> None:
    """Set what scikit-learn's `fit` would. `values` has shape (nodes, outputs, classes or 1)."""
    n_nodes, n_outputs, n_classes = values.shape
    arguments = [n_features, np.full(n_outputs, n_classes, np.intp), n_outputs]
    if _HAS_SPLIT_KIND:
        nodes["split_kind"] = np.where(
            nodes["left_child"] == TREE_LEAF, _SPLIT_LEAF, _SPLIT_NUMERIC
        )
        arguments.append(np.full(n_features, -1, np.intp))  # no feature has categories
        estimator.is_categorical_ = None
    estimator.n_features_in_ = estimator.max_features_ = n_features
    estimator.n_outputs_ = n_outputs
    estimator.tree_ = Tree(*arguments)
    values = np.ascontiguousarray(values)
    estimator.tree_.__setstate__(
        {"max_depth": depth, "node_count": n_nodes, "nodes": nodes, "values": values}
    )


def _nodes(tree: Ensemble, schema: Schema | None) -> tuple[NDArray[Any], dict[int, list[Any]]]:
    """scikit-learn's records, still numbered as in `tree`, and the categories that go left."""
    splits = tree.feature != LEAF
    nodes = np.zeros(len(splits), NODE_DTYPE)
    nodes["left_child"] = np.where(splits, tree.left, TREE_LEAF)
    nodes["right_child"] = np.where(splits, tree.left + 1, TREE_LEAF)
    nodes["feature"] = np.where(
        splits, schema.sources[tree.feature] if schema else tree.feature, TREE_UNDEFINED
    )
    nodes["threshold"] = np.where(splits, tree.midpoint, TREE_UNDEFINED)
    nodes["impurity"] = tree.impurity
    nodes["n_node_samples"] = tree.n_samples
    nodes["weighted_n_node_samples"] = tree.cover
    nodes["missing_go_to_left"] = tree.missing_left & splits
    left_categories = {}
    for at in np.flatnonzero(splits & (tree.category_set != NUMERIC)).tolist():
        levels = schema.columns[nodes["feature"][at]].categories if schema else range(MISSING_CODE)
        left = tree.left_codes(tree.category_set[at])
        if schema:
            left = schema.by_level(int(tree.feature[at]), left, tree.missing_left[at])
        left = _orient_category_split(nodes[at], left)
        left_categories[at] = list(compress(levels, left.tolist()))
    return nodes, left_categories


def _orient_category_split(node: np.void, left: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Orient a split so that code 0 goes left, and give it an equivalent threshold if any."""
    if not left[:1].all():
        node["left_child"], node["right_child"] = node["right_child"], node["left_child"]
        node["missing_go_to_left"] ^= 1
        left = ~left
    node["threshold"] = left.sum() - 0.5 if left[: left.sum()].all() else np.nan
    return left


def _preorder(nodes: NDArray[Any]) -> tuple[NDArray[np.intp], int]:
    """The nodes depth first and left first, and the depth of the deepest."""
    left, right = nodes["left_child"].tolist(), nodes["right_child"].tolist()
    order, deepest, stack = [], 0, [(0, 0)]
    while stack:
        node, depth = stack.pop()
        order.append(node)
        deepest = max(deepest, depth)
        if left[node] != TREE_LEAF:
            stack += [(right[node], depth + 1), (left[node], depth + 1)]
    return np.array(order), deepest


def _is_exact_in_float32(tree: Ensemble) -> bool:
    """Whether scikit-learn, which rounds each value to float32, would take the same branches."""
    splits = tree.feature != LEAF
    if (tree.category_set[splits] != NUMERIC).any():
        return False
    splits &= np.isfinite(tree.threshold)
    threshold, midpoint = tree.threshold[splits], tree.midpoint[splits]
    with np.errstate(over="ignore"):
        last_left = threshold.astype(np.float32)
        first_right = np.nextafter(threshold, np.inf).astype(np.float32)
    return bool(np.all((last_left <= midpoint) & (first_right > midpoint)))
