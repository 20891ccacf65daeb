"""Copies and time series are found where they are, and only there."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from adastack import AdaBoostClassifier, AutoBoostClassifier, AutoBoostRegressor, out_of_fold
from adastack.columns import learn_schema
from adastack.validation.data import Data
from adastack.validation.splitters.dependence import with_dependence
from adastack.validation.splitters.drift import repeats_by_season
from adastack.validation.splitters.holdout import validation_rows
from adastack.validation.splitters.plan import plan_folds


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


def described(X, y):
    y = np.asarray(y)
    classes = np.unique(y) if y.dtype.kind in "bi" else None
    return with_dependence(Data(X, y * 1, classes), *learn_schema(X))


COPYING = {
    "twice": lambda y, random: np.tile(np.arange(len(y)), 2),
    "ten times": lambda y, random: np.arange(len(y)).repeat(10),
    "a tenth": lambda y, random: np.r_[: len(y), : len(y) // 10],
    "bootstrap": lambda y, random: random.integers(len(y), size=len(y)),
    "oversampled": lambda y, random: np.r_[: len(y), random.choice(np.flatnonzero(y), 9 * len(y))],
}
TABLES = {
    "numbers": lambda random: random.normal(size=(400, 4)),
    "codes": lambda random: random.integers(5, size=(400, 12)),
    "sparse": lambda random: sparse.random_array((400, 300), density=0.03, rng=random).tocsr(),
}


@pytest.mark.parametrize("copying", COPYING)
@pytest.mark.parametrize("table", TABLES)
def test_copies_share_an_id(table, copying, random):
    X, y = TABLES[table](random), random.random(400) < 0.1
    rows = COPYING[copying](y, random)
    ids = described(X[rows], y[rows]).copies
    assert len(set(ids)) == len(set(rows)) == len(set(zip(ids, rows, strict=True)))


def test_a_table_of_natural_repeats_that_is_copied_whole(random):
    X, y = random.integers(2, size=(600, 7)), random.integers(2, size=600)
    ids = described(np.tile(X, (2, 1)), np.tile(y, 2)).copies
    assert set(np.unique(ids, return_counts=True)[1]) == {2}


@pytest.mark.parametrize("noise", ["none", "labels", "values"])
@pytest.mark.parametrize("table", ["cells", "products", "balanced products"])
def test_rows_that_repeat_by_nature_are_no_copies(table, noise, random):
    codes = np.arange(3000) % 100 if "balanced" in table else random.integers(100, size=3000)
    X = pd.DataFrame({"a": codes % 10, "b": codes // 10})
    if table != "cells":
        X = X.assign(name=[f"p{code}" for code in codes], price=random.random(100)[codes])
    y = codes % 3
    if noise != "none":
        y = (y + (random.random(3000) < 0.2)) % 3 if noise == "labels" else random.normal(y)
    assert described(X, y).copies is None


def dated(n_rows):
    return pd.DataFrame({"day": pd.date_range("2020", periods=n_rows), "x": np.arange(n_rows) % 7})


@pytest.mark.parametrize("n_rows", [100, 3000])
@pytest.mark.parametrize("step", [1, -1])
def test_a_drifting_target_in_date_order_is_a_time_series(n_rows, step, random):
    X, walk = dated(n_rows)[::step], random.normal(size=n_rows).cumsum()
    X.loc[[0, 17], "day"] = pd.NaT
    for y in walk, walk > np.median(walk):
        data = described(X, y)
        plan = plan_folds(None, data, 2, None, 0)
        assert plan.needs_refit
        assert "forward in time by 'day'" in plan.method
        assert all(data.times[train].max() < data.times[test].min() for train, test in plan.folds)
    data = described(X, walk)
    assert data.times[validation_rows(data, 0.1, 0)].min() > np.quantile(data.times, 0.85)


def test_a_panel_in_order_of_shop_and_date_is_a_time_series(random):
    X = pd.concat([dated(200).assign(shop=shop) for shop in "abcdefgh"])
    assert described(X, random.normal(size=(8, 200)).cumsum(axis=1).ravel()).times is not None


@pytest.mark.parametrize("n_rows", [100, 3000])
def test_a_steady_target_or_shuffled_rows_are_none(n_rows, random):
    X, steps = dated(n_rows), random.standard_t(2, size=n_rows)
    assert described(X, steps).times is None
    order = random.permutation(n_rows)
    assert described(X.iloc[order], steps.cumsum()[order]).times is None


def test_one_held_out_part_is_the_latest():
    data = described(dated(6000), np.arange(6000.0))
    ((train, test),) = plan_folds(None, data, 1000, 1.0, 0).folds
    assert (train.max(), len(test)) == (5399, 600)


def test_copied_noise_shows_no_skill_anywhere():
    random = np.random.default_rng(0)
    X, y = np.tile(random.normal(size=(300, 5)), (2, 1)), np.tile(random.integers(2, size=300), 2)
    assert AutoBoostClassifier(cv=3, scoring="roc_auc", random_state=0).fit(X, y).cv_score_ < 0.6
    assert roc_auc_score(y, out_of_fold(DecisionTreeClassifier(), X, y)[0]) < 0.6
    stopped = AdaBoostClassifier(max_depth=6, early_stopping=True, random_state=0).fit(X, y)
    assert stopped.validation_score_.max() < -0.6


def test_a_random_walk_is_scored_on_later_rows():
    y = np.random.default_rng(0).normal(size=600).cumsum()
    assert AutoBoostRegressor(cv=3, random_state=0).fit(dated(600), y).cv_score_ < -3


def test_a_forecast_starts_from_the_latest_level():
    gaps = []
    for seed in range(4):
        y = np.random.default_rng(seed).normal(size=1000).cumsum()
        model = AutoBoostRegressor(random_state=0).fit(dated(1000), y)
        gaps.append(model.predict(dated(1100)[1000:]).mean() - y[-10:].mean())
    assert np.abs(gaps).mean() < 2


@pytest.mark.parametrize("n_years", [2, 6])
def test_a_season_is_told_from_a_drift(n_years):
    days = pd.date_range("2020", periods=365 * n_years)
    times, months = np.arange(len(days), dtype=float), days.month.to_numpy(float)
    walks = np.random.default_rng(0).normal(size=(20, len(days))).cumsum(axis=1)
    season = 40 * np.sin(2 * np.pi * times / 365)
    assert sum(repeats_by_season(times, months, walk, False) for walk in walks) <= 3
    assert sum(repeats_by_season(times, months, walk + season, False) for walk in walks) >= 17
