"""Sends the rows of each split node to its children, and settles the split's threshold."""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import Record, fixed_kernel, helper, inlined
from adastack.engine.histograms import list_of
from adastack.engine.state import LEAF, Growth, Rows
from adastack.engine.table import BinnedData, value_at

ACTIVE, PASSIVE = 0, 1
NOT_SORTED = -1


@fixed_kernel
def partition_level(table: BinnedData, rows: Rows, growth: Growth, part: int, n_parts: int) -> None:
    """Partition this thread's share of the level's nodes.

    Where `Rows.status` allows it, a stump on a sorted column is left alone, since `order` already
    lists the rows of its two sides. The status then says so.
    """
    settings, nodes, spans = growth.settings[0], growth.nodes, rows.spans
    rows.status[0].sorted_by = NOT_SORTED
    for index in range(settings.level_start, settings.level_stop):
        node = nodes[index]
        middle = (spans[index, ACTIVE, 0] + spans[index, ACTIVE, 1]) // 2
        if node.feature == LEAF or middle * n_parts // (rows.status[0].n_active + 1) != part:
            continue
        column, left = table.columns[node.feature], node.left
        missing = int64(table.bin_start[column.first_bin + column.n_bins])
        in_order = column.is_sorted and not table.is_sparse
        in_order &= missing == table.n_rows or not node.missing_left
        if rows.status[0].may_skip and in_order and rows.status[0].n_active == table.n_rows:
            rows.status[0].sorted_by = node.feature
            _divide(spans, index, left, int64(ACTIVE), node.cut)
            _place_threshold(table, node, node.cut - 1, node.cut, missing, np.bool_(False))
        else:
            _partition(table, rows, node, index, missing)
        if not (column.is_sorted or column.is_categorical):
            node.threshold = node.midpoint = table.bin_edge[column.first_bin + node.cut - 1]
        for child in range(left, left + 2):
            if settings.count_lane < 0:
                nodes[child].n_samples = spans[child, ACTIVE, 1] - spans[child, ACTIVE, 0]
            if node.depth < settings.labelled_depth:
                _label(rows.lists, spans[child, ACTIVE], nodes[child], child, rows.node_of)


@helper
def _divide(spans: NDArray[np.int64], index: int, left: int, kind: int, boundary: int) -> None:
    spans[left, kind, 0], spans[left, kind, 1] = spans[index, kind, 0], boundary
    spans[left + 1, kind, 0], spans[left + 1, kind, 1] = boundary, spans[index, kind, 1]


@inlined
def _partition(table: BinnedData, rows: Rows, node: Record, index: int, missing: int) -> None:
    column, spans = table.columns[node.feature], rows.spans
    source, target = rows.lists[list_of(node.depth)], rows.lists[list_of(node.depth + 1)]
    ranks = table.ranks[column.first_entry :]
    if table.is_sparse:
        zero = table.bin_start[column.first_bin + column.zero_bin]
        for kind in range(2):
            for position in range(spans[index, kind, 0], spans[index, kind, 1]):
                rows.column_ranks[source[position]] = zero
        for position in range(column.n_entries):
            rows.column_ranks[table.order[column.first_entry + position]] = ranks[position]
        ranks = rows.column_ranks
    for kind in range(2):
        start, stop = spans[index, kind, 0], spans[index, kind, 1]
        listed, placed = source[start:stop], target[start:stop]
        if table.small_ranks.size:
            small = table.small_ranks[column.first_entry :]
            n_left, below, above = _route(listed, placed, small, node, column, missing)
        else:
            n_left, below, above = _route(listed, placed, ranks, node, column, missing)
        _divide(spans, index, node.left, kind, start + n_left)
        if kind == ACTIVE and column.is_sorted:
            has_passive = spans[index, PASSIVE, 1] > spans[index, PASSIVE, 0]
            _place_threshold(table, node, below, above, missing, has_passive)


