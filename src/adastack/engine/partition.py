"""Sends the rows of each split node to its children, and turns the split's cut into a threshold.

As in LightGBM, an array of row indices is kept grouped by node, and a node owns a range of it. Here
it owns two in each block of rows (tasks.py): one of active rows, and one of inactive rows.
"""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import Record, fixed_kernel, helper, inlined
from adastack._jit.parallel import Team, for_each_task
from adastack.engine.binning.data import BinnedData, value_at
from adastack.engine.histograms import buffer_of
from adastack.engine.nodes import set_impurity
from adastack.engine.packing import is_packed
from adastack.engine.params import SQUARE_STAT
from adastack.engine.state import ACTIVE, INACTIVE, LEAF, RowState, TreeState, node_ids_fit_bytes

NOT_SORTED = -1
_RANGES_PER_TASK = 64


@fixed_kernel
def partition_rows(team: Team, data: BinnedData, rows: RowState, tree: TreeState) -> None:
    """Partition the nodes that were split last, and complete them and their children.

    Inactive rows go second, since on a sorted feature the active rows settle the threshold.
    """
    settings, n_blocks = tree.settings[0], len(rows.ranges)
    rows.status[0].sorted_by = NOT_SORTED
    if tree.is_binned_regression or not _partition_lazily(data, rows, tree):
        for_each_task(team, n_blocks, _partition_block, (data, rows, tree, int64(ACTIVE)))
    n_nodes = settings.split_stop - settings.split_start
    n_tasks = min(n_blocks, 1 + n_nodes * n_blocks // _RANGES_PER_TASK)
    for_each_task(team, n_tasks, _complete_splits, (data, rows, tree, n_tasks))
    if rows.status[0].n_active < data.n_rows:
        for_each_task(team, n_blocks, _partition_block, (data, rows, tree, int64(INACTIVE)))


@inlined
def _missing_rank(data: BinnedData, column: Record) -> int:
    return int64(data.bin_start[column.first_bin + column.n_bins])


@helper
def _partition_lazily(data: BinnedData, rows: RowState, tree: TreeState) -> bool:
    """With `is_lazy`, a stump on a sorted feature moves no rows. Return whether it is such a one.

    `data.order` already lists its two sides, so each block is given a share of each side there, and
    `sorted_by` names the feature.
    """
    status, root, n_blocks = rows.status[0], tree.nodes[0], len(rows.ranges)
    if not status.is_lazy or root.feature == LEAF or status.n_active < data.n_rows:
        return False
    column = data.columns[root.feature]
    has_missing_left = root.missing_left and _missing_rank(data, column) < data.n_rows
    if data.is_sparse or has_missing_left or not column.is_sorted:
        return False
    status.sorted_by = root.feature
    for block in range(n_blocks):
        nearest = rows.nearest_ranks[block, 0]
        nearest.below, nearest.above = root.cut - 1, root.cut
        for side in range(2):
            start, size = (root.cut, data.n_rows - root.cut) if side else (0, root.cut)
            for end in range(2):
                rows.ranges[block, 1 + side, ACTIVE, end] = start + size * (block + end) // n_blocks
                rows.ranges[block, 1 + side, INACTIVE, end] = 0
    return True


@helper
def _partition_block(
    data: BinnedData, rows: RowState, tree: TreeState, kind: int, block: int
) -> None:
    """Partition a block's ACTIVE or INACTIVE (`kind`) rows of the nodes that were split last."""
    settings, nodes, ranges = tree.settings[0], tree.nodes, rows.ranges[block]
    for node_id in range(settings.split_start, settings.split_stop):
        node = nodes[node_id]
        if node.feature == LEAF:
            continue
        column, left = data.columns[node.feature], node.left
        start, stop = ranges[node_id, kind, 0], ranges[node_id, kind, 1]
        row_ids = rows.indices[buffer_of(node.depth)][start:stop]
        placed = rows.indices[buffer_of(node.depth + 1)][start:stop]
        missing = _missing_rank(data, column)
        if tree.is_binned_regression or data.small_ranks.size:
            small = data.small_ranks[column.first_entry :]
            n_left, below, above = _partition_indices(row_ids, placed, small, node, column, missing)
        else:
            ranks = data.ranks[column.first_entry :]
            if data.is_sparse:
                _densify_ranks(data, column, row_ids, rows.column_ranks)
                ranks = rows.column_ranks
            n_left, below, above = _partition_indices(row_ids, placed, ranks, node, column, missing)
        ranges[left, kind, 0], ranges[left, kind, 1] = start, start + n_left
        ranges[left + 1, kind, 0], ranges[left + 1, kind, 1] = start + n_left, stop
        if kind == INACTIVE:
            continue
        found = rows.nearest_ranks[block, left // 2]
        found.below, found.above = below, above
        for child in range(left, left + 2):
            ranges[child, INACTIVE, 0] = ranges[child, INACTIVE, 1] = 0
            if node.depth < settings.node_ids_depth:
                own = rows, ranges[child, ACTIVE], nodes[child], int64(child)
                _assign_node(rows.node_bytes, *own)
                if not node_ids_fit_bytes(settings):
                    _assign_node(rows.node_ids, *own)


@helper
def _densify_ranks(
    data: BinnedData, column: Record, row_ids: NDArray[np.uint32], ranks: NDArray[np.uint32]
) -> None:
    """Set `ranks` (n_rows + 1,) to a sparse feature's, for the rows in `row_ids` at least."""
    for i in range(row_ids.size):
        ranks[row_ids[i]] = data.bin_start[column.first_bin + column.zero_bin]
    n_entries = column.n_entries if row_ids.size else 0
    for entry in range(column.first_entry, column.first_entry + n_entries):
        ranks[data.order[uint64(entry)]] = data.ranks[uint64(entry)]


@helper
def _complete_splits(
    data: BinnedData, rows: RowState, tree: TreeState, n_tasks: int, task: int
) -> None:
    """Set the thresholds and, if histograms do not count rows, the children's numbers of rows."""
    settings, nodes = tree.settings[0], tree.nodes
    for node_id in range(settings.split_start + task, settings.split_stop, n_tasks):
        node = nodes[node_id]
        if node.feature == LEAF:
            continue
        column, left = data.columns[node.feature], int64(node.left)
        below, above, n_left = -1, _missing_rank(data, column), 0
        for block in range(len(rows.ranges)):
            found, span = rows.nearest_ranks[block, left // 2], rows.ranges[block, left, ACTIVE]
            below, above = max(below, found.below), min(above, found.above)
            n_left += span[1] - span[0]
        if not tree.is_binned_regression and column.is_sorted:
            has_inactive = rows.status[0].n_active < data.n_rows
            _set_threshold(data, node, below, above, _missing_rank(data, column), has_inactive)
        elif not column.is_categorical:
            node.threshold = node.midpoint = data.bin_edge[column.first_bin + node.cut - 1]
        if settings.count_stat < 0:
            nodes[left].n_samples, nodes[left + 1].n_samples = n_left, node.n_samples - n_left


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
    above it: -1 and `missing` if there are none.

    ranks : (n_rows,), of the split feature.
    node, column : the NODE record, and its feature's COLUMN record.
    missing : the rank of missing values.
    """
    cut, bitset, also_left = int64(node.cut), node.categories, missing * node.missing_left
    low, high, below, above, n_placed = uint64(0), uint64(source.size - 1), -1, missing, 0
    if column.is_categorical:
        for i in range(source.size):
            rank = ranks[source[i]]
            low, high = place_row(target, source[i], bitset[rank >> 3] >> (rank & 7) & 1, low, high)
        return int64(low), below, above
    if simd.has_compress() and source.size >= 32:
        # Sixteen rows at a time. Unused lanes land in the free middle, so that must have room.
        n_placed = (source.size - 16) & -16
        under = over = zeros = simd.fill(ranks[0], 16) & 0
        for start in range(0, n_placed, 16):
            own, row_ids = simd.look_up(ranks, 0, source, start, 16), simd.load(source, start, 16)
            under = simd.maximum(under, simd.where(own < cut, own + 1, zeros))
            over = simd.maximum(over, simd.where(own < cut, zeros, (zeros + missing) - own))
            are_left = (own < cut) | (own == also_left)
            simd.store(target, low, simd.compress(are_left, row_ids))
            simd.store(target, int64(high) - 15, simd.reverse(simd.compress(are_left ^ 1, row_ids)))
            low, high = low + uint64(simd.count(are_left)), high - uint64(16 - simd.count(are_left))
        below, above = int64(simd.highest(under)) - 1, missing - int64(simd.highest(over))
    rest = source[n_placed:]
    if column.is_sorted:
        # As unsigned numbers, ranks below the cut are furthest from it, and the nearest is largest.
        nearest, furthest = uint64(above - cut), uint64(below - cut)
        for i in range(rest.size):
            rank = int64(ranks[rest[i]])
            nearest, furthest = min(nearest, uint64(rank - cut)), max(furthest, uint64(rank - cut))
            low, high = place_row(target, rest[i], (rank < cut) | (rank == also_left), low, high)
        below, above = cut + int64(furthest), cut + int64(nearest)
    else:  # ranks are bins, and a shift wraps that of missing values around to 0 if they go left
        shift = (256 - missing) * node.missing_left
        for i in range(rest.size):
            goes_left = np.uint8(ranks[rest[i]] + shift) <= np.uint8(cut + shift - 1)
            low, high = place_row(target, rest[i], goes_left, low, high)
    return int64(low), below, above


@inlined
def place_row(
    target: NDArray[np.uint32], row: int, goes_left: bool, low: int, high: int
) -> tuple[int, int]:
    """Put a row at the front (`low`) or back (`high`) free place of `target`. Return the new two.

    The place is chosen by a mask, because a branch here would often be mispredicted.
    """
    target[high ^ ((low ^ high) & uint64(-int64(goes_left)))] = row
    return low + uint64(goes_left), high + uint64(goes_left) - uint64(1)


@fixed_kernel
def assign_leaves(team: Team, rows: RowState, tree: TreeState) -> None:
    """Set `rows.node_ids` to each row's leaf and, if rows are packed, the nodes' impurities."""
    for_each_task(team, len(rows.ranges), _assign_block, (rows, tree))
    settings, sums = tree.settings[0], tree.sums
    for node_id in range(settings.n_nodes - 1 if is_packed(settings) else -1, -1, -1):
        left, total = tree.nodes[node_id].left, 0
        for block in range(len(rows.ranges) if left == LEAF else 0):
            total += rows.leaf_squares[block, node_id]
        if left != LEAF:
            total = sums[left, SQUARE_STAT] + sums[left + 1, SQUARE_STAT]
        sums[node_id, SQUARE_STAT] = total
        set_impurity(tree, node_id)


@helper
def _assign_block(rows: RowState, tree: TreeState, block: int) -> None:
    totals, node_ids, squares = rows.leaf_squares[block], rows.node_ids, rows.squares
    for node_id in range(tree.settings[0].n_nodes):
        totals[node_id] = 0
        for kind in range(2 if tree.nodes[node_id].feature == LEAF else 0):
            span = rows.ranges[block, node_id, kind]
            _assign_node(node_ids, rows, span, tree.nodes[node_id], node_id)
    if is_packed(tree.settings[0]):
        for row in range(uint64(rows.block_starts[block]), uint64(rows.block_starts[block + 1])):
            totals[uint64(node_ids[row])] += squares[row]


@helper
def _assign_node(
    node_ids: NDArray[np.integer],
    rows: RowState,
    span: NDArray[np.int64],
    node: Record,
    node_id: int,
) -> None:
    """Set `node_ids` to `node_id` for the node's rows in `span`, a range of `rows.indices`."""
    row_ids = rows.indices[buffer_of(node.depth)][span[0] : span[1]]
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
