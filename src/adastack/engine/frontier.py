"""The kernel that builds and searches the histograms of the frontier, and so grows a tree."""

import numpy as np
from numba import int64
from numpy.typing import NDArray

from adastack._jit.decorators import Record, fixed_kernel, helper, inlined
from adastack._jit.parallel import Team, for_each_task
from adastack._jit.structs import Structs
from adastack.engine.binning.data import BinnedData
from adastack.engine.histograms import (
    add_node_rows,
    bin_range,
    clear_histogram,
    combine_histograms,
    fill_zero_bins,
)
from adastack.engine.nodes import advance_frontier, apply_splits, init_root, is_small
from adastack.engine.partition import partition_rows
from adastack.engine.splitting.gains import NO_SPLIT
from adastack.engine.splitting.refine import refine_node
from adastack.engine.splitting.search import sample_features, search_edges
from adastack.engine.state import REBUILD, SHARED_SLOT, RowState, TreeState, Workspace

START_TREE, BUILD_HISTOGRAMS, FIND_SPLITS, GROW_TREE = 1, 2, 4, 8
_ADD_PARTIALS = 16
_CACHED_BINS = 6_000
_VALUES_IN_ONE_CALL = 200_000_000  # Ctrl-C has to wait for a kernel


@fixed_kernel
def run_stages(
    team: Team,
    data: BinnedData,
    rows: RowState,
    tree: TreeState,
    workspaces: Structs,
    stages: int,
    seed: int,
) -> bool:
    """Run the chosen stages on the frontier's nodes. Return whether GROW_TREE has more to do.

    GROW_TREE repeats the loop of `RowSource.grow` in compiled code, where threads are handed their
    tasks within a microsecond. On large data it returns after some steps, to be called again.

    workspaces : one `Workspace` for each task; see tasks.py.
    stages : a combination of START_TREE, BUILD_HISTOGRAMS, FIND_SPLITS and GROW_TREE.
    seed : the tree's, used only with START_TREE.
    """
    settings, n_values = tree.settings[0], 0
    n_builds = (tree.build_starts.size - 1) * tree.partial_nodes.size
    n_searches = (tree.feature_starts.size - 1) * settings.n_search_groups
    if stages & START_TREE:
        init_root(tree, rows.totals, rows.status[0].n_active, seed)
    while n_values < _VALUES_IN_ONE_CALL:
        n_built = 0
        for node_id in range(settings.frontier_start, settings.frontier_stop):
            n_built += _pooled_rows(tree.nodes[node_id])
        n_values += (n_built + tree.nodes[settings.frontier_start].n_samples) * data.columns.size
        state, later = (data, rows, tree, workspaces), stages
        if n_built and tree.partial_nodes.size > 1:
            for_each_task(team, n_builds, _build_share, (*state, n_built))
            later |= _ADD_PARTIALS
        for_each_task(team, n_searches, _search_share, (*state, later))
        if not stages & GROW_TREE:
            return False
        apply_splits(tree, tree.feature_starts.size - 1, rows)
        partition_rows(team, data, rows, tree)
        if not advance_frontier(tree):
            return False
    return True


@inlined
def _pooled_rows(node: Record) -> int:
    """The size of a node whose histogram is built into a slot of its own, or else 0."""
    return node.n_samples * (node.is_built & (node.slot != SHARED_SLOT))


@helper
def _build_share(
    data: BinnedData, rows: RowState, tree: TreeState, workspaces: Structs, n_built: int, task: int
) -> None:
    """Build one range of features for one group's share of the frontier's `n_built` rows.

    The nodes are laid end to end and cut into equal shares. A share that starts inside a node puts
    that part in the group's *partial* histogram, which `_search_share` adds to the node's.
    """
    settings, work, n_groups = tree.settings[0], workspaces[task], tree.partial_nodes.size
    group, feature_range = divmod(task, tree.build_starts.size - 1)
    span = tree.build_starts[feature_range], tree.build_starts[feature_range + 1]
    low, high = n_built * group // n_groups, n_built * (group + 1) // n_groups
    partial_node = -1
    for node_id in range(settings.frontier_start, settings.frontier_stop):
        node, size = tree.nodes[node_id], _pooled_rows(tree.nodes[node_id])
        if max(low, 0) < min(high, size):
            slot = int64(node.slot)
            if low > 0:
                slot, partial_node = SHARED_SLOT + n_groups + group, node_id
            share = max(low, 0) / size, min(high, size) / size
            sample_features(settings, node_id, work.is_sampled[0])
            _build(
                data,
                rows,
                tree,
                work,
                node_id,
                slot,
                span,
                share,
                work.is_sampled[0],
                int64(FIND_SPLITS),
            )
        low, high = low - size, high - size
    tree.partial_nodes[group] = partial_node


