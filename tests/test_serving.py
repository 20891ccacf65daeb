"""Every estimator answers for dicts as it does for the frame that they stand for."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import adastack
from adastack import explain


def make_table(n_rows=150):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "amount": random.integers(0, 400, n_rows) / 4,
            "count": random.integers(0, 5, n_rows),
            "flag": random.random(n_rows) < 0.5,
            "town": random.choice(["Ayr", "Bath", "Cork"], n_rows),
            "size": pd.Categorical(random.choice(["S", "L"], n_rows), ["S", "M", "L"]),
            "sold": pd.to_datetime(random.integers(1.6e9, 1.7e9, n_rows), unit="s", utc=True),
        }
    )
    X["sold"] = X["sold"].dt.tz_convert("America/Chicago")
    y = X["amount"] / 50 + (X["town"] == "Ayr") + (X["size"] == "L") + (X["sold"].dt.hour > 11)
    gaps = ["amount", "town", "size", "sold"]
    X[gaps] = X[gaps].mask(np.eye(n_rows, 4, dtype=bool) | (random.random((n_rows, 4)) < 0.05))
    return X, y.to_numpy()


X, Y = make_table()
RECORDS = json.loads(X.to_json(orient="records", date_format="iso"))
MODELS = {
    "AdaBoostClassifier": lambda: adastack.AdaBoostClassifier(n_estimators=10),
    "AdaBoostRegressor": lambda: adastack.AdaBoostRegressor(n_estimators=10),
    "GradientBoostingClassifier": lambda: adastack.GradientBoostingClassifier(n_estimators=10),
    "GradientBoostingRegressor": lambda: adastack.GradientBoostingRegressor(n_estimators=10),
    "AutoBoostClassifier": lambda: adastack.AutoBoostClassifier(cv=2, random_state=0),
    "AutoStackRegressor": lambda: adastack.AutoStackRegressor(cv=2, random_state=0),
}


@pytest.mark.parametrize("name", MODELS)
def test_dicts_give_what_a_frame_gives(name, tmp_path):
    model = MODELS[name]().fit(X, Y > 2 if "Classifier" in name else Y)
    adastack.save(model, tmp_path / "model")
    model = adastack.load(tmp_path / "model")
    columns = {key: [row[key] for row in RECORDS] for key in reversed(X.columns)}
    for method in "predict", "predict_proba", "decision_function", "predict_interval":
        if (predict := getattr(model, method, None)) is not None:
            expected = predict(X)
            assert_array_equal(predict(RECORDS), expected)
            assert_array_equal(predict(columns), expected)
            one_by_one = np.concatenate([predict(row) for row in RECORDS[:6]])
            assert_allclose(one_by_one.astype(float), expected[:6].astype(float), rtol=1e-6)
    assert_frame_equal(explain.drift(model, RECORDS), explain.drift(model, X))
    with pytest.raises(ValueError, match=r"lacks .* 'town'"):
        model.predict({key: value for key, value in RECORDS[0].items() if key != "town"})


def test_explanations_take_dicts():
    model = adastack.AdaBoostClassifier(n_estimators=20).fit(X, Y > 2)
    assert_array_equal(explain.contributions(model, RECORDS), explain.contributions(model, X))
    assert_frame_equal(explain.reasons(model, RECORDS[3]), explain.reasons(model, X)[3])
    card = explain.scorecard(model, RECORDS)
    assert_frame_equal(card.table, explain.scorecard(model, X).table)
    assert card.points(RECORDS[0]) == card.points(X)[0]
