"""Packed statistics: a bin of one or two words in place of four, for binned trees of one output.

Histograms are built and subtracted at the speed of the cache, so smaller bins are quicker. Where it
costs no accuracy (`set_gradient_scales`), hessians and gradients are rounded to multiples of a
power of two above the number of rows. The row count then fits in their low bits:

- Two words: hessian + count, and negative gradient.
- One word, when all hessians are equal and so follow from the count: negative gradient + count.
  If categories are shrunk, which needs each bin's squares, those are a second word.

Otherwise squares are left out, and the nodes' sums of them are taken from the rows once the tree is
grown. Packing changes no sum, so shards that do not pack grow the same tree.
"""

from functools import partial

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import Record, helper, inlined
from adastack.engine.histograms import buffer_of
from adastack.engine.params import COUNT_STAT, FIRST_GRADIENT_STAT, HESSIAN_STAT, SQUARE_STAT
from adastack.engine.state import ACTIVE, LANES, MAX_EDGES, RowState


@inlined
def is_packed(settings: Record) -> bool:
    """Whether rows and bins hold packed words."""
    return settings.n_classes == 0 and settings.n_words <= 2


@helper
def store_rows(
    settings: Record, rows: RowState, stats: NDArray[np.int64], start: int, size: int
) -> int:
    """Store `size` rows from `start` on, from `stats` (n_stats, at least size), packed if need be.

    Return 0 unless their hessians were to be equal, and are not.
    """
    n_words, hessian, differences = settings.n_words, settings.hessian, 0
    words, squares = rows.quantized[start * n_words :], rows.squares[start:]
    hessians, counts, gradients = stats[HESSIAN_STAT], stats[COUNT_STAT], stats[FIRST_GRADIENT_STAT]
    for i in range(size if hessian else 0):
        differences |= hessians[i] ^ (counts[i] * hessian)
    if n_words == 1:
        for i in range(size):
            words[i] = gradients[i] + counts[i]
    elif n_words == 2:
        first, second = (gradients, stats[SQUARE_STAT]) if hessian else (hessians, gradients)
        for i in range(size):
            words[uint64(2 * i)], words[uint64(2 * i + 1)] = first[i] + counts[i], second[i]
    elif n_words == 4:  # whole rows at once, which the compiler turns into shuffles
        own = stats[SQUARE_STAT]
        for i in range(size):
            at = uint64(4 * i)
            words[at + uint64(HESSIAN_STAT)], words[at + uint64(COUNT_STAT)] = (
                hessians[i],
                counts[i],
            )
            words[at + uint64(SQUARE_STAT)] = own[i]
            words[at + uint64(FIRST_GRADIENT_STAT)] = gradients[i]
        return 0
    else:
        for stat in range(settings.stop_output_stat):
            own = stats[stat]
            for i in range(size):
                words[uint64(i * n_words + stat)] = own[i]
        return 0
    own = stats[SQUARE_STAT]
    for i in range(size):
        squares[i] = own[i]
    return differences


@inlined
def least_square(sums: NDArray[np.int64], scales: NDArray[np.float64]) -> int:
    """The sum of squares that a node with `sums` has if it is pure, which stands in for its own."""
    total = sums[FIRST_GRADIENT_STAT] * scales[FIRST_GRADIENT_STAT]
    return int64(total / (sums[HESSIAN_STAT] * scales[HESSIAN_STAT]) * total / scales[SQUARE_STAT])


@helper
def sum_squares(rows: RowState, node_id: int, depth: int) -> int:
    """A node's true sum of squares, for the rare split that is taken only if it is impure."""
    row_ids, total = rows.indices[buffer_of(depth)], 0
    for block in range(len(rows.ranges)):
        span = rows.ranges[block, node_id, ACTIVE]
        for position in range(span[0], span[1]):
            total += rows.squares[row_ids[position]]
    return total


@helper
def unpack(
    settings: Record, words: NDArray[np.int64], n_bins: int, stats: NDArray[np.int64]
) -> None:
    """Fill `stats` (n_bins * n_stats,) from `words` (n_bins * n_words,), packed or not."""
    if not is_packed(settings):
        for i in range(n_bins * settings.n_words):
            stats[uint64(i)] = words[uint64(i)]
        return
    for j in range(n_bins):
        first, own = words[j * settings.n_words], stats[4 * j :]
        count = own[COUNT_STAT] = first & settings.count_mask
        own[SQUARE_STAT] = words[2 * j + 1] if settings.hessian and settings.n_words == 2 else 0
        if settings.hessian:
            own[HESSIAN_STAT], own[FIRST_GRADIENT_STAT] = count * settings.hessian, first - count
        else:
            own[HESSIAN_STAT], own[FIRST_GRADIENT_STAT] = first - count, words[2 * j + 1]


