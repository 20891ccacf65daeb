"""The first pass over the partitions: their sizes, columns, classes and weights."""

import heapq
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from distributed import Future
from numpy.typing import NDArray
from pandas.util import hash_array
from scipy import sparse

from adastack.columns import (
    ColumnStatistics,
    column_statistics,
    encode_labels,
    encode_values,
    encode_weights,
)
from adastack.dask.partitions import Collections, Partitions, require_same_length
from adastack.engine import MAX_CLASSES, MAX_ROWS

# A column of identifiers would otherwise be counted whole in one place. This is about four times
# the levels that a schema can keep.
MAX_COUNTED_LEVELS = 100_000
_FAN_IN = 16


@dataclass(frozen=True, eq=False)
class Summary:
    """What the client learns of some partitions. Summaries add up."""

    sizes: tuple[int, ...]
    statistics: ColumnStatistics | None = None
    classes: NDArray[Any] | None = None
    class_totals: NDArray[np.float64] | None = None  # of the sample weights

    def __add__(self, other: "Summary") -> "Summary":
        sizes = self.sizes + other.sizes
        if self.statistics is None or other.statistics is None:  # one has no rows
            return replace(other if self.statistics is None else self, sizes=sizes)
        statistics = _commonest_levels(self.statistics + other.statistics)
        if self.classes is None:
            return Summary(sizes, statistics)
        labels: Any = np.concatenate([self.classes, other.classes])
        classes, codes = _encode_labels(labels, len(labels))
        totals: Any = np.bincount(codes, np.concatenate([self.class_totals, other.class_totals]))
        return Summary(sizes, statistics, classes, totals)


@dataclass(frozen=True, eq=False)
class Targets:
    """What a partition has beside X, checked. It stays on the cluster until the fit ends."""

    summary: Summary
    y: NDArray[Any]  # positions among the partition's own classes, or values
    sample_weight: NDArray[np.float64] | None = None
    groups: NDArray[np.uint64] | None = None  # hashed

    def __sizeof__(self) -> int:
        return sum(a.nbytes for a in (self.y, self.sample_weight, self.groups) if a is not None)


def survey(
    partitions: Partitions, categorical_features: Any, classify: bool
) -> tuple[list[Future], list[Summary]]:
    """Each partition's `Targets`, left on the cluster, and the summary of each table."""
    client, read = partitions.client, partial(_read, categorical_features, classify)
    targets = partitions.visit("survey", dict.fromkeys(range(len(partitions)), read))
    summaries, stop = [], 0
    for count in partitions.counts:
        level, stop = targets[stop : stop + count], stop + count
        while True:
            groups = [level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN)]
            level = [client.submit(_add_summaries, *group) for group in groups]
            if len(level) == 1:
                break
        summaries += level
    return targets, client.gather(summaries)


def _read(categorical_features: Any, classify: bool, inputs: Collections) -> Targets:
    if sparse.issparse(inputs.X):
        raise ValueError("X is sparse, and a cluster bins every cell. Make its chunks dense.")
    n_rows = require_same_length(inputs)
    if not n_rows:
        return Targets(Summary((0,)), np.empty(0))
    if n_rows > MAX_ROWS:
        raise ValueError(f"It has {n_rows:,} rows, and the limit is {MAX_ROWS:,}. Repartition X.")
    statistics = _commonest_levels(column_statistics(inputs.X, categorical_features))
    weights = encode_partition_weights(inputs.sample_weight, n_rows)
    groups = None if inputs.groups is None else hash_array(np.asarray(inputs.groups))
    if not classify:
        return Targets(
            Summary((n_rows,), statistics), encode_values(inputs.y, n_rows), weights, groups
        )
    classes, codes = _encode_labels(inputs.y, n_rows)
    totals: Any = np.bincount(codes, weights)
    return Targets(Summary((n_rows,), statistics, classes, totals), codes, weights, groups)


def _add_summaries(*parts: Targets | Summary) -> Summary:
    return reduce(add, (part.summary if isinstance(part, Targets) else part for part in parts))


def _encode_labels(y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
    classes, codes = encode_labels(y, n_rows)
    if len(classes) > MAX_CLASSES:  # refused here, before they all come to the client
        raise ValueError(
            f"y has more than {MAX_CLASSES:,} classes, which is the limit. If it is a quantity, "
            "use DaskAdaBoostRegressor."
        )
    return classes, codes


def encode_partition_weights(weights: Any, n_rows: int) -> NDArray[np.float64] | None:
    """Unlike a whole table, a partition may have no weight at all."""
    zeros = np.zeros(n_rows)
    return zeros if np.array_equal(weights, zeros) else encode_weights(weights, n_rows)


def _commonest_levels(statistics: ColumnStatistics) -> ColumnStatistics:
    counts = [
        dict(heapq.nlargest(MAX_COUNTED_LEVELS, levels.items(), key=lambda item: item[1]))
        if len(levels) > MAX_COUNTED_LEVELS
        else levels
        for levels in statistics.counts
    ]
    return replace(statistics, counts=counts)
