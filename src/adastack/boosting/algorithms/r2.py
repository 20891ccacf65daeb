"""AdaBoost.R2 (Drucker, "Improving regressors using boosting techniques", 1997)."""

import math

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.algorithms.base import Algorithm, Round, Verdict
from adastack.boosting.kernels import insert_into_medians
from adastack.boosting.learners import Fitted
from adastack.boosting.rows import Shard, Task
from adastack.boosting.weights import RowWeights

_ROUNDING = 1e-15  # a residual this small beside the targets comes from rounding a mean


class R2(Algorithm):
    """Rows that a learner fits well lose weight. The ensemble predicts a weighted median."""

    def start(self) -> None:
        self.weights = RowWeights(self.dataset, self.recipe.max_weight)
        self._negligible = _ROUNDING * self.dataset.largest(_largest_target)

    def play(self, attempt: int) -> Round:
        fitted = self.learner.fit(_pose, self.weights.key)
        error = self._measure(fitted)
        if error <= 0:
            self._record(fitted, 1.0)
            return Round((fitted,), 1.0, 0.0, Verdict.PERFECT)
        if error >= 0.5:
            return Round((fitted,), 0.0, error, Verdict.USELESS)
        say = self.recipe.learning_rate * math.log((1 - error) / error)
        self._reweigh(fitted, say)
        verdict = Verdict.OVERFLOW if self.weights.has_overflowed else Verdict.GOOD
        return Round((fitted,), say, error, verdict)

    def absorb(self, fitted: Fitted, say: float, output: int = 0) -> None:
        self._measure(fitted)
        self._reweigh(fitted, say)

    def _measure(self, fitted: Fitted) -> float:
        """Give each row its loss, from 0 to 1, and return their weighted sum."""
        worst = self.dataset.largest(_store_residuals, fitted.values[:, 0])
        worst = worst if worst > self._negligible else math.inf
        return float(self.dataset.total(_store_losses, self.weights.key, worst, self.recipe.loss))

    def _reweigh(self, fitted: Fitted, say: float) -> None:
        self._record(fitted, say)
        self.weights.multiply(_fade, say)

    def _record(self, fitted: Fitted, say: float) -> None:
        if self.keeps_scores:
            self.dataset.apply(_update_medians, fitted.values[:, 0], say)

    def held_out_loss(self) -> float:
        return float(self.dataset.total(_held_out_loss))


def _largest_target(shard: Shard) -> float:
    return float(np.abs(shard.y[shard.sample_weight > 0]).max(initial=0.0))


def _pose(shard: Shard, key: int) -> Task:
    weights = shard.arrays[key]
    return Task(weights, (weights * shard.y)[None])


def _store_residuals(shard: Shard, outputs: NDArray[np.float64]) -> float:
    shard.arrays["losses"] = residuals = outputs.take(shard.leaves())
    residuals -= shard.y
    np.abs(residuals, out=residuals)
    residuals *= shard.sample_weight > 0
    return float(residuals.max(initial=0.0))


def _store_losses(shard: Shard, key: int, worst: float, loss: str) -> float:
    losses = shard.arrays["losses"]
    losses /= worst
    if loss == "square":
        losses *= losses
    elif loss == "exponential":
        losses[:] = 1 - np.exp(-losses)
    return float((shard.arrays[key] * losses).sum())


def _fade(shard: Shard, weights: NDArray[np.float64], say: float) -> None:
    exponents = shard.arrays.pop("losses")
    exponents -= 1
    exponents *= say
    weights *= np.exp(exponents, out=exponents)


def _update_medians(shard: Shard, outputs: NDArray[np.float64], say: float) -> None:
    """Keep each held-out row's predictions in order, and their median as its score."""
    rows = shard.held_out
    history, count = shard.arrays.get("history", (np.empty((len(rows), 0, 2)), 0))
    if count == history.shape[1]:
        history = np.concatenate([history, np.empty((len(rows), count + 8, 2))], axis=1)
    newest = outputs[shard.leaves()[rows]]
    insert_into_medians(history, count, newest, say)
    shard.arrays["history"], shard.scores[0, rows] = (history, count + 1), newest


def _held_out_loss(shard: Shard) -> float:
    residuals = shard.scores[0, shard.held_out] - shard.y[shard.held_out]
    return float((residuals * residuals * shard.held_out_weight).sum())
