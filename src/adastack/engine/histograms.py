"""Builds a node's histogram: the sum of each quantized statistic in each bin of each feature.

A histogram is flat, of shape (total_bins * n_words,), with a bin's words side by side. They are its
statistics, or fewer if those are packed. Throughout, `features` (n, 2) lists the features to work
on, in order, each with its first bin. For classes or sparse data they are consecutive.
"""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import Records, helper, inlined
from adastack._jit.intrinsics import prefetch
from adastack.engine.binning.data import EVEN_STRIDE, BinnedData
from adastack.engine.state import ACTIVE, RowState, TreeState

_PREFETCH_DISTANCE = 24
_CACHED_ROWS = 4096  # so few stay in the cache, and prefetching them would only cost time
_BY_CLASS = -1


@inlined
def buffer_of(depth: int) -> int:
    """Which row of `RowState.indices` serves the nodes at this depth.

    The root's is kept from tree to tree. Deeper nodes alternate between the other two, as
    partitioning reads one and writes the other.
    """
    return 2 - depth % 2 if depth else 0


@inlined
def bin_range(data: BinnedData, span: tuple[int, int]) -> tuple[int, int]:
    """The range of bins, counted over all features, that a (start, stop) range of features has."""
    last = data.columns[span[1] - 1]
    return data.columns[span[0]].first_bin, last.first_bin + last.n_bins + 1


@helper
def clear_histogram(
    data: BinnedData, histogram: NDArray[np.int64], n_words: int, features: NDArray[np.uint32]
) -> None:
    """Set the bins of `features` to zero."""
    run = len(features) if _are_consecutive(features) else 1
    for j in range(0, len(features), run):
        start, end = bin_range(data, (int64(features[j, 0]), features[j, 0] + run))
        for i in range(start * n_words, end * n_words):
            histogram[uint64(i)] = 0


@inlined
def _are_consecutive(features: NDArray[np.uint32]) -> bool:
    return len(features) > 0 and features[-1, 0] - features[0, 0] < len(features)


@inlined
def _are_even(features: NDArray[np.uint32]) -> bool:
    """Whether the features are consecutive, and their first bins EVEN_STRIDE apart."""
    distance = int64(features[-1, 1] - features[0, 1])
    return _are_consecutive(features) and distance == EVEN_STRIDE * (len(features) - 1)


@helper
def add_node_rows(
    data: BinnedData,
    rows: RowState,
    tree: TreeState,
    histogram: NDArray[np.int64],
    node_id: int,
    share: tuple[float, float],
    sign: int,
    is_update: bool,
    features: NDArray[np.uint32],
) -> None:
    """Add a node's active rows to a histogram or, for a regression tree, subtract them (`sign`).

    share : which of the rows, as a range within 0 to 1.
    is_update : take the changes that `reweight_rows` recorded, in place of the rows.
    """
    settings, n_words = tree.settings[0], tree.settings[0].n_words
    source = rows.pending_rows if is_update else rows.indices[buffer_of(tree.nodes[node_id].depth)]
    n_rows, n_blocks = 0, len(rows.ranges) if len(features) else 0
    for block in range(n_blocks):
        span = rows.pending_ranges[block] if is_update else rows.ranges[block, node_id, ACTIVE]
        n_rows += span[1] - span[0]
    low, high = int64(share[0] * n_rows), int64(share[1] * n_rows)
    for block in range(n_blocks):
        span = rows.pending_ranges[block] if is_update else rows.ranges[block, node_id, ACTIVE]
        start, stop = span[0] + max(low, 0), min(span[0] + max(high, 0), span[1])
        low, high = low - (span[1] - span[0]), high - (span[1] - span[0])
        row_ids, quantized = source[start:stop], rows.quantized
        if tree.is_binned_regression and n_words == 1:
            _add_rows(data, histogram, int64(1), row_ids, quantized, sign, features, 1)
        elif tree.is_binned_regression and n_words == 2:
            _add_rows(data, histogram, int64(2), row_ids, quantized, sign, features, 2)
        elif not tree.is_binned_regression and settings.n_classes:
            weights = rows.pending_deltas[start:] if is_update else quantized
            stat = int64(_BY_CLASS)
            for _ in range(1 + (settings.count_stat >= 0 and not is_update)):
                _add_weights(
                    data,
                    histogram,
                    n_words,
                    row_ids,
                    weights,
                    is_update,
                    rows.labels,
                    stat,
                    features,
                )
                weights, stat = rows.counts, settings.count_stat
        elif not tree.is_binned_regression and data.is_sparse:
            _add_sparse_rows(data, histogram, n_words, row_ids, quantized, features)
        elif n_words == 4:  # a constant spares a multiplication for each bin
            _add_rows(data, histogram, int64(4), row_ids, quantized, sign, features, 4)
        else:
            _add_rows(data, histogram, n_words, row_ids, quantized, sign, features, 4)


