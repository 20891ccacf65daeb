"""Keeps the tree's nodes: starts the root, applies the best splits, and moves the frontier on."""

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Record, fixed_kernel, helper, inlined
from adastack.engine.leaf_queue import EMPTY, set_priority
from adastack.engine.packing import is_packed, least_square, sum_squares
from adastack.engine.params import SQUARE_STAT
from adastack.engine.splitting.gains import (
    NO_SPLIT,
    dequantize_gain,
    quantize_gain,
    rounding_noise,
    total_weight,
)
from adastack.engine.state import LEAF, ROOT_SLOT, SHARED_SLOT, RowState, TreeState

_EPSILON = float(np.finfo(np.float64).eps)
_MIN_LEAF_WEIGHT = 1e-100  # above zero and below any row


@fixed_kernel
def init_root(tree: TreeState, totals: NDArray[np.int64], n_rows: int, seed: int) -> bool:
    """Start a tree whose frontier is its root. Return whether the root can be split.

    totals, n_rows : the sums (n_stats,) over the active rows, and the number of those rows.
    seed : for the tree's random choices.
    """
    settings, root = tree.settings[0], tree.nodes[0]
    settings.seed, settings.next_slot = seed, SHARED_SLOT + 2 * tree.partial_nodes.size
    settings.frontier_start, settings.frontier_stop, settings.n_nodes = 0, 1, 1
    for at in range(tree.queue.size):
        tree.queue[at] = EMPTY
    for stat in range(totals.size):
        tree.sums[0, stat] = totals[stat]
    root.parent, root.depth, root.slot, root.n_samples = 0, 0, ROOT_SLOT, n_rows
    root.lower_bound, root.upper_bound = -np.inf, np.inf
    _init_leaf(tree, np.int64(0))
    min_weight = settings.min_weight_fraction_leaf * root.weight * (1 - 1e-12)
    settings.min_weight_leaf = max(min_weight, _MIN_LEAF_WEIGHT)
    root.is_open = _can_split(settings, root)
    root.is_built = root.is_open and not is_small(settings, root)
    return root.is_open


@fixed_kernel
def advance_frontier(tree: TreeState) -> bool:
    """Make the newest nodes the frontier, and plan their histograms. Return whether growth goes on.

    The smaller of two siblings is built from rows. The larger comes by subtraction, in its parent's
    slot. When the pool is full, nodes take turns in the shared slot; their histograms are then
    lost, so both of their children have to be built. A small node needs no histogram, and its rows
    are taken straight out of its parent's to give its sibling's.
    """
    settings, nodes = tree.settings[0], tree.nodes
    settings.frontier_start, settings.frontier_stop = settings.frontier_stop, settings.n_nodes
    if settings.n_nodes >= settings.max_nodes:
        return False
    any_open = tree.queue.size > 0 and tree.queue[1] != EMPTY
    for node_id in range(settings.frontier_start, settings.frontier_stop, 2):
        left_is_smaller = nodes[node_id].n_samples <= nodes[node_id + 1].n_samples
        small, large = nodes[node_id + 1 - left_is_smaller], nodes[node_id + left_is_smaller]
        small.is_open, large.is_open = _can_split(settings, small), _can_split(settings, large)
        any_open |= small.is_open | large.is_open
        large.slot = nodes[large.parent].slot
        if large.slot == ROOT_SLOT and settings.n_classes:  # SAMME keeps it for the next tree
            large.slot = settings.next_slot
            settings.next_slot += 1
        if large.n_samples <= settings.rebuilt_node_rows:
            large.slot = SHARED_SLOT
        large.is_built = large.is_open and large.slot == SHARED_SLOT
        large.is_built &= not is_small(settings, large)
        small.is_built = small.is_open or (large.is_open and not large.is_built)
        small.is_built &= not is_small(settings, small)
        small.slot = SHARED_SLOT
        has_slot = settings.next_slot < tree.histograms.shape[0]
        # A slot serves the node's children, or groups that share out its rows.
        needs_slot = small.depth + 1 < settings.max_depth or tree.partial_nodes.size > 1
        needs_slot &= small.is_built and small.n_samples > settings.rebuilt_node_rows
        if has_slot and (needs_slot or (small.is_built and settings.is_distributed)):
            small.slot = settings.next_slot
            settings.next_slot += 1
    return any_open


@inlined
def is_small(settings: Record, node: Record) -> bool:
    """Whether a node is searched from its rows, as `small_nodes.py` describes."""
    return node.n_samples <= settings.small_node_rows


@helper
def _can_split(settings: Record, node: Record) -> bool:
    """Whether a node is shallow and large enough to be split and, for classification, is impure."""
    min_samples = max(settings.min_samples_split, 2 * settings.min_samples_leaf)
    is_impure = (node.impurity > _EPSILON) | (settings.n_classes == 0)
    return (node.depth < settings.max_depth) & (node.n_samples >= min_samples) & is_impure


