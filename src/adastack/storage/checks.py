"""Checks of our own loaded objects. Kernels test no bounds, so every index is tested here."""

from functools import cache
from typing import TYPE_CHECKING, Any, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from adastack.columns import MAX_LEVELS, Column, DatePart, Schema, TargetEncoding
from adastack.columns.derived import CYCLES
from adastack.columns.schema import Kind
from adastack.storage.errors import require
from adastack.storage.graph import Graph
from adastack.storage.own_types import own_name

if TYPE_CHECKING:
    from adastack.model.ensemble import Ensemble

_TREE_ARRAYS = ("tree_round", "tree_output", "tree_weight")
_MATRICES = ("category_sets", "value", "fitted")
_SET_BYTES = 32


def check_own(instance: Any) -> None:
    """Check an object whose own parts have been checked already."""
    if isinstance(instance, Column):
        _check_column(instance)
    elif isinstance(instance, Schema):
        _check_schema(instance)
    elif _is_ensemble(instance):
        _check_shapes(instance)
        _check_trees(instance)
        _check_nodes(instance)
    elif isinstance(instance, BaseEstimator):
        _check_estimator(instance)


def within(indices: NDArray[Any], start: Any, stop: Any) -> bool:
    """Tell whether every index is at least `start` and below `stop`."""
    return bool(((indices >= start) & (indices < stop)).all())


def _is_ensemble(value: Any) -> bool:
    return own_name(type(value)) == "model.Ensemble"  # importing the class would import Numba


def _is_checked_apart(value: Any) -> bool:
    return isinstance(value, BaseEstimator | Schema) or _is_ensemble(value)


def _check_column(column: Column) -> None:
    levels = column.categories
    require(
        isinstance(column.name, str)
        and column.kind in get_args(Kind)
        and isinstance(levels, tuple)
        and all(isinstance(level, str | int | float) for level in levels)
        and len(set(levels)) == len(levels) <= (MAX_LEVELS if column.kind == "category" else 0),
        "a column is malformed",
    )


def _check_schema(schema: Schema) -> None:
    require(
        isinstance(schema.named, bool)
        and isinstance(schema.columns, tuple)
        and all(isinstance(column, Column) for column in schema.columns)
        and 0 < len(set(schema.names)) == schema.n_features,
        "its list of columns is malformed",
    )
    require(
        isinstance(schema.derived, tuple)
        and all(_is_derived_from(each, schema.columns) for each in schema.derived),
        "a derived column is malformed",
    )


def _is_derived_from(derived: Any, columns: tuple[Column, ...]) -> bool:
    if not (
        isinstance(derived, DatePart | TargetEncoding)
        and isinstance(derived.label, str)
        and isinstance(derived.source, int)
        and 0 <= derived.source < len(columns)
    ):
        return False
    kind = columns[derived.source].kind
    if isinstance(derived, DatePart):
        return kind == "date" and derived.label in CYCLES
    return (
        kind == "category"
        and isinstance(derived.levels, tuple)
        and all(isinstance(level, str | int | float) for level in derived.levels)
        and type(derived.encodings) is np.ndarray
        and (derived.encodings.dtype, derived.encodings.shape)
        == (np.float32, (len(derived.levels),))
        and bool(np.isfinite(derived.encodings).all())
    )


@cache
def _array_types(cls: type) -> dict[str, type]:
    """Return the scalar type of each field annotated as `NDArray[type]`."""
    types = {}
    for name, hint in get_type_hints(cls).items():
        if arguments := get_args(hint):
            scalar = (get_args(arguments[-1]) or arguments)[-1]
            if isinstance(scalar, type) and issubclass(scalar, np.generic):
                types[name] = scalar
    return types


def _check_shapes(ensemble: "Ensemble") -> None:
    types = _array_types(type(ensemble))  # type: ignore[arg-type]
    for name, scalar in types.items():
        array = getattr(ensemble, name)
        require(
            type(array) is np.ndarray
            and array.dtype == scalar
            and array.ndim == (2 if name in _MATRICES else 1),
            f"the trees' {name} has the wrong type",
        )
    lengths = dict.fromkeys(types, len(ensemble.feature))
    lengths |= dict.fromkeys(_TREE_ARRAYS, ensemble.n_trees) | {"tree_start": ensemble.n_trees + 1}
    del lengths["baseline"], lengths["category_sets"]
    for name, length in lengths.items():
        require(len(getattr(ensemble, name)) == length, f"the trees' {name} has the wrong length")
    require(
        isinstance(ensemble.n_features, int | np.integer)
        and ensemble.combine in ("sum", "median")
        and ensemble.category_sets.shape[1] == _SET_BYTES
        and ensemble.value.shape[1] in (1, ensemble.n_outputs)
        and min(ensemble.n_features, ensemble.n_outputs, ensemble.fitted.shape[1]) > 0,
        "the trees' sizes disagree",
    )


