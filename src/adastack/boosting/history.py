"""The scores by round: `history_`, and what the user's callbacks are told."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, cast

import numpy as np

from adastack.boosting.algorithms import Algorithm, Iteration
from adastack.boosting.algorithms.r2 import update_medians
from adastack.boosting.data.shard import Dataset, Shard, ShardFunction

STOP_REASON = "callback"
SCORED_ROWS = 10_000  # scoring all rows would take many times as long as the round itself
_SCORED_CELLS = 1_000_000  # rows times outputs

History = dict[str, list[Any]]
Scores = Mapping[str, Sequence[float]]  # by round; one that is not measured is empty


def history_of(scores: Scores) -> History:
    """Return the scores that were measured, after the numbers of their rounds, from 1."""
    measured = {name: list(values) for name, values in scores.items() if values}
    return {"round": list(range(1, 1 + max(map(len, measured.values())))), **measured}


class UserCallbacks:
    """Calls each with the round's number and the latest of `scores`, which earlier callbacks fill.

    Only True stops the fit, so that a lambda may return whatever its logger does.
    """

    def __init__(self, callbacks: Sequence[Callable[..., Any]], scores: Scores) -> None:
        self._callbacks, self._scores = callbacks, scores

    def __call__(self, algorithm: Algorithm, iteration: Iteration) -> str | None:
        number = max(map(len, self._scores.values()))
        latest = {name: float(values[-1]) for name, values in self._scores.items() if values}
        answers = [callback(number, dict(latest)) for callback in self._callbacks]
        must_stop = any(answer is True or answer is np.True_ for answer in answers)
        return STOP_REASON if must_stop else None


class TrainingMonitor:
    """Records each round's error, and the validation loss's formula on the training rows."""

    def __init__(self, algorithm: Algorithm) -> None:
        self.errors: list[float] = []
        self.losses: list[float] = []
        n_rows = min(SCORED_ROWS, _SCORED_CELLS // algorithm.params.n_outputs)
        self._sample = _TrainingSample(algorithm.dataset, n_rows)
        self._on_sample = copy(algorithm)
        self._on_sample.dataset = cast(Dataset, self._sample)  # no learner uses it

    def __call__(self, algorithm: Algorithm, iteration: Iteration) -> None:
        if algorithm.combination == "median":  # which the algorithm keeps for held-out rows alone
            values = iteration.learners[0].values[:, 0]
            self._sample.apply(update_medians, values, iteration.estimator_weight)
        self.errors.append(float(iteration.error))
        self.losses.append(float(self._on_sample.validation_loss() / self._sample.weight))


class _TrainingSample:
    """A dataset in which about `n_rows` training rows take the place of the held-out ones."""

    def __init__(self, dataset: Dataset, n_rows: int) -> None:
        self._dataset = dataset
        self.weight = dataset.total(_draw_sample, n_rows / dataset.total(_count_weighted))

    def apply(self, function: ShardFunction, *arguments: Any) -> None:
        self._dataset.apply(_on_sample, function, *arguments)

    def total(self, function: ShardFunction, *arguments: Any) -> Any:
        return self._dataset.total(_on_sample, function, *arguments)


def _count_weighted(shard: Shard) -> int:
    return int(np.count_nonzero(shard.sample_weight))


def _draw_sample(shard: Shard, share: float) -> float:
    rows = np.flatnonzero(shard.sample_weight)
    rows = rows[np.random.default_rng(shard.first_row).random(len(rows)) < share]
    shard.state["training sample"] = rows, shard.sample_weight[rows], {}
    return float(shard.sample_weight[rows].sum())


def _on_sample(shard: Shard, function: ShardFunction, *arguments: Any) -> Any:
    view = copy(shard)
    view.held_out, view.held_out_weight, view.state = shard.state["training sample"]
    return function(view, *arguments)