@inlined
def _entries_of(data: BinnedData, row: int, bins: tuple[int, int]) -> tuple[int, int]:
    """The range of `row_bins` that holds those of a sparse row's bins that are in a range."""
    low, high = data.row_start[row], data.row_start[row + 1]
    while low < high and data.row_bins[low] < bins[0]:
        low += 1
    while low < high and data.row_bins[high - 1] >= bins[1]:
        high -= 1
    return uint64(low), uint64(high)


@inlined
def _add_weights(
    data: BinnedData,
    histogram: NDArray[np.int64],
    n_stats: int,
    row_ids: NDArray[np.uint32],
    quantized: NDArray[np.int64],
    by_position: bool,
    labels: NDArray[np.uint16],
    fixed_stat: int,
    features: NDArray[np.uint32],
) -> None:
    """Add one number per row to one statistic of its bins, for a classification tree.

    row_ids : the rows to add.
    quantized : the numbers: by row or, with `by_position`, in the order of `row_ids`.
    labels : (n_rows,), the classes.
    fixed_stat : the statistic to add to, or _BY_CLASS for that of the row's class.
    """
    binned, width, stride = (
        data.binned[features[0, 0] :],
        uint64(data.columns.size),
        uint64(n_stats),
    )
    bins, row_bins = bin_range(data, (int64(features[0, 0]), features[-1, 0] + 1)), data.row_bins
    is_even = n_stats == 2 and _are_even(features)
    for i in range(row_ids.size):
        row = uint64(row_ids[i])
        value = quantized[uint64(i) if by_position else row]
        stat = uint64(labels[row]) if fixed_stat == _BY_CLASS else uint64(fixed_stat)
        if data.is_sparse:
            low, high = _entries_of(data, row_ids[i], bins)
            for entry in range(low, high):
                histogram[uint64(row_bins[entry]) * stride + stat] += value
            continue
        upcoming = uint64(row_ids[uint64(min(i + _PREFETCH_DISTANCE, row_ids.size - 1))])
        prefetch(binned, upcoming * width)
        prefetch(binned, upcoming * width + uint64(len(features) - 1))
        prefetch(labels, upcoming)
        if not by_position:
            prefetch(quantized, upcoming)
        if is_even:
            firsts = 2 * bins[0] + int64(stat), int64(row * width)
            _add_even_row(histogram, int64(2), binned, firsts, len(features), simd.fill(value, 1))
            continue
        for j in range(len(features)):
            bin_index = uint64(features[j, 1]) + uint64(binned[row * width + uint64(j)])
            histogram[bin_index * stride + stat] += value


@inlined
def _add_rows(
    data: BinnedData,
    histogram: NDArray[np.int64],
    n_words: int,
    row_ids: NDArray[np.uint32],
    quantized: NDArray[np.int64],
    sign: int,
    features: NDArray[np.uint32],
    lanes: int,
) -> None:
    """Add `sign` times each dense row's words to its bins, for a regression tree.

    Unless the features are evenly spaced, four rows share the work of finding each one's bins.

    quantized : (n_rows * n_words,), row by row.
    lanes : a constant, the number of words that one instruction adds.
    """
    binned, width, n_rows = data.binned, data.columns.size, row_ids.size
    first, last = int64(features[0, 0]), int64(features[-1, 0])
    n_prefetched, ahead = n_rows if data.n_rows > _CACHED_ROWS else 0, 0
    is_even = n_words == lanes and _are_even(features)
    first_word, n_features = features[0, 1] * n_words, len(features)
    for i in range(0, n_rows, 4):
        while ahead < min(i + _PREFETCH_DISTANCE, n_prefetched):
            upcoming, ahead = int64(row_ids[uint64(ahead)]), ahead + 1
            prefetch(binned, uint64(upcoming * width + first))
            prefetch(binned, uint64(upcoming * width + last))
            prefetch(quantized, uint64(upcoming * n_words))
        for at in range(i, min(i + 4, n_rows) if is_even else 0):
            start, own = _row_at(data, row_ids, quantized, n_words, sign, at, lanes)
            _add_even_row(histogram, n_words, binned, (first_word, start + first), n_features, own)
        for word in range(0, 0 if is_even else n_words, lanes):
            words = quantized[word:]
            bins_a, a = _row_at(data, row_ids, words, n_words, sign, i, lanes)
            bins_b, b = _row_at(data, row_ids, words, n_words, sign, i + 1, lanes)
            bins_c, c = _row_at(data, row_ids, words, n_words, sign, i + 2, lanes)
            bins_d, d = _row_at(data, row_ids, words, n_words, sign, i + 3, lanes)
            for j in range(len(features)):
                feature, start = features[j, 0], features[j, 1] * n_words + word
                at_a, at_b, at_c, at_d = (
                    binned[uint64(bins_a + feature)],
                    binned[uint64(bins_b + feature)],
                    binned[uint64(bins_c + feature)],
                    binned[uint64(bins_d + feature)],
                )
                simd.add_to(histogram, start + at_a * n_words, a)
                simd.add_to(histogram, start + at_b * n_words, b)
                simd.add_to(histogram, start + at_c * n_words, c)
                simd.add_to(histogram, start + at_d * n_words, d)


