"""One candidate boosted on one fold."""

import math
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.auto.losses import Scores
from adastack.auto.study import Study
from adastack.boosting.assembly import assemble
from adastack.boosting.loop import boost, start
from adastack.boosting.recipe import Recipe
from adastack.boosting.rows import Shard
from adastack.boosting.rules import Round, Rule
from adastack.engine.workers import Workers
from adastack.model.ensemble import Ensemble
from adastack.threads import thread_count

_LEAST_STEP, _GROWTH = 4, 0.08  # between checkpoints
_LEAST_PATIENCE, _PATIENCE = 24, 0.2  # in rounds, and as a share of the rounds so far
_TOLERANCE = 1e-3
_FASTEST_RATE = 0.5
_TRAVEL = 20.0  # learning rate times rounds, which most tables need


class Trial(NamedTuple):
    """`gains` has what the trees add to the prior of the test rows, at each of `rounds`."""

    ensemble: Ensemble
    rounds: list[int]
    gains: list[Scores]
    seconds: float
    is_hurried: bool  # whether time ran out first


def run_trial(study: Study, recipe: Recipe, number: int, seed: int, deadline: float) -> Trial:
    """Boost until the test rows stop gaining, the recipe's rounds end, or `deadline` comes."""
    started, fold = time.perf_counter(), study.fold(number)
    weights = np.zeros(study.n_rows)
    for rows in fold:
        weights[rows] = study.weights[rows]
    prior = study.prior(number)
    with Workers(thread_count()) as workers:
        shard = Shard(study.tables[number], study.y, weights, workers, fold.test)
        rule = start(shard, recipe, np.random.RandomState(seed), is_watched=True, baseline=prior)
        checkpoints, clock = _Checkpoints(shard, prior), _Clock(deadline)
        outcome = boost(rule, [checkpoints, clock] if deadline < math.inf else [checkpoints])
        checkpoints.record(rule)
    ensemble = assemble(outcome, recipe, study.n_categories > 0)
    seconds = time.perf_counter() - started
    return Trial(ensemble, checkpoints.rounds, checkpoints.gains, seconds, clock.has_rung)


class _Checkpoints:
    """Keeps the test rows' scores at ever wider steps, and stops once they no longer improve."""

    def __init__(self, shard: Shard, prior: NDArray[np.float64]) -> None:
        self.rounds: list[int] = []
        self.gains: list[Scores] = []
        self._shard, self._prior = shard, prior
        self._round, self._next = 0, _LEAST_STEP
        self._mark, self._marked_round = math.inf, 0

    def __call__(self, rule: Rule, played: Round) -> str | None:
        self._round += 1
        if self._round < self._next or not len(self._shard.held_out):
            return None
        self._next += max(_LEAST_STEP, int(_GROWTH * self._round))
        self.record(rule)
        if (loss := rule.held_out_loss()) < self._mark * (1 - _TOLERANCE):
            self._mark, self._marked_round = loss, self._round
        patience = _LEAST_PATIENCE + _PATIENCE * self._marked_round
        return "early_stopping" if self._round - self._marked_round >= patience else None

    def record(self, rule: Rule) -> None:
        if self._round not in self.rounds[-1:]:
            self.rounds.append(self._round)
            gains = rule.held_out_scores(self._shard) - self._prior
            self.gains.append(gains.astype(np.float32) if rule.recipe.n_classes else gains)


class _Clock:
    """Stops at the deadline. If few rounds will fit before it, it makes their steps larger."""

    def __init__(self, deadline: float) -> None:
        self.has_rung = False
        self._deadline, self._last = deadline, time.time()
        self._n_rounds, self._travel, self._quickest = 0, 0.0, math.inf

    def __call__(self, rule: Rule, played: Round) -> str | None:
        now = time.time()
        self._quickest, self._last = min(self._quickest, now - self._last), now
        self._n_rounds += 1
        self._travel += played.say
        n_left = (self._deadline - now) / max(self._quickest, 1e-6)
        if n_left < 1:
            self.has_rung = True
            return "time_limit"
        rate = min(_FASTEST_RATE, (_TRAVEL - self._travel) / n_left)
        if self._n_rounds in (2, 4, 8, 16) and rate > rule.recipe.learning_rate:
            rule.recipe = replace(rule.recipe, learning_rate=rate)
        return None
