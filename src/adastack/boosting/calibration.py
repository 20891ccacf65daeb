"""Gives a classifier real probabilities: finds the factor from its scores to log-odds.

The rows that a model was fitted on flatter it, unless they far outnumber its leaves. So a *twin*
with the same settings is fitted on a sample, and the factor is chosen on other rows. This draws
nothing from the fit's own random stream.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ThreadPool
from adastack._utils.arrays import starts_of
from adastack.boosting.foreign import raw_predict
from adastack.boosting.loop import boost, start
from adastack.boosting.params import BoostingParams
from adastack.boosting.repeats import Repeats, find_repeats
from adastack.boosting.scores import plain_scale
from adastack.boosting.temperature import LogLoss, best_scale
from adastack.boosting.training import Problem
from adastack.engine import MAX_BINS, bin_sorted
from adastack.model.predict import predict_once

SAMPLE_ROWS = 2_250  # two thirds of a sample fit the twin
_FEWEST_OF_A_CLASS = 30
_ROWS_PER_LEAF = 12
_FEW_ROWS = 1_000
_MOST_SCORES = 2_000_000  # rows times classes
_PRIOR_ROWS = 3  # how much the plain scale counts beside the rows
_FLATTERING_ROWS = 10  # what training rows are worth, where no twin can be had
_LOWEST_SCALE = 0.01  # above 0, so that the probabilities keep the scores' order


class Draw(NamedTuple):
    """The sample, class by class. It depends on the classes' sizes alone, wherever the rows are."""

    places: NDArray[np.intp]  # among the training rows, once sorted stably by class
    weights: NDArray[np.float64]
    thirds: NDArray[np.intp]  # one third scores a twin that the other two fit
    n_rows: int  # drawn from


