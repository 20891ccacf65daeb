"""Chooses the rows that a learner is fitted on. Its error is always measured on all rows."""

from typing import Any

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import helper, inlined, kernel
from adastack._jit.intrinsics import prefetch
from adastack._jit.parallel import ALONE, Team, for_row_chunks
from adastack._jit.random import uniform
from adastack._jit.row_kernel import row_kernel
from adastack._jit.simd import count, load
from adastack.boosting.data.shard import LearnerTargets, Shard
from adastack.boosting.params import BoostingParams

MAX_SEED = 2**31 - 1
_SEEDS_AT_ONCE = 64
_LOOKAHEAD = 4  # the ranges that a draw is compared with at once
_PREFETCH_DISTANCE = 32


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
        targets = _resample(shard.team(), targets, draws)
    elif params.sampling == "balanced":
        targets = _undersample(shard, targets, draws, equal_classes)
    elif params.subsample < 1:
        kept = np.empty(len(targets.weights))
        _keep_at_random(
            shard.team(), kept, targets.weights, params.subsample, seed, shard.first_row
        )
        targets = LearnerTargets(kept, targets.negative_gradients)
    shard.targets = targets
    return targets


def sum_weights(team: Team, weights: NDArray[np.float64]) -> float:
    """`weights.sum()`, on the threads of a team."""
    return _sum(team, weights)[0]


def multiply_weights(
    team: Team, weights: NDArray[np.float64], factors: NDArray[Any]
) -> NDArray[np.float64]:
    """`weights * factors`, on the threads of a team."""
    products = np.empty(len(weights))
    _multiply(team, products, weights, factors)
    return products


