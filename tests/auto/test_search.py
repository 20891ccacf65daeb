import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1

from adastack import AutoBoostRegressor
from adastack.auto.queue import Queue
from adastack.auto.search import merge, try_followers, try_pilot
from adastack.model.predict import predict


def test_the_merged_ensemble_is_the_weighted_mean_of_the_folds(quick):
    X, y = make_friedman1(120, random_state=0)
    X[:, 0] = 1  # left out, so that the trees' columns are not the user's
    setup = AutoBoostRegressor(cv=3, random_state=0)._set_up(X, y, None, None)
    study, pilot = setup.study, try_pilot(setup.portfolio, Queue())
    boosters = [pilot, try_followers(setup.portfolio, pilot, Queue())[0]]
    prior = np.mean([y[fold.train].mean() for fold in study.plan.folds])
    gains = [
        np.mean([predict(each, X[:, 1:]) - each.baseline for each in booster.ensembles], axis=0)
        for booster in boosters
    ]
    for weights in [0.7, 0.5], [0, 1], [0, 0]:
        expected = prior + y.std() * np.tensordot(weights, gains, 1)
        assert_allclose(predict(merge(study, setup.features, boosters, weights), X), expected)
