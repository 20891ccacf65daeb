"""Cells as numbers, dates or categories, by the conventions that their file shows."""

from typing import Any, Literal

import polars as pl

from adastack.cli.dialect import DateOrder, Dialect
from adastack.cli.messages import InputError, note, quote
from adastack.cli.tables.categories import as_words
from adastack.cli.tables.dates import evident_order, look_like_dates, parse_dates
from adastack.cli.tables.numbers import OTHER_MARK, decimal_marks, parse_numbers, plain_columns
from adastack.cli.tables.table import LINE, Table
from adastack.cli.tables.text import NOT_A_VALUE, as_written

KINDS: dict[Any, Literal["number", "category", "date"]] = {
    pl.Float64: "number",
    pl.String: "category",
    pl.Datetime: "date",
}
"""The kind of column for each type that `CellReader.infer` returns."""

_SAMPLE_SIZE = 1_000
_SURVEYED_COLUMNS = 50
# A column this full of numbers, with this many different ones, has typing mistakes, not words.
_MOSTLY = 0.9
_MANY = 10


class CellReader:
    """Reads the columns of one table, and remembers what earlier batches showed of its habits.

    Parameters
    ----------
    table : Table
    dialect : Dialect
        What the user said about this file.
    earlier : Dialect, optional
        The `habits` of the file that the model was trained on.
    """

    def __init__(self, table: Table, dialect: Dialect, earlier: Dialect | None = None) -> None:
        self.table = table
        self._is_training = earlier is None
        self._earlier = earlier or Dialect()
        self._missing = (*self._earlier.missing, *dialect.missing)
        self._decimal = dialect.decimal
        self._decimal_was_given = dialect.decimal is not None
        self._date_order = dialect.dates
        self._column_decimals: dict[str, str] = {}
        self._batch: pl.DataFrame | None = None
        self._plain_columns: dict[str, pl.Series] = {}

    @property
    def habits(self) -> Dialect:
        return Dialect(decimal=self._decimal, dates=self._date_order, missing=self._missing)

    def infer(self, rows: pl.DataFrame, name: str) -> pl.Series:
        """A whole column as Float64, Datetime or String, whichever its cells call for."""
        cells = rows[name]
        if _holds_numbers(cells) or self._is_plain(rows, name):
            return self.numbers(rows, name)
        if _holds_dates(cells):
            return self.dates(rows, name)
        if cells.dtype != pl.String:
            return self.words(rows, name)

        sample = cells.drop_nulls()
        sample = self._values(sample.gather_every(len(sample) // _SAMPLE_SIZE + 1)).drop_nulls()
        if any(parse_numbers(sample, mark).count() >= len(sample) / 2 for mark in ".,"):
            values = self._parse_numbers(rows, name)
        elif look_like_dates(sample):
            values = self._parse_dates(rows, name)
        else:
            return self.words(rows, name)
        n_unread = len(self._unread(cells, values))
        if n_unread and (
            values.count() < _MOSTLY * (values.count() + n_unread) or values.n_unique() <= _MANY
        ):
            return self.words(rows, name)
        return self._checked(rows, values, may_be_codes=self._is_training)

    def numbers(self, rows: pl.DataFrame, name: str) -> pl.Series:
        if self._is_plain(rows, name):
            return self._plain_columns[name]
        cells = rows[name]
        if not _holds_numbers(cells):
            return self._checked(rows, self._parse_numbers(rows, name))
        if cells.dtype == pl.Duration:
            cells = cells.dt.total_microseconds() / 1e6
        return self._checked(rows, cells.cast(pl.Float64))

    def dates(self, rows: pl.DataFrame, name: str) -> pl.Series:
        if _holds_dates(rows[name]):
            return rows[name].cast(pl.Datetime("us"))
        return self._checked(rows, self._parse_dates(rows, name))

    def words(self, rows: pl.DataFrame, name: str, known: tuple = ()) -> pl.Series:
        return as_words(rows[name], self._missing, known)

    def _values(self, cells: pl.Series) -> pl.Series:
        """The text of the cells, with null for each way to say that a number is missing."""
        text = as_written(cells).str.strip_chars()
        absent = text.str.to_lowercase().is_in(NOT_A_VALUE) | text.is_in(self._missing)
        return text.set(absent.fill_null(False), None)

    def _unread(self, cells: pl.Series, values: pl.Series) -> pl.Series:
        """The positions of the cells that hold something, but gave no value."""
        positions = (values.is_null() & cells.is_not_null()).arg_true()
        if positions.is_empty():
            return positions
        return positions.filter(self._values(cells.gather(positions)).is_not_null())

    def _checked(
        self, rows: pl.DataFrame, values: pl.Series, *, may_be_codes: bool = False
    ) -> pl.Series:
        name, is_number = values.name, values.dtype == pl.Float64
        wrong = self._unread(rows[name], values)
        if is_number and not len(wrong):
            if self._missing:  # -999 also stands for -999.0
                codes = parse_numbers(pl.Series(self._missing), ".").to_list()
                values = values.set(values.is_in(codes).fill_null(False), None)
            wrong = values.is_infinite().arg_true()
        if len(wrong):
            cell = quote(as_written(rows[name].gather(wrong[0]))[0].strip())
            as_text = f", or --categorical {quote(name)} if it holds codes" * may_be_codes
            raise InputError(
                f"{self._place(rows, wrong[0], name)} has {cell}, which is not a "
                f"{'finite number' if is_number else 'date'}. Correct it, or pass --missing "
                f"{cell} if it means that there is no value{as_text}."
            )
        return values.fill_nan(None) if is_number else values

    def _place(self, rows: pl.DataFrame, position: int, name: str) -> str:
        return f"{self.table.place(rows[LINE][position])}: column {quote(name)}"

    def _parse_numbers(self, rows: pl.DataFrame, name: str) -> pl.Series:
        """Read a column by the file's decimal mark, unless its own cells rule that out."""
        text = as_written(rows[name])
        settled = self._column_decimals.get(name)
        mark = settled or self._decimal or "."
        values = parse_numbers(text, mark)
        if settled:
            return values
        if n_unread := len(self._unread(text, values)):
            others = parse_numbers(text, OTHER_MARK[mark])
            if len(self._unread(text, others)) < n_unread:
                self._column_decimals[name] = OTHER_MARK[mark]
                return others
        if not self._decimal_was_given:
            self._question_marks(rows, text, values, mark)
        return values

    def _question_marks(
        self, rows: pl.DataFrame, text: pl.Series, values: pl.Series, mark: str
    ) -> None:
        """Speak up if the column would read as well with the other mark, as 1,234 does."""
        for sign in ",." if self._doubts_point else OTHER_MARK[mark]:
            marked = (text.str.contains(sign, literal=True) & values.is_not_null()).arg_true()
            if not len(marked):
                continue
            self._column_decimals[text.name] = mark
            if parse_numbers(text, OTHER_MARK[mark]).count() < values.count():
                return
            found = f"{self._place(rows, marked[0], text.name)} has {quote(text[marked[0]])}"
            if self._decimal is None:
                raise InputError(
                    f"{found}, where {sign!r} may mark decimals or thousands. "
                    "Pass --decimal , or --decimal . to name the decimal mark."
                )
            note(
                f"{found}, read as {values[marked[0]]:.15g} since other columns have {mark!r} for "
                f"decimals (--decimal {sign} says otherwise)."
            )

    @property
    def _doubts_point(self) -> bool:
        expects_comma = self.table.suggests_decimal_comma or self._earlier.decimal == ","
        return self._decimal is None and expects_comma

    def _is_plain(self, rows: pl.DataFrame, name: str) -> bool:
        """Whether a column is all finite numbers in the usual spelling, and so needs no care."""
        if rows is not self._batch:
            self._survey(rows)
        return name in self._plain_columns and self._column_decimals.get(name) != ","

    def _survey(self, rows: pl.DataFrame) -> None:
        """Look at a new batch as a whole: for the decimal mark, and to parse on every core."""
        self._batch = rows
        if self._decimal is None:
            sample = [cells for cells in rows.head(_SAMPLE_SIZE) if cells.dtype == pl.String]
            sample.sort(key=lambda cells: not cells.str.contains(r"\d,\d").any())
            marks = set().union(*map(decimal_marks, sample[:_SURVEYED_COLUMNS]))
            if len(marks) == 1:
                self._decimal = marks.pop()
        is_usual = not (self._decimal == "," or self._doubts_point or self._missing)
        self._plain_columns = plain_columns(rows) if is_usual else {}

    def _parse_dates(self, rows: pl.DataFrame, name: str) -> pl.Series:
        text = as_written(rows[name])
        spellings = text.unique(maintain_order=True)
        if self._date_order is None and spellings.str.contains(r"^\s*\d\d?[-/ ]\d").any():
            self._date_order = self._choose_date_order(rows, text, spellings)
        dates = parse_dates(spellings, self._date_order or DateOrder.DAY_FIRST)
        return text.replace_strict(spellings, dates, return_dtype=dates.dtype)

    def _choose_date_order(
        self, rows: pl.DataFrame, text: pl.Series, spellings: pl.Series
    ) -> DateOrder | None:
        if order := evident_order(spellings):
            return order
        by_day, by_month = (parse_dates(spellings, order) for order in DateOrder)
        if by_day.equals(by_month):
            return None
        others = (cells.drop_nulls() for cells in rows if cells.dtype == pl.String)
        dated = (cells.unique() for cells in others if look_like_dates(cells.head(_SAMPLE_SIZE)))
        if len(orders := set(map(evident_order, dated)) - {None}) == 1:
            return orders.pop()
        example = spellings.filter(by_day.ne_missing(by_month))[0]
        found = (
            f"{self._place(rows, (text == example).arg_true()[0], text.name)} has {quote(example)}"
        )
        if self._earlier.dates is None:
            raise InputError(
                f"{found}, where the day or the month may come first. "
                "Pass --dates day-first or --dates month-first."
            )
        note(f"{found}, read {self._earlier.dates} as in training (--dates says otherwise).")
        return self._earlier.dates


def _holds_numbers(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Duration, pl.Null)


def _holds_dates(cells: pl.Series) -> bool:
    return cells.dtype in (pl.Date, pl.Datetime)
