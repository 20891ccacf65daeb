import polars as pl
import pytest
from sklearn.dummy import DummyClassifier

import adastack
from adastack import explain
from adastack.cli.tables import delimited

DRIFT = "drift model.adastack"


def test_the_training_rows_have_not_drifted(run, fitted):
    assert "Drifted    none of 7 columns" in run(f"{DRIFT} train.csv").out


def test_batches_add_up_to_what_python_finds(run, fitted, monkeypatch):
    moved = pl.read_csv("train.csv").with_columns(
        pl.col("fare") * 3, pl.col("embarked").replace("S", "Belfast")
    )
    moved.drop("survived").write_csv("new.csv", separator=";", decimal_comma=True)
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 4_000)
    found = run(f"{DRIFT} new.csv --json").json
    expected = explain.drift(adastack.load("model.adastack"), moved.drop("survived"))
    assert found["features"] == [pytest.approx(row) for row in expected.to_dicts()]
    assert (found["rows_read"], found["drifted"]) == (moved.height, ["embarked", "fare"])
    assert "such as 'Belfast'" in run(f"{DRIFT} new.csv").out


def test_a_column_that_the_model_left_out_is_not_listed(run, titanic):
    X = pl.read_csv("train.csv").select("age", "sex", country=pl.lit("UK"))
    model = adastack.AutoBoostClassifier(additive=True, cv=2).fit(X, titanic["survived"])
    adastack.save(model, "model.adastack")
    found = run(f"{DRIFT} train.csv --json").json
    assert sorted(row["feature"] for row in found["features"]) == ["age", "sex"]


def test_refusals(run, fitted):
    fitted.drop("fare").write_csv("new.csv")
    assert "'fare'" in run(f"{DRIFT} new.csv", fails=True).error
    fitted.clear().write_csv("new.csv")
    assert "no rows" in run(f"{DRIFT} new.csv", fails=True).error
    adastack.save(DummyClassifier().fit([[0], [1]], [0, 1]), "model.adastack")
    assert "no measure of drift" in run(f"{DRIFT} train.csv", fails=True).error
