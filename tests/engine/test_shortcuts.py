"""Small nodes, packing and any way to cut the work must give the tree of the plain way."""

import numpy as np
import pytest
from engine_cases import assert_same_tree, bin_data, fit_tree, random_case
from reference_trees import random_column, random_weights

from adastack._jit.thread_pool import ThreadPool
from adastack.engine import (
    MemorySource,
    TreeParams,
    bin_matrix,
    gradient_totals,
    memory,
    state,
    tasks,
)


def binned_regression(seed):
    random = np.random.default_rng(seed)
    n_rows, n_values = random.choice([40, 300, 1500]), int(random.choice([1, 1, 5]))
    X = np.column_stack([random_column(random, n_rows) for _ in range(6)])
    # On the most rows, this feature has all 255 bins, and that of missing values is number 255.
    X[:, 1] = random.permutation(np.resize(np.r_[np.arange(255.0), [np.nan] * 99], n_rows))
    n_categories = np.array([0] * 5 + [random.choice([0, 4, 20])])
    if n_categories[5]:
        X[:, 5] = random.choice([*range(n_categories[5]), np.nan], n_rows)
    is_constrained = n_values == 1 and random.random() < 0.3
    params = TreeParams(
        n_values=n_values,
        max_depth=int(random.choice([1, 8, 30])),
        max_leaf_nodes=random.choice([None, None, 25]),
        min_samples_leaf=int(random.choice([1, 2, 5])),
        l2=random.choice([0, 0.001]),
        max_features=random.choice([None, 1, 4]),
        random_thresholds=random.random() < 0.6,
        random_strength=random.choice([0, 3.0]),
        monotonic=(1, -1, 0, 0, 1, 0) if is_constrained else None,
    )
    y = np.argsort(np.argsort(X[:, :1], 0), 0) / n_rows + random.normal(size=(n_rows, n_values))
    return (
        bin_matrix(X, n_categories, 255, ThreadPool(1)),
        params,
        y,
        random_weights(random, n_rows),
    )


@pytest.mark.parametrize("seed", range(100))
def test_nodes_outside_the_pool_get_the_same_splits(seed, monkeypatch):
    case = binned_regression(seed)
    tree, leaves = fit_tree(*case)
    for name in ("small_node_rows", "rebuilt_node_rows"):
        monkeypatch.setattr(state, name, lambda *arguments: 0)
    plain, plain_leaves = fit_tree(*case)
    assert_same_tree(tree, plain)
    np.testing.assert_array_equal(leaves, plain_leaves)


@pytest.mark.parametrize("seed", range(100))
def test_packing_changes_no_bit(seed, monkeypatch):
    data, params, y, weights = binned_regression(seed)
    y = y.round() if seed % 3 == 0 else y  # so that some nodes are pure
    tree, leaves = fit_tree(data, params, y, weights)
    monkeypatch.setattr(memory.MemorySource, "_packing", lambda *_: (params.n_stats, False))
    plain, plain_leaves = fit_tree(data, params, y, weights)
    assert_same_tree(tree, plain)
    np.testing.assert_array_equal(tree.nodes["impurity"], plain.nodes["impurity"])
    np.testing.assert_array_equal(leaves, plain_leaves)


@pytest.mark.parametrize("n_threads", [5, 24])
@pytest.mark.parametrize("seed", range(40))
def test_blocks_ranges_and_groups_change_nothing(seed, n_threads, monkeypatch):
    kind, X, is_categorical, params, y, weights = random_case(seed)
    case = (bin_data(kind, X, is_categorical)[0], params, y, weights)
    case = binned_regression(seed) if seed % 4 == 0 else case
    tree, leaves = fit_tree(*case)
    for name in ("_WORK_PER_THREAD", "_ROWS_PER_THREAD", "_FEATURES_PER_RANGE"):
        monkeypatch.setattr(tasks, name, 2)
    monkeypatch.setattr(ThreadPool, "_started", lambda pool, n_workers: [])  # the caller does all
    other, other_leaves = fit_tree(*case, n_threads)
    assert_same_tree(tree, other)
    np.testing.assert_array_equal(leaves, other_leaves)


def two_regimes(n_rows, hessian_ratio, target_ratio):
    """Half of the rows are plain. The others have hessians and targets that are far smaller."""
    random = np.random.default_rng(0)
    X = random.integers(0, 40, (n_rows, 3)).astype(float)
    is_small = X[:, 0] < 20
    y = np.where(is_small, target_ratio, 1.0) * (np.where(X[:, 1] < 13, 1, 2) + 5 * ~is_small)
    weights = np.where(is_small, hessian_ratio, 1.0)
    return X, y[:, None], weights / weights.sum()


@pytest.mark.parametrize("ratios", [(1, 1), (1e-3, 1), (1e-6, 1), (1e-9, 1), (1, 1e-6), (1, 1e-9)])
def test_rounding_spares_tiny_hessians_and_targets(ratios):
    X, y, weights = two_regimes(50_000, *ratios)
    data = bin_matrix(X, np.zeros(3, int), 255, ThreadPool(1))
    tree, leaves = fit_tree(data, TreeParams(max_depth=3), y, weights)
    np.testing.assert_allclose(tree.values[leaves], y, rtol=1e-3)


def test_plain_rows_are_packed():
    X, y, weights = two_regimes(50_000, 0.1, 0.1)
    data = bin_matrix(X, np.zeros(3, int), 255, ThreadPool(1))
    source = MemorySource(data, TreeParams(max_depth=3), None, ThreadPool(1))
    scales = source.choose_gradient_scales(gradient_totals(weights, y.T * weights))
    assert min(scales.hessian_multiple, scales.gradient_multiple) > len(X)


def test_a_packed_split_that_gains_nothing_is_taken_unless_the_node_is_pure():
    X = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (100, 1))
    y = (X[:, :1] != X[:, 1:]).astype(float)
    data = bin_matrix(np.c_[X, np.arange(len(X)) // 8], np.zeros(3, int), 255, ThreadPool(1))
    tree, leaves = fit_tree(data, TreeParams(max_depth=4), y, np.full(len(X), 1 / len(X)))
    assert len(tree.nodes) == 7
    np.testing.assert_allclose(tree.values[leaves], y, atol=1e-9)
