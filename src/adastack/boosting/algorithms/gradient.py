"""Gradient boosting for regression (Friedman, "Greedy function approximation", 2001)."""

import math

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.algorithms.base import Algorithm, Round, Verdict
from adastack.boosting.kernels import quantile_by_leaf
from adastack.boosting.rows import Shard, Task
from adastack.engine import Tree

_DIVERGED = 1e30  # times the first round's error


class Gradient(Algorithm):
    """Each learner fits the slope of the loss at the residuals so far.

    Under the other losses than squared error, a slope gives a leaf its direction but not its size.
    That comes from a quantile of the leaf's residuals, which needs all rows in one shard.
    """

    needs_scores = True

    def first_guess(self) -> NDArray[np.float64]:
        if self.recipe.loss == "squared_error":
            return np.array([self.dataset.total(_mean_target)])
        return self.dataset.total(_target_quantile, self._leaf_quantile)

    @property
    def _leaf_quantile(self) -> float:
        return self.recipe.quantile if self.recipe.loss == "quantile" else 0.5

    def start(self) -> None:
        self._limit = math.inf

    def play(self, attempt: int) -> Round:
        loss, say = self.recipe.loss, self.recipe.learning_rate
        error = float(self.dataset.total(_store_residuals))
        self._limit = min(self._limit, _DIVERGED * error)
        if loss == "squared_error":
            fitted = self.learner.fit(_pose_clipped, math.inf)
        elif loss == "huber":
            delta = self.dataset.total(_residual_quantile, self.recipe.quantile)
            fitted = self._with_leaves(self.learner.fit(_pose_clipped, delta), delta)
        else:
            fitted = self._with_leaves(self.learner.fit(_pose_signs, self._leaf_quantile), 0.0)
        self.absorb(fitted, say)
        if error > self._limit:  # above a learning rate of 2, every round overshoots further
            return Round((fitted,), say, error, Verdict.OVERFLOW)
        return Round((fitted,), say, error, Verdict.GOOD if error else Verdict.PERFECT)

    def _with_leaves(self, tree: Tree, delta: float) -> Tree:
        values = self.dataset.total(_leaf_values, len(tree.values), self._leaf_quantile, delta)
        return tree.with_values(values)

    def held_out_loss(self) -> float:
        is_squared = self.recipe.loss == "squared_error"
        return float(self.dataset.total(_held_out_loss, is_squared, self._leaf_quantile))


def _quantiles(
    values: NDArray[np.float64],
    weights: NDArray[np.float64],
    quantile: float,
    leaves: NDArray[np.int32] | None = None,
    n_nodes: int = 1,
) -> NDArray[np.float64]:
    """Each leaf's lowest value at which its weights, in order of value, reach the quantile."""
    leaves = np.zeros(len(values), np.int32) if leaves is None else leaves
    remaining = np.bincount(leaves, weights, n_nodes) * (quantile * (1 - 1e-12))
    quantiles = np.zeros(n_nodes)
    quantile_by_leaf(quantiles, remaining, leaves, values, weights, np.argsort(values))
    return quantiles


def _mean_target(shard: Shard) -> float:
    return float((shard.y * shard.sample_weight).sum())


def _target_quantile(shard: Shard, quantile: float) -> NDArray[np.float64]:
    return _quantiles(shard.y, shard.sample_weight, quantile)


def _store_residuals(shard: Shard) -> float:
    shard.arrays["residuals"] = residuals = shard.y - shard.scores[0]
    sizes = np.abs(residuals)
    sizes *= shard.sample_weight
    return float(sizes.sum())


def _residual_quantile(shard: Shard, quantile: float) -> float:
    return float(_quantiles(np.abs(shard.arrays["residuals"]), shard.sample_weight, quantile)[0])


def _pose_clipped(shard: Shard, delta: float) -> Task:
    slopes = shard.arrays["residuals"]
    # Where most residuals are zero, so is delta, and clipping would leave nothing to learn from.
    slopes = slopes.clip(-delta, delta) if 0 < delta < math.inf else slopes
    return Task(shard.sample_weight, (shard.sample_weight * slopes)[None])


def _pose_signs(shard: Shard, quantile: float) -> Task:
    residuals = shard.arrays["residuals"]
    slopes = (residuals > 0) * quantile - (residuals < 0) * (1 - quantile)
    return Task(shard.sample_weight, (shard.sample_weight * slopes)[None])


def _leaf_values(shard: Shard, n_nodes: int, quantile: float, delta: float) -> NDArray[np.float64]:
    residuals, weights, leaves = shard.arrays["residuals"], shard.task.weights, shard.leaves()
    values = _quantiles(residuals, weights, quantile, leaves, n_nodes)
    if delta:
        pulls = weights * (residuals - values[leaves]).clip(-delta, delta)
        totals = np.bincount(leaves, weights, n_nodes)
        values += np.bincount(leaves, pulls, n_nodes) / np.where(totals > 0, totals, 1.0)
    return values


def _held_out_loss(shard: Shard, is_squared: bool, quantile: float) -> float:
    residuals = shard.y[shard.held_out] - shard.scores[0, shard.held_out]
    losses = residuals * (residuals if is_squared else quantile - (residuals < 0))
    return float((losses * shard.held_out_weight).sum())
