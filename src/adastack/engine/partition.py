"""Sends the rows of each split node to its children, and turns the split's cut into a threshold.

As in LightGBM, an array of row indices is kept grouped by node, and a node owns a range of it. Here
it owns two: one of active rows, and one of inactive rows.
"""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import Record, fixed_kernel, helper, inlined
from adastack.engine.binning.data import BinnedData, value_at
from adastack.engine.histograms import buffer_of
from adastack.engine.state import LEAF, RowState, TreeState

ACTIVE, INACTIVE = 0, 1
NOT_SORTED = -1


@fixed_kernel
def partition_rows(
    data: BinnedData, rows: RowState, tree: TreeState, thread: int, n_threads: int
) -> None:
    """Partition the nodes that were split last. Threads divide them by where their rows lie.

    With `is_lazy`, a stump on a sorted feature moves no rows, since `data.order` already lists its
    two sides. `sorted_by` then names that feature.

    thread, n_threads : which share of the nodes to partition, of how many.
    """
    settings, nodes, ranges = tree.settings[0], tree.nodes, rows.ranges
    rows.status[0].sorted_by = NOT_SORTED
    for node_id in range(settings.split_start, settings.split_stop):
        node = nodes[node_id]
        middle = (ranges[node_id, ACTIVE, 0] + ranges[node_id, ACTIVE, 1]) // 2
        if node.feature == LEAF or middle * n_threads // (rows.status[0].n_active + 1) != thread:
            continue
        column, left = data.columns[node.feature], node.left
        missing = int64(data.bin_start[column.first_bin + column.n_bins])
        in_order = column.is_sorted and not data.is_sparse
        in_order &= missing == data.n_rows or not node.missing_left
        if rows.status[0].is_lazy and in_order and rows.status[0].n_active == data.n_rows:
            rows.status[0].sorted_by = node.feature
            _split_range(ranges, node_id, left, int64(ACTIVE), node.cut)
            _set_threshold(data, node, node.cut - 1, node.cut, missing, np.bool_(False))
        else:
            _partition_node(data, rows, node, node_id, missing)
        if not (column.is_sorted or column.is_categorical):
            node.threshold = node.midpoint = data.bin_edge[column.first_bin + node.cut - 1]
        for child in range(left, left + 2):
            if settings.count_stat < 0:
                nodes[child].n_samples = ranges[child, ACTIVE, 1] - ranges[child, ACTIVE, 0]
            if node.depth < settings.node_ids_depth:
                _assign_node(
                    rows.indices, ranges[child, ACTIVE], nodes[child], child, rows.node_ids
                )


@helper
def _split_range(
    ranges: NDArray[np.int64], node_id: int, left: int, kind: int, boundary: int
) -> None:
    """Divide a node's ACTIVE or INACTIVE (`kind`) range between its children at `boundary`."""
    ranges[left, kind, 0], ranges[left, kind, 1] = ranges[node_id, kind, 0], boundary
    ranges[left + 1, kind, 0], ranges[left + 1, kind, 1] = boundary, ranges[node_id, kind, 1]


@inlined
def _partition_node(
    data: BinnedData, rows: RowState, node: Record, node_id: int, missing: int
) -> None:
    """Partition one node's rows and, on a sorted feature, set its threshold.

    missing : the rank of the split feature's missing values.
    """
    column, ranges = data.columns[node.feature], rows.ranges
    source, target = rows.indices[buffer_of(node.depth)], rows.indices[buffer_of(node.depth + 1)]
    ranks = data.ranks[column.first_entry :]
    if data.is_sparse:
        zero = data.bin_start[column.first_bin + column.zero_bin]
        for kind in range(2):
            for position in range(ranges[node_id, kind, 0], ranges[node_id, kind, 1]):
                rows.column_ranks[source[position]] = zero
        for position in range(column.n_entries):
            rows.column_ranks[data.order[column.first_entry + position]] = ranks[position]
        ranks = rows.column_ranks
    for kind in range(2):
        start, stop = ranges[node_id, kind, 0], ranges[node_id, kind, 1]
        row_ids, placed = source[start:stop], target[start:stop]
        if data.small_ranks.size:
            small = data.small_ranks[column.first_entry :]
            n_left, below, above = _partition_indices(row_ids, placed, small, node, column, missing)
        else:
            n_left, below, above = _partition_indices(row_ids, placed, ranks, node, column, missing)
        _split_range(ranges, node_id, node.left, kind, start + n_left)
        if kind == ACTIVE and column.is_sorted:
            has_inactive = ranges[node_id, INACTIVE, 1] > ranges[node_id, INACTIVE, 0]
            _set_threshold(data, node, below, above, missing, has_inactive)


