import polars as pl
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from adastack import save


def test_the_remedy_for_a_changed_library_is_an_option(run, monkeypatch):
    X = pl.DataFrame({"word": ["a", "b"]})
    X.write_csv("new.csv")
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["word"])), Ridge())
    with monkeypatch.context() as patch:
        patch.setattr(sklearn, "__version__", "0.1.0")
        save(model.fit(X, [0, 1]), "model.adastack")
    assert "--any-version" in run("predict model.adastack new.csv", fails=True).error
    assert run("predict model.adastack new.csv --any-version").table.height == 2


def test_an_identifier_may_have_the_name_of_a_probability(run, fitted):
    fitted.with_columns(probability_1=pl.lit("old")).write_csv("new.csv")
    table = run("predict model.adastack new.csv --proba --id probability_1").table
    assert table.columns[::3] == ["probability_1", "predicted_probability_1"]
