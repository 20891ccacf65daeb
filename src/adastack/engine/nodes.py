"""Keeps the tree's nodes: starts the root, applies the best splits, and moves to the next depth."""

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Record, fixed_kernel, helper
from adastack.engine.params import SQUARE_STAT
from adastack.engine.splitting.gains import NO_SPLIT, quantize_gain, rounding_noise, total_weight
from adastack.engine.state import LEAF, ROOT_SLOT, SHARED_SLOT, TreeState

_EPSILON = float(np.finfo(np.float64).eps)
_MIN_LEAF_WEIGHT = 1e-100  # above zero and below any row


@fixed_kernel
def init_root(tree: TreeState, totals: NDArray[np.int64], n_rows: int, seed: int) -> bool:
    """Start a tree whose frontier is its root. Return whether the root can be split.

    totals, n_rows : the sums (n_stats,) over the active rows, and the number of those rows.
    seed : for the tree's random choices.
    """
    settings, root = tree.settings[0], tree.nodes[0]
    settings.seed, settings.next_slot = seed, SHARED_SLOT + 1
    settings.frontier_start, settings.frontier_stop, settings.n_nodes = 0, 1, 1
    for stat in range(totals.size):
        tree.sums[0, stat] = totals[stat]
    root.parent, root.depth, root.slot, root.n_samples = 0, 0, ROOT_SLOT, n_rows
    root.lower_bound, root.upper_bound = -np.inf, np.inf
    _init_leaf(tree, np.int64(0))
    min_weight = settings.min_weight_fraction_leaf * root.weight * (1 - 1e-12)
    settings.min_weight_leaf = max(min_weight, _MIN_LEAF_WEIGHT)
    root.is_open = root.is_built = _can_split(settings, root)
    return root.is_open


@fixed_kernel
def advance_frontier(tree: TreeState) -> bool:
    """Make the newest nodes the frontier, and plan their histograms. Return whether any is open.

    The smaller of two siblings is built from rows. The larger comes by subtraction, in its parent's
    slot. When the pool is full, nodes take turns in the shared slot; their histograms are then
    lost, so both of their children have to be built.
    """
    settings, nodes = tree.settings[0], tree.nodes
    settings.frontier_start, settings.frontier_stop = settings.frontier_stop, settings.n_nodes
    any_open = False
    for node_id in range(settings.frontier_start, settings.frontier_stop, 2):
        left_is_smaller = nodes[node_id].n_samples <= nodes[node_id + 1].n_samples
        small, large = nodes[node_id + 1 - left_is_smaller], nodes[node_id + left_is_smaller]
        small.is_open, large.is_open = _can_split(settings, small), _can_split(settings, large)
        any_open |= small.is_open | large.is_open
        large.slot = nodes[large.parent].slot
        if large.slot == ROOT_SLOT:  # the root's histogram is kept for the next tree
            large.slot = settings.next_slot
            settings.next_slot += 1
        large.is_built = large.is_open and large.slot == SHARED_SLOT
        small.is_built = small.is_open or (large.is_open and not large.is_built)
        small.slot = SHARED_SLOT
        if small.is_built and settings.next_slot < tree.histograms.shape[0]:
            small.slot = settings.next_slot
            settings.next_slot += 1
    return any_open


@helper
def _can_split(settings: Record, node: Record) -> bool:
    """Whether a node has enough rows to be split and, for classification, is impure."""
    min_samples = max(settings.min_samples_split, 2 * settings.min_samples_leaf)
    return node.n_samples >= min_samples and (node.impurity > _EPSILON or not settings.n_classes)


