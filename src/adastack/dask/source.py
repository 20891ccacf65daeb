"""The grower's row source on a cluster: shards sum histograms, and the client searches their sum.

Histograms are integers, so the sum, and with it the tree, is the same for any partitioning.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ThreadPool
from adastack._utils.parameters import ParameterError
from adastack.boosting.rows import Shard
from adastack.dask.hosts import Sums
from adastack.engine.grower import RowSource, TreeParams
from adastack.engine.memory import MemorySource
from adastack.engine.nodes import open_root
from adastack.engine.search import SEARCH, SUM
from adastack.engine.state import ROOT_SLOT, SCRATCH_SLOT, SETTINGS, Growth
from adastack.engine.table import BinnedData

if TYPE_CHECKING:
    from adastack.dask.cluster import ClusterRows

MAX_DEPTH = 16
MAX_HISTOGRAM_BYTES = 2 * 2**30


class ClusterSource(RowSource):
    """Costs one round trip for each level of a tree. `table` has the bins, and no rows."""

    def __init__(self, rows: "ClusterRows", table: BinnedData, shape: TreeParams) -> None:
        shape = replace(shape, needs_counts=True)
        self._rows, self.shape = rows, shape
        self._searcher = MemorySource(
            table, shape, np.empty(0, np.int32), ThreadPool(1), rows.n_rows, keep_all=True
        )
        self._searcher.stages = SEARCH
        self.growth = self._searcher.growth
        rows.apply(_open, shape, rows.n_rows)

    def root(self) -> tuple[NDArray[np.int64], int]:
        # The root's histogram is nearly always wanted next, so it comes along.
        totals, n_active, self.growth.histograms[ROOT_SLOT] = self._rows.exact_total(_sum_root)
        return totals, n_active.item()

    def search(self, depth: int) -> int:
        if depth:
            slots = self.growth.nodes["slot"][_summed_nodes(self.growth)]
            (self.growth.histograms[slots],) = self._rows.exact_total(_sum_level, *self._tree())
        return self._searcher.search(depth)

    def partition(self, depth: int) -> None:
        self._searcher.partition(depth)  # with no rows to move, this sets the thresholds
        self._rows.apply(_partition, depth, *self._tree())

    def _tree(self) -> tuple[bytes, bytes]:
        settings = self.growth.settings
        return settings.tobytes(), self.growth.nodes[: settings["n_nodes"].item()].tobytes()


def check_size(table: BinnedData, shape: TreeParams, n_rows: int) -> None:
    """Refuse trees whose histograms, one for each leaf, would not fit in the client."""
    n_leaves = min(2**shape.max_depth, n_rows // shape.min_samples_leaf)
    n_bytes = 8 * n_leaves * len(table.bin_start) * replace(shape, needs_counts=True).n_lanes
    if n_bytes > MAX_HISTOGRAM_BYTES:
        raise ParameterError(
            f"The histograms of a tree of depth {shape.max_depth} would take "
            f"{n_bytes / 2**30:.1f} GiB, and the limit is {MAX_HISTOGRAM_BYTES / 2**30:.0f} GiB. "
            "Lower max_depth or max_bins."
        )


def _summed_nodes(growth: Growth) -> NDArray[np.intp]:
    start, stop = growth.settings[["level_start", "level_stop"]].item()
    return start + np.flatnonzero(growth.nodes["is_summed"][start:stop])


def _open(shard: Shard, shape: TreeParams, n_all_rows: int) -> None:
    assert shard.table is not None
    shard.source = MemorySource(shard.table, shape, shard.y, shard.workers, n_all_rows)
    shard.source.stages = SUM


def _adopt(growth: Growth, settings: bytes, nodes: bytes) -> None:
    growth.settings[:] = np.frombuffer(settings, SETTINGS)
    growth.nodes.view(np.uint8)[: len(nodes)] = np.frombuffer(nodes, np.uint8)


def _sum_root(shard: Shard) -> Sums:
    source = shard.source
    totals, n_active = source.root()
    open_root(source.growth, totals, n_active, 0)
    source.growth.nodes["is_summed"][0] = True  # even if this shard alone could not be split
    source.search(0)
    return totals, np.array([n_active]), source.growth.histograms[ROOT_SLOT]


def _sum_level(shard: Shard, settings: bytes, nodes: bytes) -> Sums:
    """Nodes take the scratch slot in turn, so a shard holds no more histograms as trees deepen."""
    growth = shard.source.growth
    _adopt(growth, settings, nodes)
    wanted, is_summed = _summed_nodes(growth), growth.nodes["is_summed"]
    growth.nodes["slot"][wanted], is_summed[wanted] = SCRATCH_SLOT, False
    histograms = np.empty((len(wanted), growth.histograms.shape[1]), np.int64)
    for histogram, index in zip(histograms, wanted, strict=True):
        is_summed[index] = True
        shard.source.search(growth.nodes["depth"][index])
        histogram[:], is_summed[index] = growth.histograms[SCRATCH_SLOT], False
    return (histograms,)


def _partition(shard: Shard, depth: int, settings: bytes, nodes: bytes) -> None:
    _adopt(shard.source.growth, settings, nodes)
    shard.source.partition(depth)
