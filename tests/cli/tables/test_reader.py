from datetime import datetime

import pytest

from adastack.cli.arguments.dialect import DateOrder
from adastack.cli.messages import InputError


@pytest.fixture
def column(read):
    def column(*cells, **options):
        lines = [f"{cell}\tword" for cell in cells]
        return read("\n".join(["x\tother", *lines]), sep="\t", header=True, **options)["x"]

    return column


@pytest.mark.parametrize(
    "cells",
    [
        ("1234.5", "-2"),
        ("1.2345e3", " -2.0 "),
        ("1,234.5", "(2)"),
        ("1.234,5", "2-"),
        ("1\u00a0234,5", "\u22122"),
        ("1'234.50", "-2"),
        ("$1,234.50", "-$2.00"),
        ("1234,5 €", "-2 €"),
        ("123450%", "-200%"),
        ("\uff11234.5", "-2"),
    ],
)
def test_spellings_of_numbers(column, cells):
    assert column(*cells) == [1234.5, -2]


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/a", "NaN", "?", "-", "null", "#DIV/0!"])
def test_spellings_of_missing(column, cell):
    assert column("1", cell, "2") == [1, None, 2]


def test_the_users_own_code_for_missing(column):
    assert column("1", "-999.0", "absent", missing=("-999", "absent")) == [1, None, None]


def test_truth_values_are_numbers(column):
    assert column("TRUE", "false", "True") == [1, 0, 1]


def test_words_that_may_be_categories_are_kept(column):
    assert column("None", "Some", "NA", " Some ") == ["None", "Some", None, "Some"]
    assert column("NA", "EU") == ["NA", "EU"]
    assert column(*["0", "1", "2"] * 9, "3+")[-2:] == ["2", "3+"]


@pytest.mark.parametrize("cell", ["about 5", "inf"])
def test_one_bad_cell_among_numbers_is_named(column, cell):
    with pytest.raises(InputError, match=f"line 22: column 'x' has '{cell}'.*--missing"):
        column(*range(20), cell)


def test_a_mark_that_could_be_either_needs_the_option(column, read):
    with pytest.raises(InputError, match=r"line 3: column 'x' has '1,234'.*--decimal"):
        column("12", "1,234")
    with pytest.raises(InputError, match="--decimal"):
        read("x;y\n1.234;a\n12;b\n")
    assert column("1,234", decimal=",") == [1.234]
    assert column("1,234", decimal=".") == [1234]
    assert column("1.234") == [1.234]


def test_other_columns_settle_the_mark(read, capsys):
    assert read('a,b\n"1,234",0.5\n')["a"] == [1234]
    assert read('a,b\n"1,234","0,5"\n')["a"] == [1.234]
    assert read('a,b\n1.234,"0,5"\n')["a"] == [1234]
    assert "'1.234', read as 1234" in capsys.readouterr().err
    assert read('a,b\n1.234,"0,5"\n', decimal=".") == {"a": [1.234], "b": [0.5]}


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "1/31/24", "31.01.2024"),
        *("31 Jan 2024", "31-JAN-24", "January 31, 2024", "2024年1月31日", "2024. 1. 31."),
        *("2024-01-31T00:00:00Z", "2024-01-31 09:00+09:00", "1/31/2024 12:00 AM"),
    ],
)
def test_spellings_of_dates(column, cell):
    assert column(cell, "") == [datetime(2024, 1, 31), None]


def test_times_of_day(column):
    moment = datetime(2024, 1, 31, 21, 30, 5, 250_000)
    assert column("2024-01-31 21:30:05.25", "2024-01-31 9:30:05.25 pm") == [moment, moment]


def test_day_or_month_first(column):
    with pytest.raises(InputError, match=r"'01/02/2024'.*--dates day-first"):
        column("01/02/2024")
    assert column("01/02/2024", dates=DateOrder.MONTH_FIRST) == [datetime(2024, 1, 2)]
    assert column("01/02/2024", "13/02/2024")[0] == datetime(2024, 2, 1)


@pytest.mark.parametrize("cell", ["18.00.00", "1.2.10", "10-20", "555-12-3456", "1-2-3"])
def test_codes_are_not_dates(column, cell):
    assert column(cell) == [cell]


@pytest.mark.parametrize(("later", "month"), [("25/01/2024", 2), ("01/25/2024", 1)])
def test_a_later_column_settles_the_order_of_dates(read, later, month):
    assert read(f"start,end,blank\n01/02/2024,{later},\n")["start"][0].month == month


@pytest.mark.parametrize(
    "cell",
    [
        *("20240101T000000", "20240101T0530+0530", "Jan-2024", "January 2024", "2024-01", "1/2024"),
        *("Mon, 01 Jan 2024 00:00:00 GMT", "Mon Jan  1 01:00:00 +0100 2024", "January 1st, 2024"),
        *("01JAN2024", "01JAN2024:00:00:00", "2024年1月", "1 Jan 2024, 00:00", "2024-Jan"),
    ],
)
def test_more_spellings_of_dates(column, cell):
    assert column(cell, "") == [datetime(2024, 1, 1), None]


@pytest.mark.parametrize(
    "cells",
    [
        ("1,500.0 kms", "1 kms"),
        ("1500kg", "1 kg"),
        ("1500 Years", "1 year"),
        ("1.500,0 m²", "1 m²"),
        ("1500 °C", "1°C"),
        ("Rs. 1500", "Rs.1"),
        ("USD 1500", "USD 1"),
        ("R$ 1.500,00", "R$ 1,00"),
        ("1500 sq ft", "1 sq ft"),
        ("1500円", "1円"),
        ("0:25:00", "0:00:01"),
        ("0 days 00:25:00", "0 days 00:00:01"),
    ],
)
def test_amounts_with_a_unit(column, cells):
    assert column(*cells, "NA") == [1500, 1, None]


def test_times_of_day_are_seconds(column):
    assert column("0:30", "12:15 AM", "1:00 pm", "27:00") == [1800, 900, 46_800, 97_200]


@pytest.mark.parametrize(
    "cells",
    [
        ("A11", "A12"),
        ("3G", "4G"),
        ("ABC 12", "ABC 13"),
        ("Marketing 2020", "Mayor 2021"),
        ("1.2 lakh", "950", "3 lakh"),
        ("1st", "2nd"),
        ("5 mW", "5 MW"),
        ("59:30", "1:02:10"),
    ],
)
def test_codes_and_mixed_units_are_not_amounts(column, cells):
    assert column(*cells) == list(cells)


def test_a_column_of_mixed_units_is_reported(column, capsys):
    assert column(*(f"{n} {'kg' if n % 3 else 'g'}" for n in range(30)))[0] == "0 g"
    assert "mixes the units 'kg', 'g'" in capsys.readouterr().err


def test_codes_of_which_a_few_have_letters(column):
    assert column(*range(400, 500), "V57", "V58", "E909", "V45.1")[0] == "400"


def test_one_bad_cell_among_amounts_is_named(column):
    with pytest.raises(InputError, match=r"has 'null bhp'.*--missing"):
        column(*(f"{n} bhp" for n in range(20)), "null bhp")
