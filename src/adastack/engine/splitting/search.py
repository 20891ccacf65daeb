"""Finds a node's best split at the edges between bins, as any histogram-based learner does."""

import numpy as np
from numba import int64
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import Record, helper, inlined
from adastack._jit.random import uniform
from adastack.engine.binning.data import BinnedData
from adastack.engine.effective_weight import node_row_weight
from adastack.engine.nodes import is_small
from adastack.engine.packing import cumulative_packed_sums, is_packed, may_reach_gain, unpack
from adastack.engine.small_nodes import gather_rows, sort_by_bin, sum_by_bin
from adastack.engine.splitting.best_split import update_best_split
from adastack.engine.splitting.categorical import complete_category_split, sort_categories
from adastack.engine.splitting.gains import (
    HALVING,
    INFINITE_MARGIN,
    LEFT,
    NO_SPLIT,
    RIGHT,
    bound_bins,
    compute_gains,
    cumulative_sums,
    dequantize_gain,
    edge_counts,
    rounding_noise,
    total_weight,
)
from adastack.engine.state import LANES, RowState, TreeState, Workspace


@helper
def sample_features(settings: Record, node_id: int, is_sampled: NDArray[np.bool_]) -> None:
    """Mark `max_features` features in `is_sampled` (n_features,), by selection sampling.

    The draws depend only on the seed and the node, so every task gets the same features.
    """
    n_needed, n_features = settings.max_features, is_sampled.size
    for feature in range(n_features if n_needed < n_features else 0):
        draw_value = uniform(settings.seed, 2 * (node_id * n_features + feature))
        is_sampled[feature] = draw_value * (n_features - feature) < n_needed
        n_needed -= is_sampled[feature]


@helper
def search_edges(
    data: BinnedData,
    rows: RowState,
    tree: TreeState,
    work: Workspace,
    node_id: int,
    feature_range: int,
    histogram: NDArray[np.int64],
    span: tuple[int, int],
) -> bool:
    """Scan a node's histogram for the best edge of each sampled feature.

    Missing values are tried on the right and then on the left. A better split replaces that in
    `tree.splits[feature_range]`, and an upper bound on the gain inside each bin goes to
    `work.bounds`. Return whether any feature has bins that a split could fall inside.

    histogram : the node's, unless it is small.
    span : the (start, stop) features to search.
    """
    settings, sums, scales = tree.settings[0], tree.sums[node_id], tree.scales
    best, best_sums = tree.splits[feature_range, node_id], tree.split_sums[feature_range, node_id]
    n_stats, n_words, row_weight = scales.size, settings.n_words, node_row_weight(tree, node_id)
    ks_margin = INFINITE_MARGIN if node_id else rows.status[0].ks_margin  # see refine.py
    n_rows, noise = 0, rounding_noise(settings, sums, scales)
    if tree.is_binned_regression and is_small(settings, tree.nodes[node_id]):
        n_rows = gather_rows(rows, tree, work, node_id)
    prefix, floats, gains, order = work.prefix, work.floats, work.gains[0], work.gains[2]
    is_sampled, any_splittable = work.is_sampled[node_id & 1], False
    for feature in range(span[0], span[1]):
        if not is_sampled[feature]:
            continue
        column, has_words = data.columns[feature], False
        bins, n_bins, first_edges = work.node_bins, column.n_bins, work.every_edge
        if not tree.is_binned_regression:
            bins = histogram[column.first_bin * n_words :]
            if data.is_sparse and _holds_node(settings, bins[column.zero_bin * n_stats :], sums):
                for bin_index in range(column.first_bin, column.first_bin + n_bins):
                    work.bounds[0, bin_index] = NO_SPLIT
                continue  # the node has only zeros here, as a small node has in most features
        elif n_rows and (column.is_categorical or n_bins < n_rows):
            sum_by_bin(data, work, n_rows, feature, n_stats)
        elif n_rows:
            n_bins = sort_by_bin(data, work, n_rows, feature, n_stats)
            first_edges = work.first_edges
        elif column.is_categorical and is_packed(settings):
            unpack(settings, histogram[column.first_bin * n_words :], n_bins + 1, bins)
        else:
            bins, has_words = histogram[column.first_bin * n_words :], is_packed(settings)
        own_bins, missing = bins, bins[n_bins * n_stats : (n_bins + 1) * n_stats]
        if has_words:  # the first word holds the count
            has_missing = bins[n_bins * n_words] != 0
        else:
            has_missing = total_weight(settings, missing, scales) > 0
        if n_bins + has_missing < 2:
            continue
        if column.is_categorical:
            ordered, shrunk = work.histograms[0], work.histograms[1]
            n_bins = sort_categories(
                settings,
                sums,
                scales,
                bins,
                n_bins + 1,
                best.gain,
                row_weight,
                floats,
                order,
                ordered,
                shrunk,
            )
            bins, has_missing = ordered, False
        for side in range(1 + has_missing if n_bins else 0):
            if tree.is_binned_regression and has_words:
                # A quantized gain stands for those within half a step, and includes the noise.
                least = dequantize_gain(max(best.gain, 1) - 1) - 2 * noise
                if not may_reach_gain(settings, sums, scales, bins, n_bins, side == 1, least):
                    continue
                cumulative_packed_sums(settings, prefix, bins, n_bins, side == 1)
            else:
                cumulative_sums(prefix, missing if side else work.base_sums[0], bins, n_bins)
            direction = int64(tree.monotonic[feature])
            # Shrunk sums are rounded, so past the last category the right side may not seem empty.
            n_edges = n_bins + 1 - column.is_categorical
            gain = compute_gains(settings, sums, scales, work, first_edges, n_edges, direction)
            # The split of missing values from all others is tried only with them on the right.
            for edge in range(n_edges if side else 0):
                if floats[LEFT, edge] > floats[LEFT, 0]:
                    break
                gains[edge] = NO_SPLIT
            edge, offset = 0, 0
            if settings.random_thresholds and gain >= max(best.gain, 0):
                draw = 2 * (node_id * data.columns.size + feature) + 1
                edge, offset = _random_edge(settings, work, first_edges, n_edges, gain, draw)
            elif gain >= max(best.gain, 0):
                edge = _best_edge(gains, n_edges)
            if edge:
                cut = int64(data.bin_start[column.first_bin + first_edges[edge] + offset])
                if update_best_split(
                    best, best_sums, gains[edge], feature, side == 1, cut, prefix, edge
                ):
                    best.saw_missing = has_missing
                    if column.is_categorical:
                        left_is_heavier = floats[LEFT, edge] > floats[RIGHT, edge] * (1 + 1e-12)
                        complete_category_split(
                            best, best_sums, own_bins, order, n_bins, column.n_bins, left_is_heavier
                        )
            is_refined = column.has_splittable_bins and not settings.random_thresholds
            if not tree.is_binned_regression and is_refined:
                bounds = work.bounds[side][column.first_bin :]
                ks_distances = work.ks_distances[column.first_bin :]
                bound_bins(
                    settings, sums, scales, prefix, n_bins, floats, bounds, ks_distances, ks_margin
                )
                any_splittable = True
    return any_splittable


