"""Quickselect by leaf, against sorting each leaf's rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adastack._jit.thread_pool import ThreadPool
from adastack.losses.quantiles import weighted_quantile, weighted_quantiles


def by_sorting(values, weights, quantile):
    if not weights.any():
        return 0.0
    return np.quantile(values, quantile, weights=weights, method="inverted_cdf")


def random_rows(seed, n_rows, n_nodes):
    """Values that are distinct, tied or sorted, with weights of which some are 0."""
    random = np.random.default_rng(seed)
    values = random.standard_cauchy(n_rows)
    values = (values, values.round(), np.sort(values))[seed % 3]
    weights = random.exponential(size=n_rows) * (random.random(n_rows) < 0.8)
    return values, weights, random.integers(n_nodes, size=n_rows, dtype=np.int32)


@pytest.mark.parametrize("seed", range(30))
def test_each_leaf_gets_the_quantile_that_sorting_gives(seed):
    n_rows, n_nodes = (1, 7, 300, 8_000, 20_000)[seed % 5], (1, 9)[seed % 2]
    values, weights, leaves = random_rows(seed, n_rows, n_nodes)
    for quantile in 0.01, 0.5, 0.9:
        own = (leaves == node for node in range(n_nodes))
        expected = [by_sorting(values[rows], weights[rows], quantile) for rows in own]
        assert_array_equal(weighted_quantiles(values, weights, quantile, leaves, n_nodes), expected)


@pytest.mark.parametrize("n_rows", [2, 10, 1_000, 300_000])
def test_a_quantile_between_two_rows_of_equal_weight_is_the_lower(n_rows):
    values = np.random.default_rng(0).permutation(n_rows).astype(float)
    for search in weighted_quantiles, weighted_quantile:
        assert search(values, np.full(n_rows, 1 / n_rows), 0.5) == n_rows // 2 - 1


@pytest.mark.parametrize("n_rows", [65_535, 65_536, 200_001])
@pytest.mark.parametrize("seed", range(3))
def test_a_quantile_of_all_rows_is_the_one_that_sorting_gives(seed, n_rows):
    values, weights, _ = random_rows(seed, n_rows, 1)
    with ThreadPool(3) as pool:
        for quantile in 1e-5, 0.01, 0.5, 0.9, 0.99999:
            found = weighted_quantile(values, weights, quantile, pool.team(3))
            assert found == by_sorting(values, weights, quantile)


@pytest.mark.parametrize(("shift", "weight"), [(9, 1), (-9, 1), (0, 0), (1, 100)])
def test_a_sample_that_misleads_does_not_change_the_quantile(shift, weight):
    values, weights = np.random.default_rng(0).normal(size=65_536), np.ones(65_536)
    values[::8] += shift
    weights[::8] = weight
    assert weighted_quantile(values, weights, 0.6) == by_sorting(values, weights, 0.6)


def test_hubers_step_adds_the_mean_clipped_difference_from_the_median():
    values, weights, leaves = random_rows(0, 500, 3)
    found = weighted_quantiles(values, weights, 0.5, leaves, 3, huber_delta=0.7)
    for node, rows in enumerate(leaves == np.arange(3)[:, None]):
        median = by_sorting(values[rows], weights[rows], 0.5)
        step = np.average((values[rows] - median).clip(-0.7, 0.7), weights=weights[rows])
        assert_allclose(found[node], median + step)


def test_threads_change_no_digit():
    values, weights, leaves = random_rows(3, 100_000, 20)
    alone = weighted_quantiles(values, weights, 0.5, leaves, 20, huber_delta=1.0)
    with ThreadPool(3) as pool:
        shared = weighted_quantiles(values, weights, 0.5, leaves, 20, pool.team(3), 1.0)
    assert_array_equal(shared, alone)


def test_values_that_have_overflowed_end_the_search():
    values = np.array([np.nan, np.inf, 1.0, np.nan, -np.inf] * 20)
    assert weighted_quantiles(values, np.ones(100), 0.5).shape == (1,)
    assert weighted_quantiles(values[~np.isnan(values)], np.ones(60), 0.5) == 1.0
