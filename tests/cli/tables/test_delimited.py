import csv
import gzip
import io
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adastack.cli.arguments.dialect import Dialect
from adastack.cli.messages import InputError
from adastack.cli.tables import LINE, delimited, encoding, open_table

CLEAN = 'name,age,fare\nAnn,30,7.25\n"Lee, Bo",,12\nCy,41,\n'
EXPECTED = {"name": ["Ann", "Lee, Bo", "Cy"], "age": [30, None, 41], "fare": [7.25, 12, None]}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("7.25\n", "7.25\n\n   \n,,\n") + "\n\n",
        "sep=,\n" + CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
        "name;age;fare\nAnn;30;7,25\nLee, Bo;;12\nCy;41;\n",
        "name\tage\tfare\nAnn\t30\t7.25\nLee, Bo\t\t12\nCy\t41\t\n",
        "name|age|fare\nAnn|30|7.25\nLee, Bo|NA|12\nCy|41|?\n",
        'name, age, fare\nAnn, 30, 7.25\n "Lee, Bo", , 12\nCy, 41, \n',
        '"name","age","fare"\n"Ann","30","7.25"\n"Lee, Bo","","12"\n"Cy","41",""\n',
        'name      age  fare\n Ann       30  7.25\n"Lee, Bo"   ?    12\n Cy        41     ?\n',
        CLEAN + "Total,71,19.25\n",
    ],
)
def test_every_dialect_gives_the_clean_table(read, content):
    assert read(content) == EXPECTED


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("年月日,最高気温\n晴れ,9.5\n曇り,3\n", "cp932"),
        ("氏名,都道府県\n山田,東京都\n佐藤,大阪府\n", "cp932"),
        ("가격,제조사\n1590,기아\n1970,현대\n", "cp949"),
        ("이름,지역\n김철수,서울\n이영희,부산\n", "cp949"),
        ("cidade,preço\nSão Paulo,3\nBrasília,4\n", "cp1252"),
        ("Stadt,Größe\nKöln,3\nMünchen,4\n", "cp1252"),
        ("город,цена\nМосква,3\nКазань,4\n", "cp1251"),  # noqa: RUF001
    ],
)
def test_encodings_are_recognised_and_reported(read, capsys, text, encoding):
    assert read(text.encode(encoding)) == read(text)
    assert f"read as {encoding}" in capsys.readouterr().err


def test_foreign_text_may_come_late(read, monkeypatch):
    monkeypatch.setattr(encoding, "_BLOCK_SIZE", 64)
    text = "city,n\n" + "Oslo,1\n" * 300 + "東京都,2\n大阪府,3\n"
    assert read(text.encode("cp932"))["city"][-2:] == ["東京都", "大阪府"]


def test_a_wrong_encoding_is_an_error(read):
    with pytest.raises(InputError, match=r"not utf-8 text.*--encoding"):
        read("a,b\nKöln,1\n".encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize(("row", "n_cells"), [("7,8", 2), ("7,8,9,10", 4), ('"7,8",9', 2)])
@pytest.mark.parametrize("n_before", [0, 1, 300])
def test_a_ragged_row_is_refused_by_its_line(read, row, n_cells, n_before):
    with pytest.raises(InputError, match=f"line {n_before + 2} has {n_cells} cells"):
        read("a,b,c\n" + "1,2,3\n" * n_before + row + "\n4,5,6\n4,5,6\n")


def test_an_open_quote_does_not_swallow_rows(read):
    with pytest.raises(InputError, match="line 3: a quote is left open"):
        read('a,b\n1,x\n2,"y\n3,z\n')


def test_inch_marks_are_text(read):
    assert read('size,n\n5" nail,1\nbolt,2\n6" nail,3\n')["size"] == ['5" nail', "bolt", '6" nail']


def test_an_empty_line_in_a_single_column_is_a_missing_value(read):
    assert read("x\n1\n\n3\n") == {"x": [1, None, 3]}


def test_skipped_rows_are_reported(read, capsys):
    read("Passengers,,\n" + CLEAN + ",,\n\nTotal,71,19.25\n")
    notes = capsys.readouterr().err
    assert "1 row above the column names ('Passengers')" in notes
    assert "2 empty rows" in notes
    assert "line 8: skipped the row of totals" in notes


def test_total_may_be_a_category(read):
    assert read("loss,n\nTotal,1\nPartial,2\nTotal,3\n")["n"] == [1, 2, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "no rows"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged gzip"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (",".join(f"c{n}" for n in range(20_001)), "the limit is 20,000"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_what_is_no_table_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


cell = st.text('ab1,;"\n ', max_size=4).map(lambda text: text.strip())


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=12), st.sampled_from([1, 9, 40, 999]))
def test_blocks_of_any_size_give_back_what_was_written(monkeypatch, cells, block_size):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", block_size)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["n", "a", "b"])
    expected = []
    for number, pair in enumerate(cells):
        expected.append((str(number), *pair, text.getvalue().count("\n") + 1))
        writer.writerow([number, *pair])
    Path("table.csv").write_text(text.getvalue())
    with open_table(Path("table.csv"), Dialect(sep=",", header=True)) as table:
        rows = pl.concat(table.batches())
    assert rows.select("n", "a", "b", LINE).fill_null("").rows() == expected


