"""AdaBoost.R2 (Drucker, "Improving regressors using boosting techniques", 1997)."""

import math

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.learners import Fitted
from adastack.boosting.rows import Shard, Task
from adastack.boosting.rules.base import Round, Rule, Verdict
from adastack.boosting.weights import RowWeights
from adastack.model.median import weighted_median

_ROUNDING = 1e-15  # a residual this small beside the targets comes from rounding a mean


class R2(Rule):
    """Rows that a learner fits well lose weight. The ensemble predicts a weighted median."""

    def start(self) -> None:
        self.weights = RowWeights(self.dataset, self.recipe.max_weight)
        self._negligible = _ROUNDING * self.dataset.largest(_largest_target)
        self._says: list[float] = []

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
        worst = self.dataset.largest(_store_residuals, fitted.means[:, 0])
        worst = worst if worst > self._negligible else math.inf
        return float(self.dataset.total(_store_losses, self.weights.key, worst, self.recipe.loss))

    def _reweigh(self, fitted: Fitted, say: float) -> None:
        self._record(fitted, say)
        self.weights.multiply(_fade, say)

    def _record(self, fitted: Fitted, say: float) -> None:
        self._says.append(say)
        if self.keeps_scores:
            self.dataset.apply(_remember, fitted.means[:, 0])

    def held_out_scores(self, shard: Shard) -> NDArray[np.float64]:
        return _medians(shard, np.array(self._says))[:, None]

    def held_out_loss(self) -> float:
        return float(self.dataset.total(_held_out_loss, np.array(self._says)))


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


def _remember(shard: Shard, outputs: NDArray[np.float64]) -> None:
    shard.arrays.setdefault("history", []).append(outputs[shard.leaves()[shard.held_out]])


def _medians(shard: Shard, says: NDArray[np.float64]) -> NDArray[np.float64]:
    return weighted_median(np.column_stack(shard.arrays["history"]), says)


def _held_out_loss(shard: Shard, says: NDArray[np.float64]) -> float:
    residuals = _medians(shard, says) - shard.y[shard.held_out]
    return float((residuals * residuals * shard.held_out_weight).sum())
