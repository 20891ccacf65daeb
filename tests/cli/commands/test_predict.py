import gzip
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import adastack
from adastack.cli.prediction.saved import SavedModel
from adastack.cli.tables import delimited, parquet

PREDICT = "predict model.adastack"


def test_output_is_the_librarys(run, fitted):
    model, X = adastack.load("model.adastack"), pl.read_csv("train.csv", infer_schema_length=None)
    table = run(f"{PREDICT} train.csv --proba").table
    assert table.columns == ["survived", "probability_0", "probability_1"]
    np.testing.assert_array_equal(table["survived"].cast(int), model.predict(X))
    np.testing.assert_array_equal(table[:, 1:].cast(float), model.predict_proba(X))


def test_labels_and_identifiers_come_back_as_written(run):
    Path("train.csv").write_text("x,agent\n" + "1,007\n2,1.10\n" * 5)
    Path("test.csv").write_text("Id,x\n0001,1\n=A1,2\nNA,2\n1e3,1\n")
    run("fit train.csv -t agent --model adaboost")
    assert run(f"{PREDICT} test.csv --id id -o submission.csv").out == ""
    assert Path("submission.csv").read_text() == "Id,agent\n0001,007\n'=A1,1.10\nNA,1.10\n1e3,007\n"


def test_any_dialect_gives_the_same_predictions(run, fitted, monkeypatch):
    expected = run(f"{PREDICT} train.csv --proba").out
    typed = pl.read_csv("train.csv", infer_schema_length=None)
    typed.write_parquet("typed.parquet")
    typed.write_excel("typed.xlsx")
    fitted.write_csv("bare.csv", include_header=False)
    fitted.drop("survived").write_csv("bare_test.csv", include_header=False)
    german = fitted.with_columns(
        pl.col("age", "fare").str.replace(".", ",", literal=True), pl.col("sex").str.to_uppercase()
    )
    german[:, ::-1].rename(str.upper).write_csv("german.csv", separator=";", null_value="NA")
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 10_000)
    monkeypatch.setattr(parquet, "_CELLS_PER_BATCH", 4_000)
    for name in ["typed.parquet", "typed.xlsx", "bare.csv", "bare_test.csv", "german.csv"]:
        assert run(f"{PREDICT} {name} --proba").out == expected, name
    piped = gzip.compress(Path("train.csv").read_bytes())
    assert run(f"{PREDICT} - --proba", stdin=piped).out == expected


def test_columns_keep_the_type_and_habits_of_training(run):
    Path("t.csv").write_text("code,day,n,y\n" + "01,13/01/2024,-9,a\nX,20/02/2024,1,b\n" * 5)
    run("fit t.csv -t y --model adaboost --missing -9 --drop code")
    result = run(f"{PREDICT} -", stdin=b"day,n\n03/01/2024,-9\n01/03/2024,1\n")
    assert result.out == "y\na\nb\n"
    assert "day-first as in training" in result.err
    run("fit t.csv -t y --model adaboost --drop day --drop n")
    assert run(f"{PREDICT} -", stdin=b"code,n\n01,1\n").out == "y\na\n"


def test_a_new_category_is_reported(run, fitted):
    fitted.with_columns(pl.col("embarked").replace("Q", "Cork")).write_csv("test.csv")
    assert "such as 'Cork', in 123 rows" in run(f"{PREDICT} test.csv").err


def test_the_target_can_be_copied_beside_its_prediction(run, fitted):
    table = run(f"{PREDICT} train.csv --id survived").table
    assert table.columns == ["survived", "predicted_survived"]


def test_a_model_saved_from_python(run):
    X = pl.DataFrame({"grade": [1, 2, 3] * 9, "member": [True, False, False] * 9})
    y = ["low", "mid", "top"] * 9
    model = adastack.AdaBoostClassifier(categorical_features=["grade"]).fit(X, y)
    adastack.save(model, "model.adastack")
    content = b"member,grade\nFALSE,3.0\nTRUE,1\n"
    assert run(f"{PREDICT} -", stdin=content).out == "prediction\ntop\nlow\n"


def test_a_model_fitted_on_an_array(run):
    X, y = np.array([[0.0, 5], [1, 5]] * 5), [1.5, 2.5] * 5
    adastack.save(adastack.AdaBoostRegressor(random_state=0).fit(X, y), "model.adastack")
    for content in [b"a,b\n0,5\n1,5\n", b"0,5\n1,5\n"]:
        predictions = run(f"{PREDICT} -", stdin=content).table["prediction"]
        np.testing.assert_allclose(predictions.cast(float), [1.5, 2.5])
    assert "expects 2" in run(f"{PREDICT} -", stdin=b"a,b,c\n1,2,3\n", fails=True).error
    assert "no probabilities" in run(f"{PREDICT} - --proba", fails=True).error


def test_a_stack_of_other_libraries_models(run):
    X, y = pl.DataFrame({"a": [0.0, 9.0] * 10, "b": [1.0] * 20}), ["no", "yes"] * 10
    stack = adastack.StackingClassifier([("linear", LogisticRegression())]).fit(X, y)
    adastack.save(stack, "model.adastack")
    assert run(f"{PREDICT} -", stdin=b"b;a\n1;8,5\n1;0\n").out == "prediction\nyes\nno\n"


def test_mistakes_are_named(run, fitted):
    fitted.rename({"fare": "fares"}).write_csv("renamed.csv")
    fitted.with_columns(age=pl.lit("old")).write_csv("words.csv")
    Path("cut.adastack").write_bytes(Path("model.adastack").read_bytes()[:-40])
    os.link("train.csv", "link.csv")
    for line, message in {
        "model.adastack renamed.csv": "needs: 'fare'. Did you mean 'fares'?",
        "model.adastack words.csv": "line 2: column 'age' has 'old'",
        "model.adastack absent.csv": "absent.csv: No such file",
        "absent.adastack train.csv": "absent.adastack",
        "train.csv model.adastack": "train.csv",
        "cut.adastack train.csv": "cut.adastack",
        "model.adastack train.csv -o link.csv": "is an input",
        "model.adastack train.csv -o model.adastack": "is an input",
    }.items():
        result = run(f"predict {line}", fails=True)
        assert message in result.error
        assert result.out == ""


@pytest.mark.parametrize(
    ("failure", "code"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left on device"), 1)]
)
def test_a_failure_midway_leaves_the_earlier_file(run, fitted, monkeypatch, failure, code):
    def fail_second_time(*arguments, results=SavedModel.results, **options):
        calls.append(None)
        if len(calls) == 2:
            raise failure
        return results(*arguments, **options)

    calls = []
    monkeypatch.setattr(SavedModel, "results", fail_second_time)
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 10_000)
    Path("out.csv").write_text("earlier")
    before = set(Path().iterdir())
    assert run(f"{PREDICT} train.csv -o out.csv", fails=True).code == code
    assert Path("out.csv").read_text() == "earlier"
    assert set(Path().iterdir()) == before


def test_a_row_with_nothing_but_an_identifier(run):
    Path("t.csv").write_text("kind,day,n,y\n" + "a,2024-01-01,1,p\nb,2024-02-01,2,q\n" * 5)
    run("fit t.csv -t y --model adaboost")
    table = run(f"{PREDICT} - --id id", stdin=b"id,kind,day,n\n7,,,\n").table
    assert table.rows() in ([("7", "p")], [("7", "q")])
