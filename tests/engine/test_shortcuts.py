"""The quicker ways to get a node's histogram must give the tree of the plain way."""

import numpy as np
import pytest
from engine_cases import assert_same_tree, fit_tree
from reference_trees import random_column, random_weights

from adastack._jit.thread_pool import ThreadPool
from adastack.engine import TreeParams, bin_matrix, state


def binned_regression(seed):
    random = np.random.default_rng(seed)
    n_rows, n_values = random.choice([40, 300, 1500]), int(random.choice([1, 1, 5]))
    X = np.column_stack([random_column(random, n_rows) for _ in range(6)])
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
