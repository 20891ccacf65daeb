"""Turns a default member, fitted as a scikit-learn pipeline, into plain arrays."""

from dataclasses import replace
from typing import Any

from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor
from sklearn.preprocessing import MaxAbsScaler

from adastack.auto.boosters.compression import compress
from adastack.auto.members.estimators import ArrayClassifier, ArrayRegressor
from adastack.model.members import (
    ArrayModel,
    FoldModel,
    ForestModel,
    LinearModel,
    NeighboursModel,
)

_FOREST_PRECISION = 2e-4  # of its probabilities, or of a standardised target


def to_arrays(model: FoldModel) -> FoldModel:
    """Return the same model without its pipeline of a scaler and a scikit-learn estimator."""
    if isinstance(model.estimator, DummyClassifier):
        assert model.seen_classes is not None
        return FoldModel.of_one_class(model.seen_classes, model.baseline)
    scaler, last = model.estimator
    if isinstance(scaler, MaxAbsScaler):
        linear = LinearModel.from_sklearn_arrays(last.coef_, last.intercept_, scaler.scale_)
        return replace(model, estimator=linear)
    return replace(model, estimator=_array_model(last), scaler=scaler.scaler_)


def compressed(model: FoldModel, seed: int) -> FoldModel:
    """Return a model of arrays with a forest's leaf values quantized: they are most of its size."""
    if not isinstance(model.estimator, ForestModel):
        return model
    trees = compress(model.estimator.trees, _FOREST_PRECISION, seed)
    return replace(model, estimator=ForestModel(trees))


def _array_model(fitted: Any) -> ArrayModel:
    match fitted:
        case LogisticRegression() | Ridge() | TweedieRegressor():
            return LinearModel.from_sklearn_arrays(fitted.coef_, fitted.intercept_)
        case ArrayClassifier() | ArrayRegressor():
            return fitted.model_
    # The nearest neighbours. No public attribute holds their training rows.
    n_classes = len(fitted.classes_) if is_classifier(fitted) else 0
    return NeighboursModel.from_training_rows(
        fitted._fit_X, fitted._y, fitted.n_neighbors, n_classes
    )
