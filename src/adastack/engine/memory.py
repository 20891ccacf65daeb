"""Grows trees on rows in this process."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import compile_without_calling
from adastack._jit.thread_pool import ThreadPool
from adastack.engine import quantization, reweighting
from adastack.engine.binning.data import BinnedData
from adastack.engine.effective_weight import set_root_row_weight, sum_weighted_stats
from adastack.engine.finalizing import finalize_tree
from adastack.engine.frontier import (
    BUILD_HISTOGRAMS,
    FIND_SPLITS,
    GROW_TREE,
    START_TREE,
    run_stages,
)
from adastack.engine.grower import RowSource, Tree
from adastack.engine.params import TreeParams
from adastack.engine.partition import NOT_SORTED, assign_leaves, partition_rows
from adastack.engine.quantization import GradientScales
from adastack.engine.splitting.shrinkage import MOST_UNSHRUNK_LEVELS
from adastack.engine.state import (
    is_binned_regression,
    max_leaves,
    new_row_state,
    new_tree_state,
    new_workspaces,
    with_pool_for,
)
from adastack.engine.tasks import plan_tasks

ONCE_EACH = np.empty(0, np.int32)  # as `counts`: every row was drawn once


class MemorySource(RowSource):
    """Holds the rows' quantized statistics. Load them, call `grow`, then ask for `leaves`.

    Parameters
    ----------
    data : the training rows. It is only read, so sources can share it.
    params : the trees to grow.
    labels : each row's class, for classification trees.
    workers : the threads to use.
    n_all_rows : how many rows the trees are grown on, if not those of `data`; see `RowSource`.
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
        self._data = data
        n_rows = n_all_rows or int(data.n_rows)
        is_whole = self._stages == MemorySource._stages  # not a part of a cluster
        plan = plan_tasks(data, params, max(2, max_leaves(params, n_rows)), workers.count, is_whole)
        self._team = partial(workers.team, plan.n_threads)
        self._n_ranges = len(plan.feature_starts) - 1
        n_levels = data.columns["n_bins"][data.columns["is_categorical"]]
        self._shrinks_levels = n_levels.size > 0 and n_levels.max() > MOST_UNSHRUNK_LEVELS
        is_plain = is_binned_regression(data, params) and params.n_values == 1
        # Pruning needs the nodes' squares before the rows' leaves are known.
        self.may_pack = params.may_round and is_plain and not params.ccp_alpha
        self._packs = self._may_have_equal_hessians = is_whole
        tree = new_tree_state(data, params, n_rows, plan, keep_all)
        rows = new_row_state(data, params, labels, len(tree.nodes), plan.n_blocks)
        super().__init__(params, tree, rows, n_rows, self.may_pack)
        self._workspaces = new_workspaces(data, params.n_stats, plan.n_threads)
        self._n_stats = params.n_stats
        self._histogram_places = tree.histograms.shape[1] // params.n_stats
        # Views, as looking a field up by name is slow beside a small tree.
        status = self._rows.status
        self._n_active, self._sorted_by = status["n_active"], status["sorted_by"]
        self._has_leaves = self._is_packed = False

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
        quantization.load_classes(self._team(), self._rows, weights, counts, scale)
        self._sum_weighted_stats()

    def load_gradients(
        self,
        hessians: NDArray[np.float64],
        negative_gradients: NDArray[np.float64],
        scales: GradientScales,
        counts: NDArray[np.int32] = ONCE_EACH,
    ) -> None:
        """Quantize hessians (n_rows,) and negative gradients (n_outputs, n_rows).

        To fit weighted targets, pass the weights, and the weights times the targets. `scales`
        comes from `choose_gradient_scales`, and `counts` says how often each row was drawn.
        """
        self._tree.scales[:] = scales.scales
        loaded = self._rows, self._tree.settings, hessians, negative_gradients, counts, scales
        n_words, is_equal = self._packing(scales)
        while not quantization.load_gradients(self._team(), *loaded, n_words, is_equal):
            self._may_have_equal_hessians = False  # those that differ once will likely do so again
            n_words, is_equal = self._packing(scales)
        if self.may_pack:
            self._is_packed = n_words < self._n_stats
            self._tree = with_pool_for(self._tree, n_words, self._histogram_places)
        self._sum_weighted_stats()

    def _packing(self, scales: GradientScales) -> tuple[int, bool]:
        """The words in a bin, and whether they leave out hessians that are taken to be equal."""
        if self._may_have_equal_hessians and scales.gradient_multiple > 1:
            return 2 if self._shrinks_levels else 1, True
        can_pack = self._packs and scales.hessian_multiple > 1 and not self._shrinks_levels
        return 2 if can_pack else self._n_stats, False

    def _sum_weighted_stats(self) -> None:
        rows = self._rows
        if self._shrinks_levels and self._is_packed:  # so all hessians are equal
            rows.weighted_totals[:] = rows.totals * float(self._tree.settings["hessian"][0])
        elif self._shrinks_levels:
            sum_weighted_stats(self._team(), rows.quantized, rows.labels, rows.weighted_totals)

    def _set_row_weight(self, totals: NDArray[np.int64], weighted: NDArray[np.float64]) -> None:
        if self._shrinks_levels:
            set_root_row_weight(self._tree.settings, self._tree.scales, totals, weighted)

    def reweight_rows(self, weights: NDArray[np.float64], common_class: int, factor: float) -> None:
        """Finish the update that `rescale_classes` began, in `weights` too.

        Each of `weights` is measured in its class's scale (`class_scales`).
        """
        reweighting.reweight_rows(
            self._team(), self._data, self._rows, self._tree, weights, common_class, factor
        )

    def grow(self, seed: int) -> Tree:
        if self._shrinks_levels:
            self._set_row_weight(self._rows.totals, self._rows.weighted_totals)
        stages = START_TREE | self._stages | GROW_TREE
        while self._run_stages(stages, seed):
            stages &= ~START_TREE
        return self._final_tree(seed)

    def compile_grower(self) -> None:
        """Compile or load the kernel of `grow`. No statistics need to have been loaded."""
        state = self._data, self._rows, self._tree, self._workspaces
        compile_without_calling(run_stages, self._team(), *state, self._stages, 0)

    def leaves(self) -> NDArray[np.int32]:
        """The leaf of every row, active or not, in the latest tree. The next one overwrites it."""
        if not self._has_leaves:
            if self._sorted_by.item() != NOT_SORTED:
                self._rows.status["is_lazy"] = False  # whoever asks once will ask every round
                self._partition(0)
            assign_leaves(self._team(), self._rows, self._tree)
            self._has_leaves = True
        return self._rows.node_ids

    def _root_sums(self) -> tuple[NDArray[np.int64], int]:
        self._set_row_weight(self._rows.totals, self._rows.weighted_totals)
        return self._rows.totals, self._n_active.item()

    def _find_splits(self, step: int) -> int:
        self._run_stages(self._stages, 0)
        return self._n_ranges

    def _run_stages(self, stages: int, seed: int) -> bool:
        return run_stages(
            self._team(),
            self._data,
            self._rows,
            self._tree,
            self._workspaces,
            stages,
            seed,
        )

    def _partition(self, step: int) -> None:
        partition_rows(self._team(), self._data, self._rows, self._tree)
        self._has_leaves = False

    def _finalize(self) -> None:
        if self._needs_finalizing:
            finalize_tree(self._rows, self._tree, self.params)
        self._has_leaves = False
        if self._is_packed:
            self.leaves()  # which sets the impurities
