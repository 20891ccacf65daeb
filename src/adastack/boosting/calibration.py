"""Gives a classifier real probabilities: finds the factor from its scores to log-odds.

The rows that a model was fitted on flatter it, unless they far outnumber its leaves. So a *twin*
with the same settings is fitted on a sample, and the factor is chosen on other rows. This draws
nothing from the fit's own random stream.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.loop import boost, start
from adastack.boosting.recipe import Recipe
from adastack.boosting.scores import plain_scale
from adastack.boosting.temperature import LogLoss, best_scale
from adastack.boosting.training import Problem
from adastack.engine.sorting import sorted_table
from adastack.engine.workers import Workers
from adastack.model.predictor import predict_once

SAMPLE_ROWS = 2_250  # two thirds of them fit the twin
_FEWEST_OF_A_CLASS = 30
_ROWS_PER_LEAF = 12
_TWIN_BINS = 32  # exact splits would take several times longer, for the same factor
_LOWEST_SCALE = 0.01  # above 0, so that the probabilities keep the scores' order


class Draw(NamedTuple):
    """The sample, class by class. It depends on the classes' sizes alone, wherever the rows are."""

    places: NDArray[np.intp]  # among the training rows, once sorted stably by class
    weights: NDArray[np.float64]
    is_scored: NDArray[np.bool_]  # the other rows fit the twin
    n_rows: int  # drawn from


def probability_scale(problem: Problem, recipe: Recipe, ensemble: Any, workers: Workers) -> float:
    rows = problem.training_rows()
    labels = problem.y if rows is None else problem.y[rows]
    draw = draw_sample(np.bincount(labels))
    picked = np.argsort(labels.astype(np.uint16), kind="stable")[draw.places]
    picked = picked if rows is None else rows[picked]
    return scale_from_sample(problem, picked, draw, recipe, ensemble, workers)


def scale_from_sample(
    problem: Problem,
    rows: NDArray[np.intp],
    draw: Draw,
    recipe: Recipe,
    ensemble: Any,
    workers: Workers,
) -> float:
    """The factor, given the `rows` of `problem` that were drawn."""
    weights = draw.weights * (1.0 if problem.sample_weight is None else problem.sample_weight[rows])
    fitting, scoring = np.flatnonzero(~draw.is_scored), np.flatnonzero(draw.is_scored)
    is_trusted = recipe.shape is not None and draw.n_rows >= _ROWS_PER_LEAF * _n_leaves(
        ensemble, problem.n_categories
    )
    twin = None
    if not is_trusted and len(scoring):
        same_length = replace(recipe, n_rounds=int(ensemble.tree_round[-1]) + 1)
        twin = _fit_twin(problem.part(rows[fitting], weights[fitting]), same_length, workers)
    if twin is None:
        scoring = np.concatenate([fitting, scoring])
    X = problem.rows_of_X(rows[scoring])
    scores = predict_once(twin, X) if twin and recipe.shape else (twin or ensemble).predict(X)
    return fit_scale(scores, problem.y[rows[scoring]], weights[scoring], recipe)


def fit_scale(
    scores: NDArray[np.float64], y: NDArray[np.int32], weights: NDArray[np.float64], recipe: Recipe
) -> float:
    loss = LogLoss(scores.T.copy(), y, weights / weights.max(), smoothing=2 / (len(y) + 2))
    spread = float(np.abs(scores).mean())
    if not spread:
        return plain_scale(recipe.algorithm, recipe.n_classes)
    return best_scale(loss, 2 / spread, _LOWEST_SCALE / spread)[0]


def _n_leaves(ensemble: Any, n_categories: NDArray[np.int64]) -> int:
    """A split that chooses among many categories can fit as much noise as many leaves."""
    splits = ensemble.feature[ensemble.feature >= 0]
    return len(splits) + ensemble.n_trees + int((n_categories[splits] // 4).sum())


def draw_sample(sizes: NDArray[np.int64]) -> Draw:
    """Choose rows to fit a twin on, and others to score it on, from classes of these sizes.

    A rare class gets more than its share of rows, and their weights make up for that.
    """
    n_rows = int(sizes.sum())
    quotas = np.minimum(sizes, np.maximum(sizes * SAMPLE_ROWS // n_rows, _FEWEST_OF_A_CLASS))
    random, starts = np.random.default_rng(0), sizes.cumsum() - sizes
    picks = [
        first
        + (random.choice(size, quota, replace=False) if quota < size else random.permutation(size))
        for first, size, quota in zip(starts.tolist(), sizes.tolist(), quotas.tolist(), strict=True)
    ]
    is_scored = (np.arange(quotas.sum()) - (quotas.cumsum() - quotas).repeat(quotas)) % 3 == 1
    weights = (sizes / np.maximum(quotas, 1) * (quotas.sum() / n_rows)).repeat(quotas)
    return Draw(np.concatenate(picks), weights, is_scored, n_rows)


def _fit_twin(problem: Problem, recipe: Recipe, workers: Workers) -> Any:
    """The twin's ensemble, or None if these few rows are too few for the learner."""
    table = None
    if recipe.shape is not None and isinstance(problem.X, np.ndarray):
        n_bins = min(recipe.max_bins or _TWIN_BINS, _TWIN_BINS)
        table = sorted_table(problem.X, problem.n_categories > 0, workers, n_bins)
    shard, make_learner = problem.prepare(recipe, workers, table)
    try:
        outcome = boost(
            start(shard, recipe, np.random.RandomState(np.random.PCG64(0)), make_learner)
        )
    except ValueError:
        return None
    return problem.ensemble(outcome, recipe)
