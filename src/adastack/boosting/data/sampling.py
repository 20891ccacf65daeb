"""Chooses the rows that a learner is fitted on. Its error is always measured on all rows."""

from typing import Any

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack._jit.random import uniform
from adastack._jit.simd import count, load
from adastack.boosting.data.shard import LearnerTargets, Shard
from adastack.boosting.params import BoostingParams

MAX_SEED = 2**31 - 1
_SEEDS_AT_ONCE = 64
_LOOKAHEAD = 4  # the ranges that a draw is compared with at once


class RandomStream:
    """The fit's random numbers, drawn in scikit-learn's order: a learner's seed, then its rows."""

    def __init__(self, random: np.random.RandomState, params: BoostingParams, n_rows: int) -> None:
        self._random = random
        self._n_draws = 0 if params.sampling == "reweight" else n_rows
        self._n_rows = n_rows
        self._draws_rows = self._n_draws or params.bag_fraction < 1
        self._seeds: list[int] = []

    def seed(self) -> int:
        if self._draws_rows:
            return self._random.randint(MAX_SEED)
        if not self._seeds:
            self._seeds = self._random.randint(MAX_SEED, size=_SEEDS_AT_ONCE).tolist()[::-1]
        return self._seeds.pop()

    def draws(self) -> NDArray[np.float64] | None:
        """One number in [0, 1) for each row to be drawn by weight."""
        return self._random.random_sample(self._n_draws) if self._n_draws else None

    def bag(self) -> NDArray[np.float64]:
        """One number in [0, 1) for each training row, for `draw_bag`."""
        return self._random.random_sample(self._n_rows)


def draw_bag(draws: NDArray[np.float64], fraction: float) -> NDArray[np.bool_]:
    """Mark `fraction` of the rows, and at least one: those that scikit-learn would mark."""
    in_bag = np.empty(len(draws), bool)
    _select(in_bag, draws, max(1, int(fraction * len(draws))))
    return in_bag


def sample_rows(
    shard: Shard,
    targets: LearnerTargets,
    params: BoostingParams,
    seed: int,
    draws: Any,
    equal_classes: bool,
) -> LearnerTargets:
    """Set `shard.targets` to the part of `targets` that `params.sampling` picks, and return it."""
    if params.sampling == "resample":
        targets = _resample(targets, draws)
    elif params.sampling == "balanced":
        targets = _undersample(shard, targets, draws, equal_classes)
    elif params.subsample < 1:
        kept = np.empty(len(targets.weights), np.int32)
        _keep_at_random(kept, params.subsample, seed, shard.first_row)
        targets = LearnerTargets(targets.weights * kept, targets.negative_gradients)
    shard.targets = targets
    return targets


