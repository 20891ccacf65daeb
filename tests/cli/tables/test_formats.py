import io
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest
import xlsxwriter

from adastack.cli.messages import InputError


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