@helper
def cumulative_packed_sums(
    settings: Record,
    prefix: NDArray[np.int64],
    words: NDArray[np.int64],
    n_bins: int,
    missing_left: bool,
) -> None:
    """`cumulative_sums` for a feature's packed bins, but for the squares.

    words : (at least (n_bins + LANES) * n_words,), with the bin of missing values at `n_bins`.
    missing_left : whether the sums start from that bin.
    """
    carries = _first_carries(settings, words, n_bins, missing_left)
    _store_edges(settings, prefix, int64(0), carries[0], carries[1])
    for start in range(0, n_bins, LANES):
        first, second, carries = _sums_up_to(settings, words, start, carries)
        _store_edges(settings, prefix, start + 1, first, second)


@inlined
def _store_edges(
    settings: Record, prefix: NDArray[np.int64], start: int, first: simd.Vector, second: simd.Vector
) -> None:
    """Unpack the sums of each word into `prefix`, for the edges from `start` on."""
    counts = first & settings.count_mask
    hessians, negative_gradients = first - counts, second
    if settings.hessian:
        hessians, negative_gradients = counts * settings.hessian, first - counts
    simd.store(prefix, HESSIAN_STAT * MAX_EDGES + start, hessians)
    simd.store(prefix, COUNT_STAT * MAX_EDGES + start, counts)
    simd.store(prefix, FIRST_GRADIENT_STAT * MAX_EDGES + start, negative_gradients)


@partial(helper, fastmath={"contract"})
def may_reach_gain(
    settings: Record,
    sums: NDArray[np.int64],
    scales: NDArray[np.float64],
    words: NDArray[np.int64],
    n_bins: int,
    missing_left: bool,
    gain: float,
) -> bool:
    """Whether an edge of a feature's packed bins may have the `gain` of `splitting/gains.py`.

    Most features cannot beat the best so far, and this finds out with no division and no stores.
    It allows for its rounding, so it never rules out a feature that can.

    sums : (n_stats,), the node's.
    words, n_bins, missing_left : as in `cumulative_packed_sums`.
    """
    # All is in fixed-point steps. The contrast L * b - R * a is L * (a + b) - (L + R) * a.
    l2, total = settings.l2 / scales[HESSIAN_STAT], np.float64(sums[FIRST_GRADIENT_STAT])
    weight = sums[HESSIAN_STAT] + 2 * l2
    mean, squared_error = total / weight, 1e-19 * total * total
    least = max(gain, 0.0) * (1 - 1e-9) / (scales[FIRST_GRADIENT_STAT] * weight) ** 2
    fewest, mask = settings.min_samples_leaf, settings.count_mask
    most, hessian = sums[COUNT_STAT] - fewest, np.float64(settings.hessian)
    carries = _first_carries(settings, words, n_bins, missing_left)
    lower_weight = simd.fill(weight * (1 - 1e-14) * least, LANES)
    highest = simd.fill(-np.inf, LANES)
    for start in range(0, n_bins, LANES):
        first, second, carries = _sums_up_to(settings, words, start, carries)
        counts = first & mask
        if hessian:
            a, left = simd.to_floats(counts) * hessian + l2, simd.to_floats(first - counts)
        else:
            a, left = simd.to_floats(first - counts) + l2, simd.to_floats(second)
        contrast = left - a * mean
        excess = contrast * contrast - a * (lower_weight - a * least)
        is_allowed = (counts >= fewest) & (counts <= most)
        highest = simd.where(is_allowed, simd.maximum(highest, excess), highest)
    return simd.count(highest >= -squared_error) > 0


@inlined
def _first_carries(
    settings: Record, words: NDArray[np.int64], n_bins: int, missing_left: bool
) -> tuple[simd.Vector, simd.Vector]:
    first, keep = n_bins * settings.n_words, int64(missing_left)
    return simd.fill(words[first] * keep, LANES), simd.fill(words[first + 1] * keep, LANES)


@inlined
def _sums_up_to(
    settings: Record, words: NDArray[np.int64], start: int, carries: tuple[simd.Vector, simd.Vector]
) -> tuple[simd.Vector, simd.Vector, tuple[simd.Vector, simd.Vector]]:
    """The sums of the first and of any second word, up to and with each bin from `start` on.

    carries : the sum of each word before `start`, in every lane. The next ones are returned last.
    """
    if settings.n_words == 1:
        first = simd.cumulative_sum(simd.load(words, start, LANES)) + carries[0]
        return first, first, (simd.spread_last(first), carries[1])
    low, high = simd.load(words, 2 * start, LANES), simd.load(words, 2 * start + LANES, LANES)
    first = simd.cumulative_sum(simd.shuffle(low, high, 0, 2, 4, 6, 8, 10, 12, 14)) + carries[0]
    second = simd.cumulative_sum(simd.shuffle(low, high, 1, 3, 5, 7, 9, 11, 13, 15)) + carries[1]
    return first, second, (simd.spread_last(first), simd.spread_last(second))
