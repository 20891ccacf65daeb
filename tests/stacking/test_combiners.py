import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB

from adastack.stacking import NonNegativeClassifier, NonNegativeRegressor, StackingClassifier

quick = settings(derandomize=True, deadline=None, max_examples=40, database=None)
STEPS = 40
GRID = np.array([(a, b, STEPS - a - b) for a in range(STEPS + 1) for b in range(STEPS + 1 - a)])
GRID = GRID / STEPS


def assert_is_an_average(weights):
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)


@quick
@given(st.integers(0, 1000), st.sampled_from([1e-12, 1.0, 1e12]))
def test_no_average_has_less_squared_error(seed, unit):
    rng = np.random.default_rng(seed)
    y, weights = unit * rng.normal(size=30), rng.uniform(size=30)
    X = y[:, None] + unit * rng.normal(size=(30, 3)) @ rng.normal(size=(3, 3))
    model = NonNegativeRegressor().fit(X, y, sample_weight=weights)
    assert_is_an_average(model.weights_)
    best = (weights @ (X @ GRID.T - y[:, None]) ** 2).min()
    assert weights @ (model.predict(X) - y) ** 2 <= best * (1 + 1e-9)


@quick
@given(st.integers(0, 1000), st.integers(2, 4), st.sampled_from([0.05, 1.0]))
def test_no_average_has_less_log_loss(seed, n_classes, softness):
    rng = np.random.default_rng(seed)
    y, weights = np.arange(40) % n_classes, rng.dirichlet(np.ones(40))
    blocks = rng.dirichlet(np.full(n_classes, softness), size=(40, 3))
    X = blocks[:, :, 1] if n_classes == 2 else blocks.reshape(40, -1)
    model = NonNegativeClassifier().fit(X, y, sample_weight=weights)
    assert_is_an_average(model.weights_)
    assert_allclose(model.predict_proba(X), model.weights_ @ blocks, atol=1e-12)
    given = np.maximum(blocks[np.arange(40), :, y], 1e-9)
    best = (weights @ -np.log(given @ GRID.T)).min()
    assert weights @ -np.log(given @ model.weights_) <= best + 1e-7


@pytest.mark.parametrize("others", [[1, 1], [0, 1e9]])
def test_a_perfect_member_wins_among_copies_and_wild_members(others):
    y = np.arange(5.0)
    X = np.column_stack([y, y + others[0], y + others[1]])
    assert_allclose(NonNegativeRegressor().fit(X, y).predict(X), y, atol=1e-6)


def test_as_a_final_estimator_it_drops_a_useless_member():
    members = [("prior", DummyClassifier()), ("bayes", GaussianNB())]
    stack = StackingClassifier(members, NonNegativeClassifier()).fit(*load_iris(return_X_y=True))
    assert stack.final_estimator_.weights_[1] > 0.9


def test_scores_that_are_not_probabilities_are_refused():
    stack = StackingClassifier([("ridge", RidgeClassifier())], NonNegativeClassifier())
    with pytest.raises(ValueError, match="Give every member a predict_proba"):
        stack.fit(*load_iris(return_X_y=True))
