"""The arrays that the kernels work on while a tree grows, and their allocation.

Each row, histogram bin and node holds `n_stats` statistics, quantized to 64-bit fixed point:

- In a classification tree: the weight of each class, then the row count if it is needed.
- In a regression tree: the hessian (a row's weight), the row count, the sum of squares
  (gradient^2 / hessian), then the negative gradient (weight times target) of each output.

Kernels allocate nothing, so everything is allocated here, once per fit. In their docstrings
`data` is always a `BinnedData`, `tree` a `TreeState`, `rows` a `RowState`, `work` a `Workspace`,
`settings` the `SETTINGS` record and `scales` is `TreeState.scales`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Record, Records, inlined
from adastack._jit.structs import Structs, struct
from adastack._utils.arrays import aligned_zeros
from adastack.engine.binning.data import BinnedData
from adastack.engine.params import FIRST_GRADIENT_STAT, TreeParams
from adastack.engine.tasks import TaskPlan, is_refined

LEAF = -1
ACTIVE, INACTIVE = 0, 1
# Slots of the histogram pool. Nodes that get no slot of their own take turns in the second.
# With groups (tasks.py), there is such a slot for each, and then a partial histogram for each.
ROOT_SLOT, SHARED_SLOT = 0, 1
REBUILD = -1  # the root's histogram cannot be updated, and is built from all rows
LANES = 8  # the edges or bins that are scored at a time
MAX_EDGES = 264  # 256 bins and one more edge, rounded up to whole vectors
QUANTIZED_AT_ONCE = 264  # rows; not a power of two, which would cause cache conflicts
MOST_SMALL_NODE_ROWS = 64  # see small_nodes.py
_HISTOGRAM_POOL_BYTES = 128 * 2**20

SETTINGS = np.dtype(
    [
        ("n_classes", np.int64),  # 0 for a regression tree
        ("n_weight_stats", np.int64),  # the first so many statistics add up to the weight
        ("first_output_stat", np.int64),  # the range of statistics that enter the gain
        ("stop_output_stat", np.int64),
        ("count_stat", np.int64),  # -1 if there is none
        ("max_depth", np.int64),
        ("min_samples_leaf", np.int64),
        ("min_samples_split", np.int64),
        ("min_weight_fraction_leaf", np.float64),
        ("max_nodes", np.int64),
        ("min_impurity_decrease", np.float64),
        ("impurity_per_gain", np.float64),  # gains count one of two classes, and sum over outputs
        ("l2", np.float64),
        ("max_features", np.int64),
        ("random_thresholds", np.bool_),
        ("random_strength", np.float64),
        ("node_ids_depth", np.int64),  # down to here, refinement needs each row's node
        ("small_node_rows", np.int64),  # a node with no more rows has no histogram in the pool
        ("rebuilt_node_rows", np.int64),  # one with no more is built, and never subtracted for
        ("is_distributed", np.bool_),  # every histogram is needed whole, in a slot of its own
        ("n_search_groups", np.int64),  # see tasks.py
        # The rest changes from tree to tree, or as one grows.
        ("n_words", np.int64),  # in a row or bin: `n_stats`, or fewer as packing.py describes
        ("count_mask", np.int64),  # the bits of a packed word that hold the row count
        ("hessian", np.int64),  # of every active row, if packing leaves it out; else 0
        ("seed", np.int64),
        ("min_weight_leaf", np.float64),
        ("row_weight", np.float64),  # the root's effective row weight; see effective_weight.py
        ("frontier_start", np.int64),  # the frontier is the range of the newest nodes
        ("frontier_stop", np.int64),
        ("split_start", np.int64),  # the range of nodes among which the latest splits were made
        ("split_stop", np.int64),
        ("n_nodes", np.int64),
        ("next_slot", np.int64),  # the first free slot of the histogram pool
    ],
    align=True,
)

_SPLIT_FIELDS = [
    ("gain", np.int64),  # quantized by `quantize_gain`; -1 for no split
    ("cut", np.int64),  # lower ranks go left
    ("feature", np.int32),
    ("missing_left", np.bool_),
    ("saw_missing", np.bool_),  # whether the search chose `missing_left`
    ("categories", np.uint8, (32,)),  # the bitset of those that go left
]
SPLIT = np.dtype(_SPLIT_FIELDS, align=True)

NODE = np.dtype(
    [
        *_SPLIT_FIELDS,
        ("left", np.int32),  # the right child is `left + 1`
        ("parent", np.int32),
        ("depth", np.int32),
        ("majority_class", np.int32),
        ("threshold", np.float64),  # to compare with
        ("midpoint", np.float64),  # to show; the two differ by float32 rounding at most
        ("weight", np.float64),
        ("impurity", np.float64),
        ("n_samples", np.int64),
        ("lower_bound", np.float64),  # monotonic constraints keep the node's value within these two
        ("upper_bound", np.float64),
        ("slot", np.int32),  # of its histogram in the pool
        ("feature_range", np.int16),  # the one that has its best split
        ("is_open", np.bool_),  # it is to be searched for a split or, after that, has one to take
        ("is_built", np.bool_),  # its histogram is built from its rows, not by subtraction
    ],
    align=True,
)

# A bin, or a range of small ones, that may hold a better split than the best so far.
CANDIDATE = np.dtype(
    [
        ("bound", np.int64),  # no split inside has a higher quantized gain
        ("first_bin", np.int64),  # counted over all features
        ("stop_bin", np.int64),
        ("feature", np.int32),
        ("missing_left", np.bool_),
        ("saw_missing", np.bool_),
    ],
    align=True,
)

# The ranks of a block's active rows that are next to a node's cut, on a sorted feature.
NEAREST_RANKS = np.dtype(
    [
        ("below", np.int64),
        ("above", np.int64),
    ]
)

STATUS = np.dtype(
    [
        ("n_active", np.int64),
        ("n_pending", np.int64),  # weight changes that the root's histogram lacks, or REBUILD
        ("ks_margin", np.float64),  # see splitting/refine.py
        ("is_lazy", np.int64),  # whether a stump's partition can wait until it is asked for
        ("sorted_by", np.int64),  # a stump's feature, if its sort order stands in for the partition
    ]
)


@struct
class TreeState(NamedTuple):
    """The tree being grown. Parents come before their children, and siblings are adjacent."""

    is_binned_regression: bool  # a flag, so that a fit compiles only the code of its kind
    settings: Records  # (1,) SETTINGS
    monotonic: NDArray[np.int8]  # (n_features,)
    scales: NDArray[np.float64]  # (n_stats,): a statistic is its integer times its scale
    nodes: Records  # (max_nodes,) NODE
    sums: NDArray[np.int64]  # (max_nodes, n_stats)
    values: NDArray[np.float64]  # (max_nodes, n_outputs): leaf values, for every node
    histograms: NDArray[np.int64]  # (n_slots, at least total_bins * n_words): the pool
    splits: Records  # (n_ranges, max_nodes) SPLIT: the best in each range of features
    split_sums: NDArray[np.int64]  # (n_ranges, max_nodes, n_stats): of those splits' left sides
    queue: NDArray[np.int64]  # (2 * max_nodes,), for best-first growth: see leaf_queue.py
    feature_starts: NDArray[np.int64]  # (n_ranges + 1,): see tasks.py
    build_starts: NDArray[np.int64]  # the same for the ranges that groups build
    partial_nodes: NDArray[np.int64]  # (n_groups,): whose rows each partial histogram has, or -1


@struct
class RowState(NamedTuple):
    """Each row's quantized statistics, and where it is in the tree.

    Active rows have a positive weight. Inactive rows (not sampled, or held out) affect no split,
    but are partitioned too, so that their leaves are known.
    """

    status: Records  # (1,) STATUS
    quantized: NDArray[np.int64]  # classification: (n_rows,) weights; else (n_rows * n_words,)
    squares: NDArray[np.int64]  # (n_rows,), if packed; it lies in the unused end of `quantized`
    labels: NDArray[np.uint16]  # (n_rows,), for classification
    counts: NDArray[np.int64]  # (n_rows,), for classification with a count statistic
    totals: NDArray[np.int64]  # (n_stats,): the sums over all rows
    weighted_totals: NDArray[np.float64]  # (n_stats,): see `sum_weighted_stats`
    block_starts: NDArray[np.int64]  # (n_blocks + 1,): see tasks.py
    block_totals: NDArray[np.int64]  # (n_blocks, n_stats + LANES): each block's part of `totals`
    block_weighted_totals: NDArray[np.float64]  # the same for `weighted_totals`
    block_stats: NDArray[np.int64]  # (n_blocks, n_stats, QUANTIZED_AT_ONCE), temporary
    indices: NDArray[np.uint32]  # (3, n_rows): each block's rows grouped by node; see `buffer_of`
    # (n_blocks, max_nodes, 2, 2): a node's rows in `indices`, by (ACTIVE, INACTIVE), (start, stop)
    ranges: NDArray[np.int64]
    nearest_ranks: Records  # (n_blocks, max_nodes // 2) NEAREST_RANKS, by pair of siblings
    leaf_squares: NDArray[np.int64]  # (n_blocks, max_nodes): each leaf's sum of `squares`
    node_ids: NDArray[np.int32]  # (n_rows,)
    node_bytes: NDArray[np.uint8]  # (n_rows,): their low bytes, of which more fit the cache
    pending_ranges: NDArray[np.int64]  # (n_blocks, 2): (start, stop) in the next two arrays
    pending_rows: NDArray[np.uint32]  # (n_rows + n_blocks,): these rows were reweighted,
    pending_deltas: NDArray[np.int64]  # and their quantized weights changed by this
    column_ranks: NDArray[np.uint32]  # (n_rows + 1,), for sparse data: one column, made dense


@struct
class Workspace(NamedTuple):
    """One task's temporary arrays. Tasks share `ks_distances`, by feature."""

    base_sums: NDArray[np.int64]  # (2, n_stats): zeros; the sums to the left of some rows
    prefix: NDArray[np.int64]  # (n_stats, MAX_EDGES): the sums to the left of each edge
    floats: NDArray[np.float64]  # (8, MAX_EDGES): intermediate results, by edge or category
    gains: NDArray[np.int64]  # (4, MAX_EDGES): by edge; by block; an order of categories; draws
    histograms: NDArray[
        np.int64
    ]  # (2, MAX_EDGES * n_stats): by block or category; by row, or shrunk
    bounds: NDArray[np.int64]  # (2, total_bins + LANES): with missing values on the right; left
    ks_distances: NDArray[np.float64]  # (total_bins + MAX_EDGES,): see splitting/refine.py
    node_bins: NDArray[np.int64]  # (MAX_EDGES * n_stats,): one feature's, unpacked
    row_ids: NDArray[np.uint32]  # (MOST_SMALL_NODE_ROWS,): a small node's rows,
    row_stats: NDArray[np.int64]  # (MOST_SMALL_NODE_ROWS * n_stats,): and theirs, unpacked
    sort_keys: NDArray[np.uint16]  # (MOST_SMALL_NODE_ROWS,)
    first_edges: NDArray[np.int64]  # (MAX_EDGES + 1,): see `sort_by_bin`
    every_edge: NDArray[np.int64]  # (MAX_EDGES + 1,): 0, 1, 2; the same for a plain histogram
    candidates: Records  # (2 * splittable bins,) CANDIDATE
    positions: NDArray[np.uint32]  # (largest candidate + 1,): of a node's rows in a candidate
    is_sampled: NDArray[np.bool_]  # (2, n_features): the features of a node, by `node_id & 1`
    features: NDArray[np.uint32]  # (n_features, 2): those to be built, and their first bins


