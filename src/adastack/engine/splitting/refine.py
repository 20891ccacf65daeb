"""Finds the exact best split inside bins, by branch and bound.

Only a *candidate* bin, whose upper bound reaches the best gain so far, is opened. Its rows are
summed in blocks, which are bounded as bins are, and only the blocks that survive are scanned row by
row. Small bins are scanned at once, and several together if they are adjacent, since opening one
takes longer than scanning it.

The plain bound must allow for a bin's rows being sorted by class, which they hardly ever are. So
when a bin of a classification tree's root is opened, its Kolmogorov-Smirnov (KS) distance is
stored: the largest gap between any class's cumulative weight share in the bin and the uniform
distribution. A small distance gives a much tighter bound. Multiplying some weights by `f` changes
the distance by at most `log(f) / 4`, and `ks_margin` adds those amounts up. Distances are stored
minus the margin of the time, so that stored distance plus current margin is always an upper bound.
Under SAMME it stays tight for many rounds.
"""

import numpy as np
from numba import int64, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import Record, helper, inlined
from adastack._jit.intrinsics import prefetch
from adastack.engine.binning.data import BinnedData, rank_at
from adastack.engine.histograms import buffer_of
from adastack.engine.params import FIRST_GRADIENT_STAT
from adastack.engine.splitting.best_split import update_best_split
from adastack.engine.splitting.gains import (
    INFINITE_MARGIN,
    bound_bins,
    compute_gains,
    cumulative_sums,
    total_weight,
)
from adastack.engine.state import (
    ACTIVE,
    LANES,
    MAX_EDGES,
    RowState,
    TreeState,
    Workspace,
    node_ids_fit_bytes,
)

_MAX_BLOCKS = 256
_MIN_BLOCK = 24
_SMALL_BIN = 3 * _MIN_BLOCK  # rows, too few to be worth dividing into blocks
_PREFETCH_DISTANCE = 192


@helper
def refine_node(
    data: BinnedData,
    rows: RowState,
    tree: TreeState,
    work: Workspace,
    node_id: int,
    feature_range: int,
    histogram: NDArray[np.int64],
    span: tuple[int, int],
) -> None:
    """Improve the split that `search_edges` found, given the same arguments."""
    node = tree.nodes[node_id]
    # With a constant target all gains tie, so no bound would prune a bin.
    if tree.settings[0].n_classes or not _has_constant_target(rows, node_id, node.depth):
        search = node_id, feature_range, histogram
        for i in range(_list_candidates(data, tree, work, *search, span)):
            _refine_candidate(data, rows, tree, work, *search, work.candidates[i])


@helper
def _list_candidates(
    data: BinnedData,
    tree: TreeState,
    work: Workspace,
    node_id: int,
    feature_range: int,
    histogram: NDArray[np.int64],
    span: tuple[int, int],
) -> int:
    """Put the bins whose bound reaches the best gain so far in `work.candidates`. Count them."""
    settings, node, n_stats = tree.settings[0], tree.nodes[node_id], tree.scales.size
    # Threads tell each other of their best through the node. A lost write only costs time.
    node.gain = max(tree.splits[feature_range, node_id].gain, node.gain)
    min_gain, count = max(node.gain, 0), 0
    candidates = work.candidates
    for feature in range(span[0], span[1]):
        column = data.columns[feature]
        if not (column.has_splittable_bins and work.is_sampled[node_id & 1, feature]):
            continue
        end = column.first_bin + column.n_bins
        has_missing = total_weight(settings, histogram[end * n_stats :], tree.scales) > 0
        for side in range(1 + has_missing):
            bounds, n_earlier = work.bounds[side], count
            for start in range(column.first_bin, end, LANES):
                reaches = simd.load(bounds, start, LANES) >= min_gain
                remaining = simd.pack_bits(reaches & (simd.lane_numbers(LANES) < end - start))
                while remaining:
                    bin_index = start + trailing_zeros(remaining)
                    remaining &= remaining - 1
                    if not data.bin_is_splittable[bin_index]:
                        continue
                    if count == n_earlier or not _can_join(data, candidates[count - 1], bin_index):
                        new = candidates[count]
                        new.feature, new.first_bin, new.bound = feature, bin_index, min_gain
                        new.missing_left, new.saw_missing = side, has_missing
                        count += 1
                    last = candidates[count - 1]
                    last.stop_bin, last.bound = bin_index + 1, max(last.bound, bounds[bin_index])
    return count


