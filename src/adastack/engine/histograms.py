"""Builds a node's histogram: the sum of each quantized statistic in each bin of each feature.

A histogram is flat, of shape (total_bins * n_stats,), with a bin's statistics side by side. Each
thread fills the part that belongs to its range of features, `first_feature` to `stop_feature`, so
no two threads write to the same place.
"""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import Records, helper, inlined
from adastack._jit.intrinsics import prefetch
from adastack.engine.binning.data import BinnedData
from adastack.engine.state import REBUILD, RowState, TreeState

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
def bin_range(data: BinnedData, first_feature: int, stop_feature: int) -> tuple[int, int]:
    """The range of bins, counted over all features, that a range of features has."""
    last = data.columns[stop_feature - 1]
    return data.columns[first_feature].first_bin, last.first_bin + last.n_bins + 1


@helper
def build_histogram(
    data: BinnedData,
    rows: RowState,
    tree: TreeState,
    node_id: int,
    without: int,
    first_feature: int,
    stop_feature: int,
    features: NDArray[np.uint32],
) -> None:
    """Build a node's histogram from its active rows, into the node's slot of the pool.

    After `reweight_rows`, the root's histogram is only updated, with the rows that changed.

    without : if not 0, a small sibling. The slot holds their parent's histogram, and only the
        sibling's rows are taken out of it.
    features : those in the thread's range that are needed. A regression tree on dense data skips
        the others.
    """
    settings, node, n_stats = tree.settings[0], tree.nodes[node_id], tree.scales.size
    histogram = tree.histograms[node.slot]
    n_pending = rows.status[0].n_pending if node_id == 0 else REBUILD
    is_update = n_pending != REBUILD
    if is_update:
        row_ids, quantized = rows.pending_rows[:n_pending], rows.pending_deltas
    else:
        span, quantized = rows.ranges[without or node_id, 0], rows.quantized
        row_ids = rows.indices[buffer_of(node.depth)][span[0] : span[1]]
        start, end = bin_range(data, first_feature, stop_feature)
        is_all = (
            settings.n_classes or data.is_sparse or len(features) == stop_feature - first_feature
        )
        for j in range(0 if without else 1 if is_all else len(features)):
            if not is_all:
                start, end = bin_range(data, int64(features[j, 0]), features[j, 0] + 1)
            for i in range(start * n_stats, end * n_stats):
                histogram[uint64(i)] = 0

    if not settings.n_classes:
        _add_gradients(
            data,
            histogram,
            n_stats,
            row_ids,
            quantized,
            without > 0,
            first_feature,
            stop_feature,
            features,
        )
    else:
        labels, stat = rows.labels, int64(_BY_CLASS)
        for _ in range(1 + (settings.count_stat >= 0 and not is_update)):
            _add_weights(
                data,
                histogram,
                n_stats,
                row_ids,
                quantized,
                is_update,
                labels,
                stat,
                first_feature,
                stop_feature,
            )
            quantized, stat = rows.counts, settings.count_stat
    if data.is_sparse:
        _fill_zero_bins(data.columns[first_feature:stop_feature], histogram, tree.sums[node_id])


@inlined
def _entries_of(data: BinnedData, row: int, start: int, end: int) -> tuple[int, int]:
    """The range of `row_bins` that holds a sparse row's bins from `start` to `end`."""
    low, high = data.row_start[row], data.row_start[row + 1]
    while low < high and data.row_bins[low] < start:
        low += 1
    while low < high and data.row_bins[high - 1] >= end:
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
    first_feature: int,
    stop_feature: int,
) -> None:
    """Add one number per row to one statistic of its bins, for a classification tree.

    row_ids : the rows to add.
    quantized : the numbers: by row or, with `by_position`, in the order of `row_ids`.
    labels : (n_rows,), the classes.
    fixed_stat : the statistic to add to, or _BY_CLASS for that of the row's class.
    """
    binned, columns, stride = data.binned, data.columns[first_feature:stop_feature], uint64(n_stats)
    width, offset = uint64(data.columns.size), uint64(first_feature)
    start, end = bin_range(data, first_feature, stop_feature)
    for i in range(row_ids.size):
        row = uint64(row_ids[i])
        value = quantized[uint64(i) if by_position else row]
        stat = uint64(labels[row]) if fixed_stat == _BY_CLASS else uint64(fixed_stat)
        if data.is_sparse:
            low, high = _entries_of(data, row_ids[i], start, end)
            for entry in range(low, high):
                histogram[uint64(data.row_bins[entry]) * stride + stat] += value
            continue
        upcoming = uint64(row_ids[uint64(min(i + _PREFETCH_DISTANCE, row_ids.size - 1))])
        prefetch(binned, upcoming * width + offset)
        prefetch(binned, upcoming * width + uint64(stop_feature - 1))
        prefetch(labels, upcoming)
        base = row * width + offset
        for j in range(columns.size):
            bin_index = uint64(columns[j].first_bin) + uint64(binned[base + uint64(j)])
            histogram[bin_index * stride + stat] += value


