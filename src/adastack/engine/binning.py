"""Builds the table for binned splits: edges from a sample of rows, then a bin for every cell."""

from collections.abc import Sequence

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack._jit.thread_pool import ThreadPool
from adastack._utils.arrays import starts_of
from adastack.engine.table import MAX_BINS, BinnedData, Cells, cell, dense_columns

SAMPLE_ROWS = 200_000
_CELLS_PER_THREAD = 30_000
_BLOCK = 256

Edges = Sequence[NDArray[np.float64]]


def sample_stride(n_rows: int) -> int:
    """Edges come from every so-manyth row: a rule that partitions can follow on their own."""
    return -(-n_rows // SAMPLE_ROWS) | 1  # odd, so that alternating rows are both seen


def find_edges(
    sample: NDArray[np.floating],
    is_categorical: NDArray[np.bool_],
    max_bins: int,
    workers: ThreadPool,
) -> Edges:
    """The upper edges of each numeric column's bins, but for the last, which has none."""

    def edges_of(start: int, stop: int) -> Edges:
        return [
            np.empty(0) if is_categorical[feature] else _edges(sample[:, feature], max_bins)
            for feature in range(start, stop)
        ]

    grain = 1 if len(sample) > 10_000 else len(is_categorical)
    return [edges for part in workers.split(edges_of, len(is_categorical), grain) for edges in part]


def _edges(values: NDArray[np.floating], max_bins: int) -> NDArray[np.float64]:
    values = np.sort(values)
    values = values[: values.searchsorted(values.dtype.type(np.inf))]
    rises = values[1:] != values[:-1]
    if np.count_nonzero(rises) < max_bins:
        cuts = np.flatnonzero(rises) + 1
    else:
        cuts = _even_cuts(values, max_bins)
        if len(cuts) < max_bins * 3 // 4:
            # A few values hold most rows. Cut as if none had more than two bins' worth of the rest.
            counts = np.diff(np.flatnonzero(rises), prepend=-1, append=len(rises))
            most = counts.max()
            while (fewer := 2 * np.minimum(counts, most).sum() // max_bins) < most:
                most = fewer
            thinned = np.unique(values).repeat(np.minimum(counts, most))
            cuts = values.searchsorted(thinned[_even_cuts(thinned, max_bins)])
    lower, upper = values[cuts - 1].astype(np.float64), values[cuts].astype(np.float64)
    middle = lower / 2 + upper / 2
    return np.where((lower <= middle) & (middle < upper), middle, lower)


def _even_cuts(values: NDArray[np.floating], n_bins: int) -> NDArray[np.intp]:
    """Where sorted values part into even bins. One that spans two cuts is cut off on both sides."""
    marks = values[np.arange(1, n_bins) * len(values) // n_bins]
    repeated = marks[1:][marks[1:] == marks[:-1]]
    cuts = np.union1d(values.searchsorted(marks), values.searchsorted(repeated, "right"))
    return cuts[(cuts > 0) & (cuts < len(values))]


def bin_by_edges(
    X: NDArray[np.floating], edges: Edges, n_categories: NDArray[np.int64], workers: ThreadPool
) -> BinnedData:
    """The table of a dense matrix. `n_categories` is 0 for a numeric column."""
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
    table = BinnedData(
        n_rows=n_rows,
        is_sparse=False,
        columns=columns,
        bin_start=bins.astype(np.uint32),
        bin_is_mixed=np.zeros(len(bins), np.bool_),
        bin_edge=padded[features, bins],
        ranks=np.empty(0, np.uint32),
        order=np.empty(0, np.uint32),
        codes=np.empty(X.size, np.uint8),
        row_start=np.empty(0, np.int64),
        row_bins=np.empty(0, np.uint32),
        cells=Cells.of(X[:0].copy()),
        small_ranks=np.empty(X.size, np.uint8),
    )
    cells, grain = Cells.of(X), _CELLS_PER_THREAD // n_features

    def assign(start: int, stop: int) -> None:
        _assign_bins(
            table, cells, padded, np.empty(_BLOCK), np.empty(_BLOCK, np.uint32), start, stop
        )

    workers.split(assign, n_rows, grain)
    return table


@kernel
def _assign_bins(
    table: BinnedData,
    cells: Cells,
    edges: NDArray[np.float64],
    values: NDArray[np.float64],
    ranks: NDArray[np.uint32],
    start: int,
    stop: int,
) -> None:
    n_features = table.columns.size
    for top in range(start, stop, _BLOCK):
        size = min(_BLOCK, stop - top)
        for feature in range(n_features):
            column, own_edges = table.columns[feature], edges[feature]
            stored, missing = table.small_ranks[column.first_entry + top :], column.n_bins
            first = top * cells.row_stride + feature * cells.column_stride
            for i in range(size):
                values[i] = cell(cells, first + i * cells.row_stride)
                ranks[i] = 0
            # One step of a binary search for the whole block at a time: no branch, and no wait.
            step = 128
            while step:
                if step < missing:
                    for i in range(size):
                        ranks[i] += step * (values[i] > own_edges[uint64(ranks[i] + step - 1)])
                step >>= 1
            for i in range(size):
                code = ranks[i] if values[i] == values[i] else missing
                stored[i] = table.codes[uint64((top + i) * n_features + feature)] = code