@helper
def _partition_indices(
    source: NDArray[np.uint32],
    target: NDArray[np.uint32],
    ranks: NDArray[np.unsignedinteger],
    node: Record,
    column: Record,
    missing: int,
) -> tuple[int, int, int]:
    """Copy the row indices in `source` to `target`: left rows from the front, right from the back.

    Return the number of left rows and, for a sorted feature, the ranks next to the cut below and
    above it.

    ranks : (n_rows,), of the split feature.
    node, column : the NODE record, and its feature's COLUMN record.
    missing : the rank of missing values.
    """
    cut, bitset = int64(node.cut), node.categories
    low, high = uint64(0), uint64(source.size - 1)
    # As unsigned numbers, ranks below the cut are the furthest from it, and the nearest is largest.
    nearest, furthest = uint64(missing - cut), uint64(0)
    if column.is_categorical:
        for i in range(source.size):
            rank = ranks[source[i]]
            low, high = place_row(target, source[i], bitset[rank >> 3] >> (rank & 7) & 1, low, high)
    elif column.is_sorted or node.missing_left:
        also_left = missing if node.missing_left else -1
        for i in range(source.size):
            rank = int64(ranks[source[i]])
            nearest, furthest = min(nearest, uint64(rank - cut)), max(furthest, uint64(rank - cut))
            low, high = place_row(target, source[i], (rank < cut) | (rank == also_left), low, high)
    else:
        for i in range(source.size):
            low, high = place_row(target, source[i], ranks[source[i]] < cut, low, high)
    return int64(low), cut + int64(furthest), cut + int64(nearest)


@inlined
def place_row(
    target: NDArray[np.uint32], row: int, goes_left: bool, low: int, high: int
) -> tuple[int, int]:
    """Put a row at the front (`low`) or back (`high`) free place of `target`. Return the new two.

    It writes to both and advances one, because a branch here would often be mispredicted.
    """
    target[low] = target[high] = row
    return low + uint64(goes_left), high + uint64(goes_left) - uint64(1)


@fixed_kernel
def assign_leaves(rows: RowState, tree: TreeState) -> None:
    """Set `rows.node_ids` to each row's leaf."""
    for node_id in range(tree.settings[0].n_nodes):
        if tree.nodes[node_id].feature == LEAF:
            for kind in range(2):
                _assign_node(
                    rows.indices,
                    rows.ranges[node_id, kind],
                    tree.nodes[node_id],
                    node_id,
                    rows.node_ids,
                )


@helper
def _assign_node(
    indices: NDArray[np.uint32],
    span: NDArray[np.int64],
    node: Record,
    node_id: int,
    node_ids: NDArray[np.int32],
) -> None:
    """Set `node_ids` (n_rows,) to `node_id` for the rows in `span`, a range of `indices`."""
    row_ids = indices[buffer_of(node.depth)][span[0] : span[1]]
    for i in range(row_ids.size):
        node_ids[row_ids[i]] = node_id


@helper
def _set_threshold(
    data: BinnedData, node: Record, below: int, above: int, missing: int, move_cut: bool
) -> None:
    """Put a node's threshold midway between two neighbouring values of a sorted feature.

    below, above : the sorted positions of the node's nearest active rows on either side of the cut.
    missing : the position at which missing values start.
    move_cut : move the cut to the threshold too, for inactive rows that lie between the two.
    """
    if above >= missing:
        node.threshold = node.midpoint = np.inf
        node.cut = missing
        return
    lower, upper = value_at(data, node.feature, below), value_at(data, node.feature, above)
    node.threshold, node.midpoint = _threshold_between(lower, upper)
    while move_cut and above - below > 1:
        middle = (below + above) // 2
        if value_at(data, node.feature, middle) <= node.threshold:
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
    sklearn_middle = np.float64(np.float32(lower)) / 2 + np.float64(np.float32(upper)) / 2
    last, infinity = np.float32(sklearn_middle), np.float32(np.inf)
    last = np.nextafter(last, -infinity) if last > sklearn_middle else last
    edge = np.float64(last) / 2 + np.float64(np.nextafter(last, infinity)) / 2
    edge = edge if np.float32(edge) == last else np.nextafter(edge, -np.inf)
    return (
        (edge, sklearn_middle)
        if abs(edge - middle) <= (upper / 8 - lower / 8)
        else (middle, middle)
    )