@inlined
def _add_gradients(
    data: BinnedData,
    histogram: NDArray[np.int64],
    n_stats: int,
    row_ids: NDArray[np.uint32],
    quantized: NDArray[np.int64],
    subtracts: bool,
    first_feature: int,
    stop_feature: int,
    features: NDArray[np.uint32],
) -> None:
    """Add all statistics of each row to its bins, four per instruction, for a regression tree.

    row_ids : the rows to add.
    quantized : (n_rows * n_stats,), row by row.
    features : as in `build_histogram`.
    """
    binned, columns, stride = data.binned, data.columns[first_feature:stop_feature], uint64(n_stats)
    width, offset = uint64(data.columns.size), uint64(first_feature)
    start, end = bin_range(data, first_feature, stop_feature)
    # One output and all features is the usual case, and needs fewer instructions for each bin.
    is_plain = n_stats == 4 and len(features) == columns.size and not data.is_sparse
    sign = 1 - 2 * subtracts
    n_prefetched = row_ids.size - _PREFETCH_DISTANCE if data.n_rows > _CACHED_ROWS else 0
    for i in range(row_ids.size):
        row = uint64(row_ids[i])
        if i < n_prefetched:
            upcoming = uint64(row_ids[uint64(i + _PREFETCH_DISTANCE)])
            prefetch(binned, upcoming * width + offset)
            prefetch(binned, upcoming * width + uint64(stop_feature - 1))
            prefetch(quantized, upcoming * stride)
        base = row * width
        if is_plain:
            stats = simd.load(quantized, row * stride, 4) * sign
            for j in range(columns.size):
                bin_index = columns[j].first_bin + binned[base + offset + uint64(j)]
                add_four(histogram, bin_index * 4, stats)
            continue
        for stat in range(0, n_stats, 4):
            stats = simd.load(quantized, row_ids[i] * n_stats + stat, 4) * sign
            if data.is_sparse:
                low, high = _entries_of(data, row_ids[i], start, end)
                for entry in range(low, high):
                    add_four(histogram, data.row_bins[entry] * n_stats + stat, stats)
                continue
            for j in range(len(features)):
                bin_index = features[j, 1] + binned[base + features[j, 0]]
                add_four(histogram, int64(bin_index) * n_stats + stat, stats)


@inlined
def add_four(histogram: NDArray[np.int64], position: int, stats: simd.Vector) -> None:
    """Add four statistics to a histogram, from `position` on."""
    simd.store(histogram, position, simd.load(histogram, position, 4) + stats)


@helper
def _fill_zero_bins(
    columns: Records, histogram: NDArray[np.int64], sums: NDArray[np.int64]
) -> None:
    """Complete a histogram of sparse data: a feature's zeros hold what its other bins do not.

    columns : the COLUMN records of the thread's features.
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
def subtract_histograms(
    histograms: NDArray[np.int64], slots: tuple[int, int, int], start: int, end: int
) -> None:
    """Histogram subtraction: a node's histogram is its parent's minus its sibling's.

    So only the smaller child is built from rows. In integers the difference is exact.

    histograms : (n_slots, total_bins * n_stats), the pool.
    slots : those of the node, its parent and its sibling. The first two may be the same.
    start, end : the thread's range within a histogram.
    """
    result, sibling = histograms[slots[0]][start:], histograms[slots[2]][start:]
    if slots[0] == slots[1]:  # a loop of its own, as overlapping arrays would not be vectorized
        for i in range(end - start):
            result[i] -= sibling[i]
    else:
        parent = histograms[slots[1]][start:]
        for i in range(end - start):
            result[i] = parent[i] - sibling[i]
