import io
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from adastack.cli.arguments.dialect import Dialect
from adastack.cli.messages import InputError
from adastack.cli.tables import open_table


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


def test_a_sheet_keeps_its_types_and_precision(read):
    rows = [
        [],
        ["Title"],
        ["code", "size", "day"],
        ["a", 1.5e-12, date(2024, 1, 2)],
        [7, "NA", None],
    ]
    assert read(workbook(data=rows)) == {
        "code": ["a", "7"],
        "size": [1.5e-12, None],
        "day": [datetime(2024, 1, 2), None],
    }


def test_errors_name_the_sheets_row(read):
    rows = [[], ["x", "y"], *([n, n] for n in range(20)), ["oops", 1]]
    with pytest.raises(InputError, match="row 23: column 'x' has 'oops'"):
        read(workbook(data=rows))


def test_choosing_a_sheet(read, capsys):
    book = workbook(Notes=[["a"], [1]], Data=[["b", "c"], [2, 3]], Blank=[])
    assert read(book) == {"b": [2], "c": [3]}
    assert "--sheet: 'Notes'" in capsys.readouterr().err
    assert read(book, sheet="notes") == read(book, sheet="1") == {"a": [1]}
    with pytest.raises(InputError, match="no sheet 'x', only 'Notes', 'Data', 'Blank'"):
        read(book, sheet="x")
    with pytest.raises(InputError, match="is empty"):
        read(book, sheet="Blank")
    with pytest.raises(InputError, match="no rows"):
        read(workbook(data=[["a", "b"]]))


def test_parquet_types(read):
    content = io.BytesIO()
    pl.DataFrame(
        {
            "count": [1, None],
            "price": [Decimal("1.5"), None],
            "flag": [True, None],
            "kind": pl.Series(["a", None], dtype=pl.Categorical),
            "day": [date(2024, 1, 2), None],
        }
    ).write_parquet(content)
    firsts = [1, 1.5, 1, "a", datetime(2024, 1, 2)]
    assert list(read(content.getvalue()).values()) == [[first, None] for first in firsts]


def sheet_column(cells, number_format="General"):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": number_format})
        sheet.write_row(0, 0, ["v", "other"])
        for row, cell in enumerate(cells, 1):
            if str(cell).startswith("#"):
                sheet.write_formula(row, 0, "=1", None, cell)
            else:
                sheet.write(row, 0, cell, style)
            sheet.write(row, 1, "word")
    return content.getvalue()


@pytest.mark.parametrize("gap", ["-", "NA", "#NAME?", "#DIV/0!", "#REF!"])
@pytest.mark.parametrize(
    ("cell", "number_format", "value"),
    [
        (-1.23e-12, "General", -1.23e-12),
        (1 / 3, "General", 1 / 3),
        (1e20, "General", 1e20),
        (datetime(2024, 1, 2, 3, 4), "yyyy-mm-dd", datetime(2024, 1, 2, 3, 4)),
        (timedelta(hours=30), "[h]:mm", 108_000),
        (time(1, 30), "hh:mm", 5_400),
    ],
)
def test_a_gap_in_a_sheet_leaves_its_column_whole(read, gap, cell, number_format, value):
    assert read(sheet_column([cell, gap, cell], number_format))["v"] == [value, None, value]


def test_text_in_a_sheet_is_not_taken_for_a_stored_number(read):
    rows = [["text", "number", "comma"], ["1.234", 1.234, "0,5"], ["567", 567, "1,5"]]
    table = read(workbook(data=rows))
    assert (table["text"], table["number"]) == ([1234, 567], [1.234, 567])


def test_a_zone_with_an_offset(read):
    frame = pd.DataFrame({"at": pd.to_datetime(["2024-01-01 10:00+05:30"])})
    assert read(frame.to_parquet()) == {"at": [datetime(2024, 1, 1, 4, 30)]}


def test_periods_keep_their_order(read):
    frame = pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M")})
    first, second = read(frame.to_parquet())["month"]
    assert first < second


def test_parts_whose_types_differ():
    day, moment = date(2024, 1, 1), datetime(2024, 1, 2, 3)
    parts = [{"n": 1, "d": day, "w": None, "c": 7}, {"n": 0.5, "d": moment, "w": "a", "c": "x"}]
    for number, part in enumerate(parts):
        pl.DataFrame([part]).write_parquet(f"{number}.parquet")
    with open_table(Path("*.parquet"), Dialect()) as table:
        rows = table.read().select("n", "d", "w", "c").rows()
    assert rows == [(1, datetime(2024, 1, 1), None, "7"), (0.5, moment, "a", "x")]


@pytest.mark.parametrize("path", ["parts", "parts/*/*.parquet"])
def test_partition_columns_are_learned_from(run, path):
    frame = pd.DataFrame({"v": range(30), "shop": ["a b", "c/d", "e"] * 10, "y": [0, 1, 1] * 10})
    frame.to_parquet("parts", partition_cols=["shop"])
    Path("parts/_SUCCESS").touch()
    report = run(f"fit {path} -t -1 --model adaboost --json").json
    assert (report["target"], report["columns"]["shop"]) == ("y", "category")
    written = run(f"predict model.adastack {path} --id shop").table
    assert set(written.rows()) == {("a b", "0"), ("c/d", "1"), ("e", "1")}


@pytest.mark.parametrize("name", [None, "key"])
def test_a_pandas_index_is_no_feature(run, name):
    frame = pd.DataFrame({"v": [1, 2, 3] * 10, "y": [0, 1, 1] * 10}, [n * n for n in range(30)])
    frame.rename_axis(name).to_parquet("t.parquet")
    frame.to_csv("t.csv")
    for path in ["t.csv", "t.parquet"]:
        assert list(run(f"fit {path} -t -1 --model adaboost --json").json["columns"]) == ["v"]
    if name:
        assert run("predict model.adastack t.parquet --id key").table["key"][2] == "4"


def test_the_nominal_attributes_of_arff_are_categories(run):
    header = "@relation t\n@attribute a {1,2,3}\n@attribute b real\n@attribute y {0,1}\n@data\n"
    Path("t.arff").write_text(header + "1,1,0\n2,2,1\n3,5,1\n" * 5)
    report = run("fit t.arff -t y --model adaboost --json").json
    assert report["columns"] == {"a": "category", "b": "number"}