def cumulative_ranges(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The upper end of each row's slice of [0, 1)."""
    ranges = np.empty(len(weights))
    _fill_ranges(weights, ranges)
    return ranges


def _resample(targets: LearnerTargets, draws: NDArray[np.float64]) -> LearnerTargets:
    """The weighted bootstrap: draw rows with replacement. Every draw then weighs the same."""
    counts = _count_draws(targets.weights, draws)
    return _reweighted(targets, counts * (targets.weights.sum() / len(draws)), counts)


def _undersample(
    shard: Shard, targets: LearnerTargets, draws: NDArray[np.float64], equal_classes: bool
) -> LearnerTargets:
    """RUSBoost: draw from every class, by weight, as many rows as the rarest class has.

    With `equal_classes` every draw weighs the same. Otherwise each class keeps its total weight.
    """
    if "class rows" not in shard.state:
        active = np.flatnonzero(shard.sample_weight)
        by_class = active[np.argsort(shard.y[active], kind="stable")]
        starts = np.flatnonzero(np.diff(shard.y[by_class])) + 1
        shard.state["class rows"] = np.split(by_class, starts)
    classes = shard.state["class rows"]
    size, equal_total = min(map(len, classes)), targets.weights.sum() / len(classes)
    counts, weights = np.zeros(len(shard.y), np.int32), np.zeros(len(shard.y))
    for number, rows in enumerate(classes):
        own = targets.weights[rows]
        counts[rows] = drawn = _count_draws(own, draws[number * size : (number + 1) * size])
        weights[rows] = drawn * ((equal_total if equal_classes else own.sum()) / size)
    return _reweighted(targets, weights, counts)


def _reweighted(
    targets: LearnerTargets, weights: NDArray[np.float64], counts: NDArray[np.int32]
) -> LearnerTargets:
    if (gradients := targets.negative_gradients) is None:
        return LearnerTargets(weights, None, counts)
    reweighted = np.empty(gradients.shape)
    _reweight_gradients(gradients, targets.weights, weights, reweighted)
    return LearnerTargets(weights, reweighted, counts)


def _count_draws(weights: NDArray[np.float64], draws: NDArray[np.float64]) -> NDArray[np.int32]:
    guide, counts = np.zeros(len(weights) + 2, np.int32), np.zeros(len(weights), np.int32)
    ranges = np.empty(len(weights) + _LOOKAHEAD)
    _fill_ranges(weights, ranges)
    _locate_draws(ranges, draws, guide, counts)
    return counts


@kernel
def _reweight_gradients(
    gradients: NDArray[np.float64],
    old: NDArray[np.float64],
    new: NDArray[np.float64],
    reweighted: NDArray[np.float64],
) -> None:
    """Fill `reweighted`, (outputs, rows), with `LearnerTargets.values` times the `new` weights."""
    for output in range(len(gradients)):
        for row in range(old.size):
            reweighted[output, row] = gradients[output, row] / (old[row] + 1e-300) * new[row]


@kernel
def _select(chosen: NDArray[np.bool_], draws: NDArray[np.float64], n_wanted: int) -> None:
    """Selection sampling (Knuth's Algorithm S): mark exactly `n_wanted` rows in one pass."""
    for row in range(draws.size):
        # Compared as integers, since each row has to wait for the one before.
        chosen[row] = is_chosen = int64(draws[row] * (draws.size - row)) < n_wanted
        n_wanted -= is_chosen


@kernel
def _keep_at_random(kept: NDArray[np.int32], share: float, seed: int, first_row: int) -> None:
    """Set each of `kept` to 1 with probability `share`, by a hash of its row number."""
    for row in range(kept.size):
        kept[row] = uniform(seed, first_row + row) < share


@kernel
def _fill_ranges(weights: NDArray[np.float64], ranges: NDArray[np.float64]) -> None:
    """Fill `ranges` with the cumulative sum of `weights` over their total, and then with ones."""
    total = 0.0
    for row in range(weights.size):
        total += weights[row]
        ranges[row] = total
    for row in range(weights.size):
        ranges[row] /= total
    for row in range(weights.size, ranges.size):
        ranges[row] = 1.0


@kernel
def _locate_draws(
    ranges: NDArray[np.float64],
    draws: NDArray[np.float64],
    guide: NDArray[np.int32],
    counts: NDArray[np.int32],
) -> None:
    """Count the draws in each row's range. A guide table replaces the binary search.

    Parameters
    ----------
    ranges : (rows + _LOOKAHEAD,). See `cumulative_ranges`; the last are ones.
    draws : numbers in [0, 1).
    guide : (rows + 2,). Zeros; then the first row of each equal slice of [0, 1).
    counts : (rows,). Zeros; the output.
    """
    n_slices = guide.size - 2
    for row in range(counts.size):
        guide[uint64(int64(ranges[row] * n_slices) + 1)] += 1
    passed = 0
    for number in range(guide.size):
        guide[number] = passed = passed + guide[number]
    for draw in draws:
        row = uint64(guide[uint64(int64(draw * n_slices))])
        passed = _LOOKAHEAD
        while passed == _LOOKAHEAD:  # nearly all searches take one turn, so the branch is foreseen
            passed = count(load(ranges, row, _LOOKAHEAD) <= draw)
            row += uint64(passed)
        counts[row] += 1
