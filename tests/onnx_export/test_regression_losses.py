import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from onnx_sessions import assert_agrees, feed, session_of

from adastack import AdaBoostRegressor, AutoBoostRegressor, AutoStackRegressor, to_onnx
from adastack.model.predict import predict


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.normal(size=300), "town": random.choice(list("abcd"), 300)})
    y = random.poisson(np.exp(1.5 * X["size"] + (X["town"] == "a"))) * 1.0
    X.loc[::17, "size"] = np.nan
    return X, y


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_a_log_link(table, loss):
    X, y = table
    assert_agrees(AdaBoostRegressor(algorithm="gradient", loss=loss).fit(X, y + 0.5), X)


def test_quantiles_that_cross_are_sorted(table):
    X, y = table
    quantiles = [0.45, 0.5, 0.55]
    model = AdaBoostRegressor(algorithm="gradient", loss="quantile", quantile=quantiles).fit(X, y)
    assert (np.diff(predict(model.ensemble_, model.schema_.encode(X, ""))) < 0).any()
    metadata = assert_agrees(model, X).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["quantiles"]) == quantiles


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (AutoBoostRegressor, {"loss": "squared_error", "additive": True}),
        (AutoBoostRegressor, {"quantile": [0.2, 0.8]}),
        (AutoStackRegressor, {"loss": "poisson"}),
        (AutoStackRegressor, {"quantile": [0.2, 0.8]}),
    ],
)
def test_bounds_and_intervals(table, kind, settings):
    X, y = table
    model = kind(cv=2, random_state=0, **settings).fit(X, y)
    model.prediction_bounds_ = 0.5, 6.0
    assert np.ptp(model.predict(X)) == 5.5
    assert_agrees(model, X)
    session = session_of(model, coverage=0.8)
    (ends,) = session.run(["interval"], feed(session, X))
    assert_allclose(ends, model.predict_interval(X, 0.8), rtol=1e-10, atol=1e-9)


def test_a_plain_booster_has_no_intervals(table):
    with pytest.raises(TypeError, match="no prediction intervals"):
        to_onnx(AdaBoostRegressor(n_estimators=1).fit(*table), coverage=0.9)
