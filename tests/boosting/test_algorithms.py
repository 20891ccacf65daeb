"""Each algorithm against its paper's formulas, with the engine's trees and scikit-learn's."""

import numpy as np
import pytest
import reference_boosting as reference
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification, make_friedman1
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from adastack import AdaBoostClassifier, AdaBoostRegressor

CLASSIFIERS = {
    "SAMME": reference.samme,
    "SAMME.R": reference.samme_real,
    "gentle": reference.gentle,
    "logit": reference.logit,
}


class OwnClassifier(DecisionTreeClassifier):
    """A subclass, which is fitted as any foreign learner is."""


class OwnRegressor(DecisionTreeRegressor):
    pass


def classes(n_classes, seed=0):
    X, y = make_classification(
        400, 6, n_informative=4, n_classes=n_classes, flip_y=0.2, random_state=seed
    )
    return X.astype(np.float32), y, np.random.default_rng(seed).uniform(0.5, 2, len(y))


def values(seed=0):
    X, y = make_friedman1(300, 5, noise=1, random_state=seed)
    return X.astype(np.float32), y, np.random.default_rng(seed).uniform(0.5, 2, len(y))


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("algorithm", CLASSIFIERS)
def test_classifier_algorithm(algorithm, n_classes, depth):
    X, y, weights = classes(n_classes)
    expected, estimator_weights = CLASSIFIERS[algorithm](X, y, weights, 12, 0.5, depth)
    model = AdaBoostClassifier(
        algorithm=algorithm, n_estimators=12, learning_rate=0.5, max_depth=depth
    )
    model.fit(X, y, weights)
    assert_allclose(model.decision_function(X), expected, atol=1e-8)
    assert_allclose(model.estimator_weights_, estimator_weights, rtol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("algorithm", CLASSIFIERS)
def test_a_foreign_learner_follows_the_same_algorithm(algorithm, n_classes):
    X, y, weights = classes(n_classes)
    # A foreign learner's Newton targets are clipped, which these few small steps stay clear of.
    n_rounds, rate = (1 if n_classes > 2 else 4, 0.2) if algorithm == "logit" else (8, 0.5)
    weights = weights / np.bincount(y, weights)[y] * 1.0001 ** (y == 0)
    expected, _ = CLASSIFIERS[algorithm](X, y, weights, n_rounds, rate, 1)
    tree = (OwnClassifier if "SAMME" in algorithm else OwnRegressor)(max_depth=1)
    model = AdaBoostClassifier(tree, algorithm=algorithm, n_estimators=n_rounds, learning_rate=rate)
    assert_allclose(model.fit(X, y, weights).decision_function(X), expected, atol=1e-4)
    assert_allclose(list(model.staged_decision_function(X))[-1], model.decision_function(X))
    assert type(model.estimators_[0]) is type(tree)


@pytest.mark.parametrize("rate", [0.3, 1.0, 1.6])
@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_updated_histograms_do_not_drift(n_classes, rate):
    X, y, weights = classes(n_classes, seed=1)
    expected, estimator_weights = reference.samme(X, y, weights, 150, rate, 1)
    model = AdaBoostClassifier(n_estimators=150, learning_rate=rate).fit(X, y, weights)
    assert_allclose(model.estimator_weights_, estimator_weights, rtol=1e-6, atol=1e-9)
    assert_allclose(model.decision_function(X), expected, atol=1e-7)


@pytest.mark.parametrize(("n_classes", "rate"), [(2, 1.0), (2, 0.2), (3, 0.1)])
def test_remembered_bounds_never_hide_the_best_stump(n_classes, rate):
    random = np.random.default_rng(n_classes)
    X = random.normal(size=(12_000, 2)).astype(np.float32)
    # Runs of one class, about as long as a bin, are what the bounds could miss.
    y = np.where(random.random(len(X)) < 0.9, random.integers(99, size=len(X)), X[:, 0] * 70 // 1)
    y, weights = y.astype(int) % n_classes, random.exponential(size=len(X))
    expected, estimator_weights = reference.samme(X, y, weights, 60, rate, 1)
    model = AdaBoostClassifier(n_estimators=60, learning_rate=rate).fit(X, y, weights)
    assert_allclose(model.estimator_weights_, estimator_weights, rtol=1e-7)
    assert_allclose(model.decision_function(X), expected, atol=1e-7)


def test_weight_cap():
    X, y, weights = classes(2)
    expected, estimator_weights = reference.samme(X, y, weights, 15, 1.0, 2, cap=2.0)
    model = AdaBoostClassifier(n_estimators=15, max_depth=2, max_weight=2.0).fit(X, y, weights)
    assert_allclose(model.estimator_weights_, estimator_weights, rtol=1e-8)
    assert_allclose(model.decision_function(X), expected, atol=1e-8)
    assert not np.allclose(estimator_weights, reference.samme(X, y, weights, 15, 1.0, 2)[1])


def test_one_tree_for_all_classes_takes_each_class_s_newton_step():
    X, y, weights = classes(4)
    model = AdaBoostClassifier(
        algorithm="logit", multi_strategy="multi_output_tree", n_estimators=1, max_depth=2
    ).fit(X, y, weights)
    p = np.bincount(y, weights) / weights.sum()
    leaves = DecisionTreeRegressor(max_depth=2).fit(X, np.eye(4)[y] - p, weights).apply(X)
    shares = np.array([np.bincount(y, weights * (leaves == leaf), 4) for leaf in leaves])
    steps = (shares / shares.sum(axis=1, keepdims=True) - p) / (p * (1 - p))
    expected = np.log(p) - np.log(p).mean() + 0.75 * steps.clip(-4, 4)
    assert_allclose(model.decision_function(X), expected, atol=1e-9)
    assert len(model) == 1


@pytest.mark.parametrize("tree", [DecisionTreeRegressor(max_depth=3), OwnRegressor(max_depth=3)])
@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_r2_by_reweighting(loss, tree):
    X, y, weights = values()
    expected, estimator_weights = reference.r2(X, y, weights, 10, 0.7, 3, loss)
    model = AdaBoostRegressor(
        tree, n_estimators=10, learning_rate=0.7, loss=loss, sampling="reweight"
    )
    assert_allclose(model.fit(X, y, weights).predict(X), expected, rtol=1e-9)
    assert_allclose(model.estimator_weights_, estimator_weights, rtol=1e-9)


@pytest.mark.parametrize(
    ("loss", "quantile"),
    [("squared_error", None), ("absolute_error", None), ("huber", 0.8), ("quantile", 0.2)],
)
def test_gradient(loss, quantile):
    X, y, weights = values()
    expected, _ = reference.gradient(X, y, weights, 10, 0.4, 1, loss, quantile or 0.5)
    model = AdaBoostRegressor(
        algorithm="gradient",
        n_estimators=10,
        learning_rate=0.4,
        max_depth=1,
        loss=loss,
        quantile=quantile,
    )
    assert_allclose(model.fit(X, y, weights).predict(X), expected, rtol=1e-9)


def test_l2_shrinks_a_leaf_as_extra_weight_would():
    X, y = [[0], [0], [1], [1]], np.array([-3.0, -1, 1, 3])
    model = AdaBoostRegressor(algorithm="gradient", n_estimators=1, l2_regularization=6)
    assert_allclose(model.fit(X, y, [1, 1, 1, 1]).predict([[0], [1]]), [-4 / 8, 4 / 8])
    assert_allclose(model.fit(X, y, [5, 5, 5, 5]).predict([[0], [1]]), [-20 / 16, 20 / 16])