@helper
def _route(
    source: NDArray[np.uint32],
    target: NDArray[np.uint32],
    ranks: NDArray[np.unsignedinteger],
    node: Record,
    column: Record,
    missing: int,
) -> tuple[int, int, int]:
    """Fill `target` from both ends, without a branch.

    Return the size of the left side, and the ranks next to the cut on either side of it.
    """
    cut, marks = int64(node.cut), node.categories
    low, high = uint64(0), uint64(source.size - 1)
    # As unsigned numbers, ranks below the cut are the furthest from it, and the nearest is largest.
    nearest, furthest = uint64(missing - cut), uint64(0)
    if column.is_categorical:
        for i in range(source.size):
            rank = ranks[source[i]]
            low, high = place(target, source[i], marks[rank >> 3] >> (rank & 7) & 1, low, high)
    elif column.is_sorted or node.missing_left:
        also_left = missing if node.missing_left else -1
        for i in range(source.size):
            rank = int64(ranks[source[i]])
            nearest, furthest = min(nearest, uint64(rank - cut)), max(furthest, uint64(rank - cut))
            low, high = place(target, source[i], (rank < cut) | (rank == also_left), low, high)
    else:
        for i in range(source.size):
            low, high = place(target, source[i], ranks[source[i]] < cut, low, high)
    return int64(low), cut + int64(furthest), cut + int64(nearest)


@inlined
def place(
    target: NDArray[np.uint32], row: int, goes_left: bool, low: int, high: int
) -> tuple[int, int]:
    """Put a row at the next free place from one end of `target`, and return those places."""
    target[low] = target[high] = row
    return low + uint64(goes_left), high + uint64(goes_left) - uint64(1)


@fixed_kernel
def label_leaves(rows: Rows, growth: Growth) -> None:
    """Set `Rows.node_of` to each row's leaf."""
    for index in range(growth.settings[0].n_nodes):
        if growth.nodes[index].feature == LEAF:
            for kind in range(2):
                _label(
                    rows.lists, rows.spans[index, kind], growth.nodes[index], index, rows.node_of
                )


@helper
def _label(
    lists: NDArray[np.uint32],
    span: NDArray[np.int64],
    node: Record,
    index: int,
    node_of: NDArray[np.int32],
) -> None:
    listed = lists[list_of(node.depth)][span[0] : span[1]]
    for i in range(listed.size):
        node_of[listed[i]] = index


@helper
def _place_threshold(
    table: BinnedData, node: Record, below: int, above: int, missing: int, move_cut: bool
) -> None:
    """Put the threshold midway between two positions of a sorted column.

    With `move_cut`, the cut moves there too, for passive rows that lie between the two.
    """
    if above >= missing:
        node.threshold = node.midpoint = np.inf
        node.cut = missing
        return
    lower, upper = value_at(table, node.feature, below), value_at(table, node.feature, above)
    node.threshold, node.midpoint = _threshold_between(lower, upper)
    while move_cut and above - below > 1:
        middle = (below + above) // 2
        if value_at(table, node.feature, middle) <= node.threshold:
            below = middle
        else:
            above = middle
    node.cut = above


@helper
def _threshold_between(lower: float, upper: float) -> tuple[float, float]:
    """The threshold to compare with, and the midpoint to show.

    scikit-learn rounds values to float32, which decides the side of a new value such as 0.2 between
    0.1 and 0.3. Where float32 is fine enough, the threshold is the last float64 that it sends left.
    """
    middle = lower / 2 + upper / 2
    middle = middle if lower <= middle < upper else lower
    theirs = np.float64(np.float32(lower)) / 2 + np.float64(np.float32(upper)) / 2
    last, infinity = np.float32(theirs), np.float32(np.inf)
    last = np.nextafter(last, -infinity) if last > theirs else last
    edge = np.float64(last) / 2 + np.float64(np.nextafter(last, infinity)) / 2
    edge = edge if np.float32(edge) == last else np.nextafter(edge, -np.inf)
    return (edge, theirs) if abs(edge - middle) <= (upper / 8 - lower / 8) else (middle, middle)
