"""Explanations of regressors with a log link, several quantiles, or bounds."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.pipeline import make_pipeline

from adastack import AdaBoostRegressor, AutoBoostRegressor, explain
from adastack.explain import NotExplainableError
from adastack.losses import QuantileLoss
from adastack.model.predict import predict
from adastack.validation.metrics import loss_of

QUANTILES = [0.45, 0.5, 0.55]


@pytest.fixture(scope="module")
def counts():
    """A mean of 2, doubled in the north, and tripled for the young."""
    random = np.random.default_rng(0)
    area, age = random.choice(["north", "south"], 3000), random.integers(18, 80, 3000)
    y = random.poisson(2.0 * (1 + (area == "north")) * (1 + 2 * (age < 30)))
    return pl.DataFrame({"area": area, "age": age, "unused": np.zeros(3000)}), y


def booster(X, y, **settings):
    return AdaBoostRegressor(algorithm="gradient", random_state=0, **settings).fit(X, y)


def test_factors_multiply_up_to_the_prediction(counts):
    X, y = counts
    model = booster(X, y, loss="poisson")
    factors = explain.contributions(model, X)
    assert_allclose(factors.prod(axis=1), model.predict(X))
    assert (factors[:, 2] == 1).all()
    assert_allclose(explain.contributions(model, X, scale="log"), np.log(factors), atol=1e-12)
    amounts = explain.contributions(model, X, scale="score")
    assert_allclose(amounts.sum(axis=1), model.predict(X))
    assert (np.sign(amounts[:, :-1]) == np.sign(factors[:, :-1] - 1)).all()
    table = explain.reasons(model, X)
    assert_allclose(table["factor_1"] * table["factor_2"], factors[:, :-1].prod(axis=1))
    assert table["factor_3"].is_null().all()
    assert "log scale" in explain.importances(model, X).measure


def test_a_rating_table_finds_the_true_factors(counts):
    X, y = counts
    model = booster(X, y, loss="poisson", max_depth=1, n_estimators=8)
    card = explain.scorecard(model)
    assert_allclose(card.predict(X), model.predict(X))
    assert_allclose(card.shapes["area"].values[:, 0], [2, 1], rtol=0.05)
    young, old = card.shapes["age"].at(np.array([25.0, 50.0]))[:, 0]
    assert young / old == pytest.approx(3, rel=0.1)
    assert "Multiply the start" in str(card)
    shapes, matrix = explain.shape_functions(model, X), model.schema_.encode(X, "")
    factors = [shape.at(matrix[:, shape.position])[:, 0] for shape in shapes.values()]
    assert_allclose(shapes.baseline * np.prod(factors, axis=0), model.predict(X))
    assert shapes.table.columns == ["feature", "condition", "factor"]
    with pytest.raises(NotExplainableError, match="depends on the others"):
        explain.shape_functions(model, scale="score")


def test_only_a_log_link_has_factors(counts):
    with pytest.raises(NotExplainableError, match="effects add up"):
        explain.contributions(booster(*counts, n_estimators=1), counts[0], scale="factor")


def test_each_quantile_is_explained_where_sorting_swaps_them(counts):
    X, y = counts[0][:300], counts[1][:300] + np.linspace(0, 1, 300)
    model = booster(X, y, loss="quantile", quantile=QUANTILES, max_depth=1)
    assert (np.diff(predict(model.ensemble_, model.schema_.encode(X, ""))) < 0).any()
    values = explain.contributions(model, X)
    assert_allclose(values.sum(axis=1), model.predict(X))
    for quantile, column in (None, 1), (0.55, 2):
        largest = explain.reasons(model, X, quantile=quantile)["effect_1"].abs()
        assert_allclose(largest, np.abs(values[:, :-1, column]).max(axis=1))
    with pytest.raises(ValueError, match="predicts the quantiles"):
        explain.reasons(model, X, quantile=0.9)
    shapes = explain.shape_functions(model)
    assert shapes.outputs == ["0.45", "0.5", "0.55"]
    assert "sorted" in str(shapes)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("bounds", [(3.0, 8.0), (0.0, 2.5)])  # the baseline is above the second
def test_clipped_rows_add_up_to_their_bound(counts, loss, bounds):
    X, y = counts[0][:300], counts[1][:300]
    model = AutoBoostRegressor(loss=loss, additive=True, cv=2, random_state=0).fit(X, y)
    model.prediction_bounds_ = bounds
    assert model.predict(X).max() == bounds[1]
    assert_allclose(explain.contributions(model, X, scale="score").sum(axis=1), model.predict(X))
    assert f"lowered to {bounds[1]:g}" in str(explain.shape_functions(model))


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"loss": "poisson"}, "Poisson deviance"),
        ({"loss": "quantile", "quantile": QUANTILES}, "pinball loss"),
    ],
)
def test_any_model_is_scored_by_its_own_loss(counts, settings, name):

    X, y = counts[0][:300].to_dummies("area", drop_first=True), counts[1][:300].copy()
    model = make_pipeline(booster(X, y, n_estimators=3, **settings))
    ranking = explain.importances(model, X, y)
    assert (ranking.features[0], ranking.measure) == ("age", f"rise in {name} when shuffled")
    y[7] = 90
    assert explain.suspects(X, y, estimator=model)["row"][0] == 7


def test_a_small_exposure_makes_no_suspect(counts):
    X, y = counts[0][:500], counts[1][:500] * 1.0
    exposure = np.ones(500)
    exposure[3], y[3], y[7] = 0.01, 100, 40  # one event in a short time, and very many in a year
    model = AdaBoostRegressor(algorithm="gradient", loss="poisson", n_estimators=3)
    assert explain.suspects(X, y, estimator=model, sample_weight=exposure)["row"][0] == 7


def test_the_loss_that_a_scorer_implies(counts):
    scoring = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    model = AutoBoostRegressor(scoring=scoring, additive=True, cv=2)
    assert loss_of(model.fit(counts[0][:60], counts[1][:60])) == QuantileLoss(0.9)
