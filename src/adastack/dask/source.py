"""Carries the engine's requests for histograms to the shards on a cluster, and adds them up."""

from collections.abc import Callable
from typing import Any, Protocol

from adastack._utils.parameters import ParameterError
from adastack.boosting.data.shard import Dataset, Shard, ShardFunction
from adastack.dask.hosts import Sums
from adastack.engine import BinnedData, DistributedSource, ShardSource, TreeParams

MAX_DEPTH = 16
MAX_HISTOGRAM_BYTES = 2 * 2**30


class ExactDataset(Dataset, Protocol):
    def exact_total(self, function: ShardFunction, /, *arguments: Any) -> Sums:
        """`total` for arrays of integers, which may be added up in any order."""


class ClusterSource(DistributedSource):
    """Costs one round trip for each depth of a tree. `data` has the bins, and no rows."""

    def __init__(self, rows: ExactDataset, data: BinnedData, params: TreeParams) -> None:
        super().__init__(data, params, rows.n_rows)
        self._dataset = rows
        rows.apply(_open_source, params, rows.n_rows)

    def reduce_root(self) -> Sums:
        return self._dataset.exact_total(_call_source, ShardSource.build_root)

    def reduce_histograms(self, snapshot: bytes) -> Sums:
        return self._dataset.exact_total(_call_source, ShardSource.build_histograms, snapshot)

    def broadcast_splits(self, depth: int, snapshot: bytes) -> None:
        self._dataset.apply(_call_source, ShardSource.partition, depth, snapshot)


def check_size(data: BinnedData, params: TreeParams, n_rows: int) -> None:
    """Refuse trees whose histograms, one for each leaf, would not fit in the client."""
    n_bytes = DistributedSource.histogram_bytes(data, params, n_rows)
    if n_bytes > MAX_HISTOGRAM_BYTES:
        raise ParameterError(
            f"The histograms of a tree of depth {params.max_depth} would take "
            f"{n_bytes / 2**30:.1f} GiB, and the limit is {MAX_HISTOGRAM_BYTES / 2**30:.0f} GiB. "
            "Lower max_depth or max_bins."
        )


def _open_source(shard: Shard, params: TreeParams, n_all_rows: int) -> None:
    assert shard.binned is not None
    shard.source = ShardSource(shard.binned, params, shard.y, shard.pool, n_all_rows)


def _call_source(shard: Shard, method: Callable[..., Any], *arguments: Any) -> Any:
    return method(shard.source, *arguments)
