"""Data-parallel growth: shards build histograms of their rows, and one process searches their sum.

Histograms are integers, so their sum, and with it the tree, is the same however the rows are
divided. All shards must be binned by the same edges. The engine sends nothing itself: a subclass of
`DistributedSource` carries its three requests to every `ShardSource` and adds up the answers. A
*snapshot* is the tree so far, as bytes that only this module reads.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ONE_THREAD, ThreadPool
from adastack.engine.binning.data import BinnedData
from adastack.engine.frontier import BUILD_HISTOGRAMS, FIND_SPLITS
from adastack.engine.grower import RowSource
from adastack.engine.memory import MemorySource
from adastack.engine.nodes import init_root
from adastack.engine.params import TreeParams
from adastack.engine.state import ROOT_SLOT, SETTINGS, SHARED_SLOT, TreeState, max_leaves

_Sums = Sequence[NDArray[Any]]
_FINAL_STEP = -1


class ShardSource(MemorySource):
    """Some of `n_all_rows` rows. It is loaded as any `MemorySource` is, but finds no splits."""

    _stages = BUILD_HISTOGRAMS

    def __init__(
        self,
        data: BinnedData,
        params: TreeParams,
        labels: NDArray[np.integer] | None,
        workers: ThreadPool,
        n_all_rows: int,
    ) -> None:
        super().__init__(data, _with_counts(params), labels, workers, n_all_rows)
        _pool_every_node(self._tree)

    def build_root(self) -> _Sums:
        """Start a tree. Return the root's two kinds of totals, rows and histogram; not copies."""
        totals, n_active = self._rows.totals, self._n_active.item()
        init_root(self._tree, totals, n_active, 0)
        self._tree.nodes["is_built"][0] = True  # even if this shard alone could not be split
        self._find_splits(0)
        return (
            totals,
            self._rows.weighted_totals,
            np.array([n_active]),
            self._tree.histograms[ROOT_SLOT],
        )

    def build_histograms(self, snapshot: bytes) -> _Sums:
        """The histograms of the frontier's nodes that cannot be had by subtraction."""
        tree = self._tree
        _restore(tree, snapshot)
        node_ids, is_built = _nodes_to_build(tree), tree.nodes["is_built"]
        # One node at a time in the shared slot, so a shard's pool need not grow with the depth.
        tree.nodes["slot"][node_ids], is_built[node_ids] = SHARED_SLOT, False
        histograms = np.empty((len(node_ids), tree.histograms.shape[1]), np.int64)
        for histogram, node_id in zip(histograms, node_ids, strict=True):
            is_built[node_id] = True
            self._find_splits(0)
            histogram[:], is_built[node_id] = tree.histograms[SHARED_SLOT], False
        return (histograms,)

    def partition(self, step: int, snapshot: bytes) -> None:
        """Send the rows down the splits that were chosen at `step`, or finalize the tree."""
        _restore(self._tree, snapshot)
        if step == _FINAL_STEP:
            self._finalize()
        else:
            self._partition(step)


class _Searcher(MemorySource):
    """Has no rows, and searches the histograms that are put into its pool."""

    _stages = FIND_SPLITS


class DistributedSource(RowSource):
    """Grows trees on the `n_rows` rows of all shards. `data` has their bins, and no rows."""

    def __init__(self, data: BinnedData, params: TreeParams, n_rows: int) -> None:
        params, no_labels = _with_counts(params), np.empty(0, np.int32)
        self._searcher = _Searcher(data, params, no_labels, ONE_THREAD, n_rows, keep_all=True)
        super().__init__(
            params, self._searcher._tree, self._searcher._rows, n_rows, self._searcher.may_pack
        )
        _pool_every_node(self._tree)

    @staticmethod
    def histogram_bytes(data: BinnedData, params: TreeParams, n_rows: int) -> int:
        """The memory that the searching process needs for histograms: one for each leaf."""
        return 8 * max_leaves(params, n_rows) * len(data.bin_start) * _with_counts(params).n_stats

    @abstractmethod
    def reduce_root(self) -> _Sums:
        """The sum of `ShardSource.build_root` over all shards, array by array."""

    @abstractmethod
    def reduce_histograms(self, snapshot: bytes) -> _Sums:
        """The sum of `ShardSource.build_histograms` over all shards, array by array."""

    @abstractmethod
    def broadcast_splits(self, step: int, snapshot: bytes) -> None:
        """Have every shard run `ShardSource.partition`, before whatever it is asked next."""

    def _root_sums(self) -> tuple[NDArray[np.int64], int]:
        # The root's histogram is nearly always needed next, so it saves a round trip to get it now.
        totals, weighted_totals, n_active, self._tree.histograms[ROOT_SLOT] = self.reduce_root()
        self._searcher._set_row_weight(totals, weighted_totals)
        return totals, n_active.item()

    def _find_splits(self, step: int) -> int:
        tree = self._tree
        slots = tree.nodes["slot"][_nodes_to_build(tree)]
        if step and len(slots):
            (tree.histograms[slots],) = self.reduce_histograms(_snapshot(tree))
        return self._searcher._find_splits(step)

    def _partition(self, step: int) -> None:
        self._searcher._partition(step)  # with no rows to move, this only sets the thresholds
        self.broadcast_splits(step, _snapshot(self._tree))

    def _finalize(self) -> None:
        if self._needs_finalizing:
            self.broadcast_splits(_FINAL_STEP, _snapshot(self._tree))
            self._searcher._finalize()


def _with_counts(params: TreeParams) -> TreeParams:
    """No process sees all rows of a node, so their number has to come from the histograms."""
    return replace(params, needs_counts=True)


def _pool_every_node(tree: TreeState) -> None:
    """The process that searches has no rows, so it needs the whole histogram of every node."""
    tree.settings["small_node_rows"] = tree.settings["rebuilt_node_rows"] = 0
    tree.settings["is_distributed"] = True


def _nodes_to_build(tree: TreeState) -> NDArray[np.intp]:
    start, stop = tree.settings[["frontier_start", "frontier_stop"]].item()
    return start + np.flatnonzero(tree.nodes["is_built"][start:stop])


def _snapshot(tree: TreeState) -> bytes:
    return tree.settings.tobytes() + tree.nodes[: tree.settings["n_nodes"].item()].tobytes()


def _restore(tree: TreeState, snapshot: bytes) -> None:
    tree.settings[:] = np.frombuffer(snapshot, SETTINGS, count=1)
    nodes = np.frombuffer(snapshot, np.uint8, offset=SETTINGS.itemsize)
    tree.nodes.view(np.uint8)[: len(nodes)] = nodes
