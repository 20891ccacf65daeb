"""Categorical splits by Fisher's ordering: sort the categories, then split them as if numeric.

For one output, the best of all subsets is a prefix of the categories sorted by mean (Fisher, 1958).
For several outputs no such order exists. As a heuristic, the means are projected on the residual of
the *pivot*: the category with the highest one-versus-rest gain. The means are shrunk first, as
`shrinkage.py` describes.
"""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import Record, helper, summing
from adastack._jit.intrinsics import float_bits
from adastack.engine.splitting.gains import quantize_gain, rounding_noise, total_weight
from adastack.engine.splitting.shrinkage import WEIGHTS, shrink_levels
from adastack.engine.state import LANES, MAX_EDGES

_LAST_KEY, _CODE_MASK = np.iinfo(np.int64).max, 255


@helper
def sort_categories(
    settings: Record,
    sums: NDArray[np.int64],
    scales: NDArray[np.float64],
    bins: NDArray[np.int64],
    n_bins: int,
    best_gain: int,
    row_weight: float,
    floats: NDArray[np.float64],
    order: NDArray[np.int64],
    ordered_bins: NDArray[np.int64],
    shrunk_bins: NDArray[np.int64],
) -> int:
    """Sort the non-empty categories by their shrunk mean. Return how many there are.

    Return 0 without sorting if even a leaf for every category would gain less than `best_gain`.

    sums : (n_stats,), the node's.
    bins : (at least n_bins * n_stats,), the feature's histogram, with the bin of missing values.
    row_weight : the node's effective row weight.
    floats : (8, MAX_EDGES), temporary.
    order : (MAX_EDGES,), filled with the sorted categories.
    ordered_bins : (MAX_EDGES * n_stats,), filled with the shrunk histogram in that order.
    shrunk_bins : (MAX_EDGES * n_stats,), temporary.
    """
    n_stats, weights, sort_keys = scales.size, floats[WEIGHTS], simd.scratch(np.int64, MAX_EDGES)
    total, first_stat = total_weight(settings, sums, scales), settings.first_output_stat
    spare_gain = 1e6 * rounding_noise(settings, sums, scales)
    if settings.l2:  # gains are then measured from a mean that is shrunk as well
        squared_sums = _residual_product(settings, sums, scales, sums, 0.0, sums, 0.0)
        spare_gain += squared_sums * 2.001 * settings.l2 / total
    for j in range(n_bins):
        weights[j] = total_weight(settings, bins[j * n_stats :], scales)
    n_outputs = settings.stop_output_stat - first_stat
    for is_shrunk in range(2):  # shrinking only lowers the bound, so the first can save the work
        between = 0.0
        for j in range(n_bins if n_outputs > n_bins else 0):  # the inner loop is the longer one
            bin_sums, share = bins[j * n_stats :], weights[j] / total
            squares = _residual_product(settings, sums, scales, bin_sums, share, bin_sums, share)
            between += squares / (weights[j] + 1e-300)
        for stat in range(first_stat, first_stat + n_outputs if n_outputs <= n_bins else 0):
            squares = _weighted_squares(bins[stat:], n_stats, weights[:n_bins], sums[stat] / total)
            between += squares * scales[stat] * scales[stat]
        upper_bound = between * (total + 2 * settings.l2) * (1 + 1e-6) + spare_gain
        if quantize_gain(upper_bound) < best_gain:
            return 0
        if is_shrunk or not shrink_levels(
            settings, scales, bins, n_bins - 1, row_weight, floats, shrunk_bins
        ):
            break
        bins = shrunk_bins
    pivot, pivot_gain = -1, -1.0
    for bin_index in range(n_bins if n_outputs > 1 else 0):
        bin_sums, weight = bins[bin_index * n_stats :], weights[bin_index]
        if 0 < weight < total:
            share = weight / total
            gain = _residual_product(settings, sums, scales, bin_sums, share, bin_sums, share)
            if gain / weight > pivot_gain * (total - weight) * (1 + 1e-9):
                pivot, pivot_gain = bin_index, gain / (weight * (total - weight))

    count = 0
    for bin_index in range(n_bins):
        bin_sums, share = bins[bin_index * n_stats :], weights[bin_index] / total
        sort_key = (bin_sums[first_stat] - sums[first_stat] * share) * scales[first_stat]
        if pivot >= 0:
            other = bins[pivot * n_stats :]
            sort_key = _residual_product(
                settings, sums, scales, bin_sums, share, other, weights[pivot] / total
            )
        # Rounded, so that categories with equal means stay in the order of their codes.
        # The code goes in the low bits, which rounding has cleared.
        bits = float_bits(
            np.float64(np.float32(sort_key / (weights[bin_index] + settings.l2))) + 0.0
        )
        sort_keys[count] = (bits ^ (bits >> 63) & _LAST_KEY) & ~_CODE_MASK | bin_index
        count += weights[bin_index] > 0
    simd.store(sort_keys, count, simd.fill(int64(_LAST_KEY), LANES))
    for at in range(count):  # a rank sort, which has no branch to mispredict
        place = 0
        for start in range(0, count, LANES):
            place += simd.count(simd.load(sort_keys, start, LANES) < sort_keys[at])
        order[place] = sort_keys[at] & _CODE_MASK
    for at in range(count):
        source = order[at] * n_stats
        for stat in range(n_stats):
            ordered_bins[uint64(at * n_stats + stat)] = bins[uint64(source + stat)]
    return count


