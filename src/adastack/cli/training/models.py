"""Fit the model that was asked for, and estimate its score on new rows."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from adastack._utils.progress import progress
from adastack.auto import LeftOutColumnsWarning
from adastack.cli.messages import note, on_terminal, quote
from adastack.cli.results.decision import Decision
from adastack.cli.results.scores import Scores, score
from adastack.cli.training.data import TrainingData
from adastack.cli.training.estimators import FitOptions, make_estimator
from adastack.cli.training.folds import (
    dependent_rows,
    describe_score,
    latest_fold,
    make_folds,
    rows_of,
)
from adastack.cli.training.thresholds import HeldOutThresholds
from adastack.validation.data import Data, take_rows
from adastack.validation.decisions import DEFAULT_THRESHOLD, decide, is_default
from adastack.validation.fitting.job import EstimatorSpec
from adastack.validation.metrics import Predictions, covered, loss_of, predict_labels, tuned_metric
from adastack.validation.running.cross_validation import cross_validate
from adastack.validation.running.runner import FoldRunner
from adastack.validation.splitters.folds import Fold
from adastack.validation.splitters.plan import describe_folds

OF_TOTALS = ", of the totals"
# Past this, one held-out sample gives as steady a score as five folds, at a fraction of the cost.
_MOST_ROWS_TO_CROSS_VALIDATE = 50_000
_MOST_ROWS_IN_SAMPLE = 100_000
_MOST_EARLIER_ROWS = 50_000
_TIME_FOR_LATER_ROWS = 0.2  # as a share of the time limit


class Trained(NamedTuple):
    """`scores` come from `predictions`, which are for the `tested` rows, and from their `labels`
    if those are not just the most probable classes.

    `later` are the scores on the latest rows, if there are dates and the folds ignored them.
    `thresholds` are for a classifier that has no threshold of its own.
    """

    estimator: Any
    scores: Scores
    tested: NDArray[np.intp]
    predictions: Predictions
    labels: NDArray[Any] | None
    decision: Decision
    later: Scores | None = None
    thresholds: HeldOutThresholds | None = None

    def with_fitted(self, estimator: Any) -> "Trained":
        """Return it with the plain model that was fitted on all rows, which gets the threshold."""
        threshold = DEFAULT_THRESHOLD if self.thresholds is None else self.thresholds.without([])
        if is_default(threshold):
            return self._replace(estimator=estimator)
        if len(estimator.classes_) == self.predictions.y_pred.shape[1]:
            estimator.threshold_ = threshold
        else:  # on a cluster
            note("The sample lacks a class, so unlike its score, the model has no threshold.")
        return self._replace(estimator=estimator)


def train_and_score(data: TrainingData, options: FitOptions) -> Trained:
    """The model fitted on all the rows, and its scores on rows held back."""
    estimator = make_estimator(data, options)
    if options.kind.is_tuned:
        return _train_auto(estimator, data, options)
    trained = score_plain(estimator, data, options)
    _fit(estimator, data, data.groups if estimator.early_stopping else None)
    return trained.with_fitted(estimator)


def _train_auto(estimator: Any, data: TrainingData, options: FitOptions) -> Trained:
    """These models cross-validate themselves, so their score takes no further fit."""
    rows = rows_of(data)
    estimator.set_params(cv=None if rows.times is None else make_folds(rows, options.seed))
    _fit(estimator, data, data.groups)
    estimator.set_params(cv=None)  # this table's row numbers do not belong in the model file
    if rows.times is not None:
        estimator.cv_method_ = describe_folds(rows, estimator.n_folds_)
    tested = covered(estimator.oof_predictions_)
    method = describe_score(estimator.cv_method_, estimator.n_folds_, len(tested))
    y_pred = estimator.oof_predictions_[tested]
    labels = None if rows.classes is None else estimator.oof_labels_[tested]
    trained = _scored(estimator, data, options, method, tested, y_pred, labels)
    is_forward = "forward in time" in estimator.cv_method_
    return trained if is_forward else _with_later_score(trained, data, options)


def score_plain(estimator: Any, data: TrainingData, options: FitOptions) -> Trained:
    """Score copies of an estimator, and leave it unfitted."""
    rows = dependent_rows(data)
    folds = make_folds(rows, options.seed)
    if data.X.height > _MOST_ROWS_TO_CROSS_VALIDATE:
        folds = [folds[-1].subsample(_MOST_ROWS_IN_SAMPLE, np.random.default_rng(options.seed))]
    tested = np.concatenate([fold.test for fold in folds])
    method = describe_score(describe_folds(rows, len(folds)), len(folds), len(tested))
    if len(folds) == 1:
        method += f", by a copy trained on {len(folds[0].train):,}"
    y_pred, _ = _predict_held_out(estimator, rows, folds)
    thresholds = None if rows.classes is None else HeldOutThresholds(data, options, tested, y_pred)
    labels = None if thresholds is None else thresholds.labels(folds)
    trained = _scored(estimator, data, options, method, tested, y_pred, labels)
    trained = trained._replace(thresholds=thresholds)
    return trained if rows.times is not None else _with_later_score(trained, data, options)


def _with_later_score(trained: Trained, data: TrainingData, options: FitOptions) -> Trained:
    """Dates suggest that a model is for the future, of which shuffled folds tell little."""
    if (found := latest_fold(data)) is None:
        return trained
    column, fold = found
    fold = fold.subsample(_MOST_EARLIER_ROWS, np.random.default_rng(options.seed))
    copy = clone(trained.estimator)
    if options.kind.is_tuned:  # a shorter search, which like the model's own sees no later row
        copy.set_params(
            cv=3, time_limit=options.time_limit and options.time_limit * _TIME_FOR_LATER_ROWS
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # they would be of the earlier rows alone
            y_pred, labels = _predict_held_out(copy, rows_of(data), [fold])
    except ValueError as error:  # as when all earlier rows have one class
        note(f"There is no score on the latest rows by {quote(column)}: {error}")
        return trained
    if trained.thresholds is not None:
        labels = decide(y_pred, trained.thresholds.without(fold.test))
    method = (
        f"on the latest {len(fold.test):,} rows by {quote(column)}, "
        f"by a copy trained on {len(fold.train):,} earlier ones"
    )
    later = _scored(trained.estimator, data, options, method, fold.test, y_pred, labels)
    return trained._replace(later=later.scores)


def _fit(estimator: Any, data: TrainingData, groups: NDArray[Any] | None) -> None:
    estimator.set_params(verbose=int(on_terminal()))
    # The summary tells what was left out.
    with warnings.catch_warnings(action="ignore", category=LeftOutColumnsWarning):
        estimator.fit(data.X, data.target.y, sample_weight=data.weights, groups=groups)
    estimator.set_params(verbose=0)


def _predict_held_out(
    estimator: Any, rows: Data, folds: list[Fold]
) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """The predictions for the test rows, fold after fold, and any labels from a threshold."""
    spec = EstimatorSpec("", estimator, "predict" if rows.classes is None else "predict_proba")
    has_threshold, labels = hasattr(estimator, "threshold"), None
    with progress("Scoring", len(folds), show=on_terminal()) as advance:
        runner = FoldRunner(n_jobs=1, on_result=advance)  # each fit uses every core itself
        (result,) = cross_validate([spec], rows, folds, runner, keep_models=has_threshold)
    if has_threshold:
        labels = np.concatenate(
            [
                np.asarray(fit.seen_classes)[predict_labels(fit.model, take_rows(rows.X, test))]
                for fit, (_, test) in zip(result.fold_fits, folds, strict=True)
            ]
        )
    columns = np.vstack(result.held_out)
    if columns.shape[1] == 1:
        columns = columns[:, 0] if rows.classes is None else np.hstack([1 - columns, columns])
    return columns, labels


def _scored(
    estimator: Any,
    data: TrainingData,
    options: FitOptions,
    method: str,
    tested: NDArray[np.intp],
    y_pred: NDArray[Any],
    labels: NDArray[Any] | None,
) -> Trained:
    weights, exposure = (
        None if each is None else each[tested] for each in (data.weights, data.exposure)
    )
    predictions = Predictions(data.target.values[tested], y_pred, weights, loss_of(estimator))
    if exposure is not None:
        method += OF_TOTALS
    first, decision = options.metric or tuned_metric(estimator), options.decision(data)
    scores = score(predictions, method, first, labels=labels, exposure=exposure, decision=decision)
    return Trained(estimator, scores, tested, predictions, labels, decision)
