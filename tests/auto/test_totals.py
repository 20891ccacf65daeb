import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import TimeSeriesSplit

import adastack
from adastack import AutoBoostRegressor, AutoStackRegressor
from adastack.auto.preparation.outliers import cap_outliers


@pytest.mark.parametrize("kind", [AutoBoostRegressor, AutoStackRegressor])
@pytest.mark.parametrize("loss", ["auto", "squared_error", "tweedie"])
def test_costs_keep_their_weighted_total_and_their_sign(kind, loss, quick):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(400, 3)), random.random(400)
    y = (random.random(400) < 0.7) * np.exp(2 * X[:, 0] + random.normal(size=400))
    model = kind(loss=loss, cv=2, random_state=0).fit(X, y, weights)
    assert model.predict(X) @ weights == pytest.approx(y @ weights, rel=1e-3)
    assert model.predict(3 * X).min() >= 0
    assert model.oof_predictions_.min() >= 0


def test_hubers_loss_does_not_move_the_mean_of_a_heavy_tail(quick):
    random = np.random.default_rng(0)
    X = random.normal(size=(2_000, 2))
    y = X[:, 0] + np.exp(1.2 * random.normal(size=2_000))
    model = AutoBoostRegressor(cv=2, random_state=0).fit(X, y)
    assert any(name.startswith("huber") for name in model.leaderboard_["model"])
    assert model.predict(X).mean() == pytest.approx(y.mean())
    assert model.oof_predictions_.mean() == pytest.approx(y.mean(), rel=0.03)


def test_forward_folds_do_not_learn_the_drift():
    X = np.arange(600.0)[:, None]
    y = np.minimum(X[:, 0], 520) / 25 + np.random.default_rng(0).normal(size=600)
    model = AutoBoostRegressor(cv=TimeSeriesSplit(3), random_state=0).fit(X, y)
    assert model.predict(X[540:]).mean() == pytest.approx(20.8, abs=0.5)


@pytest.mark.parametrize(
    ("wild", "parameters"),
    [
        (1e6, {}),
        (-1e6, {}),
        (1e6, {"loss": "poisson", "scoring": "neg_root_mean_squared_error"}),
        (1e6, {"additive": True}),
        (1e6, {"monotonic_cst": [1, 0, 0]}),
    ],
)
def test_a_wild_target_stays_local_and_in_the_total(wild, parameters, quick, tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 3))
    y = 20 + 2 * X[:, 0] + random.normal(size=600)
    clean = AutoBoostRegressor(cv=2, random_state=0, **parameters).fit(X, y).predict(X)
    y[np.argmax(X[:, 1])] = wild
    model = AutoBoostRegressor(cv=2, random_state=0, **parameters).fit(X, y)
    adastack.save(model, tmp_path / "model")
    predictions = adastack.load(tmp_path / "model").predict(X)
    assert np.quantile(abs(predictions - clean), 0.9) < 1
    assert predictions.sum() == pytest.approx(y.sum())
    assert -model.cv_score_ > abs(wild) / 600**0.5 * 0.99
    assert model.feature_importances_[0] > 0.5


def test_rare_extremes_with_a_cause_are_learned(quick):
    random = np.random.default_rng(0)
    X = np.column_stack([np.arange(1_000) % 150 == 0, random.normal(size=1_000)])
    y = 1e4 * X[:, 0] + X[:, 1]
    model = AutoBoostRegressor(cv=3, scoring="r2", random_state=0).fit(X, y)
    assert_allclose(model.predict([[0, 0], [1, 0]]), [0, 1e4], atol=3)
    assert model.cv_score_ > 0.99


@given(st.integers(0, 2**16), st.integers(100, 2_000))
def test_only_values_beyond_a_wide_gap_are_capped(seed, n_rows):
    random, has_weight = np.random.default_rng(seed), np.ones(n_rows, bool)
    y = random.normal(size=n_rows)
    for ordinary in y, y.round(), np.maximum(y - 1, 0), y > 2.0:
        ordinary = ordinary.astype(float)
        assert cap_outliers(ordinary, has_weight) is ordinary
    wild = np.concatenate([[-999, 500, 9_999], y[3:]])
    assert_array_equal(cap_outliers(wild, has_weight), wild.clip(y[3:].min(), y[3:].max()))
