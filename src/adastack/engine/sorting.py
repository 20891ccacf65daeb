"""Builds the table for exact splits, by sorting each column once."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Records
from adastack._jit.thread_pool import ThreadPool
from adastack._utils.arrays import starts_of
from adastack.engine.ranking import (
    LOSSY,
    RANKED,
    Ranking,
    pack_keys,
    rank_categories,
    rank_column,
    transpose,
)
from adastack.engine.table import COLUMN, MAX_BINS, BinnedData, Cells, dense_columns

_CELLS_PER_THREAD = 100_000
_COUNTED_SPAN = 2048


def bin_sorted(
    X: NDArray[np.floating],
    is_categorical: NDArray[np.bool_],
    workers: ThreadPool,
    max_bins: int | None = None,
) -> BinnedData:
    """The table of a dense matrix, which it refers to and does not copy.

    With `max_bins`, splits fall only between bins. For a small matrix that is quicker to set up
    than `bin_by_edges`.
    """
    n_rows, n_features = X.shape
    columns = dense_columns(n_rows, is_categorical)
    columns["is_sorted"] = ~is_categorical
    features, grain = (0, n_features), _CELLS_PER_THREAD // n_features
    cells = source = Cells.of(X)
    ranks = np.empty((n_features, n_rows), np.uint32)
    if X.dtype == np.float32 and cells.column_stride == 1:
        # Reading a column of such a matrix drags in all of it. So transpose it once, into the
        # space that each column's ranks will then take over.
        by_row = cells.single.view(np.uint32).reshape(X.shape)
        workers.split(lambda *rows: transpose(by_row, ranks, rows, features), n_rows, grain)
        source = Cells.of(ranks.view(np.float32).T)
    first_cell = np.arange(n_features) * source.column_stride
    room = np.full(n_features, MAX_BINS + 1)
    shares = _bin_shares(max_bins or _n_bins_for(n_rows))
    ranking = _rank(source, first_cell, columns, room, shares, ranks.ravel(), workers, False)

    by_column, codes = ranking.codes.reshape(ranks.shape), np.empty(X.shape, np.uint8)
    workers.split(lambda *rows: transpose(by_column, codes, features, rows), n_rows, grain)
    no_rows = np.empty(0, np.int64), np.empty(0, np.uint32)
    return BinnedData(
        n_rows, False, *_column_arrays(ranking, max_bins), codes.ravel(), *no_rows, cells
    )


def bin_sparse(X: Any, max_bins: int | None, workers: ThreadPool) -> BinnedData:
    """The table of a SciPy matrix, in memory proportional to its entries."""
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
    shares = np.arange(1, n_bins) / n_bins
    room, ranks = np.minimum(sizes, MAX_BINS) + 1, np.empty(len(values), np.uint32)
    cells = Cells.of(values[:, None])
    ranking = _rank(cells, first_entry, columns, room, shares, ranks, workers, True)

    entries = ranking.order + np.repeat(first_entry, sizes)
    ranking.order[:] = entry_rows[entries]
    arrays = _column_arrays(ranking, max_bins)
    bins = ranking.codes + np.repeat(columns["first_bin"], sizes)
    pointers = np.append(first_entry, len(values))
    by_row = type(X)((bins, ranking.order, pointers), (n_rows + 1, n_features)).tocsr()
    rows = by_row.indptr.astype(np.int64), by_row.data.astype(np.uint32)
    no_codes = np.empty(0, np.uint8)
    return BinnedData(n_rows, True, *arrays, no_codes, *rows, Cells.of(values[entries, None]))


def _n_bins_for(n_rows: int) -> int:
    """More bins take longer to score, and fewer leave more rows to be searched inside them."""
    return min(MAX_BINS, 8 + int(1.5 * math.sqrt(n_rows)))


@cache
def _bin_shares(n_bins: int) -> NDArray[np.float64]:
    """Bins narrow towards both ends of a column, where the bound on a bin's gain is loosest."""
    return np.sin(np.arange(1, n_bins) * (math.pi / 2 / n_bins)) ** 2


def _rank(
    cells: Cells,
    first_cell: NDArray[np.int64],
    columns: Records,
    room: NDArray[np.int64],
    shares: NDArray[np.float64],
    ranks: NDArray[np.uint32],
    workers: ThreadPool,
    is_sparse: bool,
) -> Ranking:
    columns["first_bin"] = starts_of(room)
    bins = np.empty(room.sum(), np.uint32), np.zeros(room.sum(), np.bool_)
    entries: Any = ranks, np.empty_like(ranks), np.empty(len(ranks), np.uint8)
    ranking = Ranking(cells, first_cell, columns, shares, is_sparse, *bins, *entries)
    sizes, is_sorted = columns["n_entries"].tolist(), columns["is_sorted"].tolist()

    def rank_columns(start: int, stop: int) -> None:
        space, tallies = np.empty(max(sizes), np.int64), np.empty(_COUNTED_SPAN, np.int64)
        for feature in range(start, stop):
            if is_sorted[feature]:
                _sort_column(ranking, feature, space[: sizes[feature]], tallies)
            else:
                rank_categories(ranking, feature)

    # Short columns spend their time in Python, where threads only get in each other's way. And a
    # thread's keys take two columns' worth of memory, so each thread gets several columns.
    is_long = len(ranks) > max(4_000 * len(sizes), _CELLS_PER_THREAD)
    workers.split(rank_columns, len(sizes), min(6, len(sizes) // 2) if is_long else len(sizes))
    return ranking


def _sort_column(
    ranking: Ranking, feature: int, keys: NDArray[np.int64], tallies: NDArray[np.int64]
) -> None:
    kind = pack_keys(ranking, feature, keys, tallies)
    if kind != RANKED:
        keys.sort()
    if not rank_column(ranking, feature, keys, kind):
        # Many values differ in their last bits alone, as nanosecond timestamps do.
        values = ranking.cells.double[ranking.first_cell[feature] :: ranking.cells.row_stride]
        keys[:] = np.argsort(values[: len(keys)], kind="stable")
        rank_column(ranking, feature, keys, LOSSY)


def _column_arrays(ranking: Ranking, max_bins: int | None) -> tuple[Any, Any, Any, Any, Any, Any]:
    """The table's arrays from `columns` to `order`, with the unused room for bins closed up."""
    columns = ranking.columns
    if max_bins:
        columns["has_mixed_bins"] = False
    sizes = columns["n_bins"] + 1
    first_bin = starts_of(sizes)
    used = np.arange(sizes.sum()) + (columns["first_bin"] - first_bin).repeat(sizes)
    columns["first_bin"] = first_bin
    bins = ranking.bin_start[used], ranking.bin_is_mixed[used], np.empty(0)
    return columns, *bins, ranking.ranks, ranking.order
