import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris, make_friedman1

from adastack import AutoBoostClassifier, AutoBoostRegressor
from adastack.auto import trials
from adastack.model.predict import predict


def test_checkpoints_are_what_the_trees_predict():
    X, y = load_iris(return_X_y=True)
    setup = AutoBoostClassifier(cv=3, random_state=0)._set_up(X, y, None, None)
    trial = trials.run_trial(setup.study, setup.portfolio.pilot().recipe, 1, 0, math.inf)
    test = setup.study.plan.folds[1].test
    for n_rounds, gains, losses in trial.checkpoints:
        scores = predict(trial.ensemble.take(slice(n_rounds)), X[test])
        assert_allclose(gains + setup.study.prior(1), scores, atol=1e-5)
        likelihoods = np.exp(scores[np.arange(len(test)), y[test]]) / np.exp(scores).sum(axis=1)
        assert losses.sum() == pytest.approx(-np.log(likelihoods).sum())
    assert trial.checkpoints[-1].n_rounds == trial.ensemble.n_rounds < 1_000


def test_a_near_deadline_means_fewer_and_larger_steps(monkeypatch):
    setup = AutoBoostRegressor(cv=3)._set_up(*make_friedman1(500, random_state=0), None, None)
    recipe, ticks = setup.portfolio.pilot().recipe, itertools.count()
    monkeypatch.setattr(trials._Clock, "now", staticmethod(lambda: next(ticks)))  # 1 s a round
    ensemble = trials.run_trial(setup.study, recipe, 0, 0, deadline=20).ensemble
    assert ensemble.n_rounds == 20
    assert ensemble.tree_weight[-1] > 3 * recipe.learning_rate