def cumulative_ranges(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The upper end of each row's slice of [0, 1)."""
    ranges = np.empty(len(weights))
    _fill_ranges(ALONE, weights, ranges)
    return ranges


def _resample(team: Team, targets: LearnerTargets, draws: NDArray[np.float64]) -> LearnerTargets:
    """The weighted bootstrap: draw rows with replacement. Every draw then weighs the same."""
    counts, weights = _count_draws(team, targets.weights, draws), np.empty(len(targets.weights))
    _weigh_draws(team, weights, counts, sum_weights(team, targets.weights) / len(draws))
    return _reweighted(team, targets, weights, counts)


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
        counts[rows] = drawn = _count_draws(
            shard.team(), own, draws[number * size : (number + 1) * size]
        )
        weights[rows] = drawn * ((equal_total if equal_classes else own.sum()) / size)
    return _reweighted(shard.team(), targets, weights, counts)


def _reweighted(
    team: Team, targets: LearnerTargets, weights: NDArray[np.float64], counts: NDArray[np.int32]
) -> LearnerTargets:
    if (gradients := targets.negative_gradients) is None:
        return LearnerTargets(weights, None, counts)
    reweighted = np.empty(gradients.shape)
    _reweight_gradients(team, gradients, targets.weights, weights, reweighted)
    return LearnerTargets(weights, reweighted, counts)


def _count_draws(
    team: Team, weights: NDArray[np.float64], draws: NDArray[np.float64]
) -> NDArray[np.int32]:
    guide, drawn = np.empty(len(weights) + 1, np.int32), np.empty(len(draws), np.int32)
    ranges, counts = np.empty(len(weights) + _LOOKAHEAD), np.zeros(len(weights), np.int32)
    _fill_ranges(team, weights, ranges)
    _locate_draws(team, ranges, draws, guide, drawn, counts)
    return counts


@row_kernel
def _sum(weights: NDArray[np.float64], start: int, stop: int) -> tuple[float]:
    total = 0.0
    for row in range(uint64(start), uint64(stop)):
        total += weights[row]
    return (total,)


@row_kernel
def _multiply(
    products: NDArray[np.float64],
    weights: NDArray[np.float64],
    factors: NDArray[Any],
    start: int,
    stop: int,
) -> None:
    for row in range(uint64(start), uint64(stop)):
        products[row] = weights[row] * factors[row]


@row_kernel
def _weigh_draws(
    weights: NDArray[np.float64], counts: NDArray[np.int32], each: float, start: int, stop: int
) -> None:
    for row in range(uint64(start), uint64(stop)):
        weights[row] = counts[row] * each


@row_kernel
def _reweight_gradients(
    gradients: NDArray[np.float64],
    old: NDArray[np.float64],
    new: NDArray[np.float64],
    reweighted: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    """Fill `reweighted`, (outputs, rows), with `LearnerTargets.values` times the `new` weights."""
    for output in range(len(gradients)):
        for row in range(uint64(start), uint64(stop)):
            reweighted[output, row] = _reweight(gradients[output, row], old[row], new[row])


@inlined
def _reweight(gradient: float, old: float, new: float) -> float:
    """The target comes first, so that a constant one stays the same for every row."""
    return gradient / (old + 1e-300) * new


@kernel
def _select(chosen: NDArray[np.bool_], draws: NDArray[np.float64], n_wanted: int) -> None:
    """Selection sampling (Knuth's Algorithm S): mark exactly `n_wanted` rows in one pass."""
    for row in range(draws.size):
        # Compared as integers, since each row has to wait for the one before.
        chosen[row] = is_chosen = int64(draws[row] * (draws.size - row)) < n_wanted
        n_wanted -= is_chosen


@row_kernel
def _keep_at_random(
    kept: NDArray[np.float64],
    weights: NDArray[np.float64],
    share: float,
    seed: int,
    first_row: int,
    start: int,
    stop: int,
) -> None:
    """Fill `kept` with each row's weight, or with 0 but for a `share`, by a hash of its number."""
    for row in range(start, stop):
        is_kept = uniform(seed, first_row + row) < share
        kept[uint64(row)] = weights[uint64(row)] if is_kept else 0.0


@kernel
def _fill_ranges(team: Team, weights: NDArray[np.float64], ranges: NDArray[np.float64]) -> None:
    """Fill `ranges` with the cumulative sum of `weights` over their total, and then with ones."""
    total = 0.0
    for row in range(weights.size):
        total += weights[row]
        ranges[row] = total
    for_row_chunks(team, weights.size, _divide, (ranges, total))
    for row in range(weights.size, ranges.size):
        ranges[row] = 1.0


@helper
def _divide(ranges: NDArray[np.float64], total: float, start: int, stop: int) -> None:
    for row in range(uint64(start), uint64(stop)):
        ranges[row] /= total


@kernel
def _locate_draws(
    team: Team,
    ranges: NDArray[np.float64],
    draws: NDArray[np.float64],
    guide: NDArray[np.int32],
    drawn: NDArray[np.int32],
    counts: NDArray[np.int32],
) -> None:
    """Count the draws in each row's range. A guide table replaces the binary search.

    Parameters
    ----------
    ranges : (rows + _LOOKAHEAD,). See `cumulative_ranges`; the last are ones.
    draws : numbers in [0, 1).
    guide : (rows + 1,). Filled with the first row of each of `rows` equal slices of [0, 1).
    drawn : (draws,). Filled with each draw's row.
    counts : (rows,). Zeros; the output.
    """
    for_row_chunks(team, counts.size, _fill_guide, (ranges, guide))
    for_row_chunks(team, draws.size, _find_rows, (ranges, draws, guide, drawn))
    for at in range(drawn.size):
        prefetch(counts, uint64(drawn[uint64(min(at + _PREFETCH_DISTANCE, drawn.size - 1))]))
        counts[uint64(drawn[at])] += 1


@helper
def _fill_guide(
    ranges: NDArray[np.float64], guide: NDArray[np.int32], start: int, stop: int
) -> None:
    """Fill in the slices that start within some rows' ranges, by counting the rows before each."""
    n_slices = guide.size - 1
    first = int64(ranges[start - 1] * n_slices) + 1 if start else 0
    own = guide[first : int64(ranges[stop - 1] * n_slices) + 1]
    for number in range(own.size):
        own[number] = 0
    for row in range(uint64(start), uint64(stop)):
        following = int64(ranges[row] * n_slices) + 1 - first
        if following < own.size:
            own[uint64(following)] += 1
    passed = start
    for number in range(own.size):
        own[number] = passed = passed + own[number]


@helper
def _find_rows(
    ranges: NDArray[np.float64],
    draws: NDArray[np.float64],
    guide: NDArray[np.int32],
    drawn: NDArray[np.int32],
    start: int,
    stop: int,
) -> None:
    """In two passes, so that the second can prefetch what the first has found."""
    for at in range(uint64(start), uint64(stop)):
        drawn[at] = guide[uint64(int64(draws[at] * (guide.size - 1)))]
    for at in range(start, stop):
        prefetch(ranges, uint64(drawn[uint64(min(at + _PREFETCH_DISTANCE, stop - 1))]))
        row, draw, passed = uint64(drawn[uint64(at)]), draws[uint64(at)], _LOOKAHEAD
        while passed == _LOOKAHEAD:  # nearly all searches take one turn, so the branch is foreseen
            passed = count(load(ranges, row, _LOOKAHEAD) <= draw)
            row += uint64(passed)
        drawn[uint64(at)] = row
