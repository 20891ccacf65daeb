"""The saved types of `adastack.auto`."""

from typing import Any

import numpy as np

from adastack._utils.parameters import integer
from adastack.auto import (
    AutoBoostClassifier,
    AutoBoostRegressor,
    AutoStackClassifier,
    AutoStackRegressor,
)
from adastack.columns import Schema
from adastack.model.ensemble import Ensemble
from adastack.model.members import Member
from adastack.storage.errors import require, within
from adastack.storage.table.boosting import check_learners
from adastack.storage.table.columns import feature_names_in
from adastack.storage.table.declarations import Declared, Field, SavedEstimator
from adastack.storage.table.field_types import LABELS, NON_NEGATIVE, NUMBER, array, list_of, one
from adastack.storage.table.members import check_inputs
from adastack.storage.table.model import for_explanation, for_prediction
from adastack.validation.leaderboard import Leaderboard


def _check_boost(model: Any) -> None:
    check_learners(model, model.ensemble_)


def _check_stack(stack: Any) -> None:
    check_learners(stack, stack.boosters_)
    require(
        within(stack.used_features_, 0, stack.boosters_.n_features),
        "a member's column does not exist",
    )
    for member in stack.members_:
        n_classes = len(getattr(stack, "classes_", ()))
        require(member.n_classes == n_classes, "a member and the classes disagree")
        if not member.is_extra:
            check_inputs(member, len(stack.used_features_))


_AUTO: Declared = {
    "schema": one(Schema),
    "leaderboard": one(Leaderboard),
    "cv_score": NUMBER,
    "n_folds": integer(1),
    "oof_predictions": array(np.floating, 1, 2),
}
_BOOST: Declared = _AUTO | {"ensemble": Field(one(Ensemble), store=for_explanation)}
_STACK: Declared = _AUTO | {
    "boosters": Field(one(Ensemble), store=for_prediction),
    "members": list_of(one(Member)),
    "used_features": array(np.integer),
    "member_correlation": array(np.floating, 2),
}
_CLASSIFIER: Declared = {"classes": LABELS, "probability_scale": NON_NEGATIVE}
_DERIVED = {
    "n_features_in_": lambda model: model.schema_.n_features,
    "feature_names_in_": feature_names_in,
}

TYPES = {
    "AutoBoostClassifier": SavedEstimator(
        AutoBoostClassifier, _BOOST | _CLASSIFIER, _check_boost, derived=_DERIVED
    ),
    "AutoBoostRegressor": SavedEstimator(
        AutoBoostRegressor, _BOOST, _check_boost, derived=_DERIVED
    ),
    "AutoStackClassifier": SavedEstimator(
        AutoStackClassifier, _STACK | _CLASSIFIER, _check_stack, derived=_DERIVED
    ),
    "AutoStackRegressor": SavedEstimator(
        AutoStackRegressor, _STACK, _check_stack, derived=_DERIVED
    ),
}
