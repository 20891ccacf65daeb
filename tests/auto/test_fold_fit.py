import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris, make_friedman1

from adastack import AutoBoostClassifier, AutoBoostRegressor
from adastack.auto.boosters import fold_fit
from adastack.model.predict import predict


def test_checkpoints_are_what_the_trees_predict():
    X, y = load_iris(return_X_y=True)
    setup = AutoBoostClassifier(cv=3, random_state=0)._set_up(X, y, None, None)
    fit = fold_fit.fit_booster(
        setup.dataset, setup.search_space.first_candidate().params, 1, 0, math.inf
    )
    test = setup.dataset.plan.folds[1].test
    for n_rounds, margins, losses in fit.checkpoints:
        raw = predict(fit.ensemble.take(slice(n_rounds)), X[test])
        assert_allclose(margins + setup.dataset.baseline(1), raw, atol=1e-5)
        likelihoods = np.exp(raw[np.arange(len(test)), y[test]]) / np.exp(raw).sum(axis=1)
        assert losses.sum() == pytest.approx(-np.log(likelihoods).sum())
    assert fit.checkpoints[-1].n_rounds == fit.ensemble.n_rounds < 1_000


def test_a_near_deadline_means_fewer_and_larger_steps(monkeypatch):
    setup = AutoBoostRegressor(cv=3)._set_up(*make_friedman1(500, random_state=0), None, None)
    params, ticks = setup.search_space.first_candidate().params, itertools.count()
    monkeypatch.setattr(
        fold_fit._TimeLimit, "now", staticmethod(lambda: next(ticks))
    )  # 1 s a round
    ensemble = fold_fit.fit_booster(setup.dataset, params, 0, 0, deadline=20).ensemble
    assert ensemble.n_rounds == 20
    assert ensemble.tree_weight[-1] > 3 * params.learning_rate
