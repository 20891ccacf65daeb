"""The row source for a table in this process. Threads divide the features among them."""

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ThreadPool
from adastack._utils.arrays import aligned_zeros
from adastack.engine import statistics
from adastack.engine.grower import RowSource, Tree, TreeParams, finished_tree, new_growth
from adastack.engine.partition import NOT_SORTED, label_leaves, partition_level
from adastack.engine.search import SEARCH, SUM, WHOLE_TREE, search_level
from adastack.engine.state import HOT_BIN, MAX_EDGES, STATUS, Rows, Scratch
from adastack.engine.table import BinnedData

ONCE_EACH = np.empty(0, np.int32)
# Below these sizes, waking a thread costs more than it saves.
_CELLS_PER_THREAD = 200_000
_ROWS_PER_THREAD = 20_000
_CELLS_IN_ONE_CALL = 3_000_000  # Ctrl-C has to wait for a kernel
_BLOCK = 264  # rows converted at a time; lanes a power of two apart would fight over the cache


class MemorySource(RowSource):
    """Holds the rows' statistics and their places in the tree being grown.

    A table that holds only some of the rows gets `n_all_rows`, so that it has room for whole trees.
    """

    def __init__(
        self,
        table: BinnedData,
        shape: TreeParams,
        labels: NDArray[np.integer] | None,
        workers: ThreadPool,
        n_all_rows: int = 0,
        keep_all: bool = False,
    ) -> None:
        self.table, self.shape, self.workers = table, shape, workers
        self._spans = _feature_spans(table, shape, workers.count)
        n_all_rows = n_all_rows or table.n_rows
        self.growth = new_growth(table, shape, n_all_rows, len(self._spans), keep_all)
        self.rows = _new_rows(table, shape, labels, len(self.growth.nodes))
        bounds = np.empty((2, len(table.bin_start)), np.int64)
        wander = np.ones(len(table.bin_start) + MAX_EDGES)
        self._scratch = [_new_scratch(table, shape.n_lanes, bounds, wander) for _ in self._spans]
        self._block = np.empty(_BLOCK), np.zeros((shape.n_lanes, _BLOCK), np.int64)
        self._n_partitioners = min(workers.count, table.n_rows // _ROWS_PER_THREAD)
        self._n_active, self._sorted_by = (
            self.rows.status["n_active"],
            self.rows.status["sorted_by"],
        )
        self._is_labelled = False
        self.is_small = len(self._spans) == 1 and _n_entries(table) < _CELLS_IN_ONE_CALL
        self.stages = SUM | SEARCH

    def load_classes(
        self,
        weights: NDArray[np.float64],
        unit: float,
        counts: NDArray[np.int32] = ONCE_EACH,
        will_reweigh: bool = False,
    ) -> None:
        self.growth.units[: self.shape.n_classes] = unit
        self.rows.status["may_skip"] = will_reweigh and self.shape.max_depth == 1
        statistics.load_classes(self.rows, weights, counts, unit)

    def load_gradients(
        self,
        weights: NDArray[np.float64],
        pulls: NDArray[np.float64],
        units: NDArray[np.float64],
        counts: NDArray[np.int32] = ONCE_EACH,
    ) -> None:
        self.growth.units[:] = units
        statistics.load_gradients(self.rows, weights, pulls, counts, units, *self._block)

    def reweight_rows(self, weights: NDArray[np.float64], common: int, factor: float) -> None:
        """Finish the update that `rescale_classes` began."""
        statistics.reweigh_rows(self.table, self.rows, self.growth, weights, common, factor)

    def grow(self, seed: int) -> Tree:
        return self.grow_at_once(seed) if self.is_small else super().grow(seed)

    def grow_at_once(self, seed: int) -> Tree:
        """What `grow` gives, for a source that `is_small`."""
        state = self.table, self.rows, self.growth, self._scratch[0]
        n_nodes = search_level(*state, 0, *self._spans[0], SUM | SEARCH | WHOLE_TREE, seed)
        self._is_labelled = False
        return finished_tree(self.growth, n_nodes, seed)

    def root(self) -> tuple[NDArray[np.int64], int]:
        return self.rows.totals, self._n_active.item()

    def search(self, depth: int) -> int:
        n_parts = len(self._spans)
        if n_parts == 1:
            self._search_part(0)
        else:
            self.workers.run(self._search_part, n_parts)
        return n_parts

    def _search_part(self, part: int) -> None:
        first, stop = self._spans[part]
        scratch = self._scratch[part]
        search_level(self.table, self.rows, self.growth, scratch, part, first, stop, self.stages, 0)

    def partition(self, depth: int) -> None:
        state, n_parts = (self.table, self.rows, self.growth), self._n_partitioners
        self._is_labelled = False
        if depth == 0 or n_parts < 2 or self.table.is_sparse:
            partition_level(*state, 0, 1)
        else:
            self.workers.run(lambda part: partition_level(*state, part, n_parts), n_parts)

    def leaves(self) -> NDArray[np.int32]:
        """The leaf of every row, active or not, in the latest tree."""
        if not self._is_labelled:
            if self._sorted_by.item() != NOT_SORTED:
                self.rows.status["may_skip"] = False  # whoever asks once will ask every round
                partition_level(self.table, self.rows, self.growth, 0, 1)
            label_leaves(self.rows, self.growth)
            self._is_labelled = True
        return self.rows.node_of


def _n_entries(table: BinnedData) -> int:
    return len(table.ranks) + len(table.small_ranks)


def _feature_spans(table: BinnedData, shape: TreeParams, n_threads: int) -> list[tuple[int, int]]:
    n_features = len(table.columns)
    n_entries = _n_entries(table)
    work = n_entries * (1 if shape.n_classes and shape.max_depth == 1 else 3)
    work += 4 * len(table.bin_start) * shape.n_lanes * min(shape.max_depth, 8) ** 2 // 4
    n_parts = max(1, min(n_threads, n_features, work // _CELLS_PER_THREAD))
    if n_parts == 1:
        return [(0, n_features)]
    load = (table.columns["n_entries"] + table.columns["n_bins"]).cumsum()
    cuts = np.unique([0, *load.searchsorted(np.arange(1, n_parts) * load[-1] / n_parts, "right")])
    return list(zip(cuts.tolist(), [*cuts[1:].tolist(), n_features], strict=True))


def _new_rows(
    table: BinnedData, shape: TreeParams, labels: NDArray[np.integer] | None, n_nodes: int
) -> Rows:
    n_rows = table.n_rows
    n_labelled = n_rows if shape.n_classes else 0
    return Rows(
        status=np.zeros(1, STATUS),
        amounts=aligned_zeros(n_rows, 1 if shape.n_classes else shape.n_lanes, np.int64).ravel(),
        labels=np.array(labels if shape.n_classes else (), np.uint16),
        counts=np.empty(n_labelled if shape.count_lane >= 0 else 0, np.int64),
        totals=np.zeros(shape.n_lanes, np.int64),
        lists=np.empty((3, n_rows), np.uint32),
        spans=np.zeros((n_nodes, 2, 2), np.int64),
        node_of=np.empty(n_rows, np.int32),
        pending_rows=np.empty(n_labelled, np.uint32),
        pending_amounts=np.empty(n_labelled, np.int64),
        column_ranks=np.empty(n_rows + 1 if table.is_sparse else 0, np.uint32),
    )


def _new_scratch(
    table: BinnedData, n_lanes: int, bounds: NDArray[np.int64], wander: NDArray[np.float64]
) -> Scratch:
    widest = np.diff(table.bin_start.astype(np.int64))[table.bin_is_mixed[:-1]].max(initial=0)
    return Scratch(
        before=np.zeros((2, n_lanes), np.int64),
        prefix=np.empty((n_lanes, MAX_EDGES), np.int64),
        floats=np.empty((8, MAX_EDGES)),
        keys=np.empty((3, MAX_EDGES), np.int64),
        tallies=np.empty((2, MAX_EDGES * n_lanes), np.int64),
        bounds=bounds,
        wander=wander,
        hot_bins=np.empty(2 * np.count_nonzero(table.bin_is_mixed), HOT_BIN),
        members=np.empty(widest + 1, np.uint32),
        wanted=np.empty(len(table.columns), np.uint32),
        is_drawn=np.ones(len(table.columns), np.bool_),
    )
