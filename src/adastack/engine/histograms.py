"""Histograms of a node's rows, over a range of features."""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import Records, helper, inlined
from adastack._jit.intrinsics import add_four, prefetch
from adastack.engine.state import REBUILD, ROOT_SLOT, Growth, Rows
from adastack.engine.table import BinnedData

_AHEAD = 24
_NO_LANE = -1


@inlined
def list_of(depth: int) -> int:
    """Which of `Rows.lists` holds the rows of the nodes at this depth."""
    return 2 - depth % 2 if depth else 0


@inlined
def bin_span(table: BinnedData, first: int, stop: int) -> tuple[int, int]:
    last = table.columns[stop - 1]
    return table.columns[first].first_bin, last.first_bin + last.n_bins + 1


@helper
def sum_rows(
    table: BinnedData,
    rows: Rows,
    growth: Growth,
    index: int,
    first: int,
    stop: int,
    wanted: NDArray[np.uint32],
) -> None:
    """Bring a node's histogram up to date for the features from `first` to `stop`.

    A tree of values on a dense table sums only the `wanted` ones among them.
    """
    settings, node, n_lanes = growth.settings[0], growth.nodes[index], growth.units.size
    histogram = growth.histograms[node.slot]
    n_pending = rows.status[0].n_pending if node.slot == ROOT_SLOT else REBUILD
    is_update = n_pending != REBUILD
    if is_update:
        listed, amounts = rows.pending_rows[:n_pending], rows.pending_amounts
    else:
        listed = rows.lists[list_of(node.depth)][rows.spans[index, 0, 0] : rows.spans[index, 0, 1]]
        amounts = rows.amounts
        start, end = bin_span(table, first, stop)
        for cell in range(start * n_lanes, end * n_lanes):
            histogram[uint64(cell)] = 0

    if not settings.n_classes:
        _add_values(table, histogram, n_lanes, listed, amounts, first, stop, wanted)
    else:
        labels, lane = rows.labels, int64(_NO_LANE)
        for _ in range(1 + (settings.count_lane >= 0 and not is_update)):
            _add_weights(
                table, histogram, n_lanes, listed, amounts, is_update, labels, lane, first, stop
            )
            amounts, lane = rows.counts, settings.count_lane
    if table.is_sparse:
        _fill_zero_bins(table.columns[first:stop], histogram, growth.sums[index])


@inlined
def _entries_of(table: BinnedData, row: int, start: int, end: int) -> tuple[int, int]:
    """The part of `row_bins` with a sparse row's bins from `start` to `end`."""
    low, high = table.row_start[row], table.row_start[row + 1]
    while low < high and table.row_bins[low] < start:
        low += 1
    while low < high and table.row_bins[high - 1] >= end:
        high -= 1
    return uint64(low), uint64(high)


@inlined
def _add_weights(
    table: BinnedData,
    histogram: NDArray[np.int64],
    n_lanes: int,
    listed: NDArray[np.uint32],
    amounts: NDArray[np.int64],
    by_position: bool,
    labels: NDArray[np.uint16],
    fixed_lane: int,
    first: int,
    stop: int,
) -> None:
    """Add one amount a row, to the lane of its class unless `fixed_lane` names another."""
    codes, columns, lanes = table.codes, table.columns[first:stop], uint64(n_lanes)
    width, offset = uint64(table.columns.size), uint64(first)
    start, end = bin_span(table, first, stop)
    for i in range(listed.size):
        row = uint64(listed[i])
        amount = amounts[uint64(i) if by_position else row]
        lane = uint64(labels[row]) if fixed_lane == _NO_LANE else uint64(fixed_lane)
        if table.is_sparse:
            low, high = _entries_of(table, listed[i], start, end)
            for entry in range(low, high):
                histogram[uint64(table.row_bins[entry]) * lanes + lane] += amount
            continue
        coming = uint64(listed[uint64(min(i + _AHEAD, listed.size - 1))])
        prefetch(codes, coming * width + offset)
        prefetch(codes, coming * width + uint64(stop - 1))
        prefetch(labels, coming)
        base = row * width + offset
        for j in range(columns.size):
            code = uint64(columns[j].first_bin) + uint64(codes[base + uint64(j)])
            histogram[code * lanes + lane] += amount


@inlined
def _add_values(
    table: BinnedData,
    histogram: NDArray[np.int64],
    n_lanes: int,
    listed: NDArray[np.uint32],
    amounts: NDArray[np.int64],
    first: int,
    stop: int,
    wanted: NDArray[np.uint32],
) -> None:
    """Add all lanes of each row, four at a time."""
    codes, columns, lanes = table.codes, table.columns[first:stop], uint64(n_lanes)
    width, offset = uint64(table.columns.size), uint64(first)
    start, end = bin_span(table, first, stop)
    for i in range(listed.size):
        row = uint64(listed[i])
        coming = uint64(listed[uint64(min(i + _AHEAD, listed.size - 1))])
        prefetch(codes, coming * width + offset)
        prefetch(amounts, coming * lanes)
        base = row * width
        for group in range(n_lanes >> 2):
            lane = uint64(4 * group)
            source = row * lanes + lane
            if table.is_sparse:
                low, high = _entries_of(table, listed[i], start, end)
                for entry in range(low, high):
                    add_four(
                        histogram, uint64(table.row_bins[entry]) * lanes + lane, amounts, source
                    )
                continue
            if wanted.size == columns.size:  # all of them, with one look-up fewer for each
                for j in range(columns.size):
                    code = uint64(columns[j].first_bin) + uint64(codes[base + offset + uint64(j)])
                    add_four(histogram, code * lanes + lane, amounts, source)
                continue
            for j in range(wanted.size):
                code = uint64(table.columns[wanted[j]].first_bin) + uint64(codes[base + wanted[j]])
                add_four(histogram, code * lanes + lane, amounts, source)


@helper
def _fill_zero_bins(
    columns: Records, histogram: NDArray[np.int64], sums: NDArray[np.int64]
) -> None:
    """A sparse column's zeros hold whatever its entries do not."""
    n_lanes = sums.size
    for j in range(columns.size):
        column = columns[j]
        for lane in range(n_lanes):
            rest = sums[lane]
            for code in range(column.first_bin, column.first_bin + column.n_bins + 1):
                rest -= histogram[code * n_lanes + lane]
            histogram[(column.first_bin + column.zero_bin) * n_lanes + lane] += rest


@helper
def subtract(
    histograms: NDArray[np.int64], slots: tuple[int, int, int], start: int, stop: int
) -> None:
    """Set a part of the first slot to the second less the third."""
    result, sibling = histograms[slots[0]][start:], histograms[slots[2]][start:]
    if slots[0] == slots[1]:  # a loop of its own, as overlapping arrays would not be vectorised
        for cell in range(stop - start):
            result[cell] -= sibling[cell]
    else:
        parent = histograms[slots[1]][start:]
        for cell in range(stop - start):
            result[cell] = parent[cell] - sibling[cell]
