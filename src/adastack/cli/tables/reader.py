"""Cells as numbers, dates or categories, by the conventions that their file shows."""

from dataclasses import replace
from typing import Any, Literal

import polars as pl

from adastack.cli.arguments.dialect import DateOrder, Dialect, FileProfile
from adastack.cli.cells.categories import as_words
from adastack.cli.cells.dates import evident_order, have_zone, look_like_dates, parse_dates
from adastack.cli.cells.numbers import (
    OTHER_MARK,
    common_unit,
    decimal_marks,
    mixed_units,
    mixes_clocks,
    parse_numbers,
    plain_columns,
)
from adastack.cli.cells.text import NOT_A_VALUE, as_written
from adastack.cli.cells.zones import zone_of
from adastack.cli.messages import InputError, note, quote, some
from adastack.cli.tables.table import LINE, Table

KINDS: dict[Any, Literal["number", "category", "date"]] = {
    pl.Float64: "number",
    pl.String: "category",
    pl.Categorical: "category",
    pl.Enum: "category",
    pl.Datetime: "date",
}
"""The kind of column for each type that the command gives to a model."""

_SAMPLE_SIZE = 1_000
_SURVEYED_COLUMNS = 50
# A column this full of numbers, with this many different ones, has typing mistakes, not words.
_MOSTLY = 0.9
_MANY = 10
_FEW = 3


