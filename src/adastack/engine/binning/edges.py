"""Quantile binning, for `max_bins`: finds edges on a sample of rows, then bins every value."""

from collections.abc import Sequence

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack._jit.thread_pool import ThreadPool
from adastack._utils.arrays import starts_of
from adastack.engine.binning.data import (
    MAX_BINS,
    BinnedData,
    FloatMatrix,
    dense_columns,
    read_value,
)

SAMPLE_ROWS = 200_000
_VALUES_PER_THREAD = 30_000
_BLOCK = 256

Edges = Sequence[NDArray[np.float64]]


def sample_stride(n_rows: int) -> int:
    """Edges come from every n-th row. Unlike a random sample, shards can each follow that alone."""
    return -(-n_rows // SAMPLE_ROWS) | 1  # odd, so that alternating rows are both seen


def find_edges(
    sample: NDArray[np.floating],
    is_categorical: NDArray[np.bool_],
    max_bins: int,
    workers: ThreadPool,
) -> Edges:
    """For each feature, the upper edges of all bins but the last; none if it is categorical."""

    def edges_of(start: int, stop: int) -> Edges:
        return [
            np.empty(0) if is_categorical[feature] else _edges(sample[:, feature], max_bins)
            for feature in range(start, stop)
        ]

    grain = 1 if len(sample) > 10_000 else len(is_categorical)
    return [edges for part in workers.split(edges_of, len(is_categorical), grain) for edges in part]


def _edges(values: NDArray[np.floating], max_bins: int) -> NDArray[np.float64]:
    """Midpoints between distinct values: all if there are few, otherwise those near quantiles."""
    values = np.sort(values)
    values = values[: values.searchsorted(values.dtype.type(np.inf))]
    is_distinct = values[1:] != values[:-1]
    if np.count_nonzero(is_distinct) < max_bins:
        cuts = np.flatnonzero(is_distinct) + 1
    else:
        cuts = _quantile_cuts(values, max_bins)
        if len(cuts) < max_bins * 3 // 4:
            # A few values hold most rows. Cap each one's count at two bins' worth, and cut again.
            counts = np.diff(np.flatnonzero(is_distinct), prepend=-1, append=len(is_distinct))
            cap = counts.max()
            while (lower_cap := 2 * np.minimum(counts, cap).sum() // max_bins) < cap:
                cap = lower_cap
            thinned = np.unique(values).repeat(np.minimum(counts, cap))
            cuts = values.searchsorted(thinned[_quantile_cuts(thinned, max_bins)])
    lower, upper = values[cuts - 1].astype(np.float64), values[cuts].astype(np.float64)
    middle = lower / 2 + upper / 2
    return np.where((lower <= middle) & (middle < upper), middle, lower)


def _quantile_cuts(values: NDArray[np.floating], n_bins: int) -> NDArray[np.intp]:
    """The positions that divide sorted values into `n_bins` bins of about equal size.

    A value that spans two quantiles gets a bin to itself.
    """
    quantiles = values[np.arange(1, n_bins) * len(values) // n_bins]
    repeated = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    cuts = np.union1d(values.searchsorted(quantiles), values.searchsorted(repeated, "right"))
    return cuts[(cuts > 0) & (cuts < len(values))]


def bin_by_edges(
    X: NDArray[np.floating], edges: Edges, n_categories: NDArray[np.int64], workers: ThreadPool
) -> BinnedData:
    """Bin a dense matrix by the result of `find_edges`. `n_categories` is 0 for numbers."""
    n_rows, n_features = X.shape
    columns = dense_columns(n_rows, n_categories > 0)
    padded = np.full((n_features, MAX_BINS + 1), np.inf)
    sizes = np.empty(n_features, np.int64)
    for feature, n_codes in enumerate(n_categories):
        cuts = np.arange(n_codes - 1) + 0.5 if n_codes else edges[feature]
        padded[feature, : len(cuts)] = cuts
        sizes[feature] = len(cuts) + 2
    columns["n_bins"], columns["first_bin"] = sizes - 1, starts_of(sizes)
    features, bins = np.nonzero(np.arange(MAX_BINS + 1) < sizes[:, None])
    data = BinnedData(
        n_rows=n_rows,
        is_sparse=False,
        columns=columns,
        bin_start=bins.astype(np.uint32),
        bin_is_splittable=np.zeros(len(bins), np.bool_),
        bin_edge=padded[features, bins],
        ranks=np.empty(0, np.uint32),
        order=np.empty(0, np.uint32),
        binned=np.empty(X.size, np.uint8),
        row_start=np.empty(0, np.int64),
        row_bins=np.empty(0, np.uint32),
        matrix=FloatMatrix.of(X[:0].copy()),
        small_ranks=np.empty(X.size, np.uint8),
    )
    matrix, grain = FloatMatrix.of(X), _VALUES_PER_THREAD // n_features

    def assign(start: int, stop: int) -> None:
        _assign_bins(
            data, matrix, padded, np.empty(_BLOCK), np.empty(_BLOCK, np.uint32), start, stop
        )

    workers.split(assign, n_rows, grain)
    return data


@kernel
def _assign_bins(
    data: BinnedData,
    matrix: FloatMatrix,
    edges: NDArray[np.float64],
    values: NDArray[np.float64],
    ranks: NDArray[np.uint32],
    start: int,
    stop: int,
) -> None:
    """Fill `data.binned` and `data.small_ranks` for the rows from `start` to `stop`.

    edges : (n_features, MAX_BINS + 1), padded with infinity.
    values, ranks : (_BLOCK,), temporary.
    """
    n_features = data.columns.size
    for block_start in range(start, stop, _BLOCK):
        size = min(_BLOCK, stop - block_start)
        for feature in range(n_features):
            column, column_edges = data.columns[feature], edges[feature]
            stored, missing = data.small_ranks[column.first_entry + block_start :], column.n_bins
            first = block_start * matrix.row_stride + feature * matrix.column_stride
            for i in range(size):
                values[i] = read_value(matrix, first + i * matrix.row_stride)
                ranks[i] = 0
            # A branchless binary search, a step at a time for the whole block, so loads overlap.
            step = 128
            while step:
                if step < missing:
                    for i in range(size):
                        ranks[i] += step * (values[i] > column_edges[uint64(ranks[i] + step - 1)])
                step >>= 1
            for i in range(size):
                bin_index = ranks[i] if values[i] == values[i] else missing
                stored[i] = data.binned[uint64((block_start + i) * n_features + feature)] = (
                    bin_index
                )
