"""Validation rows for estimators that stop early, taken from their own training rows."""

from copy import deepcopy
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from adastack.validation.data import Data
from adastack.validation.fitting.introspection import fit_takes, is_from
from adastack.validation.splitters.dependence import with_copies
from adastack.validation.splitters.holdout import validation_rows

VALIDATION_SHARE = 0.1
# A positive value of any of these asks XGBoost, LightGBM or CatBoost to watch validation rows.
_STOPPING_PARAMETERS = (
    "early_stopping",
    "early_stopping_round",
    "early_stopping_rounds",
    "n_iter_no_change",
    "od_pval",
    "od_wait",
    "use_best_model",
)
_STOPPING_CALLBACKS = {"EarlyStopping", "_EarlyStoppingCallback"}  # XGBoost's and LightGBM's
_OWN_VALIDATION_ROWS = ("eval_set", "eval_X", "X_val")
# HistGradientBoosting stops early above this many rows when left on "auto".
_AUTO_STOPPING_ROWS = 10_000
# The fit parameters that take a list with an entry for each validation set, by what they list.
_LISTED = {
    "sample_weight_eval_set": "sample_weight",
    "eval_sample_weight": "sample_weight",
    "base_margin_eval_set": "base_margin",
    "eval_init_score": "init_score",
}


def choose_validation_rows(estimator: Any, data: Data, params: dict[str, Any]) -> np.ndarray | None:
    """The rows to hold out, if the estimator stops early and cannot choose sound ones by itself.

    `params` are its fit parameters.
    """
    if any(params.get(name) is not None for name in _OWN_VALIDATION_ROWS):
        return None
    splits_at_random = _splits_at_random(estimator, data.n_rows)
    if not (splits_at_random or _needs_eval_set(estimator, params)):
        return None
    if data.copies is None and data.times is None:
        data = with_copies(data)
    is_dependent = any(each is not None for each in (data.groups, data.copies, data.times))
    if splits_at_random and not is_dependent:
        return None
    share = getattr(estimator, "validation_fraction", None)
    share = share if isinstance(share, float) else VALIDATION_SHARE
    return validation_rows(data, share, 0, "Switch it off for this member.")


def validation_arguments(
    estimator: Any, train: Data, valid: Data, params: dict[str, Any]
) -> dict[str, Any]:
    """The fit parameters that carry `valid`, as the estimator's library spells them.

    `params` are the estimator's own fit parameters, cut to the rows of `valid`.
    """
    X, y, weights = valid.X, valid.y, params.get("sample_weight")
    if is_from("catboost", estimator):
        return {"eval_set": _pool(estimator, valid, params)}
    if fit_takes(estimator, "X_val"):
        arguments = {"X_val": X, "y_val": y}
    elif fit_takes(estimator, "eval_X"):
        arguments = {"eval_X": X, "eval_y": y}
    else:
        arguments = {"eval_set": [(X, y)]}
    if valid.n_classes and fit_takes(estimator, "eval_class_weight"):
        params = params | {"sample_weight": _with_class_weights(estimator, train.y, y, weights)}
    optional: dict[str, Any] = {
        name: [params[source]] for name, source in _LISTED.items() if params.get(source) is not None
    }
    optional["sample_weight_val"] = weights
    if fit_takes(estimator, "sample_weight_eval_set"):
        optional["verbose"] = params.get("verbose", False)  # XGBoost would print every round
    if callbacks := params.get("callbacks") or getattr(estimator, "callbacks", None):
        # LightGBM ignores those of its constructor. One that stops has state, so it is copied.
        optional["callbacks"] = [deepcopy(each) if _stops(each) else each for each in callbacks]
    return arguments | {
        name: value for name, value in optional.items() if fit_takes(estimator, name)
    }


def _splits_at_random(estimator: Any, n_rows: int) -> bool:
    """Whether it stops early on a random part of its rows, unless it is given `X_val`."""
    stops = getattr(estimator, "early_stopping", False)
    if stops == "auto":
        stops = n_rows > _AUTO_STOPPING_ROWS
    if not stops or fit_takes(estimator, "groups"):  # our boosters make a sound split
        return False
    return fit_takes(estimator, "X_val")


def _needs_eval_set(estimator: Any, params: dict[str, Any]) -> bool:
    if not fit_takes(estimator, "eval_set"):
        return False
    settings = estimator.get_params() | params
    if settings.get("eval_fraction"):  # CatBoost then makes a split, and refuses another
        return False
    return (
        any(
            isinstance(value, int | float | np.number) and value > 0
            for value in map(settings.get, _STOPPING_PARAMETERS)
        )
        or settings.get("od_type") not in (None, "None")
        or any(map(_stops, settings.get("callbacks") or ()))
    )


def _stops(callback: Any) -> bool:
    return any(base.__name__ in _STOPPING_CALLBACKS for base in type(callback).__mro__)


def _pool(estimator: Any, valid: Data, params: dict[str, Any]) -> Any:
    """CatBoost takes the weights of validation rows only in a `Pool`."""
    settings = estimator.get_params() | params
    shared = ("cat_features", "text_features", "embedding_features", "baseline", "thread_count")
    options = {name: settings[name] for name in shared if name in settings}
    weights = params.get("sample_weight")
    return import_module("catboost").Pool(valid.X, valid.y, weight=weights, **options)


def _with_class_weights(estimator: Any, y_train: np.ndarray, y: np.ndarray, weights: Any) -> Any:
    """LightGBM applies `class_weight` to the training rows alone."""
    class_weight = getattr(estimator, "class_weight", None)
    if class_weight is None:
        return weights
    by_class = compute_class_weight(class_weight, classes=np.unique(y_train), y=y_train)
    return by_class[y] * (1 if weights is None else np.asarray(weights))