@helper
def _search_share(
    data: BinnedData,
    rows: RowState,
    tree: TreeState,
    workspaces: Structs,
    stages: int,
    task: int,
) -> None:
    """Finish and search the histograms of one range of features, for one group's pairs of siblings.

    A wide range is taken in parts, so that each is searched while it is still in the cache.
    """
    settings, nodes, work = tree.settings[0], tree.nodes, workspaces[task]
    group, feature_range = divmod(task, tree.feature_starts.size - 1)
    first, stop = tree.feature_starts[feature_range], tree.feature_starts[feature_range + 1]
    start, end = bin_range(data, (first, stop))
    n_parts = max(1, (end - start) // _CACHED_BINS) if tree.is_binned_regression else 1
    step = 2 * settings.n_search_groups
    for left in range(settings.frontier_start + 2 * group, settings.frontier_stop, step):
        for node_id in range(left, left + 1 + (left > 0)):
            tree.splits[feature_range, node_id].gain = NO_SPLIT
            if nodes[node_id].is_open:
                sample_features(settings, node_id, work.is_sampled[node_id & 1])
        for turn in range(2 * n_parts if left else n_parts):
            part, is_second = divmod(turn, 2 if left else 1)
            width = stop - first
            span = first + width * part // n_parts, first + width * (part + 1) // n_parts
            # The built sibling goes first, as subtraction needs it.
            node_id = left + (left > 0 and is_second == nodes[left].is_built)
            slot = _finish_histogram(data, rows, tree, work, node_id, group, span, stages)
            if nodes[node_id].is_open and stages & FIND_SPLITS:
                search = node_id, feature_range, tree.histograms[slot], span
                has_splittable_bins = search_edges(data, rows, tree, work, *search)
                if not tree.is_binned_regression and has_splittable_bins:
                    refine_node(data, rows, tree, work, *search)


@helper
def _finish_histogram(
    data: BinnedData,
    rows: RowState,
    tree: TreeState,
    work: Workspace,
    node_id: int,
    group: int,
    span: tuple[int, int],
    stages: int,
) -> int:
    """Get a `span` of features of a node's histogram, in the way that `advance_frontier` planned.

    Return its slot. Each group has a shared slot of its own.
    """
    settings, node, histograms = tree.settings[0], tree.nodes[node_id], tree.histograms
    sibling, bins = tree.nodes[_sibling_of(node_id)], bin_range(data, span)
    words = bins[0] * settings.n_words, bins[1] * settings.n_words
    slot = node.slot + group * (node.slot == SHARED_SLOT)
    is_subtracted = _is_subtracted(settings, node) and stages & FIND_SPLITS > 0
    if stages & _ADD_PARTIALS and _pooled_rows(node):
        for other in range(tree.partial_nodes.size):
            if tree.partial_nodes[other] == node_id:
                partial = SHARED_SLOT + tree.partial_nodes.size + other
                combine_histograms(histograms, (slot, slot, partial), int64(1), words)
    elif is_subtracted and not is_small(settings, sibling):
        other = sibling.slot + group * (sibling.slot == SHARED_SLOT)
        slots = slot, int64(tree.nodes[node.parent].slot), other
        combine_histograms(histograms, slots, int64(-1), words)
    elif is_subtracted or (node.is_built and stages & BUILD_HISTOGRAMS):
        is_sampled = work.is_sampled[node_id & 1]
        _build(data, rows, tree, work, node_id, slot, span, (0.0, 1.0), is_sampled, stages)
    is_built_here = node.is_built and stages & BUILD_HISTOGRAMS > 0
    if not tree.is_binned_regression and data.is_sparse and is_built_here:
        fill_zero_bins(data.columns[span[0] : span[1]], histograms[slot], tree.sums[node_id])
    return slot


@helper
def _build(
    data: BinnedData,
    rows: RowState,
    tree: TreeState,
    work: Workspace,
    node_id: int,
    slot: int,
    span: tuple[int, int],
    share: tuple[float, float],
    is_sampled: NDArray[np.bool_],
    stages: int,
) -> None:
    """Build a `span` of features of a node's histogram from a `share` of its rows.

    Two kinds of slot are only updated. That of a node with a small sibling holds their parent's
    histogram, and loses the sibling's rows. After `reweight_rows`, the root's gains the changes.
    """
    settings, node, sibling = tree.settings[0], tree.nodes[node_id], _sibling_of(node_id)
    # Features that are not sampled serve only a sibling's or child's subtraction.
    needs_all = node.depth + 1 < settings.max_depth and node.slot != SHARED_SLOT
    needs_all &= node.n_samples > settings.rebuilt_node_rows
    needs_all |= _is_subtracted(settings, tree.nodes[sibling])
    needs_all |= data.is_sparse or settings.n_classes > 0 or not stages & FIND_SPLITS
    features, size = work.features, 0
    for feature in range(span[0], span[1]):
        features[size, 0], features[size, 1] = feature, data.columns[feature].first_bin
        size += needs_all or is_sampled[feature]
    features, histogram = features[:size], tree.histograms[slot]
    is_update = node_id == 0 and rows.status[0].n_pending != REBUILD
    if node.is_built and not (is_update and slot == node.slot):
        clear_histogram(data, histogram, settings.n_words, features)
    source, sign = (node_id, 1) if node.is_built else (sibling, -1)
    add_node_rows(data, rows, tree, histogram, source, share, sign, is_update, features)


@inlined
def _sibling_of(node_id: int) -> int:
    """Siblings are 2k - 1 and 2k. The root is its own."""
    return max(0, ((node_id - 1) ^ 1) + 1)


@inlined
def _is_subtracted(settings: Record, node: Record) -> bool:
    return node.is_open and not (node.is_built or is_small(settings, node))
