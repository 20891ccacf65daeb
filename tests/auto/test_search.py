from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1

from adastack import AutoBoostClassifier, AutoBoostRegressor
from adastack.auto.blending import trials
from adastack.auto.boosters import merging
from adastack.auto.boosters.fold_fit import fit_booster
from adastack.auto.boosters.merging import merge_boosters
from adastack.auto.boosters.search import try_first_booster, try_later_boosters
from adastack.auto.boosters.settings import public_parameters
from adastack.auto.runner import AutoRunner
from adastack.model.predict import predict


def test_the_merged_ensemble_is_the_weighted_mean_of_the_folds(quick, monkeypatch):
    monkeypatch.setattr(merging, "_PRECISION", 0.0)
    X, y = make_friedman1(120, random_state=0)
    X[:, 0] = 1  # left out, so that the trees' columns are not the user's
    setup = AutoBoostRegressor(cv=3, random_state=0)._set_up(X, y, None, None)
    dataset, first = (
        setup.dataset,
        try_first_booster(setup.search_space, AutoRunner(prefer_threads=True)),
    )
    boosters = [
        first,
        try_later_boosters(setup.search_space, first, AutoRunner(prefer_threads=True))[0],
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


@pytest.mark.parametrize(("noise", "is_tried"), [(0.0, True), (1.0, False)])
def test_separable_classes_also_get_a_booster_with_a_small_penalty(noise, is_tried):
    X = np.random.default_rng(0).integers(0, 2, (300, 10)).astype(float)
    y = X[:, 0] + noise * np.random.default_rng(1).normal(size=300) > 0.5
    names = AutoBoostClassifier(cv=2, random_state=0).fit(X, y).leaderboard_["model"]
    assert any("few features" in name for name in names) == is_tried


@pytest.mark.parametrize("has_trial", [False, True])
def test_a_booster_that_fails_its_trial_is_fitted_no_further(has_trial, monkeypatch):
    monkeypatch.setattr(trials, "_FEWEST_ROWS", 600 if has_trial else 1_203)
    monkeypatch.setattr(trials, "_FEWEST_EVENTS", 300)
    X = np.random.default_rng(0).normal(size=(800, 4))
    space = AutoBoostRegressor(cv=4, random_state=0)._set_up(X, X[:, 0], None, None).search_space
    runner = AutoRunner(1, prefer_threads=True)
    first, folds = try_first_booster(space, runner), []
    perfect = first._replace(margins=space.dataset.y[:, None] - space.dataset.oof_baselines, loss=0)
    later = try_later_boosters(space, perfect, replace(runner, on_result=lambda: folds.append(1)))
    assert (len(later), len(folds)) == ((0, 2) if has_trial else (2, 8))


def test_a_booster_is_not_kept_for_what_another_later_one_does_better():
    random = np.random.default_rng(0)
    X = random.normal(size=(2_500, 10))
    y = np.sign(X).sum(axis=1) + random.normal(size=len(X))
    names = AutoBoostRegressor(random_state=0).fit(X, y).leaderboard_["model"]
    assert sorted(names) == [f"squared, depth {depth}, near-best cuts" for depth in (3, 6)]


def test_deep_trees_on_a_small_table_have_the_fewer_bins_that_they_report():
    X, y = make_friedman1(300, 30, random_state=0)
    space = AutoBoostRegressor(cv=2, random_state=0)._set_up(X, y, None, None).search_space
    deep = space.later_candidates(100, np.inf)[0]
    most_cuts = []
    for max_bins in deep.params.max_bins, None:
        params = replace(deep.params, n_rounds=50, max_bins=max_bins)
        trees = fit_booster(space.dataset, params, None, 0, np.inf, 1).ensemble
        most_cuts.append(max(len(set(trees.threshold[trees.feature == at])) for at in range(30)))
    assert most_cuts[0] < public_parameters(space.dataset, deep)["max_bins"] == 32 < most_cuts[1]
