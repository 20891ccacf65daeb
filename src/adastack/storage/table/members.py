"""The saved types of `adastack.model.members`."""

from typing import Any

import numpy as np

from adastack._utils.parameters import BOOLEAN, NONE, integer, one_of
from adastack.model.ensemble import Ensemble
from adastack.model.members import (
    FeatureScaler,
    FoldModel,
    ForestModel,
    KernelModel,
    LinearModel,
    Member,
    NeighboursModel,
    NetworkModel,
)
from adastack.storage.errors import require, within
from adastack.storage.table.declarations import Field, SavedType
from adastack.storage.table.field_types import (
    COUNT,
    ESTIMATOR,
    FINITE,
    NON_NEGATIVE,
    TEXT,
    array,
    one,
    tuple_of,
)
from adastack.storage.table.model import for_prediction, n_outputs_for

_INDICES = array(np.int64)
_VECTOR = array(np.float64, finite=True)
_MATRIX = array(np.float64, 2, finite=True)
_DISAGREE = "the arrays of a member disagree"
_ARRAY_MODEL = one(ForestModel, KernelModel, LinearModel, NeighboursModel, NetworkModel)


def _shape(model: Any) -> tuple[int, int]:
    """Return the numbers of inputs and outputs of a model of arrays, which must fit together."""
    match model:
        case ForestModel(trees=trees):
            return trees.n_features, trees.n_outputs
        case NeighboursModel(points=points, targets=targets):
            require(model.n_neighbours <= len(points) == len(targets), _DISAGREE)
            return points.shape[1], targets.shape[1]
        case NetworkModel():
            matrices, biases = model.weights, model.biases
        case KernelModel():
            matrices, biases = (model.coefficients,), (model.intercept,)
            require(len(model.landmarks) == len(model.coefficients), _DISAGREE)
        case _:
            matrices, biases = (model.coefficients,), (model.intercept,)
    inputs, outputs = zip(*(matrix.shape for matrix in matrices), strict=True)
    require(outputs == tuple(map(len, biases)) and inputs[1:] == outputs[:-1], _DISAGREE)
    return model.landmarks.shape[1] if isinstance(model, KernelModel) else inputs[0], outputs[-1]


def _check_scaler(scaler: FeatureScaler) -> None:
    starts = scaler.curve_start
    require(
        len(starts) == len(scaler.curve_feature) + 1
        and starts[0] == 0
        and starts[-1] == len(scaler.knots) == len(scaler.knot_values)
        and (starts[:-1] < starts[1:]).all()
        and len(scaler.flag_feature) == len(scaler.flag_value),
        _DISAGREE,
    )


def _check_member(member: Member) -> None:
    require(member.models, "a member has no model")
    for model in member.models:
        seen = model.seen_classes
        require(
            (not member.n_classes or len(model.baseline) == n_outputs_for(member.n_classes))
            and (seen is None or (len(seen) and within(seen, 0, member.n_classes)))
            and (seen is None or len(np.unique(seen)) == len(seen))
            and member.is_extra != _ARRAY_MODEL.accepts(model.estimator),
            _DISAGREE,
        )
        if not member.is_extra:
            n_seen = member.n_classes if seen is None else len(seen)
            require(_shape(model.estimator)[1] == n_outputs_for(n_seen), _DISAGREE)


def check_inputs(member: Member, n_features: int) -> None:
    """Check that each model of a default member reads a matrix of so many features."""
    for model in member.models:
        n_inputs, scaler = n_features, model.scaler
        if scaler is None:
            require(isinstance(model.estimator, LinearModel), "a member has no scaler")
        else:
            read = np.concatenate([scaler.curve_feature, scaler.flag_feature])
            require(within(read, 0, n_features), "a member's column does not exist")
            n_inputs = scaler.n_outputs
        require(_shape(model.estimator)[0] == n_inputs, _DISAGREE)


TYPES = {
    "Member": SavedType(
        Member,
        {
            "name": TEXT,
            "weight": FINITE,
            "models": tuple_of(one(FoldModel)),
            "n_classes": COUNT,
            "smoothing": NON_NEGATIVE,
            "is_extra": BOOLEAN,
            "link": Field(one_of("identity", "log"), default="identity"),
        },
        _check_member,
    ),
    "FoldModel": SavedType(
        FoldModel,
        {
            "estimator": _ARRAY_MODEL | ESTIMATOR,
            "scaler": NONE | one(FeatureScaler),
            "seen_classes": NONE | array(np.integer),
            "baseline": _VECTOR,
        },
    ),
    "FeatureScaler": SavedType(
        FeatureScaler,
        {
            "curve_feature": _INDICES,
            "curve_start": _INDICES,
            "knots": _VECTOR,
            "knot_values": _VECTOR,
            "flag_feature": _INDICES,
            "flag_value": array(np.float64),
        },
        _check_scaler,
    ),
    "ForestModel": SavedType(ForestModel, {"trees": Field(one(Ensemble), store=for_prediction)}),
    "KernelModel": SavedType(
        KernelModel,
        {
            "landmarks": _MATRIX,
            "gamma": NON_NEGATIVE,
            "coefficients": _MATRIX,
            "intercept": _VECTOR,
        },
    ),
    "LinearModel": SavedType(LinearModel, {"coefficients": _MATRIX, "intercept": _VECTOR}),
    "NeighboursModel": SavedType(
        NeighboursModel, {"points": _MATRIX, "targets": _MATRIX, "n_neighbours": integer(1)}
    ),
    "NetworkModel": SavedType(
        NetworkModel, {"weights": tuple_of(_MATRIX), "biases": tuple_of(_VECTOR)}
    ),
}
