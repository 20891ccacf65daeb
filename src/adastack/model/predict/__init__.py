"""Prediction from an `Ensemble`."""

from adastack.model.predict.interface import apply, predict, staged_predict, step_functions
from adastack.model.predict.median import weighted_median
from adastack.model.predict.predictor import predict_once
from adastack.model.predict.steps import StepFunction
from adastack.model.predict.walk import Forest, goes_right

__all__ = [
    "Forest",
    "StepFunction",
    "apply",
    "goes_right",
    "predict",
    "predict_once",
    "staged_predict",
    "step_functions",
    "weighted_median",
]
