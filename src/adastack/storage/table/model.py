"""The saved form of an `Ensemble`.

A field of the nodes has a value for each node or, where the others' values are 0, for each split
or each leaf alone. A field is left out where `_unpack` would derive the same from the others.
One that is nearly a copy of another is saved as the XOR of their bits, which is mostly zeros.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._utils.parameters import Allowed, integer, one_of
from adastack.model.ensemble import LEAF, NUMERIC, Ensemble
from adastack.storage.container import Record
from adastack.storage.errors import require, within
from adastack.storage.table.declarations import ABSENT, Field, Fields, PackedType
from adastack.storage.table.field_types import array

_SET_BYTES = 32
_NODE_BYTES = 64  # in memory, beside its values
_DROPPED_BITS = 32  # of the 52 in a float64's fraction, which leaves six significant digits
_AS_THEY_ARE = ("n_features", "combine", "baseline", "tree_weight", "feature", "category_sets")
_NEAR_COPIES = {"midpoint": "threshold", "fitted": "value"}
_STATISTICS = ("fitted", "cover", "n_samples", "impurity")

Mask = NDArray[np.bool_]


def for_prediction(trees: Ensemble) -> Record:
    """Return the record of trees without their training statistics, which load as zeros."""
    return Record("model.Ensemble", _pack_lean(replace(trees, midpoint=trees.threshold)))


def for_explanation(trees: Ensemble) -> Record:
    """Return the record of trees with just the statistics that explanations read.

    Contributions read the cover, and importances the impurity decrease. The digits of these are as
    good as random, so keeping six of them more than halves their size.
    """
    statistics = {
        "leaf_cover": _rounded(trees.cover[trees.feature == LEAF]),
        "impurity_decrease": _rounded(trees.impurity_decrease()),
    }
    return Record("model.Ensemble", _pack_lean(trees) | statistics)


def _rounded(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Round so that the low bytes are zeros. Unlike a float32, this keeps the range."""
    bits = numbers.view(np.uint64) + np.uint64(1 << (_DROPPED_BITS - 1))
    return (bits >> _DROPPED_BITS << _DROPPED_BITS).view(np.float64)


def _pack_lean(trees: Ensemble) -> Fields:
    left_out = (*_STATISTICS, "fitted_xor")
    fields = {name: value for name, value in _pack(trees).items() if name not in left_out}
    return fields | {"value": trees.value[trees.feature == LEAF]}


def _pack(trees: Ensemble) -> Fields:
    is_split = trees.feature != LEAF
    on_sets = trees.category_set != NUMERIC
    fields = {name: getattr(trees, name) for name in _AS_THEY_ARE} | {
        "threshold": _narrowed(trees.threshold, is_split),
        "missing_left": _narrowed(trees.missing_left, is_split),
        "is_categorical": _narrowed(on_sets, is_split),
        "value": _narrowed(trees.value, ~is_split),
    }
    derivable: Fields = {
        "tree_start": _tree_start(is_split),
        "tree_round": np.arange(trees.n_trees, dtype=np.int32),
        "tree_output": np.zeros_like(trees.tree_output),
        "left": np.where(is_split, _left_children(is_split, trees.tree_start), trees.left),
        "category_set": _numbered(on_sets),
        "midpoint": trees.threshold,
        "fitted": trees.value,
        "cover": np.zeros_like(trees.cover),
        "n_samples": np.zeros_like(trees.n_samples),
        "impurity": np.zeros_like(trees.impurity),
    }
    for name, derived in derivable.items():
        if not np.array_equal(actual := getattr(trees, name), derived, equal_nan=True):
            fields[name] = _narrowed(actual, is_split) if name == "midpoint" else actual
    for name, original in _NEAR_COPIES.items():
        if name in fields and fields[name].shape == fields[original].shape:
            difference = fields[name].view(np.uint64) ^ fields[original].view(np.uint64)
            if np.count_nonzero(difference >> 32) < difference.size // 2:  # most start alike
                del fields[name]
                fields[f"{name}_xor"] = difference
    return fields


def _with_near_copies(fields: Fields) -> Fields:
    for name, original in _NEAR_COPIES.items():
        if (difference := fields.get(f"{name}_xor")) is not None:
            require(difference.shape == fields[original].shape, "the trees' sizes disagree")
            bits = difference ^ fields[original].view(np.uint64)
            fields = fields | {name: bits.view(np.float64)}
    return fields