def _check_trees(ensemble: "Ensemble") -> None:
    starts, n_nodes = ensemble.tree_start, len(ensemble.feature)
    require(
        starts[0] == 0 and starts[-1] == n_nodes and (starts[:-1] < starts[1:]).all(),
        "the trees do not divide the nodes among them",
    )
    rounds = ensemble.tree_round.astype(np.int64)
    require(
        not rounds[:1].any() and within(np.diff(rounds), 0, 2), "the trees' rounds are out of order"
    )
    n_starts = ensemble.n_outputs - ensemble.value.shape[1] + 1
    require(within(ensemble.tree_output, 0, n_starts), "a tree adds to a score that does not exist")
    require(
        ensemble.combine == "sum" or (ensemble.n_trees > 0 and ensemble.n_outputs == 1),
        "a median needs trees and one score",
    )
    for name in ("baseline", "tree_weight"):
        require(np.isfinite(getattr(ensemble, name)).all(), f"the trees' {name} is not finite")


def _check_nodes(ensemble: "Ensemble") -> None:
    from adastack.model.ensemble import LEAF, NUMERIC

    require(within(ensemble.feature, LEAF, ensemble.n_features), "a split's column does not exist")
    require(
        within(ensemble.category_set, NUMERIC, len(ensemble.category_sets)),
        "a split's set of categories does not exist",
    )
    is_leaf = ensemble.feature == LEAF
    require(np.isfinite(ensemble.value[is_leaf]).all(), "a leaf's value is not finite")

    splits = np.flatnonzero(~is_leaf)
    tree = ensemble.node_tree[splits]
    left = ensemble.tree_start[tree] + ensemble.left[splits]
    require(
        within(left, splits + 1, ensemble.tree_start[tree + 1] - 1),
        "a split's children are not later nodes of its tree",
    )
    ways_in = np.bincount(np.concatenate([ensemble.tree_start[:-1], left, left + 1]), minlength=1)
    require(
        not len(is_leaf) or (len(ways_in) == len(is_leaf) and (ways_in == 1).all()),
        "a node has no parent, or two",
    )
    is_numeric = ensemble.category_set[splits] == NUMERIC
    require(not np.isnan(ensemble.threshold[splits[is_numeric]]).any(), "a threshold is missing")


def _check_estimator(estimator: BaseEstimator) -> None:
    """Check that an estimator's trees agree with its columns and its classes."""
    attributes = vars(estimator)
    held = Graph(attributes, stop_at=_is_checked_apart).objects
    schemas = [each for each in held if isinstance(each, Schema)]
    for ensemble in filter(_is_ensemble, held):
        require(
            {len(schema.features) for schema in schemas} == {ensemble.n_features},
            "the trees and the columns disagree",
        )
        n_classes = len(attributes["classes_"]) if "classes_" in attributes else 1
        require(
            ensemble.n_outputs == n_classes or (ensemble.n_outputs, n_classes) == (1, 2),
            "the trees and the classes disagree",
        )
    if "ensemble_" in attributes:
        _check_booster(estimator)


def _check_booster(booster: Any) -> None:
    """Check the rest of what a booster predicts with."""
    schema, is_built_in = booster.schema_, _is_ensemble(booster.ensemble_)
    require(
        is_built_in or own_name(type(booster.ensemble_)) == "boosting.ForeignEnsemble",
        "a booster has no learners",
    )
    if is_built_in or schema is not None:  # only other learners take X of three dimensions
        require(
            isinstance(schema, Schema) and schema.n_features == booster.n_features_in_,
            "a booster and its columns disagree",
        )
    if isinstance(booster, ClassifierMixin):
        classes, scale = booster.classes_, booster.probability_scale_
        require(
            isinstance(classes, np.ndarray) and classes.ndim == 1 and 0 <= scale < np.inf,
            "a booster's classes or probabilities are malformed",
        )
