"""The gain of a split at each edge between bins, and an upper bound on the gain inside each bin.

Gini impurity is the squared error of class indicators, and a Newton step is a weighted squared
error, so one formula serves every tree. With weights (hessians) `a` and `b` on the two sides, each
plus the L2 penalty, and sums `L` and `R` of an output (a negative gradient), the gain is

    sum over outputs of (L * b - R * a)^2 / (a * b)

That is the usual `L^2 / a + R^2 / b - (L + R)^2 / (a + b)` times `a + b`, which is constant within
a node. This form has no cancellation when one side is very light, and gives the same bits for a
split and its mirror image. Inner loops run along the edges, so that they vectorize.

Throughout, `sums` (n_stats,) holds the node's quantized statistics, `prefix` (n_stats, MAX_EDGES)
their cumulative sums by edge, and `floats` (8, MAX_EDGES) intermediate results.
"""

import math

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Record, helper, inlined
from adastack._jit.intrinsics import float_bits
from adastack.engine.params import SQUARE_STAT

NO_SPLIT = -1
# The rows of `floats`.
LEFT, RIGHT, _CONTRAST, _SQUARES, _BIN_WEIGHT, _VARIATION, _MAX_SQUARED, _SQUARED_ERROR = range(8)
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
    bins : (at least n_bins * n_stats,), a histogram.
    """
    n_stats = base_sums.size
    for stat in range(n_stats):
        running, sums, at = base_sums[stat], prefix[stat], np.uint64(stat)
        sums[0] = running
        for j in range(n_bins):
            running += bins[at]
            sums[j + 1] = running
            at += np.uint64(n_stats)


@helper
def compute_gains(
    settings: Record,
    sums: NDArray[np.int64],
    scales: NDArray[np.float64],
    prefix: NDArray[np.int64],
    n_edges: int,
    direction: int,
    floats: NDArray[np.float64],
    gains: NDArray[np.int64],
) -> int:
    """Compute the quantized gain at each of `n_edges` edges. Return the highest.

    The weights of the two sides are left in `floats[LEFT]` and `floats[RIGHT]`.

    direction : the feature's monotonic constraint: -1, 0 or 1.
    gains : (MAX_EDGES,), filled here; NO_SPLIT where a constraint forbids the split.
    """
    left = floats[LEFT]
    right = floats[RIGHT]
    contrasts = floats[_CONTRAST]
    squares = floats[_SQUARES]
    l2, min_weight = settings.l2, settings.min_weight_leaf
    for stat in range(settings.n_weight_stats):
        left_sums, total, scale = prefix[stat], sums[stat], scales[stat]
        for j in range(n_edges):
            left[j] = (left[j] if stat else 0.0) + left_sums[j] * scale
            right[j] = (right[j] if stat else 0.0) + (total - left_sums[j]) * scale
    for stat in range(settings.first_output_stat, settings.stop_output_stat):
        left_sums, total, scale = prefix[stat], sums[stat], scales[stat]
        is_first = stat == settings.first_output_stat
        for j in range(n_edges):
            contrast = (
                left_sums[j] * (right[j] + l2) - (total - left_sums[j]) * (left[j] + l2)
            ) * scale
            contrasts[j] = contrast
            squares[j] = (0.0 if is_first else squares[j]) + contrast * contrast

    noise = rounding_noise(settings, sums, scales)
    counts, min_count, max_count = prefix[0], np.iinfo(np.int64).min, np.iinfo(np.int64).max
    if settings.min_samples_leaf > 1:
        counts, min_count = prefix[settings.count_stat], settings.min_samples_leaf
        max_count = sums[settings.count_stat] - min_count
    best = NO_SPLIT
    for j in range(n_edges):
        a, b = left[j], right[j]
        is_allowed = (a >= min_weight) & (b >= min_weight) & (direction * contrasts[j] <= 0.0)
        is_allowed &= (counts[j] >= min_count) & (counts[j] <= max_count)
        gain = quantize_gain(squares[j] / ((a + l2) * (b + l2)) + noise)
        gain = gain if is_allowed else NO_SPLIT
        gains[j] = gain
        best = max(best, gain)
    return best


@helper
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

    bounds : (at least n_bins,), filled here; NO_SPLIT for an empty bin.
    ks_distances : (at least n_bins,).
    ks_margin : INFINITE_MARGIN where the distances do not apply.
    """
    left = floats[LEFT]
    right = floats[RIGHT]
    residual_sums = floats[_CONTRAST]
    bin_sums = floats[_SQUARES]
    bin_weight = floats[_BIN_WEIGHT]
    variation = floats[_VARIATION]
    max_squared = floats[_MAX_SQUARED]
    squared_error = floats[_SQUARED_ERROR]
    l2 = settings.l2
    total = total_weight(settings, sums, scales) + 2 * l2
    for j in range(n_bins):
        bin_weight[j] = max_squared[j] = squared_error[j] = 0.0
    for stat in range(settings.n_weight_stats):
        left_sums, scale = prefix[stat], scales[stat]
        for j in range(n_bins):
            bin_weight[j] += (left_sums[j + 1] - left_sums[j]) * scale
    for stat in range(settings.first_output_stat, settings.stop_output_stat):
        left_sums, scale, is_class = prefix[stat], scales[stat], settings.n_classes > 0
        square_stat = stat if is_class else SQUARE_STAT  # an indicator is its own square
        squares, square_scale = prefix[square_stat], scales[square_stat] * (1 + 1e-14)
        mean = sums[stat] * scale / total
        rounding = 1e-15 * abs(mean) * total
        # Many small loops, because the compiler vectorizes those and not one large one.
        for j in range(n_bins):
            bin_sums[j] = (left_sums[j + 1] - left_sums[j]) * scale
        for j in range(n_bins):
            square = (squares[j + 1] - squares[j]) * square_scale
            variation[j] = max(0.0, square - 2 * mean * bin_sums[j] + mean * mean * bin_weight[j])
        for j in range(n_bins):
            squared_error[j] += variation[j]
        for j in range(n_bins if is_class else 0):
            variation[j] = bin_sums[j] * (1 - 2 * mean) + mean * bin_weight[j]
        for j in range(0 if is_class else n_bins):
            variation[j] = math.sqrt(bin_weight[j] * variation[j])
        for j in range(n_bins + 1):
            residual_sums[j] = left_sums[j] * scale - mean * (left[j] + l2)
        for j in range(n_bins):
            middle = abs(residual_sums[j] + residual_sums[j + 1])
            rise = abs(residual_sums[j + 1] - residual_sums[j])
            limit = variation[j]
            excursion = min(limit, rise + 2 * (ks_distances[j] + ks_margin) * limit)
            furthest = (middle + excursion) / 2 + rounding
            max_squared[j] += furthest * furthest

    noise, factor = rounding_noise(settings, sums, scales), total * total * (1 + 1e-9)
    for j in range(n_bins):
        a, b, squared, error = left[j] + l2, right[j + 1] + l2, max_squared[j], squared_error[j]
        product = min(a * (right[j] + l2), (left[j + 1] + l2) * b)
        # In a node's first or last bin that product is 0. There, D^2 <= a * squared_error. In
        # its only bin, a + b is 0 too, and the bound is infinite.
        is_inner = product > 0
        ratio = (squared if is_inner else error + _TINY) / (product if is_inner else a + b)
        gain = quantize_gain(ratio * factor + noise)
        bounds[j] = gain if bin_weight[j] > 0 else NO_SPLIT
