"""The saved types of `adastack.boosting`."""

from typing import Any

import numpy as np

from adastack._utils.parameters import NONE, integer, one_of, real
from adastack.boosting import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    ForeignEnsemble,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from adastack.boosting.algorithms import algorithm_named
from adastack.boosting.estimators.parameters import algorithm_among
from adastack.boosting.estimators.resolving import TREE_PARAMETERS
from adastack.columns import Schema
from adastack.model.ensemble import Ensemble
from adastack.storage.errors import require
from adastack.storage.table.columns import feature_names_in
from adastack.storage.table.declarations import ABSENT, Declared, Field, SavedEstimator, SavedType
from adastack.storage.table.field_types import (
    ANY,
    COUNT,
    ESTIMATOR,
    LABELS,
    NON_NEGATIVE,
    TEXT,
    array,
    dict_of,
    list_of,
    one,
)
from adastack.storage.table.model import check_rounds, n_outputs_for
from adastack.validation.decisions import DEFAULT_THRESHOLD, is_default

THRESHOLD = real(0, 1, "[]") | array(np.float64, finite=True)
_OF_CLASSIFIERS = algorithm_among("classifier_name")
_OF_REGRESSORS = algorithm_among("regressor_name")


def check_threshold(classifier: Any) -> None:
    threshold = getattr(classifier, "threshold_", DEFAULT_THRESHOLD)
    n_classes = len(classifier.classes_)
    if isinstance(threshold, np.ndarray):
        fits = len(threshold) == n_classes and bool((threshold > 0).all())
    else:
        fits = n_classes == 2 or is_default(threshold)
    require(fits, "the threshold and the classes disagree")


def check_learners(model: Any, learners: Ensemble | ForeignEnsemble) -> None:
    """Check that an estimator's learners agree with its columns and its classes."""
    if isinstance(learners, Ensemble):
        require(
            model.schema_ and len(model.schema_.features) == learners.n_features,
            "the trees and the columns disagree",
        )
    n_outputs = len(learners.baseline)
    if hasattr(model, "classes_"):
        require(
            n_outputs == n_outputs_for(len(model.classes_)), "the trees and the classes disagree"
        )
        check_threshold(model)
    else:  # a regressor has an output for each quantile
        require(n_outputs > 0, "a regressor has no output")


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
    require(
        len(set(map(len, booster.history_.values()))) == 1,
        "a booster's history has columns of different lengths",
    )
    require(
        getattr(booster, "_baseline_before_step", learners.baseline).shape
        == learners.baseline.shape,
        "a booster and its baseline disagree",
    )
    if isinstance(learners, Ensemble):
        is_median = algorithm_named(booster.algorithm_).combination == "median"
        is_consistent = (learners.combine == "median") == is_median
    else:
        is_consistent = learners.algorithm == booster.algorithm_ and np.array_equal(
            learners.classes,
            getattr(booster, "classes_", None),  # type: ignore[arg-type]
        )
    require(is_consistent, "a booster and its learners disagree")


def _check_adaboost_classifier(booster: Any) -> None:
    _check_booster(booster)
    require(
        len(booster.probability_offset_) in (1, len(booster.ensemble_.baseline)),
        "a booster and its probability offset disagree",
    )


def _check_gradient_booster(booster: Any) -> None:
    _check_booster(booster)
    trees, n_rounds = booster.ensemble_, booster.n_estimators_
    scores = [getattr(booster, name, booster.train_score_) for name in _SCORES]
    require(
        trees.n_trees == n_rounds * trees.n_outputs == len(booster._tree_seeds)
        and all(len(each) == n_rounds for each in scores)
        and 0 in booster._tree_settings,
        "a booster and its rounds disagree",
    )


_SCORES = ("train_score_", "oob_scores_", "oob_improvement_")
_BOOSTER: Declared = {
    "schema": NONE | one(Schema),  # other libraries' learners may take X of three dimensions
    "n_features_in": integer(1),
    "ensemble": one(Ensemble, ForeignEnsemble),
    "stop_reason": TEXT,
    "validation_score": array(np.float64),
    "estimator_weights": array(np.float64),
    "estimator_errors": array(np.float64),
    "tree_seeds": Field(array(np.int64), "_tree_seeds"),
    "split_seed": Field(COUNT, "_split_seed", default=ABSENT),
    "history": Field(
        dict_of(TEXT, array(np.number)),
        default={"round": np.zeros(0, np.int64)},
        store=lambda history: {name: np.array(values) for name, values in history.items()},
    ),
}
_DERIVED = {
    "history_": lambda booster: {name: each.tolist() for name, each in booster.history_.items()},
    "feature_names_in_": feature_names_in,
    "n_estimators_": lambda booster: int(booster.ensemble_.tree_round.max(initial=-1)) + 1,
}
_ADABOOST = _BOOSTER | {"estimator": ESTIMATOR}
_GRADIENT_BOOSTER: Declared = {
    **_BOOSTER,
    "schema": one(Schema),
    "ensemble": one(Ensemble),
    "init_estimator": NONE | ESTIMATOR,
    "max_features": integer(1),
    "tree_settings": Field(
        dict_of(COUNT, dict_of(one_of(*TREE_PARAMETERS, "max_features"), ANY)), "_tree_settings"
    ),
    "train_score": array(np.float64),
    "oob_scores": Field(array(np.float64), default=ABSENT),
    "oob_improvement": Field(array(np.float64), default=ABSENT),
}
_GRADIENT_DERIVED = _DERIVED | {
    "n_trees_per_iteration_": lambda booster: booster.ensemble_.n_outputs,
    "oob_score_": lambda booster: [ABSENT, *getattr(booster, "oob_scores_", ())][-1],
}
_CLASSIFIER: Declared = {
    "algorithm": _OF_CLASSIFIERS,
    "classes": LABELS,
    "probability_scale": NON_NEGATIVE,
    "threshold": Field(THRESHOLD, default=ABSENT),
}
_OFFSET: Declared = {
    "probability_offset": Field(array(np.float64, finite=True), default=np.zeros(1))
}
_CLASS_COUNT = {"n_classes_": lambda booster: len(booster.classes_)}
_REGRESSOR: Declared = {
    "algorithm": _OF_REGRESSORS,
    "link": Field(one_of("identity", "log"), default="identity"),
    "baseline_before_step": Field(
        array(np.float64, finite=True), "_baseline_before_step", default=ABSENT
    ),
}

TYPES = {
    "AdaBoostClassifier": SavedEstimator(
        AdaBoostClassifier,
        _ADABOOST | _CLASSIFIER | _OFFSET,
        _check_adaboost_classifier,
        derived=_DERIVED | _CLASS_COUNT,
    ),
    "AdaBoostRegressor": SavedEstimator(
        AdaBoostRegressor, _ADABOOST | _REGRESSOR, _check_booster, derived=_DERIVED
    ),
    "GradientBoostingClassifier": SavedEstimator(
        GradientBoostingClassifier,
        _GRADIENT_BOOSTER | _CLASSIFIER,
        _check_gradient_booster,
        derived=_GRADIENT_DERIVED | _CLASS_COUNT,
    ),
    "GradientBoostingRegressor": SavedEstimator(
        GradientBoostingRegressor,
        _GRADIENT_BOOSTER | _REGRESSOR,
        _check_gradient_booster,
        derived=_GRADIENT_DERIVED,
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
