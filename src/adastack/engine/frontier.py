"""The kernel that builds and searches the histograms of the frontier, for one thread's features."""

from adastack._jit.decorators import Record, fixed_kernel, helper
from adastack.engine.binning.data import BinnedData
from adastack.engine.histograms import bin_range, build_histogram, subtract_histograms
from adastack.engine.nodes import advance_frontier, apply_splits, init_root, is_small
from adastack.engine.partition import partition_rows
from adastack.engine.splitting.gains import INFINITE_MARGIN
from adastack.engine.splitting.refine import refine_node
from adastack.engine.splitting.search import sample_features, search_edges
from adastack.engine.state import SHARED_SLOT, RowState, TreeState, Workspace

BUILD_HISTOGRAMS, FIND_SPLITS, GROW_TREE = 1, 2, 4


@fixed_kernel
def run_stages(
    data: BinnedData,
    rows: RowState,
    tree: TreeState,
    work: Workspace,
    thread: int,
    first_feature: int,
    stop_feature: int,
    stages: int,
    seed: int,
    is_exact: bool | None,
) -> None:
    """Run the chosen stages on the frontier's nodes.

    The stages share a kernel so that each histogram is searched while it is still in the cache.

    GROW_TREE repeats the loop of `RowSource.grow` in compiled code, for small data on one
    thread. Returning to Python between the steps adds about a tenth to a fit on 1,000 x 10. The
    loop is not a kernel of its own, as Numba would optimize all of this code a second time in it.

    thread : where in `tree.splits` the best splits go.
    first_feature, stop_feature : this thread's range of features.
    stages : a combination of BUILD_HISTOGRAMS, FIND_SPLITS and GROW_TREE.
    seed : the tree's, used only with GROW_TREE.
    is_exact : None unless splits are sought inside bins, so that the code for it is left out.
    """
    settings, nodes, histograms = tree.settings[0], tree.nodes, tree.histograms
    start, end = bin_range(data, first_feature, stop_feature)
    start, end = start * tree.scales.size, end * tree.scales.size
    if stages & GROW_TREE:
        init_root(tree, rows.totals, rows.status[0].n_active, seed)
    while True:
        for position in range(settings.frontier_start, settings.frontier_stop):
            # Siblings are 2k - 1 and 2k. The built one goes first, as subtraction needs it.
            node_id, sibling = position, ((position - 1) ^ 1) + 1
            if position and not nodes[min(node_id, sibling)].is_built:
                node_id, sibling = sibling, node_id
            node = nodes[node_id]
            if node.is_open:
                sample_features(settings, node_id, work.is_sampled)
            is_subtracted = _is_subtracted(settings, node)
            without = sibling if is_subtracted and is_small(settings, nodes[sibling]) else 0
            if (node.is_built or without) and stages & BUILD_HISTOGRAMS:
                # Features that are not sampled serve only a sibling's or child's subtraction.
                needs_all = node.depth + 1 < settings.max_depth and node.slot != SHARED_SLOT
                needs_all &= node.n_samples > settings.rebuilt_node_rows
                needs_all |= node_id > 0 and _is_subtracted(settings, nodes[sibling])
                needs_all |= not stages & FIND_SPLITS
                size = _list_features(data, work, first_feature, stop_feature, needs_all)
                features = work.features[:size]
                build_histogram(
                    data, rows, tree, node_id, without, first_feature, stop_feature, features
                )
            if not (node.is_open and stages & FIND_SPLITS):
                continue
            if is_subtracted and not without:
                slots = node.slot, nodes[node.parent].slot, nodes[sibling].slot
                subtract_histograms(histograms, slots, start, end)
            ks_margin = INFINITE_MARGIN if node_id else rows.status[0].ks_margin
            has_splittable_bins = search_edges(
                data, rows, tree, work, node_id, thread, first_feature, stop_feature, ks_margin
            )
            if is_exact is not None:  # noqa: SIM102, as Numba prunes only such a plain condition
                if has_splittable_bins:
                    refine_node(
                        data, rows, tree, work, node_id, thread, first_feature, stop_feature
                    )
        if not stages & GROW_TREE:
            break
        apply_splits(tree, thread + 1)
        partition_rows(data, rows, tree, thread, thread + 1)
        if not advance_frontier(tree):
            break


@helper
def _is_subtracted(settings: Record, node: Record) -> bool:
    return node.is_open and not (node.is_built or is_small(settings, node))


@helper
def _list_features(
    data: BinnedData, work: Workspace, first_feature: int, stop_feature: int, needs_all: bool
) -> int:
    """Put this thread's sampled features, or all of them, in `work.features`. Count them."""
    size = 0
    for feature in range(first_feature, stop_feature):
        work.features[size, 0], work.features[size, 1] = feature, data.columns[feature].first_bin
        size += needs_all or work.is_sampled[feature]
    return size
