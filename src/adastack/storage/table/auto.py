"""The saved types of `adastack.auto`."""

from typing import Any

import numpy as np

from adastack._utils.parameters import NONE, Allowed, integer, one_of
from adastack.auto import (
    AutoBoostClassifier,
    AutoBoostRegressor,
    AutoStackClassifier,
    AutoStackRegressor,
)
from adastack.auto.classifier import UNTESTED
from adastack.auto.preparation.objective import UNBOUNDED
from adastack.columns import Schema
from adastack.model.ensemble import Ensemble
from adastack.model.intervals import ConformalIntervals
from adastack.model.members import Member
from adastack.storage.errors import require, within
from adastack.storage.table.boosting import THRESHOLD, check_threshold
from adastack.storage.table.columns import feature_names_in
from adastack.storage.table.declarations import Declared, Field, SavedEstimator, SavedType
from adastack.storage.table.field_types import (
    LABELS,
    NON_NEGATIVE,
    NUMBER,
    TEXT,
    array,
    dict_of,
    list_of,
    one,
)
from adastack.storage.table.members import check_inputs
from adastack.storage.table.model import for_explanation, for_prediction, n_outputs_for
from adastack.validation.decisions import DEFAULT_THRESHOLD
from adastack.validation.leaderboard import Leaderboard

_BOUNDS = Allowed(
    "an ascending pair of floats",
    lambda pair: (
        type(pair) is tuple and list(map(type, pair)) == [float] * 2 and pair[0] <= pair[1]
    ),
)


def _check_trees(model: Any, trees: Ensemble) -> None:
    n_features, n_outputs = len(model.schema_.features), trees.n_outputs
    require(n_features == trees.n_features, "the trees and the columns disagree")
    if hasattr(model, "classes_"):
        is_consistent = n_outputs == n_outputs_for(len(model.classes_))
        require(is_consistent, "the trees and the classes disagree")
        check_threshold(model)
        return
    require(n_outputs == 1 or model.loss_ == "quantile", "the trees and the loss disagree")
    require(
        model.intervals_ is None or model.intervals_.log_scale.n_features == n_features + 1,
        "the intervals and the columns disagree",
    )


def _oof_labels_of(classifier: Any) -> Any:
    """Files from before `threshold_` lack them, and predict the most probable class."""
    if classifier.oof_labels_ is not None:
        return classifier.oof_labels_
    oof = classifier.oof_predictions_
    require(oof.shape[1:] == classifier.classes_.shape, "the predictions and the classes disagree")
    return np.where(np.isnan(oof[:, 0]), UNTESTED, oof.argmax(axis=1)).astype(np.int16)


def _check_intervals(intervals: ConformalIntervals) -> None:
    scores = intervals.scores
    require(
        intervals.log_scale.n_outputs == 1 and len(scores) and (scores[:-1] <= scores[1:]).all(),
        "the intervals are malformed",
    )


def _loss_of(regressor: Any) -> str:
    """Files from before `loss_` lack it, and their `scoring` alone chose the loss."""
    is_absolute = regressor.scoring in ("neg_mean_absolute_error", "neg_median_absolute_error")
    return "absolute_error" if is_absolute else "squared_error"


def _check_boost(model: Any) -> None:
    _check_trees(model, model.ensemble_)


def _check_stack(stack: Any) -> None:
    _check_trees(stack, stack.boosters_)
    require(
        within(stack.used_features_, 0, stack.boosters_.n_features),
        "a member's column does not exist",
    )
    for member in stack.members_:
        n_classes = len(getattr(stack, "classes_", ()))
        require(member.n_classes == n_classes, "a member and the classes disagree")
        require(
            all(len(model.baseline) == stack.boosters_.n_outputs for model in member.models),
            "a member and the trees disagree",
        )
        if not member.is_extra:
            check_inputs(member, len(stack.used_features_))


_AUTO: Declared = {
    "schema": one(Schema),
    "leaderboard": one(Leaderboard),
    "cv_score": NUMBER,
    "n_folds": integer(1),
    "cv_method": Field(TEXT, default=""),
    "left_out": Field(dict_of(TEXT, TEXT), default={}),
    "oof_predictions": array(np.floating, 1, 2),
    "history": Field(dict_of(TEXT, dict_of(TEXT, list_of(NUMBER))), default={}),
}
_BOOST: Declared = _AUTO | {"ensemble": Field(one(Ensemble), store=for_explanation)}
_STACK: Declared = _AUTO | {
    "boosters": Field(one(Ensemble), store=for_prediction),
    "members": list_of(one(Member)),
    "used_features": array(np.integer),
    "member_correlation": array(np.floating, 2),
}
_CLASSIFIER: Declared = {
    "classes": LABELS,
    "probability_scale": NON_NEGATIVE,
    "threshold": Field(THRESHOLD, default=DEFAULT_THRESHOLD),
    "oof_labels": Field(array(np.integer), default=None),
}
_REGRESSOR: Declared = {
    "loss": Field(TEXT, default=""),
    "link": Field(one_of("identity", "log"), default="identity"),
    "prediction_bounds": Field(_BOUNDS, default=UNBOUNDED),
    "intervals": Field(NONE | one(ConformalIntervals), default=None),
}
_DERIVED = {
    "n_features_in_": lambda model: model.schema_.n_features,
    "feature_names_in_": feature_names_in,
}
_DERIVED_OF_CLASSIFIER = _DERIVED | {"oof_labels_": _oof_labels_of}
_DERIVED_OF_REGRESSOR = _DERIVED | {"loss_": lambda model: model.loss_ or _loss_of(model)}

TYPES = {
    "ConformalIntervals": SavedType(
        ConformalIntervals,
        {
            "log_scale": Field(one(Ensemble), store=for_prediction),
            "scores": array(np.float64),
            "bounds": _BOUNDS,
        },
        _check_intervals,
    ),
    "AutoBoostClassifier": SavedEstimator(
        AutoBoostClassifier, _BOOST | _CLASSIFIER, _check_boost, derived=_DERIVED_OF_CLASSIFIER
    ),
    "AutoBoostRegressor": SavedEstimator(
        AutoBoostRegressor, _BOOST | _REGRESSOR, _check_boost, derived=_DERIVED_OF_REGRESSOR
    ),
    "AutoStackClassifier": SavedEstimator(
        AutoStackClassifier, _STACK | _CLASSIFIER, _check_stack, derived=_DERIVED_OF_CLASSIFIER
    ),
    "AutoStackRegressor": SavedEstimator(
        AutoStackRegressor, _STACK | _REGRESSOR, _check_stack, derived=_DERIVED_OF_REGRESSOR
    ),
}
