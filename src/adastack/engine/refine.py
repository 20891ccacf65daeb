"""Finds the exact best split inside the few bins whose bound leaves room for one.

A bin's rows are summed in blocks, which are bounded as bins are. Only the blocks that survive are
scored row by row.

The plain bound allows for a bin's rows coming sorted by class, which they hardly ever do. So once a
bin of the root has been summed, its *wander* is kept: how far any class's running share of its
weight in the bin gets from an even rise. Multiplying some weights by `f` moves such a share by at
most `log(f) / 4`, and `Rows.status` adds that up as *drift*. Under SAMME the much tighter bound
then holds for many rounds.
"""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import Record, helper, inlined
from adastack._jit.intrinsics import add_four, prefetch
from adastack.engine.gains import UNKNOWN_DRIFT, accumulate, bound_bins, score_edges
from adastack.engine.offers import offer
from adastack.engine.state import Growth, Rows, Scratch
from adastack.engine.table import BinnedData, rank_at

_MAX_BLOCKS = 256
_MIN_BLOCK = 24
_AHEAD = 64


@inlined
def refine_bin(
    table: BinnedData,
    rows: Rows,
    growth: Growth,
    scratch: Scratch,
    index: int,
    part: int,
    hot: Record,
) -> None:
    """Offer the splits inside one bin."""
    feature, code, missing_left = int64(hot.feature), hot.code, hot.missing_left
    settings, node, column = growth.settings[0], growth.nodes[index], table.columns[feature]
    sums, units, n_lanes = growth.sums[index], growth.units, growth.units.size
    place = index - settings.level_start
    best, best_sums = growth.splits[part, place], growth.split_sums[part, place]
    prefix, floats, keys, bounds = scratch.prefix, scratch.floats, scratch.keys[0], scratch.keys[1]
    blocks, singles, before = scratch.tallies[0], scratch.tallies[1], scratch.before[1]

    if hot.bound < max(best.key, node.key):
        return
    order, members = table.order[column.first_entry :], scratch.members
    start, stop = table.bin_start[code], table.bin_start[code + 1]
    n_members = _find_members(rows, order, int64(start), int64(stop), index, members)
    if n_members < 2:
        return
    histogram = growth.histograms[node.slot]
    for lane in range(n_lanes):
        total = histogram[(column.first_bin + column.n_bins) * n_lanes + lane] * missing_left
        for passed in range(column.first_bin, code):
            total += histogram[uint64(passed * n_lanes + lane)]
        before[lane] = total
    size, n_blocks, direction = n_members, 1, int64(growth.monotonic[feature])
    bounds[0] = np.iinfo(np.int64).max
    if n_members > 3 * _MIN_BLOCK:
        size = max(_MIN_BLOCK, n_members // _MAX_BLOCKS + 1)
        n_blocks = _tally(settings, rows, order, members[:n_members], size, blocks)
        accumulate(prefix, before, blocks, n_blocks)
        score_edges(settings, sums, units, prefix, n_blocks + 1, direction, floats, keys)
        bound_bins(
            settings, sums, units, prefix, n_blocks, floats, bounds, scratch.wander, UNKNOWN_DRIFT
        )
        if index == 0 and settings.n_classes:
            wander = _wander(prefix, settings.n_classes, n_blocks, n_members)
            scratch.wander[code] = wander - rows.status[0].drift

    for block in range(n_blocks):
        if bounds[block] < max(best.key, node.key, 0):
            for lane in range(n_lanes):
                before[lane] += blocks[block * n_lanes + lane]
            continue
        end = min((block + 1) * size, n_members)
        for top in range(block * size, end, _MAX_BLOCKS):
            chunk = members[top : min(top + _MAX_BLOCKS, end)]
            _tally(settings, rows, order, chunk, int64(1), singles)
            accumulate(prefix, before, singles, chunk.size)
            for lane in range(n_lanes):
                before[lane] = prefix[lane, chunk.size]
            key = score_edges(settings, sums, units, prefix, chunk.size, direction, floats, keys)
            for edge in range(top == 0, chunk.size if key >= max(best.key, 0) else 0):
                if keys[edge] < max(best.key, 0):
                    continue
                cut = rank_at(table, column.first_entry, members[top + edge])
                if cut <= members[top + edge - 1]:
                    continue  # the rows on both sides share a value
                if offer(best, best_sums, keys[edge], feature, missing_left, cut, prefix, edge):
                    best.saw_missing, node.key = hot.saw_missing, max(node.key, best.key)


@helper
def _wander(prefix: NDArray[np.int64], n_classes: int, n_blocks: int, n_rows: int) -> float:
    furthest = 0.0
    for label in range(n_classes):
        sums = prefix[label]
        total = sums[n_blocks] - sums[0]
        rounding = 1e-6 + 4 * n_rows / total  # of each row's weight to a whole unit, then and later
        for j in range(n_blocks if total else 0):
            even = (j + 0.5) / n_blocks
            behind, ahead = (
                even - (sums[j] - sums[0]) / total,
                (sums[j + 1] - sums[0]) / total - even,
            )
            furthest = max(furthest, max(behind, ahead) + rounding)
    return furthest


@inlined
def _find_members(
    rows: Rows,
    order: NDArray[np.uint32],
    start: int,
    stop: int,
    index: int,
    members: NDArray[np.uint32],
) -> int:
    """List the positions from `start` to `stop` whose rows are active in a node."""
    node_of, amounts, count = rows.node_of, rows.amounts, uint64(0)
    for position in range(start, stop):
        members[count] = position
        count += uint64(index == 0 or node_of[order[uint64(position)]] == index)
    if rows.status[0].n_active < node_of.size:
        stride, n_listed, count = uint64(amounts.size // node_of.size), int64(count), uint64(0)
        for i in range(n_listed):
            members[count] = members[i]
            count += uint64(amounts[uint64(order[members[i]]) * stride] > 0)
    return int64(count)


@helper
def _tally(
    settings: Record,
    rows: Rows,
    order: NDArray[np.uint32],
    members: NDArray[np.uint32],
    size: int,
    histogram: NDArray[np.int64],
) -> int:
    """Sum each `size` members into a bin of `histogram`. Return the number of bins."""
    amounts, labels, n_lanes = rows.amounts, rows.labels, rows.totals.size
    n_bins, count_lane = (members.size + size - 1) // size, settings.count_lane
    is_class = settings.n_classes > 0
    stride = uint64(1 if is_class else n_lanes)
    for cell in range(n_bins * n_lanes):
        histogram[cell] = 0
    base, room = uint64(0), size
    for i in range(members.size):
        coming = uint64(order[members[uint64(min(i + _AHEAD, members.size - 1))]])
        prefetch(amounts, coming * stride)
        row = uint64(order[members[i]])
        if is_class:
            prefetch(labels, coming)
            histogram[base + uint64(labels[row])] += amounts[row]
            if count_lane >= 0:
                histogram[base + uint64(count_lane)] += rows.counts[row]
        else:
            for group in range(n_lanes >> 2):
                lane = uint64(4 * group)
                add_four(histogram, base + lane, amounts, row * stride + lane)
        room -= 1
        if room == 0:
            base, room = base + uint64(n_lanes), size
    return n_bins