@pytest.mark.parametrize(
    "content",
    [
        "'name','age','fare'\n'Ann','30',7.25\n'Lee, Bo',?,12\n'Cy','41',?\n",
        "name\t\tage\tfare\nAnn\t\t30\t7.25\nLee, Bo\t?\t\t\t12\nCy\t\t41\t?\n",
        "% A note, with commas\n@RELATION t\n@attribute name string\n@attribute 'age' numeric\n\n"
        "@ATTRIBUTE fare REAL\n@data\nAnn,30,7.25\n% a remark\n'Lee, Bo', ?, 12\nCy,41,?\n%\n",
        CLEAN + "Total:,71,$19.25\n",
    ],
    ids=["single quotes", "runs of tabs", "ARFF", "totals"],
)
def test_other_tools_files_give_the_clean_table(read, content):
    assert read(content) == EXPECTED


def test_apostrophes_are_not_quotes(read):
    assert read("era,n\n'80s,1\n'90s,2\nrock 'n' roll,3\n")["era"][:2] == ["'80s", "'90s"]


def test_spaces_and_a_tab_align_one_table(read):
    table = read('18.0   8\t"ford torino"\n9.5    4\t"fiat 128"\n21.0   6\t"audi"\n')
    assert list(table.values()) == [[18, 9.5, 21], [8, 4, 6], ["ford torino", "fiat 128", "audi"]]


@pytest.mark.parametrize("sep", [" ", "\t", ","])
def test_the_row_names_of_r(read, sep):
    text = '"a" "b"\n"Fiat" 1 2\n"Audi" 3 4\n'.replace(" ", sep)
    assert read(text) == {"column_1": ["Fiat", "Audi"], "a": [1, 3], "b": [2, 4]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("+1 1:0.5 3:1\n-1 2:1\n", "LIBSVM"),
        ("@relation t\n@attribute a real\n@data\n{0 1}\n", "sparse ARFF"),
        ("@relation t\n@attribute a real\n", "lacks @attribute or @data"),
    ],
)
def test_formats_that_are_not_read_are_named(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_firm_called_total_is_kept(read, capsys):
    assert read("firm,a,b\nShell,10,20\nBP,30,40\nTotal,5,7\n")["a"] == [10, 30, 5]
    assert "read as data" in capsys.readouterr().err


@pytest.mark.parametrize(("last", "n_rows"), [(300, 100), (3, 101)])
def test_totals_are_checked_in_a_file_of_many_blocks(read, monkeypatch, last, n_rows):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 100)
    assert len(read("firm,a\n" + "Shell,3\n" * 100 + f"Total,{last}\n")["a"]) == n_rows


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("price,n\n£100,1\n£107,2\n", "cp1252"),
        ("Preis;n\n100,50 €;1\n7,25 €;2\n", "cp1252"),
        ("Temperature(°C),n\n1,2\n", "cp1252"),
        ("by,n\nTromsø,1\nÅlesund,2\nBodø,3\n", "cp1252"),
        ("miasto,ilość\nŁódź,1\nKraków,2\n", "cp1250"),
        ("价格,面积\n1,2\n", "gb18030"),
    ],
)
def test_an_encoding_is_right_or_asked_for(read, text, code):
    try:
        outcome = read(text.encode(code))
    except InputError as error:
        outcome = "--encoding" in str(error) and read(text.encode(code), encoding=code)
    assert outcome == read(text)


def test_an_empty_cell_between_tabs_is_missing(read):
    assert read("a\tb\tc\n" + "1\t2\t3\t\n" * 300 + "4\t\t6\t\n")["b"][-2:] == [2, None]
