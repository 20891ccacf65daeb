import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.metrics import (
    d2_tweedie_score,
    make_scorer,
    mean_absolute_error,
    mean_pinball_loss,
    mean_poisson_deviance,
    root_mean_squared_error,
)

import adastack
from adastack import AutoBoostRegressor, AutoStackRegressor
from adastack.losses import SquaredLogError

KINDS = [AutoBoostRegressor, AutoStackRegressor]


def counts(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    return X, random.poisson(np.exp(X[:, :2].sum(axis=1) * 0.8)).astype(float)


@pytest.mark.parametrize(
    ("scoring", "name", "link"),
    [
        ("neg_mean_poisson_deviance", "poisson", "log"),
        ("neg_mean_gamma_deviance", "gamma", "log"),
        (make_scorer(d2_tweedie_score, power=1.3), "tweedie", "log"),
        ("d2_absolute_error_score", "absolute_error", "identity"),
        ("neg_mean_absolute_percentage_error", "absolute_error", "identity"),
        ("neg_root_mean_squared_log_error", "squared_log_error", "log"),
    ],
)
def test_the_loss_follows_the_scorer(scoring, name, link, quick):
    X, y = counts(100)
    model = AutoBoostRegressor(scoring=scoring, cv=2, random_state=0).fit(X, y + 1)
    assert (model.loss_, model.link_) == (name, link)


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [
        (make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False), 100),
        ("neg_mean_absolute_error", 10),
        ("neg_mean_absolute_percentage_error", 1),
        ("neg_mean_squared_log_error", (2 * 11 * 101) ** (1 / 3) - 1),
        (None, 37),
    ],
)
def test_each_scorer_gets_the_constant_that_is_best_for_it(scoring, expected, quick):
    X, y = np.ones((90, 1)), np.tile([1, 10, 100], 30)
    model = AutoBoostRegressor(scoring=scoring, cv=2, random_state=0).fit(X, y)
    assert model.predict([[1]])[0] == pytest.approx(expected, rel=0.02)


def test_the_squared_log_errors_gradient():
    y, raw, loss = np.array([0, 3, 50.0]), np.array([[-1], [2], [1.0]]), SquaredLogError()
    slopes = (loss.pointwise(y, raw + 1e-6) - loss.pointwise(y, raw - 1e-6)) / 2e-6
    assert_allclose(loss.gradient(y, raw)[:, 0], slopes, rtol=1e-6)
    derivatives = loss.derivatives(y, raw, np.ones(3), np.empty((2, 1, 3)))
    assert_allclose(derivatives.negative_gradients[0], -slopes, rtol=1e-6)


def test_the_link_that_validates_better_is_kept():
    random = np.random.default_rng(0)
    X = random.random((600, 4)) < 0.15
    product, total = 3.0 ** X.sum(axis=1), 0.5 + 20 * X.sum(axis=1)
    for y, link in (product, "log"), (total, "identity"):
        y = y + 0.3 * random.random(600)
        model = AutoBoostRegressor(additive=True, cv=2, random_state=0).fit(X, y)
        assert model.link_ == link
        assert -model.cv_score_ == pytest.approx(root_mean_squared_error(y, model.oof_predictions_))


@pytest.mark.parametrize("kind", KINDS)
def test_rates_with_exposures(kind, quick, tmp_path):
    random = np.random.default_rng(0)
    X, exposure = random.normal(size=(600, 2)), random.uniform(0.1, 2, 600)
    truth = 0.5 * np.exp(X[:, 0])
    y = random.poisson(truth * exposure) / exposure
    model = kind(loss="poisson", cv=2, random_state=0).fit(X, y, exposure)
    predictions = model.predict(X)
    assert predictions @ exposure == pytest.approx(y @ exposure)
    assert mean_poisson_deviance(truth, predictions) < 0.2  # a constant has 0.8
    deviance = mean_poisson_deviance(y, model.oof_predictions_, sample_weight=exposure)
    assert -model.cv_score_ == pytest.approx(deviance)
    adastack.save(model, tmp_path / "model")
    assert_array_equal(adastack.load(tmp_path / "model").predict(X), predictions)


@pytest.mark.parametrize(
    "parameters",
    [{"loss": "poisson"}, {"quantile": 0.8}, {"scoring": "neg_mean_squared_log_error"}],
)
def test_a_stacks_members_predict_as_they_were_validated(parameters, quick):
    (X, y), (X_new, _) = counts(300), counts(2_000, seed=1)
    extras = [("own", LinearRegression())]
    model = AutoStackRegressor(extra_estimators=extras, cv=2, random_state=0, **parameters)
    model.fit(X, y)
    assert model.members_
    quartiles = (
        np.quantile(each, [0.5, 0.75]) for each in (model.predict(X_new), model.oof_predictions_)
    )
    assert_allclose(*quartiles, rtol=0.3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fold_without_a_claim(kind, quick):
    X, _ = counts(120)
    model = kind(loss="tweedie", cv=2, random_state=0).fit(X, 7.0 * (np.arange(120) == 0))
    assert model.predict(X).sum() == pytest.approx(7)


@pytest.mark.parametrize("kind", KINDS)
def test_several_quantiles_are_calibrated_and_never_cross(kind, quick, tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(3_600, 2))
    y = 2 * X[:, 0] + random.normal(size=len(X))
    model = kind(quantile=[0.1, 0.5, 0.55, 0.9], cv=2, random_state=0).fit(X[:600], y[:600])
    adastack.save(model, tmp_path / "model")
    predictions = adastack.load(tmp_path / "model").predict(X[600:])
    assert (np.diff(predictions) >= 0).all()
    assert_allclose((y[600:, None] < predictions).mean(axis=0), model.quantile, atol=0.06)
    assert model.oof_predictions_.shape == (600, 4)


@pytest.mark.parametrize(
    "parameters",
    [{"quantile": [0.2, 0.9]}, {"loss": "huber"}, {"loss": "absolute_error"}, {"loss": "gamma"}],
)
def test_every_loss_obeys_monotonic_constraints(parameters, quick):
    random = np.random.default_rng(0)
    X = random.uniform(0, 3, (400, 2))
    y = 2 + 2 * X[:, 0] + np.sin(6 * X[:, 0]) + random.exponential(0.3, 400)
    model = AutoBoostRegressor(monotonic_cst=[1, 0], cv=2, random_state=0, **parameters).fit(X, y)
    grid = np.column_stack([np.linspace(0, 3, 200), np.ones(200)])
    predictions = model.predict(grid).reshape(200, -1)
    assert (np.diff(predictions, axis=0) >= -1e-12).all()
    assert mean_absolute_error(2.3 + 2 * grid[:, 0], predictions.mean(axis=1)) < 0.8


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"loss": "poisson"}, "row 2 has -1"),
        ({"scoring": "neg_mean_squared_log_error"}, "row 2 has -1"),
        ({"loss": "gamma", "quantile": 0.9}, "quantile has no meaning"),
        ({"quantile": [0.9, 0.1]}, "ascending"),
        ({"loss": "linear"}, "'loss' parameter"),
    ],
)
def test_bad_input_is_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        AutoBoostRegressor(**parameters).fit(np.arange(6)[:, None], [1, 2, -1, 4, 5, 6])
