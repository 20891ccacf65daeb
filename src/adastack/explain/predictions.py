"""Targets and predictions in the form that metrics take: numbers, or positions in `classes_`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GroupKFold,
    KFold,
    TunedThresholdClassifierCV,
)
from sklearn.utils import check_random_state

from adastack.auto.base import Auto
from adastack.boosting.data.sampling import MAX_SEED
from adastack.columns import encode_known_labels, encode_values
from adastack.explain.frames import schema_and_matrix
from adastack.explain.models import NotExplainableError
from adastack.stacking import out_of_fold
from adastack.validation.data import Data
from adastack.validation.splitters.dependence import with_dependence
from adastack.validation.splitters.k_fold import k_folds
from adastack.validation.splitters.plan import describe_folds

_SCORERS_THAT_KEEP_THE_THRESHOLD = None, "neg_log_loss", "roc_auc", "roc_auc_ovr", "accuracy"


def encode_target(model: Any, y: Any, n_rows: int) -> NDArray[Any]:
    """Return y as numbers, or as positions in the model's classes."""
    if isinstance(getattr(model, "classes_", None), list):
        raise NotExplainableError("This model predicts several labels a row. Fit one for each.")
    if not is_classifier(model):
        return encode_values(y, n_rows)
    return encode_known_labels(y, n_rows, np.asarray(model.classes_))


def leak_free_folds(
    model: Any, X: Any, y: Any, cv: Any, sample_weight: Any, groups: Any, random_state: Any
) -> tuple[Any, str]:
    """Turn a number of folds into a `cv`, and say in words how that splits the rows.

    Groups, and copies of a row, stay in one fold, and a time series is split forward in time. Other
    rows are shuffled, since files are often sorted. Any other `cv` is the user's, and is kept.
    """
    if not isinstance(cv, int | np.integer):
        return cv, ""
    classify = is_classifier(model)
    data = Data.checked(X, y, classify=classify, sample_weight=sample_weight, groups=groups)
    if groups is None:
        with suppress(TypeError, ValueError):  # X is no table that we read, but the model may
            data = with_dependence(data, *schema_and_matrix(model, X))
    if data.times is None and data.copies is None:
        kind = KFold if groups is None else GroupKFold
        return kind(cv, shuffle=True, random_state=random_state), describe_folds(data, int(cv))
    seed = check_random_state(random_state).randint(MAX_SEED)
    folds = k_folds(data, int(cv), np.random.default_rng(seed))
    return folds, describe_folds(data, len(folds))


def predict_out_of_fold(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any,
    sample_weight: Any,
    groups: Any,
    has_own_threshold: bool = False,
) -> tuple[NDArray[np.float64], NDArray[np.intp] | None]:
    """Predict each row with a copy of the estimator that was not fitted on it.

    `cv` is as `leak_free_folds` returns it.

    Returns
    -------
    y_pred : array of shape (rows,), (rows, quantiles) or (rows, classes in y)
        Values or class probabilities. NaN where no fold tests the row.
    labels : array of shape (rows,), or None for a regressor
        The predicted class. The copies' `predict` takes a second round of fits, so it is asked
        only with `has_own_threshold`, or where the estimator's parameters may set a threshold.
    """
    if isinstance(cv, Iterator):
        cv = list(cv)

    def predict(method: str) -> NDArray[np.float64]:
        columns, _ = out_of_fold(
            estimator, X, y, cv=cv, method=method, sample_weight=sample_weight, groups=groups
        )
        if not is_classifier(estimator):
            return columns[:, 0] if columns.shape[1] == 1 else columns
        return np.hstack([1 - columns, columns]) if columns.shape[1] == 1 else columns

    if not is_classifier(estimator):
        return predict("predict"), None
    if not hasattr(estimator, "predict_proba"):
        votes = predict("predict")
        return votes, votes.argmax(axis=1)
    probabilities = predict("predict_proba")
    votes = predict("predict") if has_own_threshold or _sets_threshold(estimator) else probabilities
    return probabilities, votes.argmax(axis=1)


def _sets_threshold(estimator: Any) -> bool:
    parts = estimator, *estimator.get_params().values()
    wrappers = FixedThresholdClassifier, TunedThresholdClassifierCV
    return any(isinstance(part, wrappers) or _may_move_threshold(part) for part in parts)


def _may_move_threshold(estimator: Any) -> bool:
    """Whether it is an Auto classifier that has a threshold, or a scorer that may tune one."""
    if not isinstance(estimator, Auto) or not is_classifier(estimator):
        return False
    is_automatic = isinstance(getattr(estimator, "threshold", "auto"), str)
    return not is_automatic or estimator.scoring not in _SCORERS_THAT_KEEP_THE_THRESHOLD