def draw_sample(sizes: NDArray[np.int64], n_wanted: int = SAMPLE_ROWS) -> Draw:
    """Choose rows to fit a twin on, and others to score it on, from classes of these sizes.

    A rare class gets more than its share of rows, and their weights make up for that.
    """
    n_rows, fewest = int(sizes.sum()), min(_FEWEST_OF_A_CLASS, 3 + n_wanted // len(sizes))
    quotas = np.minimum(sizes, np.maximum(sizes * n_wanted // n_rows, fewest))
    random, starts = np.random.default_rng(0), starts_of(sizes)
    picks = [
        first + (random.choice(size, quota, False) if quota < size else random.permutation(size))
        for first, size, quota in zip(starts.tolist(), sizes.tolist(), quotas.tolist(), strict=True)
    ]
    thirds = (np.arange(quotas.sum()) - starts_of(quotas).repeat(quotas) + 2) % 3
    weights = (sizes / np.maximum(quotas, 1) * (quotas.sum() / n_rows)).repeat(quotas)
    return Draw(np.concatenate(picks), weights, thirds, n_rows)


def probability_scale(
    problem: Problem, recipe: BoostingParams, ensemble: Any, workers: ThreadPool
) -> float:
    rows = problem.training_rows()
    labels = problem.y if rows is None else problem.y[rows]
    by_class, sizes = np.argsort(labels.astype(np.uint16), kind="stable"), np.bincount(labels)
    by_class = by_class if rows is None else rows[by_class]
    draw = draw_sample(sizes)
    sample = _Sample(problem, by_class[draw.places], draw)
    if len(labels) > 2 * SAMPLE_ROWS and not sample.is_fair_to(recipe, ensemble):
        # A model this large learns what a twin on a few rows cannot.
        draw = draw_sample(sizes, len(labels) // 2)
        sample = _Sample(problem, by_class[draw.places], draw)
    return sample.scale(recipe, ensemble, workers)


def scale_from_sample(
    problem: Problem,
    rows: NDArray[np.intp],
    draw: Draw,
    recipe: BoostingParams,
    ensemble: Any,
    workers: ThreadPool,
) -> float:
    """The factor, given the `rows` of `problem` that were drawn."""
    return _Sample(problem, rows, draw).scale(recipe, ensemble, workers)


class _Sample:
    def __init__(self, problem: Problem, rows: NDArray[np.intp], draw: Draw) -> None:
        own = np.ones(len(rows)) if problem.sample_weight is None else problem.sample_weight[rows]
        self.draw, self.problem = draw, problem.part(rows, draw.weights * own)
        self.repeats: Repeats = find_repeats(
            self.problem.numbers(), own, draw.n_rows, self.problem.groups
        )
        self._is_weighted = own.min() < own.max()

    def is_fair_to(self, recipe: BoostingParams, ensemble: Any) -> bool:
        """Whether the model is too small to have learned its training rows by heart."""
        if recipe.shape is None:
            return False
        # A split that chooses among many categories can fit as much noise as many leaves.
        splits = ensemble.feature[ensemble.feature >= 0]
        n_leaves = ensemble.n_trees + (1 + self.problem.n_categories[splits] // 4).sum()
        return bool(self.repeats.n_observations >= _ROWS_PER_LEAF * n_leaves)

    def scale(self, recipe: BoostingParams, ensemble: Any, workers: ThreadPool) -> float:
        worth, every_row = self.repeats.n_sampled, np.arange(len(self.problem.y))
        if not self.is_fair_to(recipe, ensemble):
            twin = replace(recipe, n_rounds=int(ensemble.tree_round[-1]) + 1)
            # Deep trees on few rows vary so much that each third needs its turn.
            varies = recipe.shape and recipe.shape.max_depth > 1 and len(every_row) < _FEW_ROWS
            splits = [self._split(third, recipe) for third in range(3 if varies else 1)]
            scores = [self._twin_scores(twin, *split, workers) for split in splits]
            if all(own is not None for own in scores):
                scored = np.concatenate([scoring for _, scoring in splits])
                return self._best_scale(np.concatenate(scores), scored, worth, recipe)
            worth = min(worth, _FLATTERING_ROWS)
        rows = _thinned(every_row, recipe)
        X = self.problem.X if len(rows) == len(every_row) else self.problem.rows_of_X(rows)
        return self._best_scale(raw_predict(ensemble, X), rows, worth, recipe)

    def _split(
        self, third: int, recipe: BoostingParams
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows that fit the twin, and those that score it."""
        cell, y, is_scored = self.repeats.cell, self.problem.y, self.draw.thirds == third
        if self.repeats.are_copies:
            is_scored = is_scored[cell]
        is_shared = np.zeros(len(y), bool)
        if self._is_weighted and self.problem.groups is None:
            # Equal rows with other labels and weights are a tally. Each alone would mislead.
            is_shared[cell[y != y[cell]]] = True
            is_shared = is_shared[cell]
        scoring = _thinned(np.flatnonzero(is_scored | is_shared), recipe)
        return np.flatnonzero(~is_scored | is_shared), scoring

    def _twin_scores(
        self,
        recipe: BoostingParams,
        fitting: NDArray[np.intp],
        scoring: NDArray[np.intp],
        workers: ThreadPool,
    ) -> Any:
        """The twin's scores, or None if these rows are too few for the learner."""
        if not (len(fitting) and len(scoring)):
            return None
        assert self.problem.sample_weight is not None
        problem, table = self.problem.part(fitting, self.problem.sample_weight[fitting]), None
        if (shape := recipe.shape) is not None:
            share = len(fitting) / self.draw.n_rows
            shape = replace(
                shape,
                min_samples_leaf=math.ceil(shape.min_samples_leaf * share),
                min_samples_split=max(2, math.ceil(shape.min_samples_split * share)),
                l2=shape.l2 * share,
            )
            recipe = replace(recipe, shape=shape)
            if isinstance(problem.X, np.ndarray):  # exact splits take longer, for the same factor
                n_bins = min(recipe.max_bins or MAX_BINS, max(32, math.isqrt(len(fitting))))
                table = bin_sorted(problem.X, problem.n_categories > 0, workers, n_bins)
        shard, make_learner = problem.prepare(recipe, workers, table)
        random, X = np.random.RandomState(np.random.PCG64(0)), self.problem.rows_of_X(scoring)
        # A foreign learner may fail in any way on a part of the rows, such as on a new category.
        failure = ValueError if shape else Exception
        try:
            twin = problem.ensemble(boost(start(shard, recipe, random, make_learner)), recipe)
            return predict_once(twin, X) if shape else twin.predict(X)
        except failure:
            return None

    def _best_scale(
        self,
        scores: NDArray[np.float64],
        rows: NDArray[np.intp],
        worth: float,
        recipe: BoostingParams,
    ) -> float:
        """`worth` is the number of observations that the whole sample stands for."""
        plain, spread = plain_scale(recipe.algorithm, recipe.n_classes), np.abs(scores).mean()
        if not spread:
            return plain
        assert self.problem.sample_weight is not None
        y, weights = self.problem.y[rows], self.problem.sample_weight[rows]
        smoothing = _PRIOR_ROWS / (_PRIOR_ROWS + worth * len(rows) / len(self.problem.y))
        prior = min(plain, 1 / spread)
        loss = LogLoss(scores.T.copy(), y, weights / weights.max(), smoothing, prior)
        return float(best_scale(loss, 2 / spread, _LOWEST_SCALE / spread)[0])


def _thinned(rows: NDArray[np.intp], recipe: BoostingParams) -> NDArray[np.intp]:
    return rows[:: 1 + len(rows) * recipe.n_classes // _MOST_SCORES]
