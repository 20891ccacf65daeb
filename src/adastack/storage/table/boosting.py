"""The saved types of `adastack.boosting`."""

from typing import Any

import numpy as np

from adastack._utils.parameters import NONE, integer, one_of
from adastack.boosting import AdaBoostClassifier, AdaBoostRegressor, ForeignEnsemble
from adastack.columns import Schema
from adastack.model.ensemble import Ensemble
from adastack.storage.errors import require
from adastack.storage.table.columns import feature_names_in
from adastack.storage.table.declarations import ABSENT, Declared, Field, SavedEstimator, SavedType
from adastack.storage.table.field_types import (
    COUNT,
    ESTIMATOR,
    LABELS,
    NON_NEGATIVE,
    TEXT,
    array,
    list_of,
    one,
)
from adastack.storage.table.model import check_rounds, n_outputs_for

_OF_CLASSIFIERS = one_of("SAMME", "SAMME.R", "gentle", "logit")
_OF_REGRESSORS = one_of("R2", "gradient")


def check_learners(model: Any, learners: Ensemble | ForeignEnsemble) -> None:
    """Check that an estimator's learners agree with its columns and its classes."""
    if isinstance(learners, Ensemble):
        require(
            model.schema_ and len(model.schema_.features) == learners.n_features,
            "the trees and the columns disagree",
        )
    require(
        len(learners.baseline) == n_outputs_for(len(getattr(model, "classes_", ()))),
        "the trees and the classes disagree",
    )


def _check_booster(booster: Any) -> None:
    learners, schema = booster.ensemble_, booster.schema_
    check_learners(booster, learners)
    require(
        schema is None or schema.n_features == booster.n_features_in_,
        "a booster and its columns disagree",
    )
    require(
        0 < booster.n_estimators_ <= len(booster.estimator_weights_)
        and len(booster.estimator_weights_) == len(booster.estimator_errors_),
        "a booster and its rounds disagree",
    )
    if isinstance(learners, Ensemble):
        is_consistent = (learners.combine == "median") == (booster.algorithm_ == "R2")
    else:
        is_consistent = learners.algorithm == booster.algorithm_ and np.array_equal(
            learners.classes,
            getattr(booster, "classes_", None),  # type: ignore[arg-type]
        )
    require(is_consistent, "a booster and its learners disagree")


_BOOSTER: Declared = {
    "schema": NONE | one(Schema),  # other libraries' learners may take X of three dimensions
    "n_features_in": integer(1),
    "ensemble": one(Ensemble, ForeignEnsemble),
    "estimator": ESTIMATOR,
    "stop_reason": TEXT,
    "validation_score": array(np.float64),
    "estimator_weights": array(np.float64),
    "estimator_errors": array(np.float64),
    "tree_seeds": Field(array(np.int64), "_tree_seeds"),
    "split_seed": Field(COUNT, "_split_seed", default=ABSENT),
}
_DERIVED = {
    "feature_names_in_": feature_names_in,
    "n_estimators_": lambda booster: int(booster.ensemble_.tree_round.max(initial=-1)) + 1,
}

TYPES = {
    "AdaBoostClassifier": SavedEstimator(
        AdaBoostClassifier,
        _BOOSTER
        | {"algorithm": _OF_CLASSIFIERS, "classes": LABELS, "probability_scale": NON_NEGATIVE},
        _check_booster,
        derived=_DERIVED | {"n_classes_": lambda booster: len(booster.classes_)},
    ),
    "AdaBoostRegressor": SavedEstimator(
        AdaBoostRegressor,
        _BOOSTER | {"algorithm": _OF_REGRESSORS},
        _check_booster,
        derived=_DERIVED,
    ),
    "ForeignEnsemble": SavedType(
        ForeignEnsemble,
        {
            "estimators": list_of(ESTIMATOR),
            "algorithm": _OF_CLASSIFIERS | _OF_REGRESSORS,
            "classes": NONE | LABELS,
            "baseline": array(np.float64, finite=True),
            "tree_round": array(np.int32),
            "tree_output": array(np.int32),
            "tree_weight": array(np.float64, finite=True),
        },
        lambda learners: check_rounds(learners, len(learners.estimators), width=1),
    ),
}