@inlined
def node_ids_fit_bytes(settings: Record) -> bool:
    """Whether refinement can do with `node_bytes`, so that `node_ids` need not be kept up."""
    return settings.max_nodes <= 256


def max_leaves(params: TreeParams, n_rows: int) -> int:
    """The most leaves that a tree on `n_rows` rows can have."""
    by_depth, by_rows = 2 ** min(params.max_depth, 31), n_rows // params.min_samples_leaf
    return min(by_depth, by_rows, params.max_leaf_nodes or by_rows)


def is_binned_regression(data: BinnedData, params: TreeParams) -> bool:
    """Whether these are regression trees on dense data that is binned by edges."""
    return not params.n_classes and data.bin_edge.size > 0


def small_node_rows(data: BinnedData, params: TreeParams) -> int:
    """Up to how many rows a node is quicker to search without a histogram; see small_nodes.py."""
    if not is_binned_regression(data, params):
        return 0
    return min(MOST_SMALL_NODE_ROWS, len(data.bin_start) // (2 * len(data.columns)))


def rebuilt_node_rows(data: BinnedData, params: TreeParams) -> int:
    """Up to how many rows building a node's sampled features beats histogram subtraction.

    Subtraction reads about 0.3 of the rows, but for all features, and passes over all bins. Costs
    are counted in additions to a bin.
    """
    if params.n_classes or data.is_sparse:
        return 0
    n_features, fetch = len(data.columns), 4
    extra = 1.2 * (params.max_features or n_features) + fetch - 0.3 * (n_features + fetch)
    return int(len(data.bin_start) / max(extra, 0.02 * n_features))


def new_tree_state(
    data: BinnedData, params: TreeParams, n_rows: int, plan: TaskPlan, keep_all: bool
) -> TreeState:
    """Allocate for trees on `n_rows` rows. With `keep_all` the histogram pool has no size limit."""
    n_features, n_stats, n_classes = len(data.columns), params.n_stats, params.n_classes
    n_leaves = max(2, max_leaves(params, n_rows))
    histogram_size = -(-len(data.bin_start) // LANES) * LANES * n_stats + LANES * n_stats
    n_ranges, n_reserved = len(plan.feature_starts) - 1, 2 * plan.n_groups + 1
    n_slots = 0 if params.max_depth == 1 else n_leaves
    if not keep_all:
        n_slots = min(n_slots, max(2, _HISTOGRAM_POOL_BYTES // (8 * histogram_size)))
    n_slots += n_reserved if n_slots or plan.n_groups > 1 else 2
    chosen = {
        "n_words": n_stats,
        "n_search_groups": plan.n_search_groups,
        "n_classes": n_classes,
        "n_weight_stats": max(n_classes, 1),
        # Two classes mirror each other, so the second alone enters the gain.
        "first_output_stat": int(n_classes == 2) if n_classes else FIRST_GRADIENT_STAT,
        "stop_output_stat": n_classes or FIRST_GRADIENT_STAT + params.n_values,
        "count_stat": params.count_stat,
        "max_depth": params.max_depth,
        "min_samples_leaf": params.min_samples_leaf,
        "min_samples_split": params.min_samples_split,
        "min_weight_fraction_leaf": params.min_weight_fraction_leaf,
        "max_nodes": 2 * n_leaves - 1,
        "min_impurity_decrease": params.min_impurity_decrease,
        "impurity_per_gain": 1 + (n_classes == 2) if n_classes else 1 / params.n_values,
        "l2": params.l2,
        "max_features": params.max_features or n_features,
        "random_thresholds": params.random_thresholds,
        "random_strength": params.random_strength,
        "node_ids_depth": params.max_depth - 1 if is_refined(data, params) else 0,
        "rebuilt_node_rows": rebuilt_node_rows(data, params),
        "small_node_rows": small_node_rows(data, params),
    }
    return TreeState(
        is_binned_regression=is_binned_regression(data, params),
        settings=np.array([tuple(chosen.get(name, 0) for name in SETTINGS.names or ())], SETTINGS),
        monotonic=np.array(params.monotonic or np.zeros(n_features), np.int8),
        scales=np.ones(n_stats),
        nodes=np.zeros(2 * n_leaves, NODE),
        sums=np.empty((2 * n_leaves, n_stats), np.int64),
        values=np.empty((2 * n_leaves, n_classes or params.n_values)),
        histograms=aligned_zeros(n_slots, histogram_size, np.int64),
        splits=np.zeros((n_ranges, 2 * n_leaves), SPLIT),
        split_sums=np.empty((n_ranges, 2 * n_leaves, n_stats), np.int64),
        queue=np.empty(4 * n_leaves if params.is_best_first else 0, np.int64),
        feature_starts=np.array(plan.feature_starts, np.int64),
        build_starts=np.array(plan.build_starts, np.int64),
        partial_nodes=np.empty(plan.n_groups, np.int64),
    )


def with_pool_for(tree: TreeState, n_words: int, n_bins: int) -> TreeState:
    """The same state, with its pool cut into slots of `n_bins` bins of `n_words`."""
    if tree.histograms.shape[1] == n_bins * n_words:
        return tree
    return tree._replace(histograms=tree.histograms.reshape(-1, n_bins * n_words))


def new_row_state(
    data: BinnedData,
    params: TreeParams,
    labels: NDArray[np.integer] | None,
    max_nodes: int,
    n_blocks: int,
) -> RowState:
    """Allocate for the rows of `data`. A regression tree ignores `labels`."""
    n_rows = int(data.n_rows)
    n_labels, row_size = (n_rows, 1) if params.n_classes else (0, params.n_stats)
    quantized = aligned_zeros(n_rows, row_size, np.int64).ravel()
    by_block = n_blocks, params.n_stats + LANES  # padded against false sharing
    return RowState(
        status=np.zeros(1, STATUS),
        quantized=quantized,
        squares=quantized[len(quantized) - n_rows :],
        labels=np.array(labels if params.n_classes else (), np.uint16),
        counts=np.empty(n_labels if params.count_stat >= 0 else 0, np.int64),
        totals=np.zeros(params.n_stats, np.int64),
        weighted_totals=np.zeros(params.n_stats),
        indices=np.empty((3, n_rows), np.uint32),
        block_starts=np.arange(n_blocks + 1) * n_rows // n_blocks,
        block_totals=np.zeros(by_block, np.int64),
        block_weighted_totals=np.zeros(by_block),
        block_stats=np.zeros(
            (0 if n_labels else n_blocks, params.n_stats, QUANTIZED_AT_ONCE), np.int64
        ),
        ranges=np.zeros((n_blocks, max_nodes, 2, 2), np.int64),
        nearest_ranks=np.empty((n_blocks, max_nodes // 2), NEAREST_RANKS),
        leaf_squares=np.empty((n_blocks, max_nodes), np.int64),
        pending_ranges=np.zeros((n_blocks, 2), np.int64),
        node_ids=np.empty(n_rows, np.int32),
        node_bytes=np.empty(n_rows, np.uint8),
        pending_rows=np.empty(n_labels + n_blocks, np.uint32),
        pending_deltas=np.empty(n_labels + n_blocks, np.int64),
        column_ranks=np.empty(n_rows + 1 if data.is_sparse else 0, np.uint32),
    )


def new_workspaces(data: BinnedData, n_stats: int, n_tasks: int) -> Structs:
    """Allocate a workspace for each task."""
    ks_distances = np.ones(len(data.bin_start) + MAX_EDGES)
    bin_sizes = (data.bin_start[1:] - data.bin_start[:-1])[data.bin_is_splittable[:-1]]
    return Structs(
        Workspace(
            base_sums=np.zeros((2, n_stats), np.int64),
            prefix=aligned_zeros(n_stats, MAX_EDGES, np.int64),
            floats=aligned_zeros(8, MAX_EDGES, np.float64),
            gains=aligned_zeros(4, MAX_EDGES, np.int64),
            histograms=np.empty((2, MAX_EDGES * n_stats), np.int64),
            bounds=np.empty((2, len(data.bin_start) + LANES), np.int64),
            ks_distances=ks_distances,
            node_bins=aligned_zeros(MAX_EDGES, n_stats, np.int64).ravel(),
            row_ids=np.empty(MOST_SMALL_NODE_ROWS, np.uint32),
            row_stats=np.empty(MOST_SMALL_NODE_ROWS * n_stats, np.int64),
            sort_keys=np.empty(MOST_SMALL_NODE_ROWS, np.uint16),
            first_edges=np.zeros(MAX_EDGES + 1, np.int64),
            every_edge=np.arange(MAX_EDGES + 1),
            candidates=np.empty(2 * len(bin_sizes), CANDIDATE),
            positions=np.empty(int(bin_sizes.max(initial=MAX_EDGES)) + 1, np.uint32),
            is_sampled=np.ones((2, len(data.columns)), np.bool_),
            features=np.empty((len(data.columns), 2), np.uint32),
        )
        for _ in range(n_tasks)
    )
