"""Every estimator answers for dicts as it does for the frame that they stand for."""

import json

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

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


def linear():
    """A pipeline that needs a frame, and tells None from NaN."""
    filled = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    columns = make_column_transformer((filled, ["town"]), (SimpleImputer(), ["amount", "count"]))
    return make_pipeline(columns, Ridge())


MODELS = {
    "AdaBoostClassifier": lambda: adastack.AdaBoostClassifier(n_estimators=10),
    "AdaBoostRegressor": lambda: adastack.AdaBoostRegressor(n_estimators=10),
    "GradientBoostingClassifier": lambda: adastack.GradientBoostingClassifier(n_estimators=10),
    "GradientBoostingRegressor": lambda: adastack.GradientBoostingRegressor(n_estimators=10),
    "AutoBoostClassifier": lambda: adastack.AutoBoostClassifier(cv=2, random_state=0),
    "AutoStackRegressor": lambda: adastack.AutoStackRegressor(
        cv=2, random_state=0, extra_estimators=[("mine", linear())]
    ),
    "a pipeline as the learner": lambda: adastack.AdaBoostRegressor(linear(), n_estimators=2),
    "StackingRegressor": lambda: adastack.StackingRegressor(
        [("boost", MODELS["AdaBoostRegressor"]()), ("linear", linear())],
        cv=2,
        passthrough=["count"],
    ),
    "StackingClassifier": lambda: adastack.StackingClassifier(
        [("boost", MODELS["AdaBoostClassifier"]())], cv=2, refit=False
    ),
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
    assert repr(explain.importances(model, RECORDS)) == repr(explain.importances(model, X))
    card = explain.scorecard(model, RECORDS)
    assert_frame_equal(card.table, explain.scorecard(model, X).table)
    assert card.points(RECORDS[0]) == card.points(X)[0]


def test_a_stack_gives_other_libraries_their_categorical_types():
    members = [
        ("lightgbm", LGBMRegressor(n_estimators=5, min_child_samples=5, verbose=-1, n_jobs=1)),
        ("xgboost", XGBRegressor(n_estimators=5, enable_categorical=True, n_jobs=1)),
    ]
    frame = X[["amount", "count", "flag", "size"]]
    stack = adastack.StackingRegressor(members, cv=2).fit(frame, Y)
    assert_allclose([stack.predict(row)[0] for row in RECORDS[:8]], stack.predict(frame[:8]), 1e-6)
    assert repr(explain.importances(stack, RECORDS, Y)) == repr(
        explain.importances(stack, frame, Y)
    )


def test_the_trees_of_a_model_with_an_ordered_column_take_its_levels():
    frame = X[["size"]].apply(lambda column: column.cat.as_ordered())
    model = adastack.AdaBoostRegressor(algorithm="gradient", monotonic_cst=[1]).fit(frame, Y)
    low, unseen, high = model.estimators_[0].predict(pd.DataFrame({"size": ["S", "M", "L"]}))
    assert low <= unseen <= high
    assert low < high


def test_a_stack_holds_no_name_that_its_members_drop():
    named = X.assign(name=[f"person {row}" for row in range(len(X))])
    stack = adastack.StackingRegressor([("linear", linear())], cv=2).fit(named, Y)
    assert stack.input_schema_.columns[-1].categories == ()
    moved = explain.drift(stack, named.assign(town="Ayr"))
    assert moved.filter("drifted")["feature"].to_list() == ["town"]


@pytest.mark.parametrize(
    "name", ["AdaBoostClassifier", "GradientBoostingRegressor", "AutoBoostClassifier"]
)
def test_a_wide_table_has_the_drift_of_the_columns_in_use(name):
    noise = sparse.random_array((300, 2_000), density=0.001, rng=0)
    signal = np.random.default_rng(0).random((300, 1))
    model = MODELS[name]().fit(sparse.hstack([noise, signal], "csr"), signal[:, 0] > 0.5)
    table = explain.drift(model, sparse.hstack([noise, signal + 0.5], "csr"))
    in_use = np.unique(model.ensemble_.feature[model.ensemble_.feature >= 0])
    assert set(table["feature"]) == {f"x{position}" for position in in_use}
    assert table.filter("drifted")["feature"].to_list() == ["x2000"]
