import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from adastack import AdaBoostRegressor, StackingRegressor, load, save

X = pd.DataFrame({"code": ["007", "07", "11"] * 10, "size": np.arange(30.0)})
y = X["code"].map({"007": 0.0, "07": 50.0, "11": 100.0}) + X["size"]


def encoded():
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["code"])), LinearRegression())


@pytest.mark.parametrize(
    "model",
    [
        StackingRegressor([("linear", encoded())]),
        StackingRegressor([("boost", AdaBoostRegressor(n_estimators=3))], refit=False),
        make_pipeline(AdaBoostRegressor(n_estimators=3)),
    ],
)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_codes_are_text_to_a_model_from_python(run, model, dtype):
    save(model.fit(X.astype({"code": dtype}), y), "model.adastack")
    X.to_csv("new.csv", index=False)
    written = run("predict model.adastack new.csv").table["prediction"]
    np.testing.assert_allclose(written.cast(float), model.predict(X))


@pytest.mark.parametrize("line", ["predict", "evaluate --target size"])
def test_another_librarys_objection_is_one_line(run, line):
    save(encoded().fit(X, y), "model.adastack")
    X.to_csv("new.csv", index=False)
    assert "Predict in Python" in run(f"{line} model.adastack new.csv", fails=True).error


@pytest.mark.parametrize("kind", ["auto", "adaboost"])
def test_the_model_sees_every_level(run, kind):
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 400, 1500)
    table = pd.DataFrame({"shop": [f"s{n}" for n in shop], "y": rng.normal(size=400)[shop]})
    table[:1200].to_csv("train.csv", index=False)
    table[1200:].to_csv("new.csv", index=False)
    run(f"fit train.csv -t y --model {kind}")
    expected = load("model.adastack").predict(table[1200:][["shop"]])
    np.testing.assert_allclose(
        run("predict model.adastack new.csv").table["y"].cast(float), expected
    )
    rmse = run("evaluate model.adastack new.csv --json").json["scores"]["rmse"]
    assert rmse == pytest.approx(np.sqrt(np.mean((expected - table["y"][1200:]) ** 2)))


@pytest.mark.parametrize("levels", [["a", "b", "c"], [10, 20, 30]])
def test_a_member_that_was_fitted_on_pandas_categories(run, levels):
    frame = X.assign(code=pd.Categorical(levels * 10))
    member = XGBRegressor(n_estimators=3, enable_categorical=True, n_jobs=1)
    stack = StackingRegressor([("boost", member)], cv=2).fit(frame, y)
    save(stack, "model.adastack")
    frame[1:3].to_csv("new.csv", index=False)
    written = run("predict model.adastack new.csv --trust xgboost").table["prediction"]
    np.testing.assert_allclose(written.cast(float), stack.predict(frame[1:3]))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("path", ["new.csv", "new.parquet", "new.xlsx"])
def test_every_kind_of_column_gets_pythons_predictions(run, seed, path):
    rng = np.random.default_rng(seed)
    draws = rng.integers(0, [400, 6, 6, 2, 50, 900], (600, 6)).T
    columns = {
        "shop": [f"s{n}" for n in draws[0]],
        "code": np.array(["007", "07", "NA", "None", "yes", "Yes"])[draws[1]],
        "grade": draws[2],
        "member": draws[3] == 1,
        "size": draws[4] / 8,
        "day": np.datetime64("2020-01-01") + draws[5],
    }
    frame = pl.DataFrame(columns).select(
        pl.when(pl.Series(rng.random(600) > 0.1)).then(name) for name in columns
    )
    model = AdaBoostRegressor(algorithm="gradient", max_depth=3, categorical_features=["grade"])
    save(model.fit(frame[:500], np.sin(draws).sum(axis=0)[:500]), "model.adastack")
    write = {"csv": "write_csv", "parquet": "write_parquet", "xlsx": "write_excel"}[path[4:]]
    getattr(frame[500:], write)(path)
    written = run(f"predict model.adastack {path}").table["prediction"].cast(float)
    np.testing.assert_array_equal(written, model.predict(frame[500:]))
