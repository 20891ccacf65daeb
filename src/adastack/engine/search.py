"""Finds the best split of each open node of a level, among one thread's features."""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import Record, fixed_kernel, helper, inlined
from adastack._jit.random import uniform
from adastack.engine.categories import mark_categories, order_categories
from adastack.engine.gains import (
    HALVING,
    LEFT,
    NO_SPLIT,
    RIGHT,
    UNKNOWN_DRIFT,
    accumulate,
    bound_bins,
    score_edges,
    weight_of,
)
from adastack.engine.histograms import bin_span, list_of, subtract, sum_rows
from adastack.engine.nodes import open_level, open_root, take_splits
from adastack.engine.offers import offer
from adastack.engine.partition import partition_level
from adastack.engine.refine import refine_bin
from adastack.engine.state import FIRST_VALUE_LANE, Growth, Rows, Scratch
from adastack.engine.table import BinnedData

SUM, SEARCH, WHOLE_TREE = 1, 2, 4


@fixed_kernel
def search_level(
    table: BinnedData,
    rows: Rows,
    growth: Growth,
    scratch: Scratch,
    part: int,
    first: int,
    stop: int,
    stages: int,
    seed: int,
) -> int:
    """SUM the level's histograms from `rows`, SEARCH them, or both while each is still in cache.

    With WHOLE_TREE, also take the other steps of `grower.grow`, and return the number of nodes: on
    a small table, going back to Python between the steps would take longer than they do. That is
    not a kernel of its own, which would compile all of this once more.
    """
    settings, nodes, histograms = growth.settings[0], growth.nodes, growth.histograms
    start, end = bin_span(table, first, stop)
    start, end = start * growth.units.size, end * growth.units.size
    if stages & WHOLE_TREE:
        open_root(growth, rows.totals, rows.status[0].n_active, seed)
    while True:
        for turn in range(settings.level_start, settings.level_stop):
            # Siblings are 2k - 1 and 2k. One that is summed goes before one that is subtracted.
            index, sibling = turn, ((turn - 1) ^ 1) + 1
            if turn and not nodes[min(index, sibling)].is_summed:
                index, sibling = sibling, index
            node = nodes[index]
            if node.is_open:
                _draw_features(settings, index, scratch.is_drawn)
            if node.is_summed and stages & SUM:
                # A stump has no children to subtract for, so it needs the drawn features alone.
                needs_all = settings.max_depth > 1 or not stages & SEARCH
                size = _list_wanted(scratch, first, stop, needs_all)
                sum_rows(table, rows, growth, index, first, stop, scratch.wanted[:size])
            if not (node.is_open and stages & SEARCH):
                continue
            if not node.is_summed:
                slots = node.slot, nodes[node.parent].slot, nodes[sibling].slot
                subtract(histograms, slots, start, end)
            drift = UNKNOWN_DRIFT if index else rows.status[0].drift
            if not _search_edges(table, growth, scratch, index, part, first, stop, drift):
                continue
            if settings.n_classes or not _is_flat(rows, index, node.depth):  # or no bound bites
                for hot in range(_list_hot_bins(table, growth, scratch, index, part, first, stop)):
                    refine_bin(table, rows, growth, scratch, index, part, scratch.hot_bins[hot])
        if not stages & WHOLE_TREE:
            break
        take_splits(growth, part + 1)
        partition_level(table, rows, growth, part, part + 1)
        if nodes[settings.level_start].depth + 1 == settings.max_depth or not open_level(growth):
            break
    return settings.n_nodes


@helper
def _draw_features(settings: Record, index: int, is_drawn: NDArray[np.bool_]) -> None:
    """Choose `max_features` features for a node, the same in every thread."""
    wanted, n_features = settings.max_features, is_drawn.size
    for feature in range(n_features if wanted < n_features else 0):
        chance = uniform(settings.seed, 2 * (index * n_features + feature))
        is_drawn[feature] = chance * (n_features - feature) < wanted
        wanted -= is_drawn[feature]


@helper
def _list_wanted(scratch: Scratch, first: int, stop: int, needs_all: bool) -> int:
    size = 0
    for feature in range(first, stop):
        scratch.wanted[size] = feature
        size += needs_all or scratch.is_drawn[feature]
    return size


