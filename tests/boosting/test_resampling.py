"""The weighted bootstrap's guide table, against a binary search."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from adastack import AdaBoostClassifier, AdaBoostRegressor
from adastack._jit.thread_pool import ThreadPool
from adastack.boosting.data.sampling import _count_draws

WEIGHTS = {
    "equal": lambda random, n_rows: np.ones(n_rows),
    "skewed": lambda random, n_rows: random.exponential(size=n_rows) ** 8,
    "long runs of zeros": lambda random, n_rows: 1.0 * (np.arange(n_rows) * 5 // n_rows % 2 == 0),
    "one heavy row": lambda random, n_rows: np.where(np.arange(n_rows) == n_rows // 2, 1e6, 1.0),
}


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("n_rows", [1, 5, 8_191, 8_192, 70_000])
def test_each_draw_falls_in_the_row_that_a_binary_search_finds(kind, n_rows):
    random = np.random.default_rng(n_rows)
    weights = WEIGHTS[kind](random, n_rows)
    draws = np.r_[0.0, random.random(n_rows), np.nextafter(1.0, 0.0)]
    ranges = weights.cumsum()
    expected = np.bincount((ranges / ranges[-1]).searchsorted(draws, "right"), minlength=n_rows)
    with ThreadPool(3) as pool:
        assert_array_equal(_count_draws(pool.team(3), weights, draws), expected)


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostRegressor(loss="exponential"),
        AdaBoostClassifier(algorithm="SAMME.R", sampling="resample"),
        AdaBoostClassifier(algorithm="gentle", subsample=0.5),
    ],
    ids=repr,
)
def test_reweighting_gives_the_same_digits_on_any_threads(model):
    X = np.random.default_rng(0).normal(size=(40_000, 3))
    y = (X.sum(axis=1) > X[:, 0] * X[:, 1]) + 0.0
    model.set_params(n_estimators=6, random_state=0)
    errors = [model.set_params(n_jobs=n).fit(X, y).estimator_errors_ for n in (1, 3)]
    assert_array_equal(*errors)