@fixed_kernel
def apply_splits(tree: TreeState, n_threads: int) -> int:
    """Give each open node the best split that any thread found. Return the number of nodes.

    The children's sums come from the split, so no row is read. A monotonic constraint bounds the
    children's values by their midpoint, as in scikit-learn and XGBoost.
    """
    settings, nodes, sums = tree.settings[0], tree.nodes, tree.sums
    for node_id in range(settings.frontier_start, settings.frontier_stop):
        node, offset, thread = nodes[node_id], node_id - settings.frontier_start, 0
        if not node.is_open:
            continue
        for other in range(1, n_threads):
            if tree.splits[other, offset].gain > tree.splits[thread, offset].gain:
                thread = other
        best = tree.splits[thread, offset]
        if best.gain == NO_SPLIT or not (
            settings.n_classes or _has_positive_gain(tree, node_id, best.gain)
        ):
            continue
        node.gain, node.feature, node.cut = best.gain, best.feature, best.cut
        for byte in range(32):
            node.categories[byte] = best.categories[byte]
        left = node.left = settings.n_nodes
        settings.n_nodes += 2
        for stat in range(sums.shape[1]):
            sums[left, stat] = tree.split_sums[thread, offset, stat]
            sums[left + 1, stat] = sums[node_id, stat] - sums[left, stat]
        for child in range(left, left + 2):
            nodes[child].parent, nodes[child].depth = node_id, node.depth + 1
            nodes[child].lower_bound, nodes[child].upper_bound = node.lower_bound, node.upper_bound
            _init_leaf(tree, child)
        left_child, right_child = nodes[left], nodes[left + 1]
        left_is_heavier = left_child.weight > right_child.weight * (1 + 1e-12)
        node.missing_left = best.missing_left if best.saw_missing else left_is_heavier
        direction = tree.monotonic[node.feature]
        if direction:
            middle = (tree.values[left, -1] + tree.values[left + 1, -1]) / 2
            nodes[left + (direction < 0)].upper_bound = middle
            nodes[left + (direction > 0)].lower_bound = middle
    return settings.n_nodes


@helper
def _has_positive_gain(tree: TreeState, node_id: int, gain: int) -> bool:
    """Whether a regression tree's split, with this quantized gain, lowers the penalized loss.

    With no L2 penalty, a split that gains nothing is taken too if the node is impure, as the first
    split of XOR must be.
    """
    settings, sums, scales = tree.settings[0], tree.sums[node_id], tree.scales
    if settings.l2 == 0 and tree.nodes[node_id].impurity > 0:
        return True
    penalty = 0.0  # two leaves pay the L2 penalty twice; this is that cost as a gain
    for stat in range(settings.first_output_stat, settings.stop_output_stat):
        total = sums[stat] * scales[stat]
        penalty += total * total * settings.l2 / (tree.nodes[node_id].weight + settings.l2)
    return gain > quantize_gain(penalty + 2 * rounding_noise(settings, sums, scales))


@helper
def _init_leaf(tree: TreeState, node_id: int) -> None:
    """Make a node a leaf, with the weight, values and impurity that follow from its sums."""
    settings, node = tree.settings[0], tree.nodes[node_id]
    sums, scales, values = tree.sums[node_id], tree.scales, tree.values[node_id]
    node.feature, node.left, node.gain, node.majority_class = LEAF, LEAF, NO_SPLIT, 0
    node.threshold = node.midpoint = 0.0
    node.missing_left = False
    weight = node.weight = total_weight(settings, sums, scales)
    if settings.count_stat >= 0:
        node.n_samples = sums[settings.count_stat]
    first, explained = settings.stop_output_stat - values.size, 0.0
    for output in range(values.size):
        total = sums[first + output] * scales[first + output]
        values[output] = total / (weight + settings.l2)
        explained += (total / weight) * (total / weight)
    if not node.lower_bound <= values[-1] <= node.upper_bound:
        values[-1] = min(max(values[-1], node.lower_bound), node.upper_bound)
        if settings.n_classes:
            values[0] = 1 - values[1]
    if not settings.n_classes:
        # Each row's square was rounded up by less than one step.
        square = (sums[SQUARE_STAT] - node.n_samples) * scales[SQUARE_STAT] / weight
        node.impurity = square - explained if square > explained * (1 + 1e-13) else 0.0
        return
    node.impurity = max(0.0, 1 - explained)
    for output in range(1, values.size):
        if values[output] > values[node.majority_class] + 1e-13:
            node.majority_class = output
        else:  # a tie goes to the first class, also when rounding breaks it
            values[output] = min(values[output], values[node.majority_class])
