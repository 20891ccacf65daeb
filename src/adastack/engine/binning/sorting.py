"""Presorting, for exact splits: sorts each feature once, and cuts the sorted values into bins."""

import math
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Records
from adastack._jit.thread_pool import ThreadPool
from adastack._utils.arrays import starts_of
from adastack.engine.binning.data import (
    COLUMN,
    EVEN_STRIDE,
    MAX_BINS,
    BinnedData,
    FloatMatrix,
    bin_capacities,
    dense_columns,
)
from adastack.engine.binning.quantiles import bin_quantiles
from adastack.engine.binning.ranking import (
    LOSSY,
    RANKED,
    SortBuffers,
    pack_keys,
    rank_categories,
    rank_column,
    transpose,
)

# Starting a thread and waiting for its end take as long as sorting or transposing so many values.
_SORTED_PER_THREAD, _TRANSPOSED_PER_THREAD = 100_000, 500_000
_COUNTING_SORT_RANGE = 2048


def bin_sorted(
    X: NDArray[np.floating],
    is_categorical: NDArray[np.bool_],
    workers: ThreadPool,
    max_bins: int | None = None,
) -> BinnedData:
    """Sort and bin a dense matrix. The result refers to `X` and does not copy it.

    With `max_bins`, splits fall only between bins. For a small matrix that is quicker to set up
    than `bin_by_edges`.
    """
    n_rows, n_features = X.shape
    columns = dense_columns(n_rows, is_categorical)
    columns["is_sorted"] = ~is_categorical
    features, grain = (0, n_features), _TRANSPOSED_PER_THREAD // n_features
    matrix = source = FloatMatrix.of(X)
    ranks = np.empty((n_features, n_rows), np.uint32)
    if X.dtype == np.float32 and matrix.column_stride == 1:
        # Reading a column of such a matrix drags in all of it. So transpose it once, into the
        # space that each column's ranks will then take over.
        by_row = matrix.single.view(np.uint32).reshape(X.shape)
        workers.split(lambda *rows: transpose(by_row, ranks, rows, features), n_rows, grain)
        source = FloatMatrix.of(ranks.view(np.float32).T)
    first_value = np.arange(n_features) * source.column_stride
    capacity = np.full(n_features, EVEN_STRIDE)
    quantiles = (
        bin_quantiles(max_bins, n_rows) if max_bins else _search_quantiles(_n_bins_for(n_rows))
    )
    buffers = _rank(
        source, first_value, columns, capacity, quantiles, ranks.ravel(), workers, False
    )

    by_column, binned = buffers.binned.reshape(ranks.shape), np.empty(X.shape, np.uint8)
    workers.split(lambda *rows: transpose(by_column, binned, features, rows), n_rows, grain)
    no_rows = np.empty(0, np.int64), np.empty(0, np.uint32)
    return BinnedData(
        np.int64(n_rows),
        np.False_,
        *_column_arrays(buffers, max_bins),
        binned.ravel(),
        *no_rows,
        matrix,
    )


def bin_sparse(X: Any, max_bins: int | None, workers: ThreadPool) -> BinnedData:
    """Sort and bin a SciPy sparse matrix, in memory proportional to its non-zero values."""
    X = X.tocsc(copy=True)
    X.eliminate_zeros()
    n_rows, n_features = X.shape
    values = np.insert(X.data.astype(np.float64), X.indptr[1:], 0.0)
    entry_rows = np.insert(X.indices, X.indptr[1:], n_rows)
    sizes = np.diff(X.indptr).astype(np.int64) + 1
    first_entry = starts_of(sizes)
    columns = np.zeros(n_features, COLUMN)
    columns["first_entry"], columns["n_entries"], columns["is_sorted"] = first_entry, sizes, True
    # The zeros' own bin can cut another in two.
    n_bins = max(1, (max_bins or _n_bins_for(sizes.max())) - 2)
    quantiles = bin_quantiles(n_bins, sizes.max()) if max_bins else np.arange(1, n_bins) / n_bins
    capacity, ranks = np.minimum(sizes, MAX_BINS) + 1, np.empty(len(values), np.uint32)
    matrix = FloatMatrix.of(values[:, None])
    buffers = _rank(matrix, first_entry, columns, capacity, quantiles, ranks, workers, True)

    entries = buffers.order + np.repeat(first_entry, sizes)
    buffers.order[:] = entry_rows[entries]
    arrays = _column_arrays(buffers, max_bins)
    bins = buffers.binned + np.repeat(columns["first_bin"], sizes)
    pointers = np.append(first_entry, len(values))
    by_row = type(X)((bins, buffers.order, pointers), (n_rows + 1, n_features)).tocsr()
    rows = by_row.indptr.astype(np.int64), by_row.data.astype(np.uint32)
    no_codes = np.empty(0, np.uint8)
    return BinnedData(
        np.int64(n_rows), np.True_, *arrays, no_codes, *rows, FloatMatrix.of(values[entries, None])
    )


