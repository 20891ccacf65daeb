"""One candidate boosted on one fold."""

import math
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adastack._jit.thread_pool import ThreadPool
from adastack._utils.threads import thread_count
from adastack.auto.losses import Scores, Vector
from adastack.auto.study import Study
from adastack.boosting.algorithms import Algorithm, Round
from adastack.boosting.assembly import assemble
from adastack.boosting.loop import boost, start
from adastack.boosting.params import BoostingParams
from adastack.boosting.rows import Shard
from adastack.boosting.stopping import REASON
from adastack.model.ensemble import Ensemble

_LEAST_STEP, _GROWTH = 5, 0.1  # between checkpoints
_LEAST_PATIENCE, _PATIENCE = 24, 0.2  # in rounds, and as a share of the rounds so far
_TOLERANCE = 0.002
_NEGLIGIBLE = 1e-4  # as a share of the first checkpoint's loss
_FASTEST_RATE = 0.5
_TRAVEL = 20.0  # learning rate times rounds, which is enough for most tables


class Checkpoint(NamedTuple):
    n_rounds: int
    gains: Scores  # what the trees so far add to the test rows' prior
    losses: Vector  # of the test rows, summed by part


class Trial(NamedTuple):
    ensemble: Ensemble
    checkpoints: list[Checkpoint]
    seconds: float


def run_trial(
    study: Study, recipe: BoostingParams, number: int, seed: int, deadline: float
) -> Trial:
    """Boost until the test rows stop gaining, the recipe's rounds end, or `deadline` comes."""
    started, fold = time.perf_counter(), study.plan.fold(number)
    weights, prior = np.zeros(study.n_rows), study.prior(number)
    weights[fold.train] = study.weights[fold.train]
    with ThreadPool(thread_count()) as workers:
        shard = Shard(study.tables[number], study.y, weights, workers, fold.test)
        rule = start(shard, recipe, np.random.RandomState(seed), baseline=prior)
        recorder = _Recorder(study, shard)
        outcome = boost(rule, [recorder, _Clock(deadline)] if deadline < math.inf else [recorder])
        recorder.record(rule)
    ensemble = assemble(outcome, recipe, study.n_categories > 0)
    return Trial(ensemble, recorder.checkpoints, time.perf_counter() - started)


class _Recorder:
    """Takes checkpoints at ever wider steps, and stops once they no longer improve."""

    def __init__(self, study: Study, shard: Shard) -> None:
        self.checkpoints: list[Checkpoint] = []
        self._shard, self._loss, self._n_parts = shard, study.loss, study.plan.parts.max() + 1
        rows = shard.held_out
        self._y, self._weights, self._parts = (
            study.y[rows],
            study.weights[rows],
            study.plan.parts[rows],
        )
        self._round, self._next = 0, _LEAST_STEP
        self._mark, self._marked_round = math.inf, 0

    def __call__(self, rule: Algorithm, played: Round) -> str | None:
        self._round += 1
        if self._round < self._next or not len(self._y):
            return None
        self._next += max(_LEAST_STEP, int(_GROWTH * self._round))
        self.record(rule)
        loss, first = self.checkpoints[-1].losses.sum(), self.checkpoints[0].losses.sum()
        if loss < self._mark * (1 - _TOLERANCE) - first * _NEGLIGIBLE:
            self._mark, self._marked_round = loss, self._round
        patience = _LEAST_PATIENCE + _PATIENCE * self._marked_round
        return REASON if self._round - self._marked_round >= patience else None

    def record(self, rule: Algorithm) -> None:
        scores = rule.held_out_scores(self._shard)
        losses = self._weights * self._loss.of_rows(scores, self._y)
        by_part = np.bincount(self._parts, losses, self._n_parts).astype(np.float64)
        gains = (scores - rule.baseline).astype(np.float32)
        self.checkpoints.append(Checkpoint(self._round, gains, by_part))


class _Clock:
    """Stops at the deadline. If few rounds will fit before it, it makes their steps larger."""

    now = staticmethod(time.time)

    def __init__(self, deadline: float) -> None:
        self._deadline, self._last = deadline, self.now()
        self._n_rounds, self._travel, self._quickest = 0, 0.0, math.inf

    def __call__(self, rule: Algorithm, played: Round) -> str | None:
        now = self.now()
        self._quickest, self._last = min(self._quickest, now - self._last), now
        self._n_rounds += 1
        self._travel += played.say
        n_left = (self._deadline - now) / max(self._quickest, 1e-6)
        if n_left < 1:
            return "time_limit"
        rate = min(_FASTEST_RATE, (_TRAVEL - self._travel) / n_left)
        if self._n_rounds in (2, 4, 8, 16) and rate > rule.recipe.learning_rate:
            rule.recipe = replace(rule.recipe, learning_rate=rate)
        return None
