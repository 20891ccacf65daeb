"""Temporary aliases, until callers import from the new modules."""

from adastack.boosting.estimators.prediction import (  # noqa: F401
    EnsembleClassifier,
    EnsembleModel,
    EnsembleRegressor,
)
