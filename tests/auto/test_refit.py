"""The record of an Auto model's choices, and `refit`, which repeats them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Lasso
from sklearn.metrics import f1_score, mean_poisson_deviance, mean_squared_error

import adastack
from adastack import AutoBoostClassifier, AutoBoostRegressor, AutoStackRegressor
from adastack.auto.boosters import search
from adastack.auto.boosters.settings import candidate_with, public_parameters
from adastack.auto.preparation import probe


def choices(model):
    rows = [row for row in model.leaderboard_ if row["weight"]]
    return {row["model"]: (row["weight"], row["params"]) for row in rows}


def loans(n_rows, seed):
    """A ratio, a text, many levels and a date all matter."""
    random = np.random.default_rng(seed)
    branch, mood = random.integers(0, 150, n_rows), random.integers(0, 2, n_rows)
    words = random.integers(0, 300, (n_rows, 3))
    X = pd.DataFrame(
        {
            "debt": random.lognormal(size=n_rows),
            "income": random.lognormal(size=n_rows),
            "branch": [f"b{each}" for each in branch],
            "note": [
                " ".join([["late", "fine"][own], *(chr(97 + w % 26) * (2 + w // 26) for w in rest)])
                for own, rest in zip(mood, words, strict=True)
            ],
            "on": pd.to_datetime(random.integers(18_000, 20_000, n_rows), unit="D"),
            "country": "NZ",
        }
    )
    y = 3 * (X["debt"] > X["income"]) + np.sin(branch) + mood + (X["on"].dt.day_of_week > 4)
    return X, y.to_numpy() + random.normal(0, 0.3, n_rows)


def test_a_saved_model_repeats_its_choices_on_new_rows_with_no_search(tmp_path, monkeypatch):
    (X, y), (X_new, y_new), (X_test, y_test) = loans(1_200, 0), loans(1_500, 1), loans(3_000, 2)
    adastack.save(AutoBoostRegressor(cv=2, random_state=0).fit(X, y), tmp_path / "model")
    model = adastack.load(tmp_path / "model")
    assert model.derived_features_["debt / income"] == ("debt", "income")
    assert {"note (text score)", "branch (effect)", "on (weekday)"} < {*model.derived_features_}
    before = model.predict(X_test)

    monkeypatch.setattr(probe.Probe, "run", None)
    monkeypatch.setattr(search.SearchSpace, "first_candidate", None)
    shuffled = X_new.assign(country=np.where(y_new > 2, "NZ", "AU")).iloc[:, ::-1]
    new = model.refit(shuffled, y_new + 10)
    assert_array_equal(model.predict(X_test), before)
    assert choices(new) == choices(model)
    assert (new.derived_features_, new.left_out_) == (model.derived_features_, model.left_out_)
    error = np.std(new.predict(X_test) - y_test)
    assert error < 1.05 * np.std(before - y_test)
    assert error < -new.cv_score_ < 1.4 * error
    low, high = new.predict_interval(X_test).T - 10
    assert 0.88 < np.mean((low < y_test) & (y_test < high)) < 0.98
    assert choices(new.refit(X, y)) == choices(model)


def test_a_refit_keeps_the_threshold_and_needs_its_classes(quick):
    X, y = make_friedman1(900, random_state=0)
    y = y > 21
    model = AutoBoostClassifier(scoring="f1", cv=2, random_state=0).fit(X[:450], y[:450])
    new = model.refit(X[450:], y[450:])
    assert new.threshold_ == model.threshold_ != 0.5
    assert new.cv_score_ == f1_score(y[450:], new.oof_predictions_[:, 1] >= new.threshold_)
    with pytest.raises(ValueError, match="threshold is for the classes"):
        model.refit(X, np.where(y, "bad", "good"))


def test_a_refit_keeps_the_link(quick):
    random = np.random.default_rng(0)
    X = random.normal(size=(800, 3))
    y = random.poisson(np.exp(X.sum(axis=1)))
    model = AutoBoostRegressor(cv=2, random_state=0).fit(X, y)
    model.loss_, model.link_ = "poisson", "log"
    assert model.refit(X, np.minimum(y, 3)).link_ == "log"
    with pytest.raises(ValueError, match="row 0"):
        model.refit(X, y - 1_000)


def test_a_stack_repeats_its_members_and_its_own(quick):
    X, y = make_friedman1(500, random_state=0)
    y += 30 * X[:, 5]
    extras = [("lasso", Lasso(0.01))]
    model = AutoStackRegressor(cv=2, extra_estimators=extras, random_state=0).fit(X[:200], y[:200])
    new = model.refit(X[200:], y[200:])
    assert {name: weight for name, (weight, _) in choices(new).items()} == {
        name: weight for name, (weight, _) in choices(model).items()
    }
    assert new.score(X[:200], y[:200]) > 0.9
    lasso = next(row for row in model.leaderboard_ if row["model"] == "lasso")
    assert (lasso["estimator"], lasso["params"]["alpha"]) == ("Lasso", 0.01)
    assert len(pl.DataFrame(model.leaderboard_)) == len(pd.DataFrame(model.leaderboard_)) > 5
    assert "params" not in repr(model.leaderboard_)


def test_a_refit_refuses_other_columns(quick):
    X, y = loans(100, 0)
    model = AutoBoostRegressor(cv=2).fit(X := X[["debt", "on"]], y)
    with pytest.raises(ValueError, match="debt"):
        model.refit(X.drop(columns="debt"), y)
    with pytest.raises(ValueError, match="'on' held dates"):
        model.refit(X.assign(on=np.nan), y)
    with pytest.raises(ValueError, match="cv lists rows that X lacks"):
        model.set_params(cv=[(np.arange(50), np.arange(50, 100))]).refit(X[:80], y[:80])
    del model.leaderboard_[0]["params"]
    with pytest.raises(ValueError, match="did not record"):
        model.refit(X, y)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "squared_error"},
        {"loss": "tweedie", "power": 1.3},
        {"loss": "poisson"},
        {"quantile": [0.2, 0.7]},
        {"loss": "huber"},
        {"n_classes": 2},
        {"n_classes": 3},
    ],
    ids=str,
)
def test_the_public_parameters_fit_the_same_booster(options):
    X, y = make_friedman1(400, 7, random_state=0)
    if n_classes := options.get("n_classes"):
        auto, y = adastack.AutoStackClassifier(), np.digitize(y, [13, 17][: n_classes - 1])
    else:
        auto, y = AutoStackRegressor(**options), 50 * y
    space = auto.set_params(random_state=0)._set_up(X, y, None, None).search_space
    first = space.first_candidate()
    for candidate in [first, *space.later_candidates(100, np.inf)]:
        params = public_parameters(space.dataset, candidate)
        again = candidate_with(space, candidate.name, params)
        assert again.params.tree.l2 == pytest.approx(candidate.params.tree.l2)
        tree = replace(again.params.tree, l2=candidate.params.tree.l2)
        assert replace(again.params, tree=tree) == candidate.params
    params = public_parameters(space.dataset, first) | {"n_estimators": 3, "max_depth": 3}
    # Which thresholds count as nearly best depends a little on the rounding of the gains.
    params |= {"splitter": "best", "random_strength": 0.0}
    candidate = candidate_with(space, "", params)
    trees = search.fit_booster(space.dataset, candidate.params, None, 0, np.inf, 1).ensemble
    kind = adastack.AdaBoostClassifier if n_classes else adastack.AdaBoostRegressor
    plain = kind(**params, random_state=0).fit(space.dataset.matrices[None], y).ensemble_
    assert_array_equal(trees.feature, plain.feature)
    assert_allclose(trees.value * space.dataset.raw_scale, plain.value, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize(
    ("loss", "metric"), [("squared_error", mean_squared_error), ("poisson", mean_poisson_deviance)]
)
def test_the_history_is_in_the_unit_of_the_target(loss, metric):
    X, y = make_friedman1(300, noise=1, random_state=0)
    model = AutoBoostRegressor(loss=loss, cv=2, random_state=0).fit(X, y := 100 * (y + 1))
    assert set(model.history_) == set(model.leaderboard_["model"])
    best = min(min(each["validation_loss"]) for each in model.history_.values())
    assert best == pytest.approx(metric(y, model.oof_predictions_), rel=0.2)
    assert all(np.all(np.diff(each["round"]) > 0) for each in model.history_.values())


def test_a_plain_booster_draws_among_nearly_best_thresholds():
    X = np.linspace(0, 1, 200)[:, np.newaxis]

    def distance(**options):
        booster = adastack.AdaBoostRegressor(algorithm="gradient", max_depth=1, random_state=0)
        trees = booster.set_params(learning_rate=1e-6, **options).fit(X, X[:, 0] > 0.5).ensemble_
        return np.abs(trees.threshold[trees.feature == 0] - 0.5).max()

    # A cut at 1/3 has half of the best gain.
    assert 0.05 < distance(splitter="random", random_strength=1) < 0.18
    assert distance(splitter="random") > 0.4
    with pytest.raises(ValueError, match="needs splitter='random'"):
        distance(random_strength=1)


@pytest.mark.parametrize(("n_rows", "is_kept"), [(600, True), (8_000, False)])
def test_a_refit_keeps_few_bins_until_the_table_outgrows_them(n_rows, is_kept, quick):
    X, y = make_friedman1(n_rows, random_state=0)
    model = AutoBoostRegressor(cv=2, random_state=0).fit(X[:300], y[:300])
    for row in model.leaderboard_:
        row["weight"] = float("random cuts" in row["model"])
    few = min(params["max_bins"] for params in model.leaderboard_["params"])
    (row,) = model.refit(X, y).leaderboard_
    assert few < 128
    assert row["params"]["max_bins"] == (few if is_kept else 255)
