"""Checks of the loaded scikit-learn objects whose arrays its compiled code indexes unchecked.

They have to read private attributes, because those hold the indices.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack.storage.errors import require, within
from adastack.storage.library_types import check_random_state
from adastack.storage.table import name_of, type_named
from adastack.storage.table.declarations import SavedEstimator
from adastack.storage.table.field_types import PREDICTION_METHOD

_NO_CHILD = -1
_BITSET_WORDS = 8
_METHOD_ATTRIBUTES = ("stack_method", "stack_method_", "response_method", "_response_method")


def check_foreign(instance: Any) -> None:
    """Apply the check for each class that an object derives from."""
    for check in _checks_for(type(instance)):  # type: ignore[arg-type]
        check(instance)


@cache
def _checks_for(cls: type) -> list[Callable[[Any], None]]:
    if cls is np.random.RandomState:
        return [lambda random_state: check_random_state(random_state.get_state(legacy=True))]
    names = [base.__name__ for base in cls.__mro__ if base.__module__.startswith("sklearn.")]
    checks = [_CHECKS[name] for name in names if name in _CHECKS]
    if (name := name_of(cls)) and isinstance(saved := type_named(name), SavedEstimator):
        checks.append(saved.check_built)
    return checks


def _check_method_names(estimator: Any) -> None:
    """An estimator that calls its members' methods by name must name only those that predict."""
    for attribute in _METHOD_ATTRIBUTES:
        names = vars(estimator).get(attribute, ())
        for name in names if isinstance(names, list | tuple) else [names]:
            require(
                PREDICTION_METHOD.accepts(name) or name in ("auto", None),
                f"{name!r} is no method of prediction",
            )


def _check_splits(left: Any, right: Any, feature: Any, is_split: Any, n_features: int) -> None:
    """Check that every walk from the root stays inside the arrays and ends."""
    splits = np.flatnonzero(is_split)
    children = np.stack([left[splits], right[splits]]).astype(np.int64)
    require(
        len(is_split) > 0
        and within(children, splits + 1, len(is_split))
        and len(np.unique(children)) == children.size
        and within(feature[splits], 0, n_features),
        "a scikit-learn tree points outside itself",
    )


def _check_tree(tree: Any) -> None:
    # Its arrays are views of `node_count` nodes, however many the file gave.
    require(tree.node_count == tree.capacity, "a scikit-learn tree miscounts its nodes")
    left, right = tree.children_left, tree.children_right
    is_split = left != _NO_CHILD
    _check_splits(left, right, tree.feature, is_split, tree.n_features)
    require((right[~is_split] == _NO_CHILD).all(), "a scikit-learn tree has half a leaf")
    require(
        tree.compute_node_depths().max() <= tree.max_depth + 1,
        "a scikit-learn tree is deeper than it says",
    )


def _check_tree_estimator(estimator: Any) -> None:
    if hasattr(estimator, "tree_"):
        require(
            estimator.tree_.n_features == estimator.n_features_in_,
            "a scikit-learn tree and its columns disagree",
        )


def _check_tree_ensemble(ensemble: Any) -> None:
    """Forests and gradient boosting check a table's width once, and not for each tree."""
    members = getattr(ensemble, "estimators_", ())
    for member in members.ravel() if isinstance(members, np.ndarray) else members:
        if hasattr(member, "tree_"):
            require(
                member.tree_.n_features <= ensemble.n_features_in_,
                "a scikit-learn ensemble and its trees disagree",
            )


def _check_gradient_boosting(model: Any) -> None:
    if hasattr(model, "estimators_"):
        trees = np.asarray(model.estimators_)
        require(
            all(tree.tree_.n_features == model.n_features_in_ for tree in trees.ravel())
            and trees.shape[1] == model.n_trees_per_iteration_
            and trees.shape[1] in (1, len(getattr(model.init_, "classes_", trees[0]))),
            "a scikit-learn ensemble and its trees disagree",
        )


