"""Best-first growth, `min_impurity_decrease` and `ccp_alpha`, against scikit-learn's trees."""

from dataclasses import replace

import numpy as np
import pytest
from engine_cases import assert_same_tree, bin_data, fit_on_shards, fit_tree, random_case
from reference_trees import apply_tree
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from adastack.engine import TreeParams, state, tasks

LIMITS = [
    {"max_leaf_nodes": 2},
    {"max_leaf_nodes": 23},
    {"max_leaf_nodes": 11, "max_depth": 4},
    {"max_leaf_nodes": 10_000},
    {"min_impurity_decrease": 0.004},
    {"ccp_alpha": 0.004},
    {"ccp_alpha": 100.0},
    {"max_leaf_nodes": 30, "min_impurity_decrease": 0.002, "ccp_alpha": 0.005},
]


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize(("n_classes", "n_values"), [(0, 1), (0, 3), (2, 1), (4, 1)])
@pytest.mark.parametrize("kind", ["sorted", "sparse", "binned"])
def test_the_tree_is_scikit_learns(kind, n_classes, n_values, limits):
    random = np.random.default_rng(n_classes + n_values)
    X = random.normal(size=(600, 4)).astype(np.float32) * (random.random((600, 4)) < 0.8)
    X = (2 * X).round().clip(-7, 7) if kind == "binned" else X
    y = (X[:, :1] + X[:, 1:2] * X[:, 2:3]) / X.var() + random.normal(size=(600, n_values))
    y = y[:, 0].round().astype(int) % n_classes if n_classes else y
    weights = random.random(600) * (random.random(600) < 0.8)
    limits = {"max_depth": 100, "min_samples_leaf": 8, **limits}

    data, _ = bin_data(kind, X, np.zeros(4, bool))
    params = TreeParams(n_classes, n_values, **limits)
    tree, leaves = fit_tree(data, params, y, weights / weights.sum())
    theirs = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(**limits)
    theirs.fit(X, y, weights)
    expected = theirs.predict_proba(X) if n_classes else theirs.predict(X).reshape(600, -1)
    assert len(tree.nodes) == theirs.tree_.node_count
    np.testing.assert_allclose(tree.values[leaves][weights > 0], expected[weights > 0], atol=1e-9)


def limited_case(seed):
    kind, X, is_categorical, params, y, weights = random_case(seed)
    random = np.random.default_rng(seed)
    is_constrained = params.n_classes <= 2 and params.n_values == 1 and random.random() < 0.3
    directions = random.integers(-1, 2, X.shape[1]) * ~is_categorical
    params = replace(
        params,
        max_depth=int(random.choice([4, 100])),
        max_leaf_nodes=random.choice([None, 2, 5, 12, 40]),
        min_impurity_decrease=random.choice([0, 0, 0.003]),
        ccp_alpha=random.choice([0, 0.003]),
        random_thresholds=random.random() < 0.3,
        monotonic=tuple(directions) if is_constrained else None,
    )
    return kind, X, is_categorical, params, y, weights


@pytest.mark.parametrize("seed", range(90))
def test_rows_reach_their_leaves_whatever_the_threads_shards_and_pool(seed, monkeypatch):
    kind, X, is_categorical, params, y, weights = limited_case(seed)
    data, edges = bin_data(kind, X, is_categorical)
    tree, leaves = fit_tree(data, params, y, weights)
    np.testing.assert_array_equal(leaves, apply_tree(tree, X.astype(float), is_categorical))
    is_leaf = tree.nodes["feature"] < 0
    assert is_leaf.sum() == (len(is_leaf) + 1) // 2 <= (params.max_leaf_nodes or len(X))
    assert tree.nodes["depth"].max() <= params.max_depth
    parents = np.flatnonzero(~is_leaf)
    np.testing.assert_array_equal(tree.nodes["left"][parents], 2 * np.arange(len(parents)) + 1)
    np.testing.assert_array_equal(tree.nodes["parent"][tree.nodes["left"][parents] + 1], parents)

    monkeypatch.setattr(state, "_HISTOGRAM_POOL_BYTES", 0)
    monkeypatch.setattr(tasks, "_WORK_PER_THREAD", 1)
    monkeypatch.setattr(tasks, "_ROWS_PER_THREAD", 1)
    others = [fit_tree(data, params, y, weights, n_threads=2)]
    if kind == "binned":
        others.append(fit_on_shards(X, is_categorical, edges, params, y, weights))
    for other, other_leaves in others:
        assert_same_tree(tree, other)
        np.testing.assert_array_equal(leaves, other_leaves)
