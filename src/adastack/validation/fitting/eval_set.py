"""Validation rows for estimators that stop early, taken from their own training rows."""

from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from adastack.validation.data import Data
from adastack.validation.splitters.holdout import validation_rows

VALIDATION_SHARE = 0.1
# The spellings of XGBoost, LightGBM and CatBoost.
_PATIENCE = ("early_stopping_rounds", "early_stopping_round", "od_wait")
# HistGradientBoosting stops early above this many rows when left on "auto".
_AUTO_STOPPING_ROWS = 10_000


def needs_validation_rows(estimator: Any, data: Data) -> bool:
    """Whether the estimator stops early and cannot choose sound validation rows by itself."""
    if has_fit_parameter(estimator, "eval_set"):
        parameters = estimator.get_params()
        return any((parameters.get(name) or 0) > 0 for name in _PATIENCE)
    if data.groups is None or has_fit_parameter(estimator, "groups"):
        return False
    stops = getattr(estimator, "early_stopping", False)
    if stops == "auto":
        stops = data.n_rows > _AUTO_STOPPING_ROWS
    return bool(stops) and has_fit_parameter(estimator, "X_val")


def split_off_validation(data: Data) -> tuple[Data, Data]:
    """The rows to train on, and the validation rows."""
    remedy = "Switch it off for this member."
    held = validation_rows(data, VALIDATION_SHARE, 0, remedy)
    return data.take(np.delete(np.arange(data.n_rows), held)), data.take(held)


def validation_arguments(estimator: Any, valid: Data) -> dict[str, Any]:
    """The fit parameters that carry `valid`, as the estimator's library spells them."""
    X, y, weights = valid.X, valid.y, valid.sample_weight
    listed_weights = None if weights is None else [weights]
    if has_fit_parameter(estimator, "X_val"):
        arguments = {"X_val": X, "y_val": y}
    elif has_fit_parameter(estimator, "eval_X"):
        arguments = {"eval_X": X, "eval_y": y}
    else:
        arguments = {"eval_set": [(X, y)]}
    optional: dict[str, Any] = {
        "sample_weight_val": weights,
        "sample_weight_eval_set": listed_weights,
        "eval_sample_weight": listed_weights,
    }
    if has_fit_parameter(estimator, "sample_weight_eval_set"):
        optional["verbose"] = False  # XGBoost would print every round
    return arguments | {
        name: value for name, value in optional.items() if has_fit_parameter(estimator, name)
    }
