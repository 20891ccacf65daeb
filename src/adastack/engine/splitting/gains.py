"""The gain of a split at each edge between bins, and an upper bound on the gain inside each bin.

Gini impurity is the squared error of class indicators, and a Newton step is a weighted squared
error, so one formula serves every tree. With weights (hessians) `a` and `b` on the two sides, each
plus the L2 penalty, and sums `L` and `R` of an output (a negative gradient), the gain is

    sum over outputs of (L * b - R * a)^2 / (a * b)

That is the usual `L^2 / a + R^2 / b - (L + R)^2 / (a + b)` times `a + b`, which is constant within
a node. This form has no cancellation when one side is very light, and gives the same bits for a
split and its mirror image. Edges and bins are taken a vector at a time. The lanes past the last one
hold garbage, so every array of them has room for a whole vector more.

Throughout, `sums` (n_stats,) holds the node's quantized statistics, `prefix` (n_stats, MAX_EDGES)
their cumulative sums by edge, and `floats` (8, MAX_EDGES) the weights of their two sides.
"""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import Record, helper, inlined
from adastack._jit.intrinsics import float_bits
from adastack.engine.params import FIRST_GRADIENT_STAT, SQUARE_STAT
from adastack.engine.state import LANES, MAX_EDGES, Workspace

NO_SPLIT = -1
LEFT, RIGHT = 0, 1  # rows of `floats`
TIE_BITS = 16  # the low bits of a gain that are rounded away
HALVING = 1 << (52 - TIE_BITS)  # what a quantized gain loses when the gain is halved
_TINY = 1e-300
INFINITE_MARGIN = 1e30


@inlined
def quantize_gain(gain: float) -> int:
    """A non-negative gain as an integer of the same order, rounded to about 11 digits.

    Gains that differ by rounding alone then tie, and `update_best_split` breaks the tie. Unlike a
    comparison with a tolerance, this is a total order, so the order of search cannot matter.
    """
    return (float_bits(gain) + (1 << (TIE_BITS - 1))) >> TIE_BITS


@inlined
def _quantize_gains(gains: simd.Vector) -> simd.Vector:
    """`quantize_gain` in each lane."""
    return (simd.to_bits(gains) + (1 << (TIE_BITS - 1))) >> TIE_BITS


@inlined
def dequantize_gain(gain: int) -> float:
    """The inverse of `quantize_gain`."""
    return np.int64(gain << TIE_BITS).view(np.float64)


@inlined
def rounding_noise(settings: Record, sums: NDArray[np.int64], scales: NDArray[np.float64]) -> float:
    """The gain that fixed-point rounding alone could produce in this node.

    It is added to every gain, so that splits which truly gain nothing tie.
    """
    weight = total_weight(settings, sums, scales)
    return (
        1e-22 * weight * (weight if settings.n_classes else sums[SQUARE_STAT] * scales[SQUARE_STAT])
    )


@helper
def total_weight(settings: Record, sums: NDArray[np.int64], scales: NDArray[np.float64]) -> float:
    """The weight of a node or bin: the sum of its class weights, or its hessian."""
    weight = 0.0
    for stat in range(settings.n_weight_stats):
        weight += sums[stat] * scales[stat]
    return weight


@helper
def cumulative_sums(
    prefix: NDArray[np.int64], base_sums: NDArray[np.int64], bins: NDArray[np.int64], n_bins: int
) -> None:
    """Fill `prefix[stat, j]` with the sums to the left of edge `j`, for `n_bins + 1` edges.

    base_sums : (n_stats,), whatever lies to the left of the first bin.
    bins : (at least (n_bins + LANES) * n_stats,), a histogram.
    """
    n_stats = base_sums.size
    for stat in range(0, n_stats & -4, 4):
        _cumulate_four(prefix[stat], base_sums[stat:], bins[stat:], n_stats, n_bins)
    for stat in range(n_stats & -4, n_stats, 2):  # the rest in pairs; an odd one is done twice
        other = min(stat + 1, n_stats - 1)
        sums, other_sums = prefix[stat], prefix[other]
        running = sums[0] = base_sums[stat]
        other_running = other_sums[0] = base_sums[other]
        for j in range(n_bins):
            running += bins[uint64(j * n_stats + stat)]
            other_running += bins[uint64(j * n_stats + other)]
            sums[uint64(j + 1)], other_sums[uint64(j + 1)] = running, other_running


