"""Which fits of its members a stack makes, and which it spares."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Lasso

from adastack import AutoStackRegressor
from adastack.auto.blending import trials
from adastack.auto.boosters import fold_fit
from adastack.auto.members import search
from adastack.auto.members.defaults import default_members


@pytest.fixture
def fits(monkeypatch):
    """Count the fits of each default member, and of the boosters."""
    counts, run_job, boost = Counter(), search.run_job, fold_fit.boost

    def count_member(job, *arguments):
        counts[job.spec.name] += 1
        return run_job(job, *arguments)

    def count_booster(*arguments):
        counts["boosters"] += 1
        return boost(*arguments)

    monkeypatch.setattr(search, "run_job", count_member)
    monkeypatch.setattr(fold_fit, "boost", count_booster)
    return counts


@pytest.mark.parametrize("has_trial", [False, True])
def test_a_useless_member_is_not_fitted_in_full(has_trial, fits, quick, monkeypatch):
    monkeypatch.setattr(trials, "_FEWEST_ROWS", 100 if has_trial else 201)
    monkeypatch.setattr(trials, "_FEWEST_EVENTS", 50)
    X = np.random.default_rng(0).uniform(-1, 1, (400, 5))
    model = AutoStackRegressor(cv=4, n_jobs=1, random_state=0).fit(X, X.sum(axis=1))
    assert fits["linear"] == 4 + 1
    assert fits["random forest"] == (1 if has_trial else 4)
    assert ("random forest" in model.leaderboard_["model"]) != has_trial
    assert model.score(X, X.sum(axis=1)) > 0.999


def test_memory_lets_a_member_be_added_later(fits, quick, tmp_path):
    X, y = make_friedman1(90, random_state=0)
    model = AutoStackRegressor(cv=2, memory=tmp_path, n_jobs=1, random_state=0).fit(X, y)
    first, before = fits.copy(), model.predict(X)
    fits.clear()
    assert_array_equal(model.fit(X, y).predict(X), before)
    assert fits == {"boosters": 3}  # those of the intervals

    fits.clear()
    added = model.set_params(extra_estimators=[("lasso", Lasso(0.1))]).fit(X, y).predict(X)
    assert all(fits[name] <= 1 for name in first if name != "boosters")  # a refit, if newly kept
    assert_array_equal(model.set_params(memory=None).fit(X, y).predict(X), added)

    fits.clear()
    X[0, 0] += 1
    model.set_params(memory=tmp_path).fit(X, y)
    assert fits["linear"] >= 2


def test_the_linear_member_weighs_every_level(quick):
    random = np.random.default_rng(0)
    X = random.integers(0, 40, (2_400, 2))
    y = random.normal(size=40)[X].sum(axis=1)
    model = AutoStackRegressor(categorical_features=[0, 1], cv=2, random_state=0)
    dataset = model._set_up(X, y, None, None).dataset
    linear = default_members(dataset, is_sparse=False)[0].estimator
    assert linear.fit(dataset.matrices[None], y).score(dataset.matrices[None], y) > 0.999
