from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import adastack
from adastack import AutoBoostClassifier, AutoBoostRegressor, explain
from adastack.auto.boosters.coarse_bins import best_cuts

GRADES = list("ABCDEFGHIJKL")


@given(st.integers(0, 1_000), st.integers(1, 8), st.integers(2, 4), st.integers(1, 2))
def test_the_cuts_are_those_of_an_exhaustive_search(seed, n_rows, max_bins, n_outputs):
    random = np.random.default_rng(seed)
    values, weights = random.normal(size=(n_rows, n_outputs)), random.uniform(1, 3, n_rows)

    def error(cuts):
        runs = np.split(np.arange(n_rows), list(cuts))
        return sum(
            weights[run] @ np.sum((values[run] - np.average(values[run], 0, weights[run])) ** 2, 1)
            for run in runs
        )

    every = [cuts for size in range(max_bins) for cuts in combinations(range(1, n_rows), size)]
    assert tuple(best_cuts(values, weights, max_bins)) == min(every, key=error)


def applicants(n_rows, seed):
    random = np.random.default_rng(seed)
    grade, region = random.integers(0, len(GRADES), n_rows), random.integers(0, 15, n_rows)
    age = np.where(random.random(n_rows) < 0.1, np.nan, random.uniform(18, 80, n_rows))
    X = pd.DataFrame(
        {
            "age": age,
            "income": random.lognormal(size=n_rows),
            "grade": pd.Categorical.from_codes(grade, GRADES, ordered=True),
            "region": [f"r{each}" for each in region],
        }
    )
    raw = 1.5 * (age < 30) + np.isnan(age) - np.log(X["income"]) / 2 + grade / 6 + region % 3 - 3
    return X, raw.to_numpy(), random.random(n_rows) < 1 / (1 + np.exp(-raw))


def test_a_short_card_keeps_the_order_the_true_steps_and_an_honest_score(tmp_path):
    (X, _, y), (X_new, raw, y_new) = applicants(4_000, 0), applicants(20_000, 1)
    options = {"additive": True, "monotonic_cst": {"grade": 1, "income": -1}, "cv": 3}
    model = AutoBoostClassifier(max_bins=4, random_state=0, **options).fit(X, y)
    adastack.save(model, tmp_path / "model")
    model = adastack.load(tmp_path / "model")

    def effects(name, values):
        return model.decision_function(X.iloc[[0] * len(values)].assign(**{name: values}))

    for name in X:
        assert len(np.unique(effects(name, X[name].dropna().to_numpy()).round(9))) <= 4
    assert (np.diff(effects("grade", GRADES)) >= 0).all()
    assert (np.diff(effects("income", np.sort(X["income"]))) <= 0).all()
    young, old, unknown = effects("age", [24, 45, np.nan])
    assert_allclose([young - old, unknown - old], [1.5, 1], atol=0.4)
    loss = log_loss(y_new, model.predict_proba(X_new))
    assert loss < 1.03 * log_loss(y_new, 1 / (1 + np.exp(-raw)))
    assert -model.cv_score_ == pytest.approx(loss, rel=0.04)
    assert model.feature_importances_.sum() == pytest.approx(1)
    thresholds = model.ensemble_.threshold[model.ensemble_.feature == 0]
    assert all(float(f"{each:.3g}") == each for each in thresholds)
    for each in (model, model.refit(X_new[:2_000], y_new[:2_000])):
        assert len(explain.scorecard(each).table) <= 1 + 4 * 5


@pytest.mark.parametrize("kind", ["three classes", "quantiles", "mean"])
def test_every_output_shares_the_bins(kind, quick):
    X, raw, _ = applicants(600, 0)
    options = {"additive": True, "max_bins": 2, "cv": 2, "random_state": 0}
    if kind == "three classes":
        predict = AutoBoostClassifier(**options).fit(X, np.digitize(raw, [-1, 0])).predict_proba
    else:
        quantile = [0.2, 0.8] if kind == "quantiles" else None
        predict = AutoBoostRegressor(quantile=quantile, **options).fit(X, raw).predict
    assert 2 < len(np.unique(predict(X).round(9), axis=0)) <= 3 * 2**3


def test_only_an_additive_model_has_bins_to_limit():
    with pytest.raises(ValueError, match="additive=True"):
        AutoBoostRegressor(max_bins=4).fit(*applicants(50, 0)[:2])


@pytest.mark.parametrize("kind", [AutoBoostClassifier, AutoBoostRegressor])
def test_noise_gets_hardly_a_step(kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(3_000, 9))
    y = 2 * X[:, 0] + random.logistic(size=3_000)
    model = kind(additive=True, max_bins=5, cv=3, random_state=0)
    trees = model.fit(X, y > 0 if kind is AutoBoostClassifier else y).ensemble_
    is_cut = np.isfinite(trees.threshold)
    assert np.sum(is_cut & (trees.feature == 0)) == 4
    assert np.sum(is_cut & (trees.feature > 0)) <= 6  # of 32
