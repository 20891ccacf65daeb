"""The tree's own bookkeeping between searches: which nodes open, and which splits are taken."""

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Record, fixed_kernel, helper
from adastack.engine.gains import NO_SPLIT, noise_of, ranked, weight_of
from adastack.engine.state import LEAF, ROOT_SLOT, SCRATCH_SLOT, SQUARE_LANE, Growth

_EPSILON = float(np.finfo(np.float64).eps)
_LIGHTEST_LEAF = 1e-100  # above zero and below any row


@fixed_kernel
def open_root(growth: Growth, totals: NDArray[np.int64], n_rows: int, seed: int) -> bool:
    """Start a tree. Return whether its root can be split."""
    settings, root = growth.settings[0], growth.nodes[0]
    settings.seed, settings.next_slot = seed, SCRATCH_SLOT + 1
    settings.level_start, settings.level_stop, settings.n_nodes = 0, 1, 1
    for lane in range(totals.size):
        growth.sums[0, lane] = totals[lane]
    root.parent, root.depth, root.slot, root.n_samples = 0, 0, ROOT_SLOT, n_rows
    root.lower_bound, root.upper_bound = -np.inf, np.inf
    _describe(growth, np.int64(0))
    lightest = settings.min_weight_fraction_leaf * root.weight * (1 - 1e-12)
    settings.min_weight_leaf = max(lightest, _LIGHTEST_LEAF)
    root.is_open = root.is_summed = _can_split(settings, root)
    return root.is_open


@fixed_kernel
def open_level(growth: Growth) -> bool:
    """Move on to the newest nodes and give them histogram slots. Return whether any is open.

    The smaller of two siblings is summed, and the larger takes the rest of the parent's histogram.
    When slots run out, nodes use the scratch slot in turn, and their children are both summed.
    """
    settings, nodes = growth.settings[0], growth.nodes
    settings.level_start, settings.level_stop = settings.level_stop, settings.n_nodes
    any_open = False
    for index in range(settings.level_start, settings.level_stop, 2):
        left_is_smaller = nodes[index].n_samples <= nodes[index + 1].n_samples
        small, large = nodes[index + 1 - left_is_smaller], nodes[index + left_is_smaller]
        small.is_open, large.is_open = _can_split(settings, small), _can_split(settings, large)
        any_open |= small.is_open | large.is_open
        large.slot = nodes[large.parent].slot
        if large.slot == ROOT_SLOT:  # the root's histogram is kept for the next tree
            large.slot = settings.next_slot
            settings.next_slot += 1
        large.is_summed = large.is_open and large.slot == SCRATCH_SLOT
        small.is_summed = small.is_open or (large.is_open and not large.is_summed)
        small.slot = SCRATCH_SLOT
        if small.is_summed and settings.next_slot < growth.histograms.shape[0]:
            small.slot = settings.next_slot
            settings.next_slot += 1
    return any_open


@helper
def _can_split(settings: Record, node: Record) -> bool:
    fewest = max(settings.min_samples_split, 2 * settings.min_samples_leaf)
    return node.n_samples >= fewest and (node.impurity > _EPSILON or not settings.n_classes)


@fixed_kernel
def take_splits(growth: Growth, n_parts: int) -> int:
    """Give each open node the best split that any thread found. Return the number of nodes."""
    settings, nodes, sums = growth.settings[0], growth.nodes, growth.sums
    for index in range(settings.level_start, settings.level_stop):
        node, place, part = nodes[index], index - settings.level_start, 0
        if not node.is_open:
            continue
        for other in range(1, n_parts):
            if growth.splits[other, place].key > growth.splits[part, place].key:
                part = other
        best = growth.splits[part, place]
        if best.key == NO_SPLIT or not (settings.n_classes or _pays(growth, index, best.key)):
            continue
        node.key, node.feature, node.cut = best.key, best.feature, best.cut
        for byte in range(32):
            node.categories[byte] = best.categories[byte]
        left = node.left = settings.n_nodes
        settings.n_nodes += 2
        for lane in range(sums.shape[1]):
            sums[left, lane] = growth.split_sums[part, place, lane]
            sums[left + 1, lane] = sums[index, lane] - sums[left, lane]
        for child in range(left, left + 2):
            nodes[child].parent, nodes[child].depth = index, node.depth + 1
            nodes[child].lower_bound, nodes[child].upper_bound = node.lower_bound, node.upper_bound
            _describe(growth, child)
        low, high = nodes[left], nodes[left + 1]
        left_is_heavier = low.weight > high.weight * (1 + 1e-12)
        node.missing_left = best.missing_left if best.saw_missing else left_is_heavier
        direction = growth.monotonic[node.feature]
        if direction:
            middle = (growth.means[left, -1] + growth.means[left + 1, -1]) / 2
            nodes[left + (direction < 0)].upper_bound = nodes[
                left + (direction > 0)
            ].lower_bound = middle
    return settings.n_nodes


@helper
def _pays(growth: Growth, index: int, key: int) -> bool:
    """Whether a split of a tree of values is worth taking.

    A split that gains nothing is taken if the targets differ, as the first split of XOR must be.
    """
    settings, sums, units = growth.settings[0], growth.sums[index], growth.units
    if settings.l2 == 0 and growth.nodes[index].impurity > 0:
        return True
    penalty = 0.0  # what paying the L2 penalty twice costs, on the scale of scores
    for lane in range(settings.first_output_lane, settings.stop_output_lane):
        total = sums[lane] * units[lane]
        penalty += total * total * settings.l2 / (growth.nodes[index].weight + settings.l2)
    return key > ranked(penalty + 2 * noise_of(settings, sums, units))


@helper
def _describe(growth: Growth, index: int) -> None:
    """Make a node a leaf, with the weight, means and impurity that its sums give."""
    settings, node = growth.settings[0], growth.nodes[index]
    sums, units, means = growth.sums[index], growth.units, growth.means[index]
    node.feature, node.left, node.key, node.vote = LEAF, LEAF, NO_SPLIT, 0
    node.threshold = node.midpoint = 0.0
    node.missing_left = False
    weight = node.weight = weight_of(settings, sums, units)
    if settings.count_lane >= 0:
        node.n_samples = sums[settings.count_lane]
    first, explained = settings.stop_output_lane - means.size, 0.0
    for output in range(means.size):
        total = sums[first + output] * units[first + output]
        means[output] = total / (weight + settings.l2)
        explained += (total / weight) * (total / weight)
    if not node.lower_bound <= means[-1] <= node.upper_bound:
        means[-1] = min(max(means[-1], node.lower_bound), node.upper_bound)
        if settings.n_classes:
            means[0] = 1 - means[1]
    if not settings.n_classes:
        # Each row's square was rounded up by less than a unit.
        square = (sums[SQUARE_LANE] - node.n_samples) * units[SQUARE_LANE] / weight
        node.impurity = square - explained if square > explained * (1 + 1e-13) else 0.0
        return
    node.impurity = max(0.0, 1 - explained)
    for output in range(1, means.size):
        if means[output] > means[node.vote] + 1e-13:
            node.vote = output
        else:  # a tie goes to the first class, also when rounding breaks it
            means[output] = min(means[output], means[node.vote])