@inlined
def _holds_node(settings: Record, bin_sums: NDArray[np.int64], sums: NDArray[np.int64]) -> bool:
    """Whether one bin has all the weight of a node. Both arrays are (at least n_stats,)."""
    difference = 0
    for stat in range(settings.n_weight_stats):
        difference |= bin_sums[stat] ^ sums[stat]
    return difference == 0


@helper
def _best_edge(gains: NDArray[np.int64], size: int) -> int:
    """The first argmax of `gains[:size]`, or 0 (never a valid split) if no edge is allowed.

    The edge is packed below the gain, since a plain maximum vectorizes and an argmax does not.
    """
    packed = no_split = simd.fill(int64(NO_SPLIT), LANES)
    for start in range(0, size, LANES):
        edges = simd.lane_numbers(LANES) + start
        own = simd.load(gains, start, LANES) << 9 | edges ^ 511
        packed = simd.maximum(packed, simd.where(edges < size, own, no_split))
    best = simd.highest(packed)
    return 511 - (best & 511) if best >= 0 else 0


@helper
def _random_edge(
    settings: Record,
    work: Workspace,
    first_edges: NDArray[np.int64],
    size: int,
    best: int,
    draw: int,
) -> tuple[int, int]:
    """Draw one of the feature's allowed edges uniformly, from the `size` gains in `work.gains[0]`.

    Return the position of its gain, or 0 if there is none, and which it is of the edges that share
    that gain. With `random_strength`, only edges that reach a randomly reduced gain take part, and
    the chosen gain is overwritten with that gain.

    first_edges : as in `compute_gains`.
    best : the highest of the gains.
    draw : the position in the tree's random stream.
    """
    gains, n_up_to, min_gain = work.gains[0], work.gains[3], 0
    if settings.random_strength:
        min_gain = max(
            0, best - int(settings.random_strength * HALVING * uniform(~settings.seed, draw))
        )
    total = zeros = simd.fill(int64(0), LANES)
    for start in range(0, size, LANES):
        takes_part = simd.load(gains, start, LANES) >= min_gain
        counts = simd.cumulative_sum(simd.where(takes_part, edge_counts(first_edges, start), zeros))
        simd.store(n_up_to, start, total + counts)
        total = total + simd.spread_last(counts)
    edge, n_skipped = 0, int(uniform(settings.seed, draw) * n_up_to[size - 1])
    for start in range(0, size, LANES):
        edge += simd.count(simd.load(n_up_to, start, LANES) <= n_skipped)
    if edge >= size:
        return 0, 0
    if settings.random_strength:
        gains[edge] = min_gain
    return edge, n_skipped - n_up_to[edge - 1]
