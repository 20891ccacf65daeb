"""Chooses how a training matrix is binned: by sorting, by quantile edges, or as sparse."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack._jit.thread_pool import ThreadPool
from adastack.engine.binning.data import MAX_ROWS, BinnedData
from adastack.engine.binning.edges import bin_by_edges, find_edges, sample_edge_rows
from adastack.engine.binning.sorting import bin_sorted, bin_sparse

_VALUES_PER_THREAD = 50_000


def bin_matrix(
    X: Any,
    n_categories: NDArray[np.int64],
    max_bins: int | None,
    workers: ThreadPool,
    edge_rows: NDArray[np.intp] | None = None,
) -> BinnedData:
    """Prepare a dense or sparse matrix for growing trees.

    n_categories : (n_features,), 0 for a numeric feature.
    max_bins : None for exact splits.
    edge_rows : the rows of a dense `X` that bin edges come from; by default all.
    """
    if X.shape[0] > MAX_ROWS:
        raise ValueError(f"X has {X.shape[0]:,} rows. One process can fit up to {MAX_ROWS:,}.")
    if sparse.issparse(X):
        if n_categories.any():
            raise ValueError("A sparse X cannot have categorical_features. Make it dense.")
        return bin_sparse(X, max_bins, workers)
    if max_bins is None:
        return bin_sorted(X, n_categories > 0, workers)
    n_rows = len(X if edge_rows is None else edge_rows)
    rows = sample_edge_rows(n_rows, 0, n_rows)
    rows = rows if edge_rows is None else edge_rows[rows]
    edges = find_edges(
        _take_rows(X, rows, workers), n_categories > 0, max_bins, workers, len(rows) < n_rows
    )
    return bin_by_edges(X, edges, n_categories, workers)


def _take_rows(
    X: NDArray[np.floating], rows: NDArray[np.intp], workers: ThreadPool
) -> NDArray[np.floating]:
    """Some distinct rows of `X`, copied along its layout; `X` itself if they are all."""
    if len(rows) == len(X):
        return X
    is_by_column = X.flags.f_contiguous
    sample = np.empty((len(rows), X.shape[1]), X.dtype, order="F" if is_by_column else "C")

    def take(start: int, stop: int) -> None:  # "clip" saves NumPy a copy
        if is_by_column:
            X.T[start:stop].take(rows, 1, sample.T[start:stop], "clip")
        else:
            X.take(rows[start:stop], 0, sample[start:stop], "clip")

    size = X.shape[1] if is_by_column else len(rows)
    workers.split(take, size, size * _VALUES_PER_THREAD // sample.size if X.flags.forc else size)
    return sample
