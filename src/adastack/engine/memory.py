"""Grows trees on rows in this process. Threads search by feature and partition by node."""

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ThreadPool
from adastack.engine import quantization, reweighting
from adastack.engine.binning.data import BinnedData
from adastack.engine.effective_weight import set_root_row_weight, sum_weighted_stats
from adastack.engine.finalizing import finalize_tree
from adastack.engine.frontier import BUILD_HISTOGRAMS, FIND_SPLITS, GROW_TREE, run_stages
from adastack.engine.grower import RowSource, Tree
from adastack.engine.params import TreeParams
from adastack.engine.partition import NOT_SORTED, assign_leaves, partition_rows
from adastack.engine.splitting.shrinkage import MOST_UNSHRUNK_LEVELS
from adastack.engine.state import is_refined, new_row_state, new_tree_state, new_workspaces

ONCE_EACH = np.empty(0, np.int32)  # as `counts`: every row was drawn once
# Below these sizes, waking a thread costs more than it saves.
_WORK_PER_THREAD = 200_000
_ROWS_PER_THREAD = 20_000
_ENTRIES_IN_ONE_CALL = 3_000_000  # Ctrl-C has to wait for a kernel
_BLOCK = 264  # rows quantized at a time; not a power of two, which would cause cache conflicts


class MemorySource(RowSource):
    """Holds the rows' quantized statistics. Load them, call `grow`, then ask for `leaves`.

    Parameters
    ----------
    data : the training rows. It is only read, so sources can share it.
    params : the trees to grow.
    labels : each row's class, for classification trees.
    workers : the threads to use.
    n_all_rows : if `data` has only some of the rows, how many there are in all.
    keep_all : give every node's histogram a slot of its own, whatever memory that takes.
    """

    _stages = BUILD_HISTOGRAMS | FIND_SPLITS

    def __init__(
        self,
        data: BinnedData,
        params: TreeParams,
        labels: NDArray[np.integer] | None,
        workers: ThreadPool,
        n_all_rows: int = 0,
        keep_all: bool = False,
    ) -> None:
        self._data, self._workers = data, workers
        self._feature_ranges = _divide_features(data, params, workers.count)
        n_threads = len(self._feature_ranges)
        tree = new_tree_state(data, params, n_all_rows or int(data.n_rows), n_threads, keep_all)
        super().__init__(params, tree)
        self._rows = new_row_state(data, params, labels, len(tree.nodes))
        self._workspaces = new_workspaces(data, params.n_stats, n_threads)
        self._block = np.empty(_BLOCK), np.zeros((params.n_stats, _BLOCK), np.int64)
        self._n_partition_threads = min(workers.count, int(data.n_rows) // _ROWS_PER_THREAD)
        # Views, as looking a field up by name is slow beside a small tree.
        status = self._rows.status
        self._n_active, self._sorted_by = status["n_active"], status["sorted_by"]
        self._has_leaves = False
        self._is_exact = is_refined(data, params) or None
        n_levels = data.columns["n_bins"][data.columns["is_categorical"]]
        self._shrinks_levels = n_levels.size > 0 and n_levels.max() > MOST_UNSHRUNK_LEVELS
        self._grows_in_one_call = n_threads == 1 and _n_entries(data) < _ENTRIES_IN_ONE_CALL

    def load_classes(
        self,
        weights: NDArray[np.float64],
        scale: float,
        counts: NDArray[np.int32] = ONCE_EACH,
        will_reweight: bool = False,
    ) -> None:
        """Quantize the rows' weights for a classification tree.

        `scale` comes from `choose_class_scale`, and `counts` says how often each row was drawn.
        """
        self._tree.scales[: self.params.n_classes] = scale
        self._rows.status["is_lazy"] = will_reweight and self.params.max_depth == 1
        quantization.load_classes(self._rows, weights, counts, scale)
        self._sum_weighted_stats()

    def load_gradients(
        self,
        hessians: NDArray[np.float64],
        negative_gradients: NDArray[np.float64],
        scales: NDArray[np.float64],
        counts: NDArray[np.int32] = ONCE_EACH,
    ) -> None:
        """Quantize hessians (n_rows,) and negative gradients (n_outputs, n_rows).

        To fit weighted targets, pass the weights, and the weights times the targets. `scales`
        comes from `choose_gradient_scales`, and `counts` says how often each row was drawn.
        """
        self._tree.scales[:] = scales
        quantization.load_gradients(
            self._rows, hessians, negative_gradients, counts, scales, *self._block
        )
        self._sum_weighted_stats()

    def _sum_weighted_stats(self) -> None:
        if self._shrinks_levels:
            sum_weighted_stats(self._rows.quantized, self._rows.labels, self._rows.weighted_totals)

    def _set_row_weight(self, totals: NDArray[np.int64], weighted: NDArray[np.float64]) -> None:
        if self._shrinks_levels:
            set_root_row_weight(self._tree.settings, self._tree.scales, totals, weighted)

    def reweight_rows(self, weights: NDArray[np.float64], common_class: int, factor: float) -> None:
        """Finish the update that `rescale_classes` began, in `weights` too.

        Each of `weights` is measured in its class's scale (`class_scales`).
        """
        reweighting.reweight_rows(self._data, self._rows, self._tree, weights, common_class, factor)

    def grow(self, seed: int) -> Tree:
        if not self._grows_in_one_call:
            return super().grow(seed)
        self._set_row_weight(self._rows.totals, self._rows.weighted_totals)
        state = self._data, self._rows, self._tree, self._workspaces[0]
        run_stages(
            *state, 0, *self._feature_ranges[0], self._stages | GROW_TREE, seed, self._is_exact
        )
        self._has_leaves = False
        return self._final_tree(seed)

    def leaves(self) -> NDArray[np.int32]:
        """The leaf of every row, active or not, in the latest tree. The next one overwrites it."""
        if not self._has_leaves:
            if self._sorted_by.item() != NOT_SORTED:
                self._rows.status["is_lazy"] = False  # whoever asks once will ask every round
                partition_rows(self._data, self._rows, self._tree, 0, 1)
            assign_leaves(self._rows, self._tree)
            self._has_leaves = True
        return self._rows.node_ids

    def _root_sums(self) -> tuple[NDArray[np.int64], int]:
        self._set_row_weight(self._rows.totals, self._rows.weighted_totals)
        return self._rows.totals, self._n_active.item()

    def _find_splits(self, step: int) -> int:
        n_threads = len(self._feature_ranges)
        if n_threads == 1:
            self._run_stages(0)
        else:
            self._workers.run(self._run_stages, n_threads)
        return n_threads

    def _run_stages(self, thread: int) -> None:
        state = self._data, self._rows, self._tree, self._workspaces[thread]
        run_stages(*state, thread, *self._feature_ranges[thread], self._stages, 0, self._is_exact)

    def _partition(self, step: int) -> None:
        state, n_threads = (self._data, self._rows, self._tree), self._n_partition_threads
        self._has_leaves = False
        is_one_node = step == 0 or self._tree.queue.size
        if is_one_node or n_threads < 2 or self._data.is_sparse:
            partition_rows(*state, 0, 1)
        else:
            self._workers.run(lambda thread: partition_rows(*state, thread, n_threads), n_threads)

    def _finalize(self) -> None:
        finalize_tree(self._rows, self._tree, self.params)
        self._has_leaves = False


def _n_entries(data: BinnedData) -> int:
    return len(data.ranks) + len(data.small_ranks)


def _divide_features(
    data: BinnedData, params: TreeParams, max_threads: int
) -> list[tuple[int, int]]:
    """Ranges of features with about equal work, one for each thread that is worth waking."""
    n_features = len(data.columns)
    work = _n_entries(data) * (1 if params.n_classes and params.max_depth == 1 else 3)
    work += len(data.bin_start) * params.n_stats * min(params.max_depth, 8) ** 2
    n_threads = max(1, min(max_threads, n_features, work // _WORK_PER_THREAD))
    if n_threads == 1:
        return [(0, n_features)]
    load = (data.columns["n_entries"] + data.columns["n_bins"]).cumsum()
    targets = np.arange(1, n_threads) * load[-1] / n_threads
    starts = np.unique([0, *load.searchsorted(targets, "right")]).tolist()
    return list(zip(starts, [*starts[1:], n_features], strict=True))
