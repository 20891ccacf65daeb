"""Chooses the rows that a learner sees. Whatever it saw, it is judged on all rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.kernels import count_draws, keep_at_random
from adastack.boosting.params import BoostingParams
from adastack.boosting.rows import Shard, Task

MAX_SEED = 2**31 - 1
_SEEDS_AT_ONCE = 64


class RandomStream:
    """The fit's random stream, drawn in scikit-learn's order: a learner's seed, then its rows."""

    def __init__(self, random: np.random.RandomState, recipe: BoostingParams, n_rows: int) -> None:
        self._random = random
        self._n_draws = 0 if recipe.sampling == "reweight" else n_rows
        self._seeds: list[int] = []

    def seed(self) -> int:
        if not self._seeds:
            size = 1 if self._n_draws else _SEEDS_AT_ONCE
            self._seeds = self._random.randint(MAX_SEED, size=size).tolist()[::-1]
        return self._seeds.pop()

    def draws(self) -> NDArray[np.float64] | None:
        """One number in [0, 1) for each row to be drawn by weight."""
        return self._random.random_sample(self._n_draws) if self._n_draws else None


def subsample(shard: Shard, task: Task, share: float, seed: int) -> Task:
    """Keep each row with probability `share`, and its weight with it."""
    kept = np.empty(len(task.weights), np.int32)
    keep_at_random(kept, share, seed, shard.first_row)
    return Task(task.weights * kept, task.pulls)


def resample(task: Task, draws: NDArray[np.float64]) -> Task:
    """Draw rows with replacement by their weights. Every draw then weighs the same."""
    counts = _count(task.weights, draws)
    return _reweighted(task, counts * (task.weights.sum() / len(draws)), counts)


def balance(shard: Shard, task: Task, draws: NDArray[np.float64], is_even: bool) -> Task:
    """Draw from every class, by weight, as many rows as the rarest class has.

    With `is_even` every draw weighs the same. Otherwise each class keeps its total weight.
    """
    if "class rows" not in shard.arrays:
        active = np.flatnonzero(shard.sample_weight)
        by_class = active[np.argsort(shard.y[active], kind="stable")]
        shard.arrays["class rows"] = np.split(
            by_class, np.flatnonzero(np.diff(shard.y[by_class])) + 1
        )
    groups = shard.arrays["class rows"]
    size, even_total = min(map(len, groups)), task.weights.sum() / len(groups)
    counts, weights = np.zeros(len(task.weights), np.int32), np.zeros(len(task.weights))
    for number, rows in enumerate(groups):
        own = task.weights[rows]
        counts[rows] = drawn = _count(own, draws[number * size : (number + 1) * size])
        weights[rows] = drawn * ((even_total if is_even else own.sum()) / size)
    return _reweighted(task, weights, counts)


def cumulative_ranges(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The upper end of each row's slice of [0, 1)."""
    ranges = np.cumsum(weights)
    ranges /= ranges[-1]
    return ranges


def _count(weights: NDArray[np.float64], draws: NDArray[np.float64]) -> NDArray[np.int32]:
    guide, counts = np.zeros(len(weights) + 2, np.int32), np.zeros(len(weights), np.int32)
    count_draws(weights, draws, np.empty(len(weights)), guide, counts)
    return counts


def _reweighted(task: Task, weights: NDArray[np.float64], counts: NDArray[np.int32]) -> Task:
    return Task(weights, None if task.pulls is None else targets_of(task) * weights, counts)


def targets_of(task: Task) -> Any:
    assert task.pulls is not None
    return task.pulls / (task.weights + 1e-300)


def pose_and_draw(
    shard: Shard,
    recipe: BoostingParams,
    seed: int,
    draws: Any,
    is_even: bool,
    pose: Any,
    *arguments: Any,
) -> Task:
    """Set `shard.task` to what `pose` asks for, on the rows that the recipe's sampling picks."""
    task = pose(shard, *arguments)
    if recipe.sampling == "resample":
        task = resample(task, draws)
    elif recipe.sampling == "balanced":
        task = balance(shard, task, draws, is_even)
    elif recipe.subsample < 1:
        task = subsample(shard, task, recipe.subsample, seed)
    shard.task = task
    return task
