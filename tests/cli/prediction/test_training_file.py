"""A new file is read as the training file was written, unless it is plainly written otherwise."""

from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from adastack import AdaBoostClassifier, load, save

FIT = "fit train.csv -t -1 --model adaboost"


@pytest.fixture
def predict(run):
    def predict(text, encoding="utf-8", fails=False):
        result = run("predict model.adastack -", stdin=text.encode(encoding), fails=fails)
        return result.error if fails else result.out.splitlines()[1:]

    return predict


def test_no_header(run, predict):
    Path("train.csv").write_text("ax,dy,p\nbx,ey,q\n" * 10)
    run(FIT)
    assert predict("ax,dy,p\n") == predict("column_1,column_2\nax,dy\n") == ["p"]
    assert predict("ax,dy\nbx,ey\n") == ["p", "q"]
    assert "lacks 2 columns" in predict("one,two\n" + "ax,dy\n" * 30, fails=True)


def test_the_decimal_mark(run, predict):
    Path("train.csv").write_text("n,area,y\n" + '1,"1,100.50",large\n1,2.5,small\n' * 10)
    run(FIT)
    assert predict('n,area\n1,"1,250"\n') == ["large"]
    assert predict("n;area\n0,5;1,250\n1;2,5\n") == ["small"] * 2
    assert "--decimal" in predict("n;area\n1;1,250\n", fails=True)


def test_the_encoding(run, predict):
    Path("train.csv").write_text("city,y\n" + "Köln,a\nTromsø,b\n" * 10, "cp850")
    run(FIT, "--encoding", "cp850")
    assert predict("city\nTromsø\n", "cp850") == ["b"]
    for encoding in ["cp850", "utf-8", "utf-16"]:
        assert predict("city\nKöln\nTromsø\n", encoding) == ["a", "b"]


def test_the_separator_and_the_row_of_names(run, predict):
    top = "X1:X2:X3\nsize:colour name:label\n"
    Path("train.csv").write_text(top + "1:red:a\n2:blue:b\n" * 10)
    run(FIT, "--sep", ":", "--header-row", "2")
    assert predict(top + "2:blue:b\n" * 4) == ["b"] * 4
    assert predict("size,colour name\n1,red\n") == ["a"]


def test_the_unit(run, predict):
    Path("train.csv").write_text("trip,y\n" + "5 km,near\n900 km,far\n" * 10)
    run(FIT)
    assert predict("TRIP\n800 km\n3 km\n") == predict("trip\n800\n3\n") == ["far", "near"]
    assert "'800 miles'" in predict("trip\n800 miles\n", fails=True)


def test_the_record_of_the_first_release(predict):
    """It has no dialect but these entries, and its models learned single quotes as text."""
    X = pl.DataFrame({"column_1": ["'ax'", "'bx'"] * 9, "column_2": [1.0] * 18})
    record = {"target": "column_3", "layout": ["column_1", "column_2", "column_3"]}
    record |= {"decimal": None, "dates": "day-first", "missing": ["gone"]}
    model = AdaBoostClassifier().fit(X, ["p", "q"] * 9)
    save(model, "model.adastack", metadata={"command": record})
    assert predict("'bx',gone\n'ax',1\n") == ["q", "p"]


@pytest.mark.parametrize("zone", ["", "+05:30"])
def test_times_keep_or_lack_their_zone(run, predict, zone):
    rows = f"2024-01-01 09:00{zone},early\n2024-01-01 11:00{zone},late\n"
    Path("train.csv").write_text("at,y\n" + rows * 10)
    run(FIT)
    frame = pd.read_csv("train.csv", parse_dates=["at"])[:2]
    frame.to_parquet("new.parquet")
    assert list(load("model.adastack").predict(frame)) == ["early", "late"]
    assert run("predict model.adastack new.parquet").out == "y\nearly\nlate\n"
    assert predict("at,y\n" + rows) == ["early", "late"]
    assert "time zone" in predict(f"at\n2024-01-01 09:00{'' if zone else 'Z'}\n", fails=True)
