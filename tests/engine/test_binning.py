"""The sample that edges come from, and bins that resolve tails."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse

from adastack._jit.thread_pool import ThreadPool
from adastack.engine import bin_matrix, bin_sorted, sample_edge_rows
from adastack.engine.binning.edges import SAMPLE_ROWS

WORKERS = ThreadPool(1)


def bins_of(values, max_bins, kind="edges"):
    """Each value's bin."""
    X = values[:, None]
    if kind == "sorted":
        return bin_sorted(X, np.zeros(1, bool), WORKERS, max_bins).binned
    data = bin_matrix(
        sparse.csr_matrix(X) if kind == "sparse" else X, np.zeros(1, int), max_bins, WORKERS
    )
    assert data.columns["n_bins"][0] <= max_bins
    if kind == "edges":
        return data.binned
    bins = np.full(len(X), data.columns["zero_bin"][0])
    bins[values != 0] = data.row_bins[:-1]
    return bins


@pytest.mark.parametrize("n_rows", [SAMPLE_ROWS, SAMPLE_ROWS + 1, 1_234_567])
def test_the_sample_covers_cycles_and_trends_evenly(n_rows):
    rows = sample_edge_rows(n_rows, 0, n_rows)
    assert SAMPLE_ROWS // 3 <= len(rows) <= SAMPLE_ROWS
    for period in (2, 3, 5, 7, 14, 24):
        np.testing.assert_allclose(np.bincount(rows % period), len(rows) / period, rtol=0.08)
    np.testing.assert_allclose(np.bincount(rows * 100 // n_rows), len(rows) / 100, atol=2)


@pytest.mark.parametrize("n_rows", [1000, 1_234_567])
def test_shards_find_their_parts_of_the_sample_alone(n_rows):
    starts = [
        0,
        0,
        1,
        2,
        *np.sort(np.random.default_rng(0).integers(2, n_rows, 20)).tolist(),
        n_rows,
    ]
    parts = [start + sample_edge_rows(n_rows, start, stop) for start, stop in pairwise(starts)]
    np.testing.assert_array_equal(np.concatenate(parts), sample_edge_rows(n_rows, 0, n_rows))


@pytest.mark.parametrize("kind", ["edges", "sorted", "sparse"])
@pytest.mark.parametrize(
    ("max_bins", "thinnest", "ratio"), [(18, 1e-3, 3.3), (64, 3e-4, 1.5), (255, 2e-4, 1.3)]
)
def test_tails_are_resolved_and_the_bulk_keeps_its_bins(kind, max_bins, thinnest, ratio):
    values = np.random.default_rng(0).normal(size=50_000)
    shares = np.bincount(bins_of(values, max_bins, kind)) / len(values)
    assert shares.max() < 1.5 / (max_bins - 2)  # a sparse column keeps two for its zeros
    for from_end in (shares.cumsum(), shares[::-1].cumsum()):
        for tail in np.geomspace(thinnest, 0.1, 30):
            assert np.abs(np.log(from_end / tail)).min() < np.log(ratio)


@pytest.mark.parametrize("rare", [-999.0, 999.0])
@pytest.mark.parametrize("n_values", [1, 10])
def test_a_value_that_the_sample_misses_is_told_apart(rare, n_values):
    values = np.arange(300_000.0) % n_values
    unseen = np.setdiff1d(np.arange(30), sample_edge_rows(len(values), 0, len(values)))
    values[unseen] = rare
    bins = bins_of(values, 16)
    np.testing.assert_array_equal(np.flatnonzero(bins == bins[unseen[0]]), unseen)


@pytest.mark.parametrize("seed", range(40))
def test_bins_keep_order_and_their_limit_whatever_the_ties(seed):
    random = np.random.default_rng(seed)
    values = random.lognormal(size=random.choice([20, 300, 5000])).round(random.integers(4))
    values = values.clip(
        *np.quantile(values, [random.choice([0, 0.3, 0.9]), random.choice([0.95, 1])])
    )
    max_bins = random.choice([3, 15, 16, 17, 100, 255])
    for kind in ("edges", "sorted", "sparse"):
        bins = bins_of(values, max_bins, kind).astype(int)[values.argsort()]
        assert bins[-1] < max_bins
        assert (np.diff(bins) >= 0).all()
        assert (np.diff(bins)[np.diff(np.sort(values)) == 0] == 0).all()
        if kind == "edges":
            assert len(set(bins)) >= min(len(set(values)), max_bins // 3)
