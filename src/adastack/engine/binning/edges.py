"""Quantile binning, for `max_bins`: finds edges on a sample of rows, then bins every value."""

from collections.abc import Sequence

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import fixed_kernel, helper
from adastack._jit.parallel import Team, for_each_task
from adastack._jit.thread_pool import ThreadPool
from adastack._utils.arrays import starts_of
from adastack.engine.binning.data import (
    EVEN_STRIDE,
    MAX_BINS,
    BinnedData,
    FloatMatrix,
    bin_capacities,
    dense_columns,
    read_value,
)
from adastack.engine.binning.quantiles import bin_quantiles

SAMPLE_ROWS = 200_000
_SMALLEST_BLOCK = 3  # a larger share of the rows would cost time, and hardly move the edges
_VALUES_PER_THREAD = 30_000
_BLOCK = 1024
_FANOUT = 16

Edges = Sequence[NDArray[np.float64]]


def sample_edge_rows(n_all_rows: int, start: int, stop: int) -> NDArray[np.intp]:
    """Which of the rows from `start` to `stop` the edges come from, counted from `start`.

    Above SAMPLE_ROWS it is a stratified sample: one row from each block of consecutive rows, picked
    by a hash of the block's number. So sorted columns are covered evenly, columns that cycle are
    seen in every phase, and a shard can find its part alone.
    """
    if n_all_rows <= SAMPLE_ROWS:
        return np.arange(stop - start)
    block_size = max(_SMALLEST_BLOCK, -(-n_all_rows // SAMPLE_ROWS))
    blocks = np.arange(start // block_size, -(-stop // block_size))
    hashes = np.random.PCG64(0).advance(start // block_size).random_raw(len(blocks))
    rows = blocks * block_size + (hashes % np.uint64(block_size)).astype(np.intp)
    return rows[(rows >= start) & (rows < stop)] - start


def find_edges(
    sample: NDArray[np.floating],
    is_categorical: NDArray[np.bool_],
    max_bins: int,
    workers: ThreadPool,
    has_other_rows: bool = False,
) -> Edges:
    """For each feature, the upper edges of all bins but the last; none if it is categorical.

    has_other_rows : whether the sample left training rows out. If so, and there are bins to spare,
        values beyond its range get one at each end: a flag may be too rare to be sampled.
    """

    def edges_of(start: int, stop: int) -> Edges:
        return [
            np.empty(0)
            if is_categorical[feature]
            else _feature_edges(sample[:, feature], max_bins, has_other_rows)
            for feature in range(start, stop)
        ]

    grain = 1 if len(sample) > 10_000 else len(is_categorical)
    return [edges for part in workers.split(edges_of, len(is_categorical), grain) for edges in part]


def _feature_edges(
    values: NDArray[np.floating], max_bins: int, has_other_rows: bool
) -> NDArray[np.float64]:
    values = np.sort(values)
    values = values[: values.searchsorted(values.dtype.type(np.inf))]
    edges = _edges(values, max_bins)
    if has_other_rows and len(values) and len(edges) + 2 < max_bins:
        return np.concatenate([[np.nextafter(np.float64(values[0]), -np.inf)], edges, values[-1:]])
    return edges


def _edges(values: NDArray[np.floating], max_bins: int) -> NDArray[np.float64]:
    """Midpoints between distinct sorted values: all if they are few, else those near quantiles."""
    is_distinct = values[1:] != values[:-1]
    if np.count_nonzero(is_distinct) < max_bins:
        cuts = np.flatnonzero(is_distinct) + 1
    else:
        cuts = _quantile_cuts(values, max_bins)
        if len(cuts) < max_bins * 2 // 3:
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
    """The positions that divide sorted values into at most `n_bins` bins, at `bin_quantiles`.

    A value that spans two quantiles gets a bin to itself.
    """
    positions = (bin_quantiles(n_bins, len(values)) * len(values)).astype(np.intp)
    quantiles = values[positions]
    repeated = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    cuts = np.concatenate(
        [[0], values.searchsorted(quantiles), values.searchsorted(repeated, "right")]
    )
    cuts.sort()
    return cuts[1:][(cuts[1:] > cuts[:-1]) & (cuts[1:] < len(values))]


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
    columns["n_bins"] = sizes - 1
    sizes = bin_capacities(columns["n_bins"])
    columns["first_bin"] = starts_of(sizes)
    features, bins = np.nonzero(np.arange(EVEN_STRIDE) < sizes[:, None])
    data = BinnedData(
        n_rows=np.int64(n_rows),
        is_sparse=np.False_,
        columns=columns,
        bin_start=bins.astype(np.uint32),
        bin_is_splittable=np.zeros(len(bins), np.bool_),
        bin_edge=padded[features, np.minimum(bins, MAX_BINS)],
        ranks=np.empty(0, np.uint32),
        order=np.empty(0, np.uint32),
        binned=np.empty(X.size, np.uint8),
        row_start=np.empty(0, np.int64),
        row_bins=np.empty(0, np.uint32),
        matrix=FloatMatrix.of(X[:0].copy()),
        small_ranks=np.empty(X.size, np.uint8),
    )
    coarse = padded[:, _FANOUT - 1 :: _FANOUT].copy()
    team = workers.team(X.size // _VALUES_PER_THREAD)
    _assign_bins(team, data, FloatMatrix.of(X), coarse, padded)
    return data


@fixed_kernel
def _assign_bins(
    team: Team,
    data: BinnedData,
    matrix: FloatMatrix,
    coarse: NDArray[np.float64],
    edges: NDArray[np.float64],
) -> None:
    """Fill `data.binned` and `data.small_ranks`.

    A bin is the number of edges below a value. Two comparisons of vectors count them, as in a
    B-tree: one finds the run of _FANOUT edges that the value is in, and one its place there.

    coarse : (n_features, _FANOUT), the last edge of each run.
    edges : (n_features, MAX_BINS + 1), padded with infinity.
    """
    for_each_task(team, -(-data.n_rows // _BLOCK), _assign_block, (data, matrix, coarse, edges))


@helper
def _assign_block(
    data: BinnedData,
    matrix: FloatMatrix,
    coarse: NDArray[np.float64],
    edges: NDArray[np.float64],
    block: int,
) -> None:
    start, n_features, binned = block * _BLOCK, data.columns.size, data.binned
    size, values = min(_BLOCK, int(data.n_rows) - start), simd.scratch(np.float64, _BLOCK)
    for feature in range(n_features):
        column, own_edges = data.columns[feature], edges[feature]
        stored, missing = data.small_ranks[column.first_entry + start :], column.n_bins
        first = start * matrix.row_stride + feature * matrix.column_stride
        for i in range(size):
            values[i] = read_value(matrix, first + i * matrix.row_stride)
        last_edges = simd.load(coarse, feature * _FANOUT, _FANOUT)
        for i in range(size):
            value = values[i]
            run = _FANOUT * simd.count(last_edges < value)
            bin_index = run + simd.count(simd.load(own_edges, run, _FANOUT) < value)
            bin_index = bin_index if value == value else missing
            stored[i] = binned[uint64((start + i) * n_features + feature)] = bin_index