def _unpack(fields: Fields) -> Ensemble:
    fields = _with_near_copies(fields)
    feature, n_trees = fields["feature"], len(fields["tree_weight"])
    is_split = feature != LEAF
    splits, leaves = np.flatnonzero(is_split), np.flatnonzero(~is_split)

    def of_nodes(name: str, default: Any = None, kept: NDArray[np.intp] = splits) -> NDArray[Any]:
        return _widened(name, fields[name], kept, len(feature)) if name in fields else default

    tree_start = fields["tree_start"] if "tree_start" in fields else _tree_start(is_split)
    _check_tree_start(tree_start, n_trees, len(feature))
    threshold, value = of_nodes("threshold"), of_nodes("value", kept=leaves)
    trees = Ensemble(
        **{name: fields[name] for name in _AS_THEY_ARE},
        tree_start=tree_start,
        tree_round=fields.get("tree_round", np.arange(n_trees, dtype=np.int32)),
        tree_output=fields.get("tree_output", np.zeros(n_trees, np.int32)),
        left=of_nodes("left") if "left" in fields else _left_children(is_split, tree_start),
        threshold=threshold,
        midpoint=of_nodes("midpoint", threshold),
        missing_left=of_nodes("missing_left"),
        category_set=of_nodes("category_set")
        if "category_set" in fields
        else _numbered(of_nodes("is_categorical")),
        value=value,
        fitted=of_nodes("fitted", value),
        cover=of_nodes("cover", np.zeros(len(feature))),
        n_samples=of_nodes("n_samples", np.zeros(len(feature), np.int64)),
        impurity=of_nodes("impurity", np.zeros(len(feature))),
    )
    _check_trees(trees)
    _check_nodes(trees)
    if "left" in fields or "tree_start" in fields:  # derived ones are right by construction
        _check_children(trees)
    if not ("leaf_cover" in fields and "impurity_decrease" in fields):
        return trees
    cover = of_nodes("leaf_cover", kept=leaves)
    weighted_impurity = of_nodes("impurity_decrease")
    _add_up_subtrees(trees, cover, weighted_impurity)
    with np.errstate(all="ignore"):
        impurity = np.divide(weighted_impurity, cover, out=weighted_impurity, where=cover > 0)
    return replace(trees, cover=cover, impurity=impurity)


def _narrowed(values: NDArray[Any], kept: Mask) -> NDArray[Any]:
    return values if values[~kept].any() else values[kept]


def _widened(name: str, values: NDArray[Any], kept: NDArray[np.intp], n_nodes: int) -> NDArray[Any]:
    if len(values) == n_nodes:
        return np.ascontiguousarray(values)
    require(len(values) == len(kept), f"the trees' {name} has the wrong length")
    widened = np.zeros((n_nodes, *values.shape[1:]), values.dtype)
    if values.shape[1:] == (1,):  # NumPy scatters numbers several times as fast as rows
        widened.ravel()[kept] = values.ravel()
    else:
        widened[kept] = values
    return widened


def _tree_start(is_split: Mask) -> NDArray[np.int64]:
    """A tree ends at the first node where it has more leaves than splits."""
    n_ended = np.maximum.accumulate(np.cumsum(1 - 2 * is_split.view(np.int8), dtype=np.int64))
    ends = n_ended.searchsorted(np.arange(1, n_ended.max(initial=0) + 1)) + 1
    return np.concatenate([[0], ends], dtype=np.int64)


def _left_children(is_split: Mask, tree_start: NDArray[np.int64]) -> NDArray[np.int32]:
    """Breadth first, the children of a tree's split `k` are its nodes `2k + 1` and `2k + 2`."""
    earlier = np.cumsum(is_split, dtype=np.int32) - is_split
    earlier -= np.repeat(earlier[tree_start[:-1]], np.diff(tree_start))
    return (2 * earlier + 2) * is_split - 1


def _numbered(on_sets: Mask) -> NDArray[np.int32]:
    return np.cumsum(on_sets, dtype=np.int32) * on_sets - 1


def _add_up_subtrees(trees: Ensemble, *arrays: NDArray[np.float64]) -> None:
    """Add to each split's number those of all the nodes below it, in place."""
    by_depth, nodes = [], trees.tree_start[:-1]
    roots = nodes
    while len(splits := np.flatnonzero(trees.feature[nodes] != LEAF)):
        parents, roots = nodes[splits], roots[splits]
        left = roots + trees.left[parents]
        by_depth.append((parents, left))
        nodes, roots = np.concatenate([left, left + 1]), np.concatenate([roots, roots])
    with np.errstate(over="ignore"):
        for parents, left in reversed(by_depth):
            for numbers in arrays:
                numbers[parents] += numbers[left] + numbers[left + 1]


