import polars as pl
import pytest
from sklearn import metrics
from sklearn.model_selection import FixedThresholdClassifier

import adastack

EVALUATE = "evaluate model.adastack"


def test_scores_are_scikit_learns(run, fitted):
    model, X = adastack.load("model.adastack"), pl.read_csv("train.csv", infer_schema_length=None)
    y, weights, shares = X["survived"], X["pclass"], model.predict_proba(X)[:, 1]
    report = run(f"{EVALUATE} train.csv --json --weight pclass").json
    assert report["scores"] == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, model.predict(X), sample_weight=weights),
            "log_loss": metrics.log_loss(y, shares, sample_weight=weights),
            "roc_auc": metrics.roc_auc_score(y, shares, sample_weight=weights),
        }
    )


def test_rows_without_an_answer_are_reported(run, titanic):
    run("fit train.csv -t age --model adaboost")
    result = run(f"{EVALUATE} train.csv")
    assert "1,046 rows scored" in result.out
    assert "left out 263 rows with no 'age'" in result.err


def test_the_target_may_be_spelt_or_named_differently(run, fitted):
    expected = run(f"{EVALUATE} train.csv --json").json["scores"]
    fitted.with_columns(alive=pl.col("survived") + ".0").drop("survived").write_csv("other.csv")
    fitted.write_csv("bare.csv", include_header=False)
    assert run(f"{EVALUATE} other.csv --json -t alive").json["scores"] == expected
    assert run(f"{EVALUATE} bare.csv --json").json["scores"] == expected
    assert "no column 'survived'" in run(f"{EVALUATE} other.csv", fails=True).error


def test_mistakes_are_named(run, fitted):
    assert "line 325: the model knows no class '2'" in (
        run(f"{EVALUATE} train.csv -t pclass", fails=True).error
    )
    assert "is for regression" in run(f"{EVALUATE} train.csv --metric r2", fails=True).error


def test_labels_are_the_models_own(run, titanic):
    X = pl.read_csv("train.csv", infer_schema_length=None)
    y = X.drop_in_place("survived")
    model = FixedThresholdClassifier(adastack.AdaBoostClassifier(), threshold=0.1).fit(X, y)
    adastack.save(model, "model.adastack")
    scores = run(f"{EVALUATE} train.csv -t survived --metric f1 --json").json["scores"]
    assert scores["accuracy"] == pytest.approx(model.score(X, y))
    assert scores["f1"] == pytest.approx(metrics.f1_score(y, model.predict(X), average="macro"))
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(y, model.predict_proba(X)))
