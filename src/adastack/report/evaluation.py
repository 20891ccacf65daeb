"""Chooses the predictions that a report scores: held out wherever that is possible."""

import math
from collections.abc import Iterable
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import PredefinedSplit

from adastack.boosting.estimators.booster import BoosterClassifier
from adastack.columns import encode_weights
from adastack.columns.table import as_table
from adastack.explain.predictions import (
    encode_target,
    leak_free_folds,
    predict_out_of_fold,
)
from adastack.explain.training_rows import are_correlated
from adastack.model.ensemble import Ensemble
from adastack.validation.decisions import decide
from adastack.validation.metrics import (
    Predictions,
    covered,
    loss_of,
    predict_labels,
    predict_response,
    tuned_metric,
)

_N_FOLDS = 5
_SAME_SCORE = 1e-6


class Evaluation(NamedTuple):
    """The predictions that a report is based on.

    Attributes
    ----------
    predictions : the true targets, with the predicted values or probabilities.
    rows : the positions in X of the rows that were predicted.
    method : how they were predicted. It finishes the sentence "The scores are ...".
    metric : the one of `METRICS` to show first.
    labels : the classes from the model's `predict`, by position. By default the most probable.
    positive : the position of the one of two classes that is the event, if it has been chosen.
    metric_class : the position of the class that `metric` judges, if it judges only one.
    cost : if mistakes have costs, their mean for a row, and that of the cheapest constant class.
    """

    predictions: Predictions
    rows: NDArray[np.intp]
    method: str
    metric: str | None = None
    labels: NDArray[Any] | None = None
    positive: int | None = None
    metric_class: int = 1
    cost: tuple[float, float] | None = None

    def predicted_labels(self) -> NDArray[Any] | None:
        """Each row's predicted class, or None for a regressor."""
        if self.labels is None and self.predictions.has_classes:
            return self.predictions.y_pred.argmax(axis=1)
        return self.labels


def evaluate(model: Any, X: Any, y: Any, cv: Any, sample_weight: Any, groups: Any) -> Evaluation:
    """Predict the rows for a report. See `report` for the parameters."""
    n_rows = as_table(X).shape[0]
    y_true, weights = encode_target(model, y, n_rows), encode_weights(sample_weight, n_rows)
    y_pred, labels = predict_response(model, X), predict_labels(model, X)
    method = "on the rows given. If the model was fitted on any of them, they are too good"
    is_automatic = isinstance(cv, str) and cv == "auto"
    if is_automatic and _has_own_folds(model, Predictions(y_true, y_pred, weights, loss_of(model))):
        y_pred, labels = model.oof_predictions_, getattr(model, "oof_labels_", None)
        method = "from the model's own cross-validation"
        method += f" ({model.cv_method_})" if getattr(model, "cv_method_", "") else ""
    elif _may_be_training_rows(model, n_rows) if is_automatic else cv is not None:
        cv = _default_folds(model, n_rows) if is_automatic else cv
        cv, folds = leak_free_folds(model, X, y, cv, sample_weight, groups, 0)
        has_own_threshold = labels is not None and bool((labels != y_pred.argmax(axis=1)).any())
        y_pred, labels = predict_out_of_fold(
            _without_listed_folds(model), X, y, cv, sample_weight, groups, has_own_threshold
        )
        method = "cross-validated: each row was predicted by a copy of the model fitted on others"
        method += f" ({folds})" if folds else ""
        if labels is not None:
            present = np.unique(y_true)
            y_pred = _for_all_classes(y_pred, present, len(model.classes_))
            labels = present[labels]
            if isinstance(model, BoosterClassifier) and hasattr(model, "threshold_"):
                labels = decide(y_pred, model.threshold_)  # no parameter hands it to the copies
    if len(rows := covered(y_pred)) < n_rows:
        method += f". {len(rows):,} rows are covered"
    predictions = Predictions(y_true, y_pred, weights, loss_of(model)).take(rows)
    labels = None if labels is None else labels[rows]
    return Evaluation(predictions, rows, method, tuned_metric(model), labels)


def _default_folds(model: Any, n_rows: int) -> Any:
    """The model's own splitter if any, since shuffled folds could leak, as in a time series."""
    own = getattr(model, "cv", None)
    if isinstance(own, list | tuple):
        return own if len(getattr(model, "oof_predictions_", ())) == n_rows else _N_FOLDS
    return own if hasattr(own, "get_n_splits") else _N_FOLDS


def _without_listed_folds(model: Any) -> Any:
    """Drop a `cv` that lists row positions: they do not fit the fewer rows that a copy gets."""
    own = getattr(model, "cv", None)
    lists_rows = isinstance(own, Iterable | PredefinedSplit) and not isinstance(own, str)
    return copy(model).set_params(cv=None) if lists_rows else model


def _has_own_folds(model: Any, given: Predictions) -> bool:
    """Whether the model has out-of-fold predictions for these very rows, in this order.

    They are taken to be so if they are much closer to its predictions than to a shuffle of those.
    A model that overfits is far from them. Then it is enough that they correlate, and that they get
    the model's `cv_score_` on these targets.
    """
    own, y_pred = getattr(model, "oof_predictions_", None), given.y_pred
    if not hasattr(model, "cv_score_") or own is None or own.shape != y_pred.shape:
        return False  # those of a plain stack are its members' predictions, not its own
    shuffled = np.random.default_rng(0).permutation(y_pred)
    if np.nanmean(np.abs(own - y_pred)) < np.nanmean(np.abs(own - shuffled)) / 2:
        return True
    out_of_fold = given._replace(y_pred=own).take(covered(own))
    score = out_of_fold.measure(tuned_metric(model) or out_of_fold.own_metric)
    is_repeated = math.isclose(abs(score), abs(model.cv_score_), rel_tol=_SAME_SCORE)
    return is_repeated and are_correlated(y_pred, own)


def _may_be_training_rows(model: Any, n_rows: int) -> bool:
    """False if the model is known to have been fitted on another number of rows."""
    if isinstance(getattr(model, "cv", None), str):
        return False  # a stack of members that were fitted beforehand cannot be copied
    if (own := getattr(model, "oof_predictions_", None)) is not None:
        return len(own) == n_rows
    ensemble = getattr(model, "ensemble_", None)
    if not isinstance(ensemble, Ensemble) or not hasattr(model, "subsample"):
        return True
    if model.subsample < 1 or getattr(model, "sampling", None) == "balanced":
        return True
    # Rows without weight, and those that early stopping held out, are in no tree's count.
    return int(ensemble.n_samples[0]) <= n_rows


def _for_all_classes(
    probabilities: NDArray[Any], present: NDArray[Any], n_classes: int
) -> NDArray[np.float64]:
    """Add zero columns for the classes that these rows lack, and so the copies never saw."""
    wide = np.zeros((len(probabilities), n_classes))
    wide[:, present] = probabilities[:, : len(present)]
    wide[np.isnan(probabilities[:, 0])] = np.nan
    return wide
