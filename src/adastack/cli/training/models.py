"""Fit the model that was asked for, and estimate its score on new rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

import adastack
from adastack.cli.choices import Metric, ModelKind, Task
from adastack.cli.messages import on_terminal, working
from adastack.cli.scores import Scores, score
from adastack.cli.training.data import TrainingData
from adastack.cli.training.folds import describe_folds, make_folds
from adastack.validation.folds import Fold
from adastack.validation.metrics import METRICS, Predictions, covered

# Past this, one held-out sample gives as steady a score as five folds, at a fraction of the cost.
_MOST_ROWS_TO_CROSS_VALIDATE = 50_000
_MOST_ROWS_IN_SAMPLE = 100_000


@dataclass(frozen=True)
class FitOptions:
    kind: ModelKind
    metric: Metric | None
    time_limit: float | None
    seed: int


class Trained(NamedTuple):
    """`scores` come from `answers`, which are for the `tested` rows."""

    estimator: Any
    scores: Scores
    tested: NDArray[np.intp]
    answers: Predictions


def train_and_score(data: TrainingData, recipe: FitOptions) -> Trained:
    """The model fitted on all the rows, and its scores on rows held back."""
    if recipe.kind == ModelKind.ADABOOST:
        return _train_plain(data, recipe)
    return _train_auto(data, recipe)


def _estimator(family: str, task: Task, **parameters: Any) -> Any:
    name = family + ("Regressor" if task == Task.REGRESSION else "Classifier")
    return getattr(adastack, name)(**parameters)


def _train_auto(data: TrainingData, recipe: FitOptions) -> Trained:
    """These models cross-validate themselves, so their score takes no further fit."""
    estimator = _estimator(
        "AutoStack" if recipe.kind == ModelKind.STACK else "AutoBoost",
        data.target.task,
        time_limit=recipe.time_limit,
        scoring=recipe.metric and METRICS[recipe.metric].scorer,
        cv=None if data.times is None else make_folds(data, recipe.seed),
        random_state=recipe.seed,
        **({"additive": True} if recipe.kind == ModelKind.ADDITIVE else {}),
    )
    _fit(estimator, data, groups=data.groups)
    guesses = estimator.oof_predictions_
    tested = covered(guesses)
    method = describe_folds(data, estimator.n_folds_, len(tested))
    answers = _answers(data, tested, guesses[tested])
    return Trained(estimator, score(answers, method, recipe.metric), tested, answers)


def _train_plain(data: TrainingData, recipe: FitOptions) -> Trained:
    estimator = _estimator("AdaBoost", data.target.task, random_state=recipe.seed)
    trained = score_plain(estimator, data, recipe)
    _fit(estimator, data)
    return trained


def score_plain(estimator: Any, data: TrainingData, recipe: FitOptions) -> Trained:
    """Score copies of an estimator, and leave it unfitted."""
    folds = make_folds(data, recipe.seed)
    if data.X.height > _MOST_ROWS_TO_CROSS_VALIDATE:
        random = np.random.default_rng(recipe.seed)
        folds = [Fold(*(_sample(rows, random) for rows in folds[-1]))]
    guesses = []
    with working("Scoring") as reach:
        for fold in folds:
            guesses.append(_guess(clone(estimator), data, fold))
            reach(len(guesses) / len(folds))
    tested = np.concatenate([fold.test for fold in folds])
    method = describe_folds(data, len(folds), len(tested))
    if len(folds) == 1:
        method += f", by a copy trained on {len(folds[0].train):,}"
    answers = _answers(data, tested, np.concatenate(guesses))
    return Trained(estimator, score(answers, method, recipe.metric), tested, answers)


def _fit(estimator: Any, data: TrainingData, **more: Any) -> None:
    estimator.set_params(verbose=int(on_terminal()))
    estimator.fit(data.X, data.target.y, sample_weight=data.weights, **more)
    # Neither the bar nor this table's row numbers belong in the model file.
    estimator.set_params(verbose=0, **({"cv": None} if hasattr(estimator, "cv") else {}))


def _sample(rows: NDArray[np.intp], random: np.random.Generator) -> NDArray[np.intp]:
    return np.sort(random.choice(rows, min(len(rows), _MOST_ROWS_IN_SAMPLE), replace=False))


def _guess(estimator: Any, data: TrainingData, fold: Fold) -> NDArray[np.float64]:
    weights = None if data.weights is None else data.weights[fold.train]
    estimator.fit(data.X[fold.train], data.target.values[fold.train], sample_weight=weights)
    if data.target.classes is None:
        return estimator.predict(data.X[fold.test])
    shares = np.zeros((len(fold.test), len(data.target.classes)))  # a rare class may be absent
    shares[:, estimator.classes_] = estimator.predict_proba(data.X[fold.test])
    return shares


def _answers(data: TrainingData, rows: NDArray[Any], guesses: NDArray[Any]) -> Predictions:
    weights = None if data.weights is None else data.weights[rows]
    return Predictions(data.target.values[rows], guesses, weights)
