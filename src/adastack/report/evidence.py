"""The predictions that a report judges a model by, none made by a model that saw the row."""

from collections.abc import Iterable
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import PredefinedSplit

from adastack.columns import encode_weights
from adastack.columns.table import as_table
from adastack.explain.answers import predict_out_of_fold, read_truth
from adastack.model.ensemble import Ensemble
from adastack.validation.metrics import METRICS, Predictions, covered, predict_response

_N_FOLDS = 5


class Evidence(NamedTuple):
    """`answers` are for the `rows` of X. `method` finishes the sentence "The scores are ..."."""

    answers: Predictions
    rows: NDArray[np.intp]
    method: str
    metric: str | None = None
    """The one of `METRICS` to show first."""


def gather(model: Any, X: Any, y: Any, cv: Any, sample_weight: Any, groups: Any) -> Evidence:
    """See `report` for the parameters."""
    n_rows = as_table(X).shape[0]
    truth, weights = read_truth(model, y, n_rows), encode_weights(sample_weight, n_rows)
    guesses = predict_response(model, X)
    method = "on the rows given. If the model was fitted on any of them, they are too good"
    is_automatic = isinstance(cv, str) and cv == "auto"
    if is_automatic and _has_own_folds(model, guesses):
        guesses, method = model.oof_predictions_, "from the model's own cross-validation"
    elif _may_be_training_rows(model, n_rows) if is_automatic else cv is not None:
        cv = _default_folds(model, n_rows) if is_automatic else cv
        found = predict_out_of_fold(
            _for_any_rows(model), X, y, cv, sample_weight, groups, random_state=0
        )
        method = "cross-validated: each row was predicted by a copy of the model fitted on others"
        guesses = found if found.ndim == 1 else _widened(found, np.unique(truth), guesses.shape[1])
    if len(rows := covered(guesses)) < n_rows:
        method += f" ({len(rows):,} rows are covered)"
    answers = Predictions(truth[rows], guesses[rows], None if weights is None else weights[rows])
    return Evidence(answers, rows, method, _tuned_metric(model))


def _tuned_metric(model: Any) -> str | None:
    scoring = getattr(model, "scoring", None)
    return next((name for name, metric in METRICS.items() if metric.scorer == scoring), None)


def _default_folds(model: Any, n_rows: int) -> Any:
    """A model's own folds know what shuffled ones would leak, such as the future."""
    own = getattr(model, "cv", None)
    if isinstance(own, list | tuple):
        return own if len(getattr(model, "oof_predictions_", ())) == n_rows else _N_FOLDS
    return own if hasattr(own, "get_n_splits") else _N_FOLDS


def _for_any_rows(model: Any) -> Any:
    """Folds that list the training rows cannot split the fewer rows that a copy gets."""
    own = getattr(model, "cv", None)
    lists_rows = isinstance(own, Iterable | PredefinedSplit) and not isinstance(own, str)
    return copy(model).set_params(cv=None) if lists_rows else model


def _has_own_folds(model: Any, guesses: NDArray[np.float64]) -> bool:
    """Whether the model has out-of-fold predictions for these very rows, in this order."""
    own = getattr(model, "oof_predictions_", None)
    if not hasattr(model, "cv_score_") or own is None or own.shape != guesses.shape:
        return False  # a plain stack's are its members'
    shuffled = np.random.default_rng(0).permutation(guesses)
    return bool(np.nanmean(np.abs(own - guesses)) < np.nanmean(np.abs(own - shuffled)) / 2)


def _may_be_training_rows(model: Any, n_rows: int) -> bool:
    """False if the model is known to have been fitted on another number of rows."""
    if isinstance(getattr(model, "cv", None), str):
        return False  # a stack of members that were fitted beforehand cannot be copied
    if (own := getattr(model, "oof_predictions_", None)) is not None:
        return len(own) == n_rows
    ensemble = getattr(model, "ensemble_", None)
    if not isinstance(ensemble, Ensemble) or not hasattr(model, "subsample"):
        return True
    if model.subsample < 1 or model.sampling == "balanced":
        return True
    # Rows without weight, and those that early stopping held out, are in no tree's count.
    return int(ensemble.n_samples[0]) <= n_rows


def _widened(shares: NDArray[Any], present: NDArray[Any], n_classes: int) -> NDArray[np.float64]:
    """The copies know only the classes that these rows have."""
    wide = np.zeros((len(shares), n_classes))
    wide[:, present] = shares[:, : len(present)]
    wide[np.isnan(shares[:, 0])] = np.nan
    return wide
