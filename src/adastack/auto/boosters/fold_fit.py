"""One candidate boosted on one fold, with early stopping on the fold's test rows."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from adastack._jit.thread_pool import ThreadPool
from adastack._utils.threads import thread_count
from adastack.auto.preparation.dataset import CVDataset, RawPredictions, Vector
from adastack.boosting.algorithms import Algorithm, Iteration
from adastack.boosting.assembly import assemble
from adastack.boosting.data.shard import Shard
from adastack.boosting.loop import boost, start
from adastack.boosting.params import BoostingParams
from adastack.model.ensemble import Ensemble
from adastack.validation.early_stopping import STOP_REASON, EarlyStopping

_LEAST_INTERVAL, _INTERVAL_GROWTH = 5, 0.1  # rounds between checkpoints
_PATIENCE, _PATIENCE_GROWTH = 24, 0.2
# An improvement is 0.2% of the earlier loss, plus 0.01% of the first. `EarlyStopping` measures
# from the later loss, which is 0.998 times the earlier.
_TOLERANCE, _NEGLIGIBLE = 0.002 / 0.998, 1e-4 / 0.998
_HIGHEST_RATE = 0.5
_ENOUGH_TOTAL_RATE = 20.0  # learning rate times rounds, which is enough for most tables


class Checkpoint(NamedTuple):
    """How a booster does on its fold's test rows after some rounds."""

    n_rounds: int
    margins: RawPredictions
    losses: Vector  # summed by tuning fold


class BoosterFit(NamedTuple):
    ensemble: Ensemble
    checkpoints: list[Checkpoint]
    seconds: float


def fit_booster(
    dataset: CVDataset,
    params: BoostingParams,
    fold_number: int | None,
    seed: int,
    deadline: float,
    n_threads: int | None = None,
    stops_early: bool = True,
) -> BoosterFit:
    """Boost until the test loss stops falling, the rounds run out, or `deadline` comes."""
    started, fold = time.perf_counter(), dataset.plan.fold(fold_number)
    weights, baseline = np.zeros(dataset.n_rows), dataset.baseline(fold_number)
    weights[fold.train] = dataset.weights[fold.train]
    with ThreadPool(thread_count(n_threads)) as pool:
        binned = dataset.binned_for(fold_number, params.max_bins, pool)
        shard = Shard(binned, dataset.y, weights, pool, fold.test)
        algorithm = start(shard, params, np.random.RandomState(seed), baseline=baseline)
        checkpointer = _Checkpointer(dataset, shard, stops_early)
        time_limit = [_TimeLimit(deadline)] if deadline < math.inf else []
        result = boost(algorithm, [checkpointer, *time_limit])
        checkpointer.record(algorithm)
    ensemble = assemble(result, params, dataset.n_categories > 0)
    return BoosterFit(ensemble, checkpointer.checkpoints, time.perf_counter() - started)


def fit_every_round(*arguments: Any) -> BoosterFit:
    """`fit_booster` without early stopping."""
    return fit_booster(*arguments, stops_early=False)  # type: ignore[misc]


class _Checkpointer:
    """A callback that takes checkpoints at ever wider intervals, and stops early on their loss."""

    def __init__(self, dataset: CVDataset, shard: Shard, stops_early: bool) -> None:
        self.checkpoints: list[Checkpoint] = []
        rows, fold_ids = shard.held_out, dataset.plan.tuning_fold_ids
        self._shard, self._loss, self._stops_early = shard, dataset.loss, stops_early
        self._y, self._weights = dataset.y[rows], dataset.weights[rows]
        self._fold_ids, self._n_folds = fold_ids[rows], fold_ids.max() + 1
        self._n_rounds, self._next_checkpoint = 0, _LEAST_INTERVAL
        tolerance = _TOLERANCE / dataset.rows_an_event  # most of the loss of rare events is chance
        self._stopping = EarlyStopping(_PATIENCE, tolerance, _NEGLIGIBLE, _PATIENCE_GROWTH)

    def __call__(self, algorithm: Algorithm, latest: Iteration) -> str | None:
        self._n_rounds += 1
        if self._n_rounds < self._next_checkpoint or not len(self._y):
            return None
        self._next_checkpoint += max(_LEAST_INTERVAL, int(_INTERVAL_GROWTH * self._n_rounds))
        self.record(algorithm)
        score = -self.checkpoints[-1].losses.sum()
        is_over = self._stops_early and self._stopping.update(self._n_rounds, score)
        return STOP_REASON if is_over else None

    def record(self, algorithm: Algorithm) -> None:
        raw = self._shard.held_out_raw()
        losses = self._weights * self._loss.pointwise(self._y, raw)
        by_fold = np.bincount(self._fold_ids, losses, self._n_folds).astype(np.float64)
        margins = (raw - algorithm.baseline).astype(np.float32)
        self.checkpoints.append(Checkpoint(self._n_rounds, margins, by_fold))


class _TimeLimit:
    """A callback that stops at the deadline, and raises the learning rate if few rounds fit."""

    now = staticmethod(time.time)

    def __init__(self, deadline: float) -> None:
        self._deadline, self._last = deadline, self.now()
        self._n_rounds, self._total_rate, self._quickest = 0, 0.0, math.inf

    def __call__(self, algorithm: Algorithm, latest: Iteration) -> str | None:
        now = self.now()
        self._quickest, self._last = min(self._quickest, now - self._last), now
        self._n_rounds += 1
        self._total_rate += latest.estimator_weight
        n_left = (self._deadline - now) / max(self._quickest, 1e-6)
        if n_left < 1:
            return "time_limit"
        rate = min(_HIGHEST_RATE, (_ENOUGH_TOTAL_RATE - self._total_rate) / n_left)
        if self._n_rounds in (2, 4, 8, 16) and rate > algorithm.params.learning_rate:
            algorithm.params = replace(algorithm.params, learning_rate=rate)
        return None