@inlined
def _add_even_row(
    histogram: NDArray[np.int64],
    n_words: int,
    binned: NDArray[np.uint8],
    firsts: tuple[int, int],
    n_features: int,
    words: simd.Vector,
) -> None:
    """Add a row's words to its bins of evenly spaced features, in runs of constant lengths.

    firsts : where the first feature is in `histogram`, and the row's bin of it in `binned`.
    """
    for start in range(0, n_features & -8, 8):
        _add_run(histogram, n_words, binned, firsts, start, int64(8), words)
    if n_features & 4:
        _add_run(histogram, n_words, binned, firsts, n_features & -8, int64(4), words)
    if n_features & 2:
        _add_run(histogram, n_words, binned, firsts, n_features & -4, int64(2), words)
    if n_features & 1:
        _add_run(histogram, n_words, binned, firsts, n_features & -2, int64(1), words)


@inlined
def _add_run(
    histogram: NDArray[np.int64],
    n_words: int,
    binned: NDArray[np.uint8],
    firsts: tuple[int, int],
    start: int,
    length: int,
    words: simd.Vector,
) -> None:
    for j in range(length):
        place = (start + j) * EVEN_STRIDE + binned[uint64(firsts[1] + start + j)]
        simd.add_to(histogram, firsts[0] + place * n_words, words)


@inlined
def _row_at(
    data: BinnedData,
    row_ids: NDArray[np.uint32],
    quantized: NDArray[np.int64],
    n_words: int,
    sign: int,
    i: int,
    lanes: int,
) -> tuple[int, simd.Vector]:
    """Where row `row_ids[i]` has its bins, and `sign` times its words: zeros, past the end."""
    row = row_ids[uint64(min(i, row_ids.size - 1))]
    words = simd.load(quantized, row * n_words, lanes) * (sign if i < row_ids.size else 0)
    return row * data.columns.size, words


@inlined
def _add_sparse_rows(
    data: BinnedData,
    histogram: NDArray[np.int64],
    n_stats: int,
    row_ids: NDArray[np.uint32],
    quantized: NDArray[np.int64],
    features: NDArray[np.uint32],
) -> None:
    """Add sparse rows' statistics to the bins of their non-zero values, for a regression tree."""
    bins, row_bins = bin_range(data, (int64(features[0, 0]), features[-1, 0] + 1)), data.row_bins
    for i in range(row_ids.size):
        low, high = _entries_of(data, row_ids[i], bins)
        for stat in range(0, n_stats, 4):
            stats = simd.load(quantized, row_ids[i] * n_stats + stat, 4)
            for entry in range(low, high):
                simd.add_to(histogram, row_bins[entry] * n_stats + stat, stats)


@helper
def fill_zero_bins(columns: Records, histogram: NDArray[np.int64], sums: NDArray[np.int64]) -> None:
    """Complete a histogram of sparse data: a feature's zeros hold what its other bins do not.

    columns : the COLUMN records of the features to complete.
    sums : (n_stats,), the node's.
    """
    n_stats = sums.size
    for j in range(columns.size):
        column = columns[j]
        for stat in range(n_stats):
            rest = sums[stat]
            for bin_index in range(column.first_bin, column.first_bin + column.n_bins + 1):
                rest -= histogram[bin_index * n_stats + stat]
            histogram[(column.first_bin + column.zero_bin) * n_stats + stat] += rest


@helper
def combine_histograms(
    histograms: NDArray[np.int64], slots: tuple[int, int, int], sign: int, words: tuple[int, int]
) -> None:
    """Set the first of three `slots` to the second plus `sign` times the third.

    With a sign of -1 this is histogram subtraction: a node's histogram is its parent's minus its
    sibling's, so only the smaller child is built from rows. In integers the difference is exact.

    histograms : (n_slots, at least total_bins * n_words), the pool. The first two slots may be one.
    words : the range to work on within each histogram.
    """
    result, one, other = histograms[slots[0]], histograms[slots[1]], histograms[slots[2]]
    flip = sign >> 1  # negating by `(x ^ -1) + 1` is quicker than multiplying
    rest = words[1] - (words[1] - words[0]) % 8
    for i in range(words[0], rest, 8):
        simd.store(result, i, simd.load(one, i, 8) + ((simd.load(other, i, 8) ^ flip) - flip))
    for i in range(rest, words[1]):
        result[uint64(i)] = one[uint64(i)] + sign * other[uint64(i)]
