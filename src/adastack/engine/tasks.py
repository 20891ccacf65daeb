"""How the work on a tree is cut into tasks. The tree is the same however it is cut.

- Rows are cut into *blocks* of consecutive rows. Each block keeps its own rows grouped by node, so
  quantizing, partitioning and finding leaves need no locks, and stay within the cache.
- Features are cut into *ranges*, one for each thread. No two tasks then write to the same part of
  a histogram, and each builds and searches its own in one go.
- Every range fetches all rows, which is wasteful if ranges are narrow or rows are many. Histograms
  are then built first, in a few wide ranges, by *groups* that share out the frontier's rows. Groups
  also share out the nodes to search, if there are more threads than features.
"""

from typing import NamedTuple

import numpy as np

from adastack.engine.binning.data import BinnedData
from adastack.engine.params import TreeParams

# Below these sizes, waking a thread costs more than it saves.
_WORK_PER_THREAD = 250_000
_ROWS_PER_THREAD = 5_000
_MOST_BLOCK_ROWS = 140_000
_FEATURES_PER_RANGE = 8  # with fewer, fetching the rows is most of the work of building
# Where a thread adds so many values for each word of a histogram, a group's own histogram costs
# little. Wider ranges then pay, as each row is fetched by fewer threads.
_TALL_VALUES_PER_WORD, _FEATURES_PER_TALL_RANGE = 16, 64


class TaskPlan(NamedTuple):
    """The number of threads worth waking, and the tasks for them."""

    n_threads: int
    n_blocks: int
    feature_starts: list[int]  # where each range starts, and where the last one stops
    n_search_groups: int
    build_starts: list[int]  # the same for the wide ranges, if there are several groups
    n_groups: int


def plan_tasks(
    data: BinnedData, params: TreeParams, n_leaves: int, max_threads: int, may_group: bool
) -> TaskPlan:
    """Cut the work on trees of up to `n_leaves` leaves for up to `max_threads` threads."""
    n_rows, n_features = int(data.n_rows), len(data.columns)
    work = n_entries(data) * (1 if params.n_classes and params.max_depth == 1 else 3)
    n_words = len(data.bin_start) * params.n_stats
    work += n_words * min(params.max_depth, 8) ** 2 // 4
    n_threads = max(1, min(max_threads, work // _WORK_PER_THREAD))
    n_row_threads = 1 if data.is_sparse else max(1, min(n_threads, n_rows // _ROWS_PER_THREAD))
    n_blocks = n_row_threads * (1 + n_rows // (n_row_threads * _MOST_BLOCK_ROWS))
    # Every node takes some time and memory in every block.
    n_blocks = (
        1 if data.is_sparse else min(n_blocks, max(min(n_row_threads, 4), n_rows // (8 * n_leaves)))
    )

    is_tall = n_entries(data) >= _TALL_VALUES_PER_WORD * n_words * n_threads
    width = _FEATURES_PER_TALL_RANGE if is_tall else _FEATURES_PER_RANGE
    n_groups = -(-n_threads // max(1, n_features // width)) if may_group else 1
    n_groups = min(n_groups, n_row_threads)
    n_search_groups = min(n_groups, -(-n_threads // n_features))
    searched, built = (_cut_features(data, n_threads // n) for n in (n_search_groups, n_groups))
    return TaskPlan(n_threads, n_blocks, searched, n_search_groups, built, n_groups)


def _cut_features(data: BinnedData, n_ranges: int) -> list[int]:
    """The ends of up to `n_ranges` ranges of features with about equal work."""
    n_features = len(data.columns)
    if n_ranges == 1:
        return [0, n_features]
    work = data.columns["n_entries"] + data.columns["n_bins"]
    middles = work.cumsum() - work / 2
    starts = middles.searchsorted(np.arange(n_ranges) * work.sum() / n_ranges)
    return np.union1d(starts, n_features).tolist()


def n_entries(data: BinnedData) -> int:
    """The number of values that are stored."""
    return len(data.ranks) + len(data.small_ranks)


def is_refined(data: BinnedData, params: TreeParams) -> bool:
    """Whether splits are sought inside bins."""
    return not params.random_thresholds and bool(
        np.count_nonzero(data.columns["has_splittable_bins"])
    )
