import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from adastack import AdaBoostRegressor, StackingRegressor, save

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
