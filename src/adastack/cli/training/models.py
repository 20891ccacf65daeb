"""Fit the model that was asked for, and estimate its score on new rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import adastack
from adastack._utils.progress import progress
from adastack.cli.arguments.choices import MetricName, ModelKind, TaskType
from adastack.cli.messages import on_terminal
from adastack.cli.results.scores import Scores, score
from adastack.cli.training.data import TrainingData
from adastack.cli.training.folds import describe_folds, make_folds
from adastack.validation.data import Data
from adastack.validation.fitting.job import EstimatorSpec
from adastack.validation.metrics import METRICS, Predictions, covered
from adastack.validation.running.cross_validation import cross_validate
from adastack.validation.running.runner import FoldRunner
from adastack.validation.splitters.folds import Fold

# Past this, one held-out sample gives as steady a score as five folds, at a fraction of the cost.
_MOST_ROWS_TO_CROSS_VALIDATE = 50_000
_MOST_ROWS_IN_SAMPLE = 100_000


@dataclass(frozen=True)
class FitOptions:
    kind: ModelKind
    metric: MetricName | None
    time_limit: float | None
    seed: int


class Trained(NamedTuple):
    """`scores` come from `predictions`, which are for the `tested` rows."""

    estimator: Any
    scores: Scores
    tested: NDArray[np.intp]
    predictions: Predictions


def train_and_score(data: TrainingData, options: FitOptions) -> Trained:
    """The model fitted on all the rows, and its scores on rows held back."""
    if options.kind == ModelKind.ADABOOST:
        return _train_plain(data, options)
    return _train_auto(data, options)


def _estimator(family: str, task: TaskType, **parameters: Any) -> Any:
    name = family + ("Regressor" if task == TaskType.REGRESSION else "Classifier")
    return getattr(adastack, name)(**parameters)


def _train_auto(data: TrainingData, options: FitOptions) -> Trained:
    """These models cross-validate themselves, so their score takes no further fit."""
    estimator = _estimator(
        "AutoStack" if options.kind == ModelKind.STACK else "AutoBoost",
        data.target.task,
        time_limit=options.time_limit,
        scoring=options.metric and METRICS[options.metric].scorer,
        cv=None if data.times is None else make_folds(data, options.seed),
        random_state=options.seed,
        **({"additive": True} if options.kind == ModelKind.ADDITIVE else {}),
    )
    _fit(estimator, data, groups=data.groups)
    y_pred = estimator.oof_predictions_
    tested = covered(y_pred)
    method = describe_folds(data, estimator.n_folds_, len(tested))
    predictions = _predictions(data, tested, y_pred[tested])
    return Trained(estimator, score(predictions, method, options.metric), tested, predictions)


def _train_plain(data: TrainingData, options: FitOptions) -> Trained:
    estimator = _estimator("AdaBoost", data.target.task, random_state=options.seed)
    trained = score_plain(estimator, data, options)
    _fit(estimator, data)
    return trained


def score_plain(estimator: Any, data: TrainingData, options: FitOptions) -> Trained:
    """Score copies of an estimator, and leave it unfitted."""
    folds = make_folds(data, options.seed)
    if data.X.height > _MOST_ROWS_TO_CROSS_VALIDATE:
        folds = [folds[-1].subsample(_MOST_ROWS_IN_SAMPLE, np.random.default_rng(options.seed))]
    y_pred = _predict_held_out(estimator, data, folds)
    tested = np.concatenate([fold.test for fold in folds])
    method = describe_folds(data, len(folds), len(tested))
    if len(folds) == 1:
        method += f", by a copy trained on {len(folds[0].train):,}"
    predictions = _predictions(data, tested, y_pred)
    return Trained(estimator, score(predictions, method, options.metric), tested, predictions)


def _fit(estimator: Any, data: TrainingData, **more: Any) -> None:
    estimator.set_params(verbose=int(on_terminal()))
    estimator.fit(data.X, data.target.y, sample_weight=data.weights, **more)
    # Neither the bar nor this table's row numbers belong in the model file.
    estimator.set_params(verbose=0, **({"cv": None} if hasattr(estimator, "cv") else {}))


def _predict_held_out(estimator: Any, data: TrainingData, folds: list[Fold]) -> NDArray[Any]:
    """The predictions for the test rows, fold after fold."""
    classes = None if data.target.classes is None else np.arange(len(data.target.classes))
    rows = Data(data.X, data.target.values, classes, data.weights)
    spec = EstimatorSpec("", estimator, "predict" if classes is None else "predict_proba")
    with progress("Scoring", len(folds), show=on_terminal()) as advance:
        runner = FoldRunner(n_jobs=1, on_result=advance)  # each fit uses every core itself
        (result,) = cross_validate([spec], rows, folds, runner, keep_models=False)
    columns = np.vstack(result.held_out)
    if classes is None:
        return columns[:, 0]
    return np.hstack([1 - columns, columns]) if len(classes) == 2 else columns


def _predictions(data: TrainingData, rows: NDArray[Any], y_pred: NDArray[Any]) -> Predictions:
    weights = None if data.weights is None else data.weights[rows]
    return Predictions(data.target.values[rows], y_pred, weights)