@inlined
def _can_join(data: BinnedData, candidate: Record, bin_index: int) -> bool:
    """Whether a bin is small and comes right after a candidate that has room for its rows."""
    stop = data.bin_start[uint64(bin_index + 1)]
    is_small = stop <= data.bin_start[uint64(bin_index)] + _SMALL_BIN
    has_room = stop < data.bin_start[uint64(candidate.first_bin)] + MAX_EDGES - LANES
    return (candidate.stop_bin == bin_index) & is_small & has_room


@inlined
def _has_constant_target(rows: RowState, node_id: int, depth: int) -> bool:
    """Whether all active rows of a regression tree's node have one target, up to quantization.

    Targets are ratios of gradient to hessian, and are compared by cross-multiplying.
    """
    row_ids, quantized, n_stats = rows.indices[buffer_of(depth)], rows.quantized, rows.totals.size
    one = -1
    for block in range(len(rows.ranges)):
        span = rows.ranges[block, node_id, ACTIVE]
        for position in range(span[0], span[1]):
            other = row_ids[position] * n_stats
            one = other if one < 0 else one
            for stat in range(FIRST_GRADIENT_STAT, n_stats):
                a = np.float64(quantized[one + stat]) * quantized[other]
                b = np.float64(quantized[other + stat]) * quantized[one]
                rounding = quantized[one] + quantized[other] + 1e-15 * abs(a)
                rounding += abs(quantized[one + stat]) + abs(quantized[other + stat])
                if abs(a - b) > rounding:
                    return False
    return True


