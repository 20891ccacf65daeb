from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adastack import AdaBoostClassifier, AdaBoostRegressor
from adastack.auto.boosters.compression import compress
from adastack.model.ensemble import LEAF
from adastack.model.predict import predict

RANDOM = np.random.default_rng(0)
X = np.c_[RANDOM.normal(size=(600, 3)), RANDOM.integers(0, 6, 600)]
Y = X[:, 0] + X[:, 1] * (X[:, 3] % 2) + RANDOM.normal(0, 0.1, 600)
X[::7, 2] = np.nan
OPTIONS = {"n_estimators": 60, "max_depth": 4, "learning_rate": 0.2, "categorical_features": [3]}


def boosted(n_classes=0, **options):
    if n_classes:
        labels = np.digitize(Y, [-0.5, 0.5][: n_classes - 1])
        return AdaBoostClassifier(algorithm="logit", **OPTIONS).fit(X, labels).ensemble_
    return AdaBoostRegressor(algorithm="gradient", **OPTIONS, **options).fit(X, Y).ensemble_


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("tolerance", [0, 1e-3, 0.1])
def test_predictions_stay_within_the_tolerance(n_classes, tolerance):
    trees = boosted(n_classes)
    small = compress(trees, tolerance, seed=0)
    assert np.sqrt(np.mean((predict(small, X) - predict(trees, X)) ** 2)) <= tolerance + 1e-9
    splits = np.flatnonzero(small.feature != LEAF)
    left = small.tree_start[small.node_tree[splits]] + small.left[splits]
    assert_array_equal(small.cover[splits], small.cover[left] + small.cover[left + 1])
    assert_allclose(small.impurity_decrease_shares(), trees.impurity_decrease_shares(), atol=0.01)


def test_no_split_is_left_between_equal_leaves():
    trees = boosted()
    small = compress(trees, 0.1, seed=0)
    assert len(small.feature) < len(trees.feature)
    splits = np.flatnonzero(small.feature != LEAF)
    left = small.tree_start[small.node_tree[splits]] + small.left[splits]
    left = left[(small.feature[left] == LEAF) & (small.feature[left + 1] == LEAF)]
    assert (small.value[left] != small.value[left + 1]).all()


def test_many_values_below_the_step_still_add_up():
    tree = boosted().take([0])
    tiny = replace(tree, value=tree.value / 2_000, tree_weight=np.ones(1)).take([0] * 2_000)
    small = compress(tiny, 0.3, seed=0)
    assert small.n_trees < tiny.n_trees / 2
    assert np.std(predict(small, X) - predict(tiny, X)) < 0.3 * np.std(predict(tiny, X))


def test_a_monotonic_constraint_holds():
    small = compress(boosted(monotonic_cst=[0, 1, 0, 0]), 0.1, seed=0)
    for row in X[:10]:
        line = np.tile(row, (len(X), 1))
        line[:, 1] = np.sort(X[:, 1])
        assert (np.diff(predict(small, line)[:, 0]) >= -1e-12).all()
