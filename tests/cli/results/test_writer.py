import gzip
from pathlib import Path

import polars as pl
import pytest

from adastack.cli.messages import InputError
from adastack.cli.results.writer import open_output


def test_formulas_stay_text_and_numbers_stay_numbers():
    cells = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", " =1", "-1.5", "+", "007", "<=50K"]
    with open_output(Path("out.csv")) as write:
        write([pl.Series("=name", cells), pl.Series("n", [-1] * len(cells))])
    written = pl.read_csv("out.csv", infer_schema=False)
    assert written.columns == ["'=name", "n"]
    assert written["'=name"].to_list() == ["'" + cell for cell in cells[:5]] + cells[5:]
    assert set(written["n"]) == {"-1"}


def test_the_name_chooses_tabs_and_gzip():
    with open_output(Path("out.tsv.gz")) as write:
        for number in range(2):
            write([pl.Series("a", [number]), pl.Series("b", ["x"])])
    assert gzip.decompress(Path("out.tsv.gz").read_bytes()) == b"a\tb\n0\tx\n1\tx\n"


def test_text_is_not_passed_off_as_a_workbook():
    with pytest.raises(InputError, match="written as text"), open_output(Path("out.xlsx")):
        pass