@inlined
def _cumulate_four(
    prefix: NDArray[np.int64],
    base_sums: NDArray[np.int64],
    bins: NDArray[np.int64],
    n_stats: int,
    n_bins: int,
) -> None:
    """`cumulative_sums` for four statistics, eight bins at a time.

    A vector's halves hold bins four apart, so that three additions sum both runs of four bins. Then
    each half is transposed, from bins by statistics to statistics by edges.
    """
    zeros, base = simd.fill(int64(0), LANES), simd.load(base_sums, 0, 4)
    carry = simd.shuffle(base, base, 0, 1, 2, 3, 0, 1, 2, 3)
    for start in range(0, n_bins + 1, LANES):
        one = _bins_four_apart(bins, start, n_stats)
        two = one + _bins_four_apart(bins, start + 1, n_stats)
        three = two + _bins_four_apart(bins, start + 2, n_stats)
        four = three + _bins_four_apart(bins, start + 3, n_stats)
        first = carry + simd.shuffle(zeros, four, 0, 1, 2, 3, 8, 9, 10, 11)
        carry = carry + (four + simd.shuffle(four, four, 4, 5, 6, 7, 0, 1, 2, 3))
        second, third, fourth = first + one, first + two, first + three
        low = simd.shuffle(first, second, 0, 8, 2, 10, 4, 12, 6, 14)
        high = simd.shuffle(third, fourth, 0, 8, 2, 10, 4, 12, 6, 14)
        simd.store(prefix, start, simd.shuffle(low, high, 0, 1, 8, 9, 4, 5, 12, 13))
        simd.store(
            prefix, 2 * MAX_EDGES + start, simd.shuffle(low, high, 2, 3, 10, 11, 6, 7, 14, 15)
        )
        low = simd.shuffle(first, second, 1, 9, 3, 11, 5, 13, 7, 15)
        high = simd.shuffle(third, fourth, 1, 9, 3, 11, 5, 13, 7, 15)
        simd.store(prefix, MAX_EDGES + start, simd.shuffle(low, high, 0, 1, 8, 9, 4, 5, 12, 13))
        simd.store(
            prefix, 3 * MAX_EDGES + start, simd.shuffle(low, high, 2, 3, 10, 11, 6, 7, 14, 15)
        )


@inlined
def _bins_four_apart(bins: NDArray[np.int64], first: int, n_stats: int) -> simd.Vector:
    low, high = simd.load(bins, first * n_stats, 4), simd.load(bins, (first + 4) * n_stats, 4)
    return simd.shuffle(low, high, 0, 1, 2, 3, 4, 5, 6, 7)


@inlined
def _load(array: NDArray, row: int, start: int) -> simd.Vector:
    """A vector from `array[row, start]` on, for an array with MAX_EDGES columns."""
    return simd.load(array, row * MAX_EDGES + start, LANES)


@inlined
def _bin_sums(prefix: NDArray[np.int64], stat: int, start: int) -> simd.Vector:
    """A statistic of the bins from `start` on, in fixed-point steps."""
    return simd.to_floats(_load(prefix, stat, start + 1) - _load(prefix, stat, start))


@inlined
def _sides(
    prefix: NDArray[np.int64], sums: NDArray[np.int64], stat: int, start: int
) -> tuple[simd.Vector, simd.Vector]:
    """A statistic to the left and to the right of the edges from `start` on, in the same steps."""
    left = _load(prefix, stat, start)
    return simd.to_floats(left), simd.to_floats(simd.fill(sums[uint64(stat)], LANES) - left)


@inlined
def edge_counts(first_edges: NDArray[np.int64], start: int) -> simd.Vector:
    """How many of a feature's edges each edge from `start` on stands for; see `sort_by_bin`."""
    return simd.load(first_edges, start + 1, LANES) - simd.load(first_edges, start, LANES)


@helper
def compute_gains(
    settings: Record,
    sums: NDArray[np.int64],
    scales: NDArray[np.float64],
    work: Workspace,
    first_edges: NDArray[np.int64],
    n_edges: int,
    direction: int,
) -> int:
    """Compute the quantized gain at each of `n_edges` edges of `work.prefix`. Return the highest.

    The gains are left in `work.gains[0]`, with NO_SPLIT where a constraint forbids the split, and
    the weights of the two sides in `work.floats[LEFT]` and `work.floats[RIGHT]`.

    first_edges : (MAX_EDGES + 1,); an edge is no split unless the next entry is higher.
    direction : the feature's monotonic constraint: -1, 0 or 1.
    """
    stats = settings.n_weight_stats, settings.first_output_stat, settings.stop_output_stat
    one_output = int64(1), int64(FIRST_GRADIENT_STAT), int64(FIRST_GRADIENT_STAT + 1)
    if stats[0] == 1 and stats[2] == one_output[2]:  # constants let the compiler unroll the loops
        return _gains(settings, sums, scales, work, first_edges, n_edges, direction, one_output)
    return _gains(settings, sums, scales, work, first_edges, n_edges, direction, stats)