@fixed_kernel
def apply_splits(tree: TreeState, n_ranges: int, rows: RowState) -> None:
    """Take the best split in any range of features for each open node of the frontier.

    Depth-wise growth applies them all. Best-first growth queues them, and applies the one split in
    the queue that lowers the impurity most.

    rows : read only if they are packed.
    """
    settings, nodes, queue = tree.settings[0], tree.nodes, tree.queue
    start, stop = settings.frontier_start, settings.frontier_stop
    first_in_queue = 0
    for node_id in range(start, stop):
        node, priority = nodes[node_id], EMPTY
        if node.is_open:
            node.feature_range = 0
            for other in range(1, n_ranges):
                if tree.splits[other, node_id].gain > tree.splits[node.feature_range, node_id].gain:
                    node.feature_range = other
            priority = _priority(tree, rows, node_id, tree.splits[node.feature_range, node_id].gain)
        node.is_open = priority != EMPTY
        if queue.size:
            first_in_queue = set_priority(queue, node_id, priority)
    if queue.size:
        start, stop = first_in_queue, first_in_queue + (queue[1] != EMPTY)
        set_priority(queue, first_in_queue, np.int64(EMPTY))
    settings.split_start, settings.split_stop = start, stop
    for node_id in range(start, stop):
        if nodes[node_id].is_open:
            _split_node(tree, node_id)


@helper
def _priority(tree: TreeState, rows: RowState, node_id: int, gain: int) -> int:
    """The quantized impurity decrease of a split with this quantized gain, or EMPTY to refuse it.

    A regression tree's split must lower the penalized loss. But with no L2 penalty, a split that
    gains nothing is taken too if the node is impure, as the first split of XOR must be.
    """
    settings, sums, scales = tree.settings[0], tree.sums[node_id], tree.scales
    node, l2 = tree.nodes[node_id], settings.l2
    penalty = 0.0  # two leaves pay the L2 penalty twice; this is that cost as a gain
    for stat in range(settings.first_output_stat, settings.stop_output_stat):
        total = sums[stat] * scales[stat]
        penalty += total * total * l2 / (node.weight + l2)
    highest_refused = quantize_gain(penalty + 2 * rounding_noise(settings, sums, scales))
    if is_packed(settings) and l2 == 0 and NO_SPLIT < gain <= highest_refused:
        sums[SQUARE_STAT] = sum_squares(rows, node_id, node.depth)
        set_impurity(tree, node_id)
    if settings.n_classes or (l2 == 0 and node.impurity > 0):
        highest_refused = NO_SPLIT
    decrease = max(0.0, dequantize_gain(gain) - penalty) / (node.weight + 2 * l2)
    decrease *= settings.impurity_per_gain / tree.nodes[0].weight
    if gain <= highest_refused or decrease * (1 + 1e-10) < settings.min_impurity_decrease:
        return EMPTY
    return quantize_gain(decrease)


@helper
def _split_node(tree: TreeState, node_id: int) -> None:
    """Give a node its best split, and two leaves as children.

    The children's sums come from the split, so no row is read. A monotonic constraint bounds the
    children's values by their midpoint, as in scikit-learn and XGBoost.
    """
    settings, nodes, sums, node = tree.settings[0], tree.nodes, tree.sums, tree.nodes[node_id]
    best = tree.splits[node.feature_range, node_id]
    node.gain, node.feature, node.cut = best.gain, best.feature, best.cut
    for byte in range(32):
        node.categories[byte] = best.categories[byte]
    left = node.left = settings.n_nodes
    settings.n_nodes += 2
    for stat in range(sums.shape[1]):
        sums[left, stat] = tree.split_sums[node.feature_range, node_id, stat]
        sums[left + 1, stat] = sums[node_id, stat] - sums[left, stat]
    for child in range(left, left + 2):
        nodes[child].parent, nodes[child].depth = node_id, node.depth + 1
        nodes[child].lower_bound, nodes[child].upper_bound = node.lower_bound, node.upper_bound
        if is_packed(settings):
            sums[child, SQUARE_STAT] = least_square(sums[child], tree.scales)
        _init_leaf(tree, child)
    left_is_heavier = nodes[left].weight > nodes[left + 1].weight * (1 + 1e-12)
    node.missing_left = best.missing_left if best.saw_missing else left_is_heavier
    direction = tree.monotonic[node.feature]
    if direction:
        middle = (tree.values[left, -1] + tree.values[left + 1, -1]) / 2
        nodes[left + (direction < 0)].upper_bound = middle
        nodes[left + (direction > 0)].lower_bound = middle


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
    set_impurity(tree, node_id)
    first = settings.stop_output_stat - values.size
    for output in range(values.size):
        total = sums[first + output] * scales[first + output]
        values[output] = total / (weight + settings.l2)
    if not node.lower_bound <= values[-1] <= node.upper_bound:
        values[-1] = min(max(values[-1], node.lower_bound), node.upper_bound)
        if settings.n_classes:
            values[0] = 1 - values[1]
    if not settings.n_classes:
        return
    for output in range(1, values.size):
        if values[output] > values[node.majority_class] + 1e-13:
            node.majority_class = output
        else:  # a tie goes to the first class, also when rounding breaks it
            values[output] = min(values[output], values[node.majority_class])


@helper
def set_impurity(tree: TreeState, node_id: int) -> None:
    """Set a node's Gini impurity or variance, from its sums, weight and number of rows."""
    settings, node, sums = tree.settings[0], tree.nodes[node_id], tree.sums[node_id]
    explained, stop = 0.0, settings.stop_output_stat
    for stat in range(stop - tree.values.shape[1], stop):
        mean = sums[stat] * tree.scales[stat] / node.weight
        explained += mean * mean
    if settings.n_classes:
        node.impurity = max(0.0, 1 - explained)
        return
    # Each row's square was rounded up by less than one step.
    square = (sums[SQUARE_STAT] - node.n_samples) * tree.scales[SQUARE_STAT] / node.weight
    node.impurity = square - explained if square > explained * (1 + 1e-13) else 0.0
