"""SAMME's weight update, done incrementally instead of by a pass over all rows.

A round multiplies the weights of misclassified rows by one factor. Take the class that most rows
are predicted as: in the leaves that predict it, that factor applies to exactly the rows of all
other classes. Changing those classes' fixed-point scales updates all these rows at no cost. Only
the rows in the remaining leaves are touched, and their changes are added to the root's histogram.
"""

import math

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel, helper, inlined
from adastack._jit.intrinsics import prefetch
from adastack._jit.parallel import Team, for_each_task
from adastack.engine.binning.data import BinnedData
from adastack.engine.histograms import buffer_of
from adastack.engine.partition import NOT_SORTED
from adastack.engine.quantization import quantize_weight
from adastack.engine.state import ACTIVE, LEAF, REBUILD, RowState, TreeState

_MAX_SCALE = 2.0**-53  # with a coarser scale, weights that total 1 would lose precision
_LARGEST_SUM = 2.0**62  # int64 overflows at twice this
_PREFETCH_DISTANCE = 48


@fixed_kernel
def misclassified_share(tree: TreeState) -> float:
    """The share of the weight that is not in its leaf's majority class."""
    settings, wrong = tree.settings[0], 0.0
    for node_id in range(settings.n_nodes):
        node = tree.nodes[node_id]
        for label in range(settings.n_classes if node.feature == LEAF else 0):
            wrong += tree.sums[node_id, label] * tree.scales[label] * (label != node.majority_class)
    return wrong / tree.nodes[0].weight


@fixed_kernel
def rescale_classes(tree: TreeState, factor: float, normalizer: float) -> int:
    """Update the class scales. Return the class that most rows are predicted as.

    Return REBUILD, with nothing changed, if a sum would overflow or lose precision.

    factor : multiplies the weights of misclassified rows.
    normalizer : multiplies all weights, so that they total 1 again.
    """
    settings, nodes, scales = tree.settings[0], tree.nodes, tree.scales
    common_class, most = 0, 0
    for label in range(settings.n_classes):
        size = 0
        for node_id in range(settings.n_nodes):
            if nodes[node_id].feature == LEAF and nodes[node_id].majority_class == label:
                size += nodes[node_id].n_samples
        if size > most:
            common_class, most = label, size
    correct_factor = normalizer / nodes[0].weight  # the root's weight is 1 but for rounding
    for label in range(settings.n_classes):
        scale = scales[label] * correct_factor * (1.0 if label == common_class else factor)
        total = 0.0
        for node_id in range(settings.n_nodes):
            if nodes[node_id].feature == LEAF:
                total += tree.sums[node_id, label] * _relative_factor(
                    label, nodes[node_id].majority_class, common_class, factor
                )
        if not (total < _LARGEST_SUM and scale < _MAX_SCALE):
            return REBUILD
    for label in range(settings.n_classes):
        scales[label] *= correct_factor * (1.0 if label == common_class else factor)
    return common_class


@inlined
def _relative_factor(label: int, majority_class: int, common_class: int, factor: float) -> float:
    """The factor for a row of class `label` in a leaf, divided by that of its class's scale."""
    return (1.0 if label == majority_class else factor) / (1.0 if label == common_class else factor)


@fixed_kernel
def reweight_rows(
    team: Team,
    data: BinnedData,
    rows: RowState,
    tree: TreeState,
    weights: NDArray[np.float64],
    common_class: int,
    factor: float,
) -> None:
    """Update the rows in the leaves that do not predict `common_class`, and record the changes.

    weights : (n_rows,), each measured in its class's scale; updated in place.
    common_class, factor : the result and the argument of `rescale_classes`.
    """
    status, n_blocks, count = rows.status[0], len(rows.ranges), 0
    for_each_task(
        team, n_blocks, _reweight_block, (data, rows, tree, weights, common_class, factor)
    )
    for block in range(n_blocks):
        count += rows.pending_ranges[block, 1] - rows.pending_ranges[block, 0]
        for stat in range(rows.totals.size):
            rows.totals[stat] += rows.block_totals[block, stat]
            rows.weighted_totals[stat] += rows.block_weighted_totals[block, stat]
    status.ks_margin += math.log(factor) / 4
    status.n_pending = count if tree.nodes[0].is_built else REBUILD


@helper
def _reweight_block(
    data: BinnedData,
    rows: RowState,
    tree: TreeState,
    weights: NDArray[np.float64],
    common_class: int,
    factor: float,
    block: int,
) -> None:
    """`reweight_rows` for one block, whose totals become the changes to those of all rows."""
    status, quantized, labels = rows.status[0], rows.quantized, rows.labels
    totals, weighted_totals = rows.block_totals[block], rows.block_weighted_totals[block]
    for stat in range(rows.totals.size):
        totals[stat] = weighted_totals[stat] = 0
    pending_rows, pending_deltas = rows.pending_rows, rows.pending_deltas
    # A block's share of a lazy stump's side can be one row more than the block has.
    count = uint64(rows.block_starts[block] + block)
    rows.pending_ranges[block, 0] = count
    for node_id in range(tree.settings[0].n_nodes):
        node = tree.nodes[node_id]
        if node.feature != LEAF or node.majority_class == common_class:
            continue
        row_ids = rows.indices[buffer_of(node.depth)]
        if status.sorted_by != NOT_SORTED:
            row_ids = data.order[data.columns[status.sorted_by].first_entry :]
        row_ids = row_ids[
            rows.ranges[block, node_id, ACTIVE, 0] : rows.ranges[block, node_id, ACTIVE, 1]
        ]
        majority_class, majority_change, common_change = node.majority_class, 0, 0
        majority_squares, common_squares = 0.0, 0.0
        for i in range(row_ids.size):
            upcoming = uint64(row_ids[uint64(min(i + _PREFETCH_DISTANCE, row_ids.size - 1))])
            prefetch(labels, upcoming)
            prefetch(weights, upcoming)
            prefetch(quantized, upcoming)
            row = row_ids[i]
            is_majority, is_common = labels[row] == majority_class, labels[row] == common_class
            weights[row] *= (factor if is_common else 1.0) * (1 / factor if is_majority else 1.0)
            change = quantize_weight(weights[row], 1.0) - quantized[row]
            square_change = np.float64(change) * (2.0 * quantized[row] + change)
            quantized[row] += change
            pending_rows[count], pending_deltas[count] = row, change
            count += uint64(change != 0)
            majority_change += change * is_majority
            common_change += change * is_common
            majority_squares += square_change * is_majority
            common_squares += square_change * is_common
        totals[majority_class] += majority_change
        totals[common_class] += common_change
        weighted_totals[majority_class] += majority_squares
        weighted_totals[common_class] += common_squares
    rows.pending_ranges[block, 1] = count