@inlined
def _gains(
    settings: Record,
    sums: NDArray[np.int64],
    scales: NDArray[np.float64],
    work: Workspace,
    first_edges: NDArray[np.int64],
    n_edges: int,
    direction: int,
    stats: tuple[int, int, int],
) -> int:
    """`compute_gains`, given the number of weight statistics and the range of the outputs'."""
    prefix, floats, gains, count_stat = work.prefix, work.floats, work.gains, settings.count_stat
    l2, min_weight, min_count = settings.l2, settings.min_weight_leaf, settings.min_samples_leaf
    noise, zeros = rounding_noise(settings, sums, scales), simd.fill(0.0, LANES)
    best = no_split = simd.fill(int64(NO_SPLIT), LANES)
    for start in range(0, n_edges, LANES):
        a = b = squares = contrast = zeros
        for stat in range(stats[0]):
            left, right = _sides(prefix, sums, stat, start)
            a, b = a + left * scales[uint64(stat)], b + right * scales[uint64(stat)]
        for stat in range(stats[1], stats[2]):
            left, right = _sides(prefix, sums, stat, start)
            contrast = (left * (b + l2) - right * (a + l2)) * scales[uint64(stat)]
            squares = squares + contrast * contrast
        is_allowed = (a >= min_weight) & (b >= min_weight) & (contrast * direction <= 0.0)
        is_allowed = is_allowed & (simd.lane_numbers(LANES) < n_edges - start)
        is_allowed = is_allowed & (edge_counts(first_edges, start) > 0)
        if min_count > 1:
            left, right = _sides(prefix, sums, count_stat, start)
            is_allowed = is_allowed & (simd.minimum(left, right) >= min_count)
        gain = _quantize_gains(squares / ((a + l2) * (b + l2)) + noise)
        gain = simd.where(is_allowed, gain, no_split)
        best = simd.maximum(best, gain)
        simd.store(gains, start, gain)
        simd.store(floats, LEFT * MAX_EDGES + start, a)
        simd.store(floats, RIGHT * MAX_EDGES + start, b)
    return simd.highest(best)


@inlined
def bound_bins(
    settings: Record,
    sums: NDArray[np.int64],
    scales: NDArray[np.float64],
    prefix: NDArray[np.int64],
    n_bins: int,
    floats: NDArray[np.float64],
    bounds: NDArray[np.int64],
    ks_distances: NDArray[np.float64],
    ks_margin: float,
) -> None:
    """Compute an upper bound on the quantized gain inside each bin, for branch and bound.

    Call it after `compute_gains`, whose weights it reads. Let D be the weighted sum of residuals
    (target minus node mean) on the left side. The gain is then `(a + b)^2 * D^2 / (a * b)`. D is
    known at both edges of a bin, and its total variation inside is the sum of the bin's absolute
    residuals. For classes that sum is known; for regression, the Cauchy-Schwarz inequality bounds
    it by the sum of squares. Also, D departs from the straight line between the edges by at most
    `ks_distances[bin] + ks_margin` times the variation (see refine.py).

    bounds : (at least n_bins + LANES,), filled here; NO_SPLIT for an empty bin.
    ks_distances : (at least n_bins + LANES,).
    ks_margin : INFINITE_MARGIN where the distances do not apply.
    """
    l2, is_class = settings.l2, settings.n_classes > 0
    total = total_weight(settings, sums, scales) + 2 * l2
    noise, factor = rounding_noise(settings, sums, scales), total * total * (1 + 1e-9)
    zeros, no_split = simd.fill(0.0, LANES), simd.fill(int64(NO_SPLIT), LANES)
    per_weight = 1 / total
    for start in range(0, n_bins, LANES):
        # The weights of the two sides, at each bin's lower and upper edge.
        a_low, a_high = _load(floats, LEFT, start) + l2, _load(floats, LEFT, start + 1) + l2
        b_low, b_high = _load(floats, RIGHT, start) + l2, _load(floats, RIGHT, start + 1) + l2
        ks_range = (simd.load(ks_distances, start, LANES) + ks_margin) * 2.0
        weight = max_squared = squared_error = zeros
        for stat in range(settings.n_weight_stats):
            weight = weight + _bin_sums(prefix, stat, start) * scales[uint64(stat)]
        for stat in range(settings.first_output_stat, settings.stop_output_stat):
            scale, square_stat = scales[uint64(stat)], stat if is_class else SQUARE_STAT
            mean = sums[uint64(stat)] * scale * per_weight
            output = _bin_sums(prefix, stat, start) * scale
            square_scale = scales[uint64(square_stat)] * (1 + 1e-14)
            square = _bin_sums(prefix, square_stat, start) * square_scale
            error = simd.maximum(square - output * (2 * mean) + weight * (mean * mean), 0.0)
            if is_class:  # an indicator is its own square, and its residuals have two sizes
                variation = output * (1 - 2 * mean) + weight * mean
            else:
                variation = simd.sqrt(weight * error)
            d_low = simd.to_floats(_load(prefix, stat, start)) * scale - a_low * mean
            d_high = simd.to_floats(_load(prefix, stat, start + 1)) * scale - a_high * mean
            excursion = simd.absolute(d_high - d_low) + ks_range * variation
            furthest = (simd.absolute(d_low + d_high) + simd.minimum(excursion, variation)) * 0.5
            furthest = furthest + 1e-15 * abs(mean) * total  # for rounding
            max_squared, squared_error = max_squared + furthest * furthest, squared_error + error
        product = simd.minimum(a_low * b_low, a_high * b_high)
        # In a node's first or last bin that product is 0. There, D^2 <= a * squared_error. In
        # its only bin, a + b is 0 too, and the bound is infinite.
        is_inner = product > 0.0
        ratio = simd.where(is_inner, max_squared, squared_error + _TINY)
        ratio = ratio / simd.where(is_inner, product, a_low + b_high)
        bound = _quantize_gains(ratio * factor + noise)
        simd.store(bounds, start, simd.where(weight > 0.0, bound, no_split))
