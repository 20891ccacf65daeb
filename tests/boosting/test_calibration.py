"""Probabilities and votes of the plain classifier, on data whose truth is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

from adastack import AdaBoostClassifier, AdaBoostRegressor


def fit_and_test(n_rows, intercept, slope, weights=None, **settings):
    """The probabilities for new rows, and the true ones."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows + 50_000, 4))
    truth = expit(intercept + slope * X[:, 0])
    model = AdaBoostClassifier(**settings)
    model.fit(X[:n_rows], random.random(n_rows) < truth[:n_rows], weights)
    predicted = model.predict_proba(X[n_rows:])[:, 1]
    assert_array_equal(model.predict(X[n_rows:]), predicted > 0.5)
    return predicted, truth[n_rows:]


def expected_loss(predicted, truth):
    return -np.mean(truth * np.log(predicted) + (1 - truth) * np.log1p(-predicted))


@pytest.mark.parametrize(("n_rows", "intercept"), [(10_000, -4.5), (60_000, -7), (400_000, -9.5)])
def test_a_rare_class_keeps_its_rate(n_rows, intercept):
    predicted, truth = fit_and_test(n_rows, intercept, 1.5)
    assert predicted.mean() == pytest.approx(truth.mean(), rel=0.4)


@pytest.mark.parametrize(("n_rows", "depth"), [(200, 1), (1000, 3), (8000, 3), (20_000, 1)])
@pytest.mark.parametrize(("intercept", "slope", "most"), [(0, 1.5, 0.95), (-2.2, 0, 1.03)])
def test_logit_at_its_defaults_is_no_worse_than_a_constant(n_rows, depth, intercept, slope, most):
    predicted, truth = fit_and_test(n_rows, intercept, slope, algorithm="logit", max_depth=depth)
    assert expected_loss(predicted, truth) < most * expected_loss(truth.mean(), truth)


def test_logit_in_small_steps_is_left_alone():
    settings = {"algorithm": "logit", "learning_rate": 0.1, "max_depth": 3}
    plain = fit_and_test(2000, -1, 1.5, probability="sklearn", **settings)
    assert_array_equal(fit_and_test(2000, -1, 1.5, **settings), plain)


@pytest.mark.parametrize("seed", range(3))
def test_very_uneven_weights_do_not_flatten_probabilities(seed):
    weights = np.exp(3 * np.random.default_rng(seed + 1).normal(size=5000))
    predicted, truth = fit_and_test(5000, 0, 3, weights)
    assert predicted.std() == pytest.approx(truth.std(), rel=0.2)


@pytest.mark.parametrize("algorithm", ["SAMME", "SAMME.R", "R2"])
def test_a_perfect_fit_is_perfect(algorithm):
    kind, n_late = AdaBoostRegressor if algorithm == "R2" else AdaBoostClassifier, 0
    for seed in range(30):
        y = np.random.default_rng(seed).integers(0, 6, 300) ** 2
        model = kind(algorithm=algorithm, max_depth=3, random_state=0).fit(y[:, None], y)
        if model.stop_reason_ == "perfect_fit":
            assert_allclose(model.predict(y[:, None]), y, atol=1e-12)
            n_late += model.n_estimators_ > 1
    assert n_late


def test_a_perfect_learner_that_is_not_outvoted_keeps_scikit_learns_weight():
    n_compared = 0
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(40, 1))
        y, tree = np.sin(3 * X[:, 0]) > 0, DecisionTreeClassifier(max_depth=3)
        theirs = ensemble.AdaBoostClassifier(tree, learning_rate=0.2).fit(X, y)
        if 1 < len(theirs) < 50 and theirs.score(X, y) == 1:
            ours = AdaBoostClassifier(tree, learning_rate=0.2).fit(X, y)
            assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
            n_compared += 1
    assert n_compared
