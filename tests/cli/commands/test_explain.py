from pathlib import Path

import numpy as np
import polars as pl
import pytest

from adastack import load, save
from adastack.explain import reasons, scorecard
from adastack.storage import load_with_metadata


def test_a_model_alone_is_described(run, fitted):
    out = run("explain model.adastack").out
    assert "AdaBoostClassifier, 50 trees" in out
    X = pl.read_csv("train.csv")
    assert str(scorecard(load("model.adastack"), X, X["survived"])) in out


def test_the_scorecard_counts_the_rows_of_a_table(run, fitted):
    X, model = pl.read_csv("train.csv")[::3], load("model.adastack")
    X.write_csv("some.csv")
    card = str(scorecard(model, X, X["survived"]))
    assert card in run("explain model.adastack some.csv --scorecard").out
    save(model, "python.adastack")
    out = run("explain python.adastack").out
    assert str(scorecard(model)) in out
    assert "DATA --scorecard" in out
    assert "--target" in run("explain python.adastack some.csv --scorecard", fails=True).error
    assert card in run("explain python.adastack some.csv --scorecard -t survived").out


def test_a_rating_table_has_its_exposure_and_plain_dates(run):
    random = np.random.default_rng(0)
    days, years = random.integers(0, 99, 300), random.integers(1, 4, 300)
    claims = random.poisson(years * (1 + 3 * (days > 50)))
    X = pl.DataFrame({"day": np.datetime64("2024-01-01") + days})
    X.with_columns(claims=claims, years=years).write_csv("t.csv")
    run("fit t.csv -t claims --exposure years --model additive --max-bins 2")
    card = str(scorecard(load("model.adastack"), X, claims / years, sample_weight=years))
    assert card in run("explain model.adastack").out
    assert card in run("explain model.adastack t.csv --scorecard").out


@pytest.mark.parametrize("by_step", [None, {}, {"sex": "x"}, {"sex": [[1, 2], [3]]}])
def test_damaged_evidence_is_left_out(run, fitted, by_step):
    model, metadata = load_with_metadata("model.adastack")
    metadata["command"]["evidence"]["by_step"] = by_step
    save(model, "model.adastack", metadata=metadata)
    assert str(scorecard(model)) in run("explain model.adastack").out


def test_each_row_gets_its_prediction_and_reasons(run, fitted):
    table = run("explain model.adastack train.csv --id age --top 2").table
    expected = reasons(load("model.adastack"), pl.read_csv("train.csv"), top=2)
    assert table.columns == ["age", "survived", *expected.columns]
    assert table["survived"].equals(run("predict model.adastack train.csv").table["survived"])
    assert table["reason_2", "value_2"].equals(expected["reason_2", "value_2"])
    assert table["effect_1"].cast(float).to_list() == pytest.approx(expected["effect_1"], rel=1e-5)


def test_cells_stay_text_and_names_do_not_clash(run):
    Path("t.csv").write_text("=kind,reason_1\n" + "=1+1,a\nplain,b\n" * 10)
    run("fit t.csv --target reason_1 --model adaboost")
    table = run("explain model.adastack t.csv").table
    assert table.columns[:2] == ["reason_1", "explain_reason_1"]
    assert table.row(0)[:3] == ("a", "'=kind", "'=1+1")


def test_a_median_has_importances_but_no_reasons(run, titanic):
    run("fit train.csv --target fare --model adaboost")
    assert "pclass" in run("explain model.adastack").out
    error = run("explain model.adastack train.csv", fails=True).error
    assert "weighted median" in error
    assert "--model auto" in error


def test_options_for_rows_need_a_table(run):
    assert run("explain model.adastack --top 2", fails=True).code == 2


def test_the_report_has_the_printed_score_and_the_files_lines(run):
    rows = [f"{x % 2},{'ab'[x % 2]}" for x in range(60)]
    rows[5], rows[40] = "1,", "0,b"
    Path("t.csv").write_text("\n".join(["x,y", *rows]))
    result = run("fit t.csv --target y --model adaboost --report r.html --json")
    page = Path("r.html").read_text(encoding="utf-8")
    assert f"<td>{result.json['scores']['log_loss']:.4g}</td>" in page
    assert "<tr><td>42</td>" in page


@pytest.mark.parametrize("path", ["train.csv", "./model.adastack", "-", "absent/r.html"])
def test_a_bad_report_path_is_refused_before_any_work(run, titanic, path):
    assert not run(f"fit train.csv --target survived --report {path}", fails=True).out
    assert not Path("model.adastack").exists()