def _n_bins_for(n_rows: int) -> int:
    """More bins take longer to scan, and fewer leave more rows to be searched inside them."""
    return min(MAX_BINS, 8 + int(1.5 * math.sqrt(n_rows)))


@cache
def _search_quantiles(n_bins: int) -> NDArray[np.float64]:
    """For exact splits, bins narrow towards both ends, where the bound on the gain is loosest."""
    return np.sin(np.arange(1, n_bins) * (math.pi / 2 / n_bins)) ** 2


def _rank(
    matrix: FloatMatrix,
    first_value: NDArray[np.int64],
    columns: Records,
    capacity: NDArray[np.int64],
    quantiles: NDArray[np.float64],
    ranks: NDArray[np.uint32],
    workers: ThreadPool,
    is_sparse: bool,
) -> SortBuffers:
    """Sort and bin every feature, on several threads if that is faster.

    first_value : (n_features,), where each feature starts in `matrix`.
    capacity : (n_features,), the most bins that each can need.
    ranks : (n_entries,), filled here. It may share memory with `matrix`.
    """
    columns["first_bin"] = starts_of(capacity)
    bins = np.empty(capacity.sum(), np.uint32), np.zeros(capacity.sum(), np.bool_)
    entries: Any = ranks, np.empty_like(ranks), np.empty(len(ranks), np.uint8)
    buffers = SortBuffers(
        matrix, first_value, columns, quantiles, np.bool_(is_sparse), *bins, *entries
    )
    sizes, is_sorted = columns["n_entries"].tolist(), columns["is_sorted"].tolist()

    def rank_columns(start: int, stop: int) -> None:
        keys, counts = np.empty(max(sizes), np.int64), np.empty(_COUNTING_SORT_RANGE, np.int64)
        for feature in range(start, stop):
            if is_sorted[feature]:
                _sort_column(buffers, feature, keys[: sizes[feature]], counts)
            else:
                rank_categories(buffers, feature)

    # Short columns spend their time in Python, where threads only get in each other's way.
    n_sorted = sum(compress(sizes, is_sorted)) + len(ranks) // 8  # categories are only copied
    is_long = len(ranks) > 4_000 * len(sizes) and n_sorted > 2 * _SORTED_PER_THREAD
    workers.split(rank_columns, len(sizes), 1 if is_long else len(sizes))
    return buffers


def _sort_column(
    buffers: SortBuffers, feature: int, keys: NDArray[np.int64], counts: NDArray[np.int64]
) -> None:
    """Sort and bin one numeric feature. `keys` (n_entries,) and `counts` are temporary."""
    kind = pack_keys(buffers, feature, keys, counts)
    if kind != RANKED:
        keys.sort()
    if not rank_column(buffers, feature, keys, kind):
        # Many values differ in their last bits alone, as nanosecond timestamps do.
        values = buffers.matrix.double[buffers.first_value[feature] :: buffers.matrix.row_stride]
        keys[:] = np.argsort(values[: len(keys)], kind="stable")
        rank_column(buffers, feature, keys, LOSSY)


def _column_arrays(
    buffers: SortBuffers, max_bins: int | None
) -> tuple[Any, Any, Any, Any, Any, Any]:
    """The fields of `BinnedData` from `columns` to `order`, without the spare room for bins."""
    columns = buffers.columns
    if max_bins:
        columns["has_splittable_bins"] = False
    sizes = columns["n_bins"] + 1 if buffers.is_sparse else bin_capacities(columns["n_bins"])
    first_bin = starts_of(sizes)
    used = np.arange(sizes.sum()) + (columns["first_bin"] - first_bin).repeat(sizes)
    columns["first_bin"] = first_bin
    bins = buffers.bin_start[used], buffers.bin_is_splittable[used], np.empty(0)
    return columns, *bins, buffers.ranks, buffers.order
