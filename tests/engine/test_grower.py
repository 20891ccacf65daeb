"""Every kind of data and tree, against a search of all splits."""

import os

import numpy as np
import pytest
from engine_cases import assert_same_tree, bin_data, fit_on_shards, fit_tree, random_case
from reference_trees import check_tree
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from adastack._jit.thread_pool import ThreadPool
from adastack.engine import (
    TreeParams,
    bin_by_edges,
    find_edges,
    state,
    tasks,
)

N_TABLES = int(os.environ.get("ADASTACK_TEST_TABLES", "150"))


@pytest.mark.parametrize("seed", range(N_TABLES))
def test_every_node_takes_the_best_split(seed, monkeypatch):
    kind, X, is_categorical, params, y, weights = random_case(seed)
    if seed % 2:  # too few slots for the histograms of a deep tree
        monkeypatch.setattr(state, "_HISTOGRAM_POOL_BYTES", 0)
    data, edges = bin_data(kind, X, is_categorical)
    tree, leaves = fit_tree(data, params, y, weights)
    targets = np.eye(params.n_classes)[y] if params.n_classes else y
    check_tree(tree, leaves, X.astype(float), targets, weights, params, is_categorical, edges)


@pytest.mark.parametrize("seed", range(0, N_TABLES, 4))
def test_threads_change_nothing(seed, monkeypatch):
    monkeypatch.setattr(tasks, "_WORK_PER_THREAD", 1)
    monkeypatch.setattr(tasks, "_ROWS_PER_THREAD", 1)
    kind, X, is_categorical, params, y, weights = random_case(seed)
    data, _ = bin_data(kind, X, is_categorical)
    (one, leaves), (three, same) = (fit_tree(data, params, y, weights, n) for n in (1, 3))
    assert_same_tree(one, three)
    np.testing.assert_array_equal(leaves, same)


@pytest.mark.parametrize("seed", range(2, N_TABLES, 3))
def test_histograms_summed_over_shards_give_the_same_tree(seed):
    _, X, is_categorical, params, y, weights = random_case(seed)
    data, edges = bin_data("binned", X, is_categorical)
    expected, leaves = fit_tree(data, params, y, weights)
    tree, sharded_leaves = fit_on_shards(X, is_categorical, edges, params, y, weights)
    assert_same_tree(tree, expected)
    np.testing.assert_array_equal(sharded_leaves, leaves)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_large_bins_are_refined_exactly(n_classes):
    random = np.random.default_rng(n_classes)
    X = random.normal(size=(60_000, 3)).astype(np.float32)
    y, weights = random.integers(n_classes, size=len(X)), random.random(len(X))
    weights /= weights.sum()
    data, _ = bin_data("sorted", X, np.zeros(3, bool))
    tree, leaves = fit_tree(data, TreeParams(n_classes, max_depth=2), y, weights)
    theirs = DecisionTreeClassifier(max_depth=2).fit(X, y, weights)
    np.testing.assert_allclose(tree.values[leaves], theirs.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("depth", [7, 8, 11])
def test_trees_with_more_nodes_than_a_byte_can_number_are_exact(depth):
    random = np.random.default_rng(depth)
    X = random.random((4_000, 2)).astype(np.float32)
    y, weights = X.sum(axis=1, keepdims=True).astype(float), random.random(len(X))
    data, _ = bin_data("sorted", X, np.zeros(2, bool))
    tree, leaves = fit_tree(data, TreeParams(max_depth=depth), y, weights)
    theirs = DecisionTreeRegressor(max_depth=depth).fit(X, y, weights)
    assert len(tree.nodes) > 0.9 * 2**depth
    np.testing.assert_allclose(tree.values[leaves, 0], theirs.predict(X), atol=1e-9)


def test_a_split_that_gains_nothing_is_taken():
    X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    y = np.array([0, 1, 1, 0])
    data, _ = bin_data("sorted", X, np.zeros(2, bool))
    for params, target in (
        (TreeParams(2, max_depth=2), y),
        (TreeParams(max_depth=2), y[:, None] * 1.0),
    ):
        tree, leaves = fit_tree(data, params, target, np.full(4, 0.25))
        np.testing.assert_array_equal(tree.values[leaves, -1], y)


def test_a_stump_that_builds_only_its_sampled_features_is_the_root_of_a_deeper_tree():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 8)), random.normal(size=(300, 1))
    data, _ = bin_data("sorted", X, np.zeros(8, bool))
    for seed in range(10):
        stump, deeper = (
            fit_tree(data, TreeParams(max_depth=depth, max_features=2), y, np.ones(300), seed=seed)[
                0
            ]
            for depth in (1, 2)
        )
        assert stump.nodes[0]["threshold"] == deeper.nodes[0]["threshold"] != 0


def test_random_choices_follow_the_seed_alone():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 6)), random.integers(2, size=300)
    data, _ = bin_data("sorted", X, np.zeros(6, bool))
    params, weights = TreeParams(2, max_features=1, random_thresholds=True), np.full(300, 1 / 300)
    roots = [fit_tree(data, params, y, weights, seed=seed % 40)[0].nodes[0] for seed in range(41)]
    assert roots[0]["threshold"] == roots[40]["threshold"]
    assert {root["feature"] for root in roots} == set(range(6))
    assert len({root["threshold"] for root in roots}) > 25


def test_random_strength_picks_at_random_among_the_nearly_best_splits():
    X = np.column_stack([np.arange(200.0), np.random.default_rng(0).random(200)])
    y, weights = (X[:, :1] >= 100).astype(float), np.full(200, 1 / 200)
    with ThreadPool(1) as workers:
        edges = find_edges(X, np.zeros(2, bool), 255, workers)
        data = bin_by_edges(X, edges, np.zeros(2, np.int64), workers)
    params = TreeParams(random_thresholds=True, random_strength=1.0)
    roots = [fit_tree(data, params, y, weights, seed=seed)[0].nodes[0] for seed in range(50)]
    thresholds = {float(root["threshold"]) for root in roots}
    assert all(root["feature"] == 0 for root in roots)
    # A cut with k < 100 rows on one side gains k / (200 - k) of the best, and a half at k = 67.
    assert len(thresholds) > 20
    assert 66 < min(thresholds) < 90
    assert 110 < max(thresholds) < 133