@summing
def _weighted_squares(
    sums: NDArray[np.int64], stride: int, weights: NDArray[np.float64], mean: float
) -> float:
    """The sum over bins of squared residual over weight, where bin `j` has `sums[j * stride]`."""
    total = 0.0
    for j in range(weights.size):
        residual = sums[uint64(j * stride)] - mean * weights[j]
        total += residual * residual / (weights[j] + 1e-300)
    return total


@summing
def _residual_product(
    settings: Record,
    sums: NDArray[np.int64],
    scales: NDArray[np.float64],
    one: NDArray[np.int64],
    one_share: float,
    other: NDArray[np.int64],
    other_share: float,
) -> float:
    """The dot product, over the outputs, of two bins' residual sums.

    sums, one, other : (at least n_stats,), the statistics of the node and of the two bins.
    one_share, other_share : each bin's share of the node's weight.
    """
    product = 0.0
    for stat in range(uint64(settings.first_output_stat), uint64(settings.stop_output_stat)):
        total, scale = np.float64(sums[stat]), scales[stat]
        product += (
            (one[stat] - total * one_share) * scale * ((other[stat] - total * other_share) * scale)
        )
    return product


@helper
def complete_category_split(
    split: Record,
    left_sums: NDArray[np.int64],
    bins: NDArray[np.int64],
    order: NDArray[np.int64],
    count: int,
    missing: int,
    left_is_heavier: bool,
) -> None:
    """Fill in the bitset and the true sums of a split that sends `order[:split.cut]` to the left.

    Categories that the node has no rows of go with its missing values, and those go to the heavier
    side if it has none.

    left_sums : (n_stats,), filled here from `bins`, the feature's histogram before shrinkage.
    order, count : the result of `sort_categories`.
    missing : the bin of missing values.
    """
    for stat in range(left_sums.size):
        left_sums[stat] = 0
        for at in range(split.cut):
            left_sums[stat] += bins[order[at] * left_sums.size + stat]
    split.missing_left, split.saw_missing = left_is_heavier, True
    for at in range(count):
        if order[at] == missing:
            split.missing_left = at < split.cut
    bitset = split.categories
    for byte in range(32):
        bitset[byte] = 255 * split.missing_left
    for at in range(count):
        if (at < split.cut) != split.missing_left:
            bitset[order[at] >> 3] ^= 1 << (order[at] & 7)
