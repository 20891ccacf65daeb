"""One tree of an ensemble as a fitted scikit-learn tree, for `estimators_`."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

# A `Tree` can be built only through its pickled state, which is the same in every supported version.
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED, Tree
from sklearn.utils.validation import validate_data

from adastack.model.ensemble import LEAF, NUMERIC, Ensemble


class Encoder(Protocol):
    def encode(self, X: Any, owner: str) -> Any: ...


class _OwnRouting:
    """Routes rows as the ensemble does, where `tree_` cannot: in float64, and by sets of categories.

    Attributes
    ----------
    left_categories_ : dict
        For each node that splits on categories, the codes that go left. Its threshold is NaN.
    """

    tree_: Tree
    left_categories_: dict[int, NDArray[np.intp]]
    _source: Ensemble
    _schema: Encoder | None
    _preorder: NDArray[np.intp]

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
        return self._preorder[self._source.apply(X)[:, 0]]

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
        return self.tree_.value[self.apply(X), 0, 0]


def to_sklearn_tree(
    ensemble: Ensemble,
    tree: int,
    template: Any,
    *,
    classes: NDArray[Any] | None = None,
    schema: Encoder | None = None,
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
        Encodes what the tree is asked to predict. Give it if the model has columns of categories.

    Returns
    -------
    estimator
        A clone of `template` where that can route every row rightly, and otherwise a
        `TreeClassifier` or `TreeRegressor`, which are subclasses.
    """
    source = ensemble.take([tree])
    order, depth = _preorder(source)
    number = np.argsort(order)
    if schema is None and _fits_sklearn(source):
        estimator = clone(template)
    else:
        kind = TreeClassifier if is_classifier(template) else TreeRegressor
        estimator = kind(**template.get_params())
        estimator._source, estimator._schema, estimator._preorder = source, schema, number
        nodes = np.flatnonzero(source.category_set != NUMERIC)
        estimator.left_categories_ = {
            int(number[node]): np.flatnonzero(left[:-1])
            for node, left in zip(nodes, source.goes_left(nodes), strict=True)
        }
    width = 1
    if is_classifier(template):
        estimator.classes_ = np.asarray(classes)
        estimator.n_classes_ = width = len(estimator.classes_)
    estimator.n_features_in_ = estimator.max_features_ = ensemble.n_features
    estimator.n_outputs_ = 1
    estimator.tree_ = Tree(ensemble.n_features, np.array([width], np.intp), 1)
    estimator.tree_.__setstate__(
        {
            "max_depth": depth,
            "node_count": len(order),
            "nodes": _nodes(source, number)[order],
            "values": np.ascontiguousarray(source.fitted[order, None, :width]),
        }
    )
    return estimator


def _preorder(tree: Ensemble) -> tuple[NDArray[np.intp], int]:
    """The nodes depth first and left first, and the depth of the deepest."""
    feature, left = tree.feature.tolist(), tree.left.tolist()
    order, deepest, waiting = [], 0, [(0, 0)]
    while waiting:
        node, depth = waiting.pop()
        order.append(node)
        deepest = max(deepest, depth)
        if feature[node] != LEAF:
            waiting += [(left[node] + 1, depth + 1), (left[node], depth + 1)]
    return np.array(order), deepest


def _fits_sklearn(tree: Ensemble) -> bool:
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


def _nodes(tree: Ensemble, number: NDArray[np.intp]) -> NDArray[Any]:
    splits = tree.feature != LEAF
    nodes = np.zeros(len(splits), NODE_DTYPE)
    nodes["left_child"] = nodes["right_child"] = TREE_LEAF
    nodes["left_child"][splits] = number[tree.left[splits]]
    nodes["right_child"][splits] = number[tree.left[splits] + 1]
    nodes["feature"] = np.where(splits, tree.feature, TREE_UNDEFINED)
    threshold = np.where(tree.category_set == NUMERIC, tree.midpoint, np.nan)
    nodes["threshold"] = np.where(splits, threshold, TREE_UNDEFINED)
    nodes["impurity"] = tree.impurity
    nodes["n_node_samples"] = tree.n_samples
    nodes["weighted_n_node_samples"] = tree.cover
    nodes["missing_go_to_left"] = tree.missing_left & splits
    return nodes