def _check_histogram_boosting(model: Any) -> None:
    if not hasattr(model, "_predictors"):
        return
    is_categorical = np.asarray(model._bin_mapper.is_categorical_, dtype=bool)
    require(
        len(is_categorical) == model.n_features_in_ and not getattr(model, "_in_fit", False),
        "a scikit-learn ensemble and its columns disagree",
    )
    for predictor in (each for iteration in model._predictors for each in iteration):
        nodes, sets = predictor.nodes, predictor.raw_left_cat_bitsets
        is_split = nodes["is_leaf"] == 0
        _check_splits(
            nodes["left"], nodes["right"], nodes["feature_idx"], is_split, model.n_features_in_
        )
        on_sets = nodes[is_split & (nodes["is_categorical"] != 0)]
        require(
            sets.shape[1] == _BITSET_WORDS
            and within(on_sets["bitset_idx"], 0, len(sets))
            and is_categorical[on_sets["feature_idx"]].all(),
            "a scikit-learn tree's set of categories does not exist",
        )


def _check_support_vectors(model: Any) -> None:
    if not hasattr(model, "support_"):
        return
    per_class = np.asarray(model._n_support)  # only a classifier fills it in or reads it
    n_vectors, n_classes = len(model.support_), len(per_class)
    are_counted = within(per_class, 0, n_vectors + 1) and per_class.sum() == n_vectors
    n_pairs = n_classes * (n_classes - 1) // 2
    has_vectors = n_vectors and not callable(model.kernel) and model.kernel != "precomputed"
    has_probabilities = getattr(model, "probability", False) is True
    coefficients = model._dual_coef_
    require(
        n_classes >= 2
        and (are_counted or model._impl not in ("c_svc", "nu_svc"))
        and within(model.support_, 0, model.shape_fit_[0])
        and (not has_vectors or model.support_vectors_.shape == (n_vectors, model.n_features_in_))
        and (not n_vectors or coefficients.shape == (n_classes - 1, n_vectors))
        and (not sparse.issparse(coefficients) or coefficients.nnz == (n_classes - 1) * n_vectors)
        and len(model._intercept_) == n_pairs
        and len(model._probA) == len(model._probB)
        and len(model._probA) in ((n_pairs,) if has_probabilities else (0, n_pairs)),
        "the arrays of a support vector machine disagree",
    )


def _check_neighbours(model: Any) -> None:
    if not hasattr(model, "_fit_X"):
        return
    labels = getattr(model, "_y", None)
    require(
        model._fit_X.shape == (model.n_samples_fit_, model.n_features_in_)
        and (labels is None or len(labels) == model.n_samples_fit_),
        "a neighbours model and its rows disagree",
    )
    if isinstance(getattr(model, "classes_", None), np.ndarray):
        require(within(model._y, 0, len(model.classes_)), "a neighbour's class does not exist")


def _check_search_tree(tree: Any) -> None:
    rows, order, nodes, bounds, _, _, n_nodes, *_ = tree.__getstate__()
    parents: NDArray[np.intp] = np.flatnonzero(nodes["is_leaf"] == 0)
    is_ball = type(tree).__name__.startswith("Ball")
    require(
        0 < n_nodes == len(nodes)
        and bounds.shape == (1 if is_ball else 2, n_nodes, rows.shape[1])
        and len(order) == len(rows)
        and within(order, 0, len(rows))
        and within(nodes["idx_start"], 0, len(rows) + 1)
        and within(nodes["idx_end"], nodes["idx_start"], len(rows) + 1)
        and within(2 * parents + 2, 0, n_nodes),
        "a neighbours model's search tree points outside itself",
    )


_CHECKS: dict[str, Callable[[Any], None]] = {
    "BallTree": _check_search_tree,
    "BaseDecisionTree": _check_tree_estimator,
    "BaseEnsemble": _check_tree_ensemble,
    "BaseEstimator": _check_method_names,
    "BaseGradientBoosting": _check_gradient_boosting,
    "BaseHistGradientBoosting": _check_histogram_boosting,
    "BaseLibSVM": _check_support_vectors,
    "KDTree": _check_search_tree,
    "NeighborsBase": _check_neighbours,
    "Tree": _check_tree,
}