def _check_tree_start(starts: NDArray[np.int64], n_trees: int, n_nodes: int) -> None:
    require(
        len(starts) == n_trees + 1
        and (starts[0], starts[-1]) == (0, n_nodes)
        and (starts[:-1] < starts[1:]).all(),
        "the trees do not divide the nodes among them",
    )


def n_outputs_for(n_classes: int) -> int:
    """A regression has one raw prediction, and so have two classes."""
    return n_classes if n_classes > 2 else 1


def check_rounds(learners: Any, n_learners: int, width: int) -> None:
    """Check the round, first output and weight of each learner, which has `width` outputs."""
    require(
        len(learners.tree_round) == len(learners.tree_output) == n_learners
        and len(learners.tree_weight) == n_learners,
        "the trees' sizes disagree",
    )
    rounds = learners.tree_round.astype(np.int64)
    require(
        not rounds[:1].any() and within(np.diff(rounds), 0, 2), "the trees' rounds are out of order"
    )
    require(
        within(learners.tree_output, 0, len(learners.baseline) - width + 1),
        "a tree adds to a score that does not exist",
    )


def _check_trees(trees: Ensemble) -> None:
    require(
        trees.category_sets.shape[1] == _SET_BYTES
        and trees.category_sets.flags.c_contiguous
        and trees.value.shape[1] in (1, trees.n_outputs)
        and min(trees.n_outputs, trees.fitted.shape[1]) > 0,
        "the trees' sizes disagree",
    )
    check_rounds(trees, trees.n_trees, trees.value.shape[1])
    require(
        trees.combine == "sum" or (trees.n_trees > 0 and trees.n_outputs == 1),
        "a median needs trees and one score",
    )
    require(np.isfinite(trees.tree_weight).all(), "the trees' tree_weight is not finite")


def _check_nodes(trees: Ensemble) -> None:
    require(within(trees.feature, LEAF, trees.n_features), "a split's column does not exist")
    require(
        within(trees.category_set, NUMERIC, len(trees.category_sets)),
        "a split's set of categories does not exist",
    )
    is_split = trees.feature != LEAF
    require((np.isfinite(trees.value) | is_split[:, None]).all(), "a leaf's value is not finite")
    is_numeric = is_split & (trees.category_set == NUMERIC)
    require(not (np.isnan(trees.threshold) & is_numeric).any(), "a threshold is missing")


def _check_children(trees: Ensemble) -> None:
    """Check that every walk from a root stays inside its tree, and ends."""
    splits = np.flatnonzero(trees.feature != LEAF)
    tree = trees.node_tree[splits]
    left = trees.tree_start[tree] + trees.left[splits]
    require(
        within(left, splits + 1, trees.tree_start[tree + 1] - 1),
        "a split's children are not later nodes of its tree",
    )
    entered = np.concatenate([trees.tree_start[:-1], left, left + 1])
    require(
        (np.bincount(entered, minlength=len(trees.feature)) == 1).all(),
        "a node has no parent, or two",
    )


def _derivable(allowed: Allowed) -> Field:
    return Field(allowed, default=ABSENT)


TYPES = {
    "Ensemble": PackedType(
        Ensemble,
        {
            "n_features": integer(1, 2**31 - 1),
            "combine": one_of("sum", "median"),
            "baseline": array(np.float64, finite=True),
            "tree_weight": array(np.float64),
            "tree_start": _derivable(array(np.int64)),
            "tree_round": _derivable(array(np.int32)),
            "tree_output": _derivable(array(np.int32)),
            "feature": array(np.int32),
            "left": _derivable(array(np.int32)),
            "threshold": array(np.float64),
            "midpoint": _derivable(array(np.float64)),
            "midpoint_xor": _derivable(array(np.uint64)),
            "missing_left": array(np.bool_),
            "is_categorical": _derivable(array(np.bool_)),
            "category_set": _derivable(array(np.int32)),
            "category_sets": array(np.uint8, 2),
            "value": array(np.float64, 2),
            "fitted": _derivable(array(np.float64, 2)),
            "fitted_xor": _derivable(array(np.uint64, 2)),
            "cover": _derivable(array(np.float64)),
            "n_samples": _derivable(array(np.int64)),
            "impurity": _derivable(array(np.float64)),
            "leaf_cover": _derivable(array(np.float64, finite=True)),
            "impurity_decrease": _derivable(array(np.float64, finite=True)),
        },
        unpacked_size=lambda fields: _NODE_BYTES * len(fields["feature"]),
        pack=_pack,
        unpack=_unpack,
        packs=(
            *_AS_THEY_ARE,
            *_STATISTICS,
            *("tree_start", "tree_round", "tree_output", "left", "threshold", "midpoint"),
            *("missing_left", "category_set", "value"),
        ),
    ),
}