@helper
def _search_edges(
    table: BinnedData,
    growth: Growth,
    scratch: Scratch,
    index: int,
    part: int,
    first: int,
    stop: int,
    drift: float,
) -> bool:
    """Offer the best edge of each feature, and bound its bins. Return whether any is mixed."""
    settings, sums, units = growth.settings[0], growth.sums[index], growth.units
    place, n_lanes = index - settings.level_start, units.size
    best, best_sums = growth.splits[part, place], growth.split_sums[part, place]
    histogram = growth.histograms[growth.nodes[index].slot]
    prefix, floats, keys, order = scratch.prefix, scratch.floats, scratch.keys[0], scratch.keys[2]
    best.key, any_mixed = NO_SPLIT, False
    for feature in range(first, stop):
        if not scratch.is_drawn[feature]:
            continue
        column = table.columns[feature]
        bins, n_bins = histogram[column.first_bin * n_lanes :], column.n_bins
        missing = bins[n_bins * n_lanes : (n_bins + 1) * n_lanes]
        has_missing = weight_of(settings, missing, units) > 0
        if n_bins + has_missing < 2:
            continue
        if column.is_categorical:
            ordered = scratch.tallies[0]
            n_bins = order_categories(
                settings, sums, units, bins, n_bins + 1, best.key, floats, order, ordered
            )
            bins, has_missing = ordered, False
        for side in range(1 + has_missing if n_bins else 0):
            accumulate(prefix, missing if side else scratch.before[0], bins, n_bins)
            direction = int64(growth.monotonic[feature])
            key = score_edges(settings, sums, units, prefix, n_bins + 1, direction, floats, keys)
            for edge in range(n_bins + 1 if side else 0):  # missing values go alone to the right
                if floats[LEFT, edge] > floats[LEFT, 0]:
                    break
                keys[edge] = NO_SPLIT
            edge = 0
            if settings.random_thresholds and key >= max(best.key, 0):
                draw = 2 * (index * table.columns.size + feature) + 1
                edge = _random_edge(settings, keys, n_bins + 1, key, draw)
            elif key >= max(best.key, 0):
                edge = _best_edge(keys, n_bins + 1)
            if edge:
                cut = edge if column.is_categorical else table.bin_start[column.first_bin + edge]
                if offer(best, best_sums, keys[edge], feature, side == 1, cut, prefix, edge):
                    best.saw_missing = has_missing
                    if column.is_categorical:
                        left_is_heavier = floats[LEFT, edge] > floats[RIGHT, edge] * (1 + 1e-12)
                        mark_categories(best, order, n_bins, column.n_bins, left_is_heavier)
            if column.has_mixed_bins and not settings.random_thresholds:
                bounds = scratch.bounds[side][column.first_bin :]
                wander = scratch.wander[column.first_bin :]
                bound_bins(settings, sums, units, prefix, n_bins, floats, bounds, wander, drift)
                any_mixed = True
    return any_mixed


@helper
def _best_edge(keys: NDArray[np.int64], size: int) -> int:
    """The first of the best edges. Edge 0 is never allowed, so it stands for none."""
    best = NO_SPLIT
    for j in range(size):
        best = max(best, keys[j] << 9 | 511 - j)
    return 511 - (best & 511) if best >= 0 else 0


@helper
def _random_edge(settings: Record, keys: NDArray[np.int64], size: int, best: int, draw: int) -> int:
    """Any allowed edge or, with slack, any that reaches a random floor, which becomes its key."""
    floor, n_allowed, chance = 0, 0, uniform(settings.seed, draw)
    if settings.random_strength:
        floor = max(
            0, best - int(settings.random_strength * HALVING * uniform(~settings.seed, draw))
        )
    for j in range(size):
        n_allowed += keys[j] >= floor
    edge, skips = 0, int(chance * n_allowed) + (n_allowed > 0)
    while skips:
        edge += 1
        skips -= keys[uint64(edge)] >= floor
    if settings.random_strength:
        keys[edge] = floor
    return edge


@helper
def _list_hot_bins(
    table: BinnedData,
    growth: Growth,
    scratch: Scratch,
    index: int,
    part: int,
    first: int,
    stop: int,
) -> int:
    """List the bins whose bound reaches the best split so far, and count them."""
    settings, node, n_lanes = growth.settings[0], growth.nodes[index], growth.units.size
    # Threads tell each other of their best through the node. A lost write only costs time.
    floor = node.key = max(growth.splits[part, index - settings.level_start].key, node.key)
    histogram, count = growth.histograms[node.slot], 0
    for feature in range(first, stop):
        column = table.columns[feature]
        if not (column.has_mixed_bins and scratch.is_drawn[feature]):
            continue
        end = column.first_bin + column.n_bins
        has_missing = weight_of(settings, histogram[end * n_lanes :], growth.units) > 0
        for side in range(1 + has_missing):
            bounds = scratch.bounds[side]
            for code in range(column.first_bin, end):
                if bounds[uint64(code)] >= max(floor, 0) and table.bin_is_mixed[code]:
                    hot = scratch.hot_bins[count]
                    hot.feature, hot.code, hot.bound = feature, code, bounds[code]
                    hot.missing_left, hot.saw_missing = side, has_missing
                    count += 1
    return count


@inlined
def _is_flat(rows: Rows, index: int, depth: int) -> bool:
    """Whether all rows of a node have one target, as far as fixed point can tell."""
    listed, amounts, n_lanes = rows.lists[list_of(depth)], rows.amounts, rows.totals.size
    one = listed[rows.spans[index, 0, 0]] * n_lanes
    for position in range(rows.spans[index, 0, 0], rows.spans[index, 0, 1]):
        other = listed[position] * n_lanes
        for lane in range(FIRST_VALUE_LANE, n_lanes):
            a = np.float64(amounts[one + lane]) * amounts[other]
            b = np.float64(amounts[other + lane]) * amounts[one]
            rounding = amounts[one] + amounts[other] + 1e-15 * abs(a)
            if abs(a - b) > rounding + abs(amounts[one + lane]) + abs(amounts[other + lane]):
                return False
    return True
