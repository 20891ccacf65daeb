import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1

from adastack import AutoBoostRegressor
from adastack.auto.boosters.merging import merge_boosters
from adastack.auto.boosters.search import try_first_booster, try_later_boosters
from adastack.model.predict import predict
from adastack.validation.running.runner import FoldRunner


def test_the_merged_ensemble_is_the_weighted_mean_of_the_folds(quick):
    X, y = make_friedman1(120, random_state=0)
    X[:, 0] = 1  # left out, so that the trees' columns are not the user's
    setup = AutoBoostRegressor(cv=3, random_state=0)._set_up(X, y, None, None)
    dataset, first = (
        setup.dataset,
        try_first_booster(setup.search_space, FoldRunner(prefer_threads=True)),
    )
    boosters = [
        first,
        try_later_boosters(setup.search_space, first, FoldRunner(prefer_threads=True))[0],
    ]
    baseline = np.mean([y[fold.train].mean() for fold in dataset.plan.folds])
    margins = [
        np.mean([predict(each, X[:, 1:]) - each.baseline for each in booster.ensembles], axis=0)
        for booster in boosters
    ]
    for weights in [0.7, 0.5], [0, 1], [0, 0]:
        expected = baseline + y.std() * np.tensordot(weights, margins, 1)
        assert_allclose(
            predict(merge_boosters(dataset, boosters, weights, setup.features.used, 10), X),
            expected,
        )