class CellReader:
    """Parses the columns of one table, and remembers the conventions that earlier batches showed.

    Parameters
    ----------
    table : Table
    dialect : Dialect
        What the user said about this file.
    training : FileProfile, optional
        How the model's training file was written.
    """

    def __init__(self, table: Table, dialect: Dialect, training: FileProfile | None = None) -> None:
        self.table = table
        self._is_training = training is None
        self._training = training or FileProfile()
        self._missing = (*self._training.dialect.missing, *dialect.missing)
        self._decimal = dialect.decimal
        self._decimal_was_given = dialect.decimal is not None
        self._date_order = dialect.dates
        self._column_decimals: dict[str, str] = {}
        self._trained_decimals = dict(self._training.decimals)
        self._units = dict(self._training.units)
        self._batch: pl.DataFrame | None = None
        self._plain_columns: dict[str, pl.Series] = {}

    @property
    def profile(self) -> FileProfile:
        """How the file is written, as far as the columns parsed so far show."""
        table = self.table
        dialect = replace(
            table.dialect, decimal=self._decimal, dates=self._date_order, missing=self._missing
        )
        names = [name for name in table.names if not name.startswith("__index_level_")]
        decimals = {n: mark for n, mark in self._column_decimals.items() if mark != self._decimal}
        return FileProfile(dialect, names, dict(self._units), decimals)

    def link(self, name: str, training_name: str) -> None:
        """Parse the column `name` by the conventions of the training file's `training_name`."""
        if unit := self._training.units.get(training_name):
            self._units[name] = unit
        if mark := self._training.decimals.get(training_name):
            self._trained_decimals[name] = mark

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
        if 2 * sample.str.contains(r"(?i)\d|true|false|inf").sum() < len(sample):
            return self.words(rows, name)
        if any(parse_numbers(sample, mark).count() >= len(sample) / 2 for mark in ".,"):
            if mixes_clocks(sample):
                return self.words(rows, name)
            values = self._parse_numbers(rows, name)
        elif look_like_dates(sample):
            values = self._parse_dates(rows, name)
        else:
            return self._amounts_or_words(rows, name, sample)
        unread = cells.gather(self._unread(cells, values))
        if len(unread) and _are_levels(unread, values):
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
        elif cells.dtype == pl.Time:
            cells = cells.to_physical() / 1e9
        return self._checked(rows, cells.cast(pl.Float64))

    def dates(self, rows: pl.DataFrame, name: str) -> pl.Series:
        if _holds_dates(rows[name]):
            return rows[name].cast(pl.Datetime("us"))
        return self._checked(rows, self._parse_dates(rows, name))

    def has_zone(self, rows: pl.DataFrame, name: str) -> bool:
        """Whether a column's times have a zone, so that `dates` gives them in UTC."""
        cells = rows[name]
        if cells.dtype == pl.String:
            return have_zone(cells)
        return getattr(cells.dtype, "time_zone", None) is not None

    def in_own_zone(self, rows: pl.DataFrame, dates: pl.Series) -> pl.Series:
        """A column's `dates` in the zone that its file declares or its offsets show, if any."""
        if not self.has_zone(rows, dates.name):
            return dates
        cells, instants = rows[dates.name], dates.dt.replace_time_zone("UTC")
        if cells.dtype == pl.String:
            return instants.dt.convert_time_zone(zone_of(cells, instants))
        return instants.dt.convert_time_zone(self.table.zones.get(dates.name, "UTC"))

    def words(self, rows: pl.DataFrame, name: str, known: tuple = ()) -> pl.Series:
        return as_words(rows[name], self._missing, known)

    def _amounts_or_words(self, rows: pl.DataFrame, name: str, sample: pl.Series) -> pl.Series:
        """Numbers if the cells are amounts in one unit, such as "80 kg"."""
        if unit := common_unit(sample):
            text = self._values(rows[name])
            values = max((parse_numbers(text, mark, unit) for mark in ".,"), key=pl.Series.count)
            unread = text.filter(values.is_null()).drop_nulls()
            if unread.is_empty() or not _are_levels(unread, values):
                self._units[name] = unit
                values = self._parse_numbers(rows, name)
                return self._checked(rows, values, may_be_codes=self._is_training)
        if sample.n_unique() > 2 * _MANY and (units := mixed_units(sample)):
            note(
                f"Column {quote(name)} mixes the units {some(map(quote, units))}, so it is read "
                "as text. Convert it to one unit to have it read as numbers."
            )
        return self.words(rows, name)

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
        mark = settled or self._expected_mark(name) or "."
        values = parse_numbers(text, mark, unit := self._units.get(name))
        if settled:
            return values
        if n_unread := len(self._unread(text, values)):
            others = parse_numbers(text, OTHER_MARK[mark], unit)
            if len(self._unread(text, others)) < n_unread:
                self._column_decimals[name] = OTHER_MARK[mark]
                return others
        if not self._decimal_was_given:
            self._check_decimal_mark(rows, text, values, mark)
        return values

    def _expected_mark(self, name: str) -> str | None:
        """The file's decimal mark, or the training file's if nothing shows the two to differ."""
        trained = self._training.dialect
        if self._decimal is None and self.table.dialect.sep == trained.sep:
            return self._trained_decimals.get(name, trained.decimal)
        if self._decimal is not None and self._decimal == trained.decimal:
            return self._trained_decimals.get(name, self._decimal)
        return self._decimal

    def _check_decimal_mark(
        self, rows: pl.DataFrame, text: pl.Series, values: pl.Series, mark: str
    ) -> None:
        """Speak up if the column would read as well with the other mark, as 1,234 does."""
        for sign in ",." if self._may_have_decimal_comma else OTHER_MARK[mark]:
            marked = (text.str.contains(sign, literal=True) & values.is_not_null()).arg_true()
            if not len(marked):
                continue
            self._column_decimals[text.name] = mark
            others = parse_numbers(text, OTHER_MARK[mark], self._units.get(text.name))
            if others.count() < values.count():
                return
            found = f"{self._place(rows, marked[0], text.name)} has {quote(text[marked[0]])}"
            if self._expected_mark(text.name) is None:
                raise InputError(
                    f"{found}, where {sign!r} may mark decimals or thousands. "
                    "Pass --decimal , or --decimal . to name the decimal mark."
                )
            evidence = "other columns have" if mark == self._decimal else "the training file had"
            note(
                f"{found}, read as {values[marked[0]]:.15g} since {evidence} {mark!r} for "
                f"decimals (--decimal {OTHER_MARK[mark]} says otherwise)."
            )

    @property
    def _may_have_decimal_comma(self) -> bool:
        # Semicolons are the separator where a comma is the decimal mark.
        expects_comma = self.table.dialect.sep == ";" or self._training.dialect.decimal == ","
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
        is_usual = not (self._decimal == "," or self._may_have_decimal_comma or self._missing)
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
        if self._training.dialect.dates is None:
            raise InputError(
                f"{found}, where the day or the month may come first. "
                "Pass --dates day-first or --dates month-first."
            )
        note(
            f"{found}, read {self._training.dialect.dates} as in training (--dates says otherwise)."
        )
        return self._training.dialect.dates


def _are_levels(unread: pl.Series, values: pl.Series) -> bool:
    """Whether cells that gave no value show their column to be categorical, and are no typos."""
    codes = unread.filter(unread.str.contains(r"^[A-Z]{1,2}\d[\d.]*$"))  # as V57 among diagnoses
    is_mostly_values = values.count() >= _MOSTLY * (values.count() + len(unread))
    return not is_mostly_values or values.n_unique() <= _MANY or codes.n_unique() > _FEW


def _holds_numbers(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Duration, pl.Time, pl.Null)


def _holds_dates(cells: pl.Series) -> bool:
    return cells.dtype in (pl.Date, pl.Datetime)