@inlined
def _refine_candidate(
    data: BinnedData,
    rows: RowState,
    tree: TreeState,
    work: Workspace,
    node_id: int,
    feature_range: int,
    histogram: NDArray[np.int64],
    candidate: Record,
) -> None:
    """Update a node's best split in a range of features with the splits inside a candidate.

    candidate : a CANDIDATE record.
    """
    feature = int64(candidate.feature)
    first_bin, stop_bin = candidate.first_bin, candidate.stop_bin
    missing_left = candidate.missing_left
    settings, node, column = tree.settings[0], tree.nodes[node_id], data.columns[feature]
    sums, scales, n_stats = tree.sums[node_id], tree.scales, tree.scales.size
    best, best_sums = tree.splits[feature_range, node_id], tree.split_sums[feature_range, node_id]
    prefix, floats, gains, bounds = work.prefix, work.floats, work.gains[0], work.gains[1]
    blocks, row_stats, base_sums = work.histograms[0], work.histograms[1], work.base_sums[1]

    if candidate.bound < max(best.gain, node.gain):
        return
    order, positions = data.order[column.first_entry :], work.positions
    start, stop = data.bin_start[first_bin], data.bin_start[stop_bin]
    n_positions = _find_positions(
        settings, rows, order, int64(start), int64(stop), node_id, positions
    )
    if n_positions < 2:
        return
    bins = histogram[column.first_bin * n_stats :]
    _sum_left_bins(base_sums, bins, first_bin - column.first_bin, column.n_bins, missing_left)
    size, n_blocks, direction = n_positions, 1, int64(tree.monotonic[feature])
    bounds[0] = np.iinfo(np.int64).max
    if n_positions > _SMALL_BIN and stop_bin == first_bin + 1:
        size = max(_MIN_BLOCK, n_positions // _MAX_BLOCKS + 1)
        n_blocks = _build_block_histogram(
            settings, rows, order, positions[:n_positions], size, blocks
        )
        cumulative_sums(prefix, base_sums, blocks, n_blocks)
        compute_gains(settings, sums, scales, work, work.every_edge, n_blocks + 1, direction)
        bound_bins(
            settings,
            sums,
            scales,
            prefix,
            n_blocks,
            floats,
            bounds,
            work.ks_distances,
            INFINITE_MARGIN,
        )
        if node_id == 0 and settings.n_classes:
            distance = _ks_distance(prefix, settings.n_classes, n_blocks, n_positions)
            work.ks_distances[first_bin] = distance - rows.status[0].ks_margin

    for block in range(n_blocks):
        if bounds[block] < max(best.gain, node.gain, 0):
            for stat in range(n_stats):
                base_sums[stat] += blocks[block * n_stats + stat]
            continue
        end = min((block + 1) * size, n_positions)
        for block_start in range(block * size, end, _MAX_BLOCKS):
            chunk = positions[block_start : min(block_start + _MAX_BLOCKS, end)]
            if settings.n_classes:
                _build_block_histogram(settings, rows, order, chunk, int64(1), row_stats)
                cumulative_sums(prefix, base_sums, row_stats, chunk.size)
            else:
                _cumulative_row_sums(prefix, base_sums, rows.quantized, order, chunk)
            for stat in range(n_stats):
                base_sums[stat] = prefix[stat, chunk.size]
            gain = compute_gains(
                settings, sums, scales, work, work.every_edge, chunk.size, direction
            )
            for edge in range(block_start == 0, chunk.size if gain >= max(best.gain, 0) else 0):
                if gains[edge] < max(best.gain, 0):
                    continue
                cut = rank_at(data, column.first_entry, positions[block_start + edge])
                if cut <= positions[block_start + edge - 1]:
                    continue  # the rows on both sides share a value
                if update_best_split(
                    best, best_sums, gains[edge], feature, missing_left, cut, prefix, edge
                ):
                    best.saw_missing, node.gain = candidate.saw_missing, max(node.gain, best.gain)


@inlined
def _sum_left_bins(
    sums: NDArray[np.int64], bins: NDArray[np.int64], stop: int, missing: int, missing_left: bool
) -> None:
    """Set `sums` (n_stats,) to the sum of a feature's `bins` before `stop`.

    missing, missing_left : the bin of missing values, and whether to add it too.
    """
    n_stats = sums.size
    for stat in range(0, n_stats & -4, 4):
        total = simd.load(bins, missing * n_stats + stat, 4) & -int64(missing_left)
        for bin_index in range(stop):
            total = total + simd.load(bins, bin_index * n_stats + stat, 4)
        simd.store(sums, stat, total)
    for stat in range(n_stats & -4, n_stats):
        rest = bins[missing * n_stats + stat] * missing_left
        for bin_index in range(stop):
            rest += bins[uint64(bin_index * n_stats + stat)]
        sums[stat] = rest


@helper
def _ks_distance(prefix: NDArray[np.int64], n_classes: int, n_blocks: int, n_rows: int) -> float:
    """An upper bound on a bin's KS distance, the largest over the classes.

    prefix : (n_stats, MAX_EDGES), cumulative sums over the bin's `n_blocks` blocks.
    n_rows : the rows in the bin.
    """
    furthest = 0.0
    for label in range(n_classes):
        sums = prefix[label]
        total = sums[n_blocks] - sums[0]
        rounding = 1e-6 + 4 * n_rows / total  # from quantizing each weight, now and later
        for j in range(n_blocks if total else 0):
            uniform_share = (j + 0.5) / n_blocks
            behind = uniform_share - (sums[j] - sums[0]) / total
            ahead = (sums[j + 1] - sums[0]) / total - uniform_share
            furthest = max(furthest, max(behind, ahead) + rounding)
    return furthest


@inlined
def _find_positions(
    settings: Record,
    rows: RowState,
    order: NDArray[np.uint32],
    start: int,
    stop: int,
    node_id: int,
    positions: NDArray[np.uint32],
) -> int:
    """Fill `positions` with the sorted positions of a node's active rows in a range. Count them.

    order : (n_entries,), the feature's rows in sorted order.
    start, stop : the candidate's range in `order`.
    """
    node_bytes, own_byte, row_ids = rows.node_bytes, np.uint8(node_id), order[start:stop]
    for i in range(row_ids.size):
        positions[i] = start + i
    count, n_tested = uint64(0 if node_id else row_ids.size), 0 if node_id else row_ids.size
    # The rows are scattered, so many must be fetched at once: by a gather, or else by prefetching.
    while simd.has_compress() and n_tested + 16 <= row_ids.size:
        prefetch(row_ids, uint64(min(n_tested + _PREFETCH_DISTANCE, row_ids.size - 1)))
        are_own = simd.look_up(node_bytes, 0, row_ids, n_tested, 16) == own_byte
        simd.store(positions, count, simd.compress(are_own, simd.load(positions, n_tested, 16)))
        count, n_tested = count + uint64(simd.count(are_own)), n_tested + 16
    for i in range(n_tested, row_ids.size):
        upcoming = row_ids[uint64(min(i + _PREFETCH_DISTANCE, row_ids.size - 1))]
        prefetch(node_bytes, uint64(upcoming))
        positions[count] = start + i
        count += uint64(node_bytes[row_ids[uint64(i)]] == own_byte)
    if node_id and not node_ids_fit_bytes(settings):
        node_ids, n_listed, count = rows.node_ids, int64(count), uint64(0)
        for i in range(n_listed):
            positions[count] = positions[i]
            count += uint64(node_ids[order[positions[i]]] == node_id)
    if rows.status[0].n_active < node_bytes.size:
        quantized, n_listed, count = rows.quantized, int64(count), uint64(0)
        stride = uint64(quantized.size // node_bytes.size)
        for i in range(n_listed):
            positions[count] = positions[i]
            count += uint64(quantized[uint64(order[positions[i]]) * stride] > 0)
    return int64(count)


@inlined
def _cumulative_row_sums(
    prefix: NDArray[np.int64],
    base_sums: NDArray[np.int64],
    quantized: NDArray[np.int64],
    order: NDArray[np.uint32],
    positions: NDArray[np.uint32],
) -> None:
    """`cumulative_sums` over the rows `order[positions]` of a regression tree, with no copy."""
    n_stats = base_sums.size
    for stat in range(0, n_stats, 4):
        running = simd.load(base_sums, stat, 4)
        for i in range(positions.size):
            simd.store_column(prefix, stat * MAX_EDGES + i, MAX_EDGES, running)
            running = running + simd.load(quantized, order[positions[i]] * n_stats + stat, 4)
        simd.store_column(prefix, stat * MAX_EDGES + positions.size, MAX_EDGES, running)


@helper
def _build_block_histogram(
    settings: Record,
    rows: RowState,
    order: NDArray[np.uint32],
    positions: NDArray[np.uint32],
    size: int,
    histogram: NDArray[np.int64],
) -> int:
    """Build a histogram with a bin for every `size` consecutive rows. Return the number of bins.

    order, positions : the rows are `order[positions]`.
    histogram : (MAX_EDGES * n_stats,), filled here.
    """
    quantized, labels, n_stats = rows.quantized, rows.labels, rows.totals.size
    n_bins, count_stat = (positions.size + size - 1) // size, settings.count_stat
    for i in range(min(positions.size, _PREFETCH_DISTANCE) if size > 1 else 0):
        prefetch(quantized, uint64(order[positions[i]] * (1 if settings.n_classes else n_stats)))
    if not settings.n_classes:
        for stat in range(0, n_stats, 4):
            total = zeros = simd.fill(int64(0), 4)
            base, n_remaining = stat, size
            for i in range(positions.size):
                upcoming = order[positions[uint64(min(i + _PREFETCH_DISTANCE, positions.size - 1))]]
                prefetch(quantized, uint64(upcoming * n_stats + stat))
                total = total + simd.load(quantized, order[positions[i]] * n_stats + stat, 4)
                simd.store(histogram, base, total)
                n_remaining -= 1
                if n_remaining == 0:
                    total, base, n_remaining = zeros, base + n_stats, size
        return n_bins
    for i in range(n_bins * n_stats):
        histogram[i] = 0
    base, n_remaining = 0, size
    for i in range(positions.size):
        upcoming = uint64(order[positions[uint64(min(i + _PREFETCH_DISTANCE, positions.size - 1))]])
        prefetch(quantized, upcoming)
        prefetch(labels, upcoming)
        row = uint64(order[positions[i]])
        histogram[uint64(base + labels[row])] += quantized[row]
        if count_stat >= 0:
            histogram[uint64(base + count_stat)] += rows.counts[row]
        n_remaining -= 1
        if n_remaining == 0:
            base, n_remaining = base + n_stats, size
    return n_bins
