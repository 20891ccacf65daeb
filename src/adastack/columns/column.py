"""One input column of a model: how its values are read, checked and turned into numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adastack.columns.cells import Level, is_date, parse_number, seconds, to_level
from adastack.columns.levels import FactorizedColumn, factorize
from adastack.columns.matching import UNKNOWN, LevelIndex
from adastack.columns.names import with_column_name
from adastack.columns.readers import Values
from adastack.columns.table import InputTable
from adastack.columns.zones import NAIVE, require_comparable, time_zone

Kind: TypeAlias = Literal["number", "category", "date"]

NUMBER_TYPES = frozenset((float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_))


@dataclass(frozen=True)
class Column:
    """One input column.

    Attributes
    ----------
    name : str
    kind : {"number", "category", "date"}
        A date is encoded as seconds since 1970 UTC. A duration is a number of seconds.
    categories : tuple of str, int, float or bool
        A category is encoded as its position here. A new value counts as missing. The column's own
        feature holds the first 255, and each `LevelBlock` up to 255 more.
    time_zone : str or None
        The zone of its times in fit, or "" if they had none. Times that have since lost or gained
        a zone are refused. None if unknown, and then a time without a zone counts as UTC.
    ordered : bool
        Whether a monotonic constraint orders the categories. They are then all that the column's
        type listed, in its order, and trees split their codes at thresholds, as they do numbers.
    """

    name: str
    kind: Kind = "number"
    categories: tuple[Level, ...] = ()
    time_zone: str | None = None
    ordered: bool = False

    @property
    def is_categorical(self) -> bool:
        """Whether trees split its levels into sets."""
        return self.kind == "category" and not self.ordered

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(self.categories)

    def encode(self, values: Values) -> NDArray[Any]:
        """Return the column as numbers: seconds for dates, and codes for categories."""
        try:
            if self.kind == "category":
                return self._codes(factorize(values))
            return as_numbers(values, dates=self.kind == "date")
        except (TypeError, ValueError, OverflowError) as error:
            raise with_column_name(error, self.name) from None

    def _codes(self, column: FactorizedColumn) -> NDArray[np.float32]:
        if not self.categories:
            return np.full(len(column.codes), np.nan, np.float32)
        if type(self.categories[0]) is str and tuple(column.values) == self.categories:
            codes = column.codes.astype(np.float32)  # several times as fast as looking them up
            if codes.item(codes.argmin()) < 0:
                codes[column.codes < 0] = np.nan
            return codes
        positions = self._index.positions(column)
        if max(positions, default=0) < 0:
            self._require_same_type(column.observed_values())
        return column.map_values([at if at >= 0 else np.nan for at in positions], np.float32)

    def cell_encoder(self) -> Callable[[Any], float]:
        """Return `encode` for one cell of a common type. Any other raises a TypeError."""
        if self.kind == "category":
            return self._encode_level
        return self._encode_date if self.kind == "date" else _encode_number

    def _encode_level(self, cell: Any) -> float:
        if (position := self._index.position(cell)) >= 0:
            return position
        if position == UNKNOWN and self.categories:
            self._require_same_type([cell])
        return math.nan

    def _encode_date(self, cell: Any) -> float:
        if type(cell) not in (datetime, date):
            return _if_missing(cell)
        if self.time_zone is not None:
            has_zone = getattr(cell, "tzinfo", None) is not None
            require_comparable(self.time_zone, "UTC" if has_zone else NAIVE)
        return to_level(cell)  # type: ignore[return-value]

    def as_fitted(self, column: FactorizedColumn) -> list[Level | None]:
        """Return each of `column.values` as the level that it matches, or else as it is."""
        pairs = zip(self._index.positions(column), column.values, strict=True)
        return [self.categories[at] if at >= 0 else to_level(value) for at, value in pairs]

    def read(self, table: InputTable, position: int) -> Values:
        """Return the table's column at `position`, having checked its time zone."""
        try:
            values = table.read(position, exact=self.kind == "category")
            if self.time_zone is not None:
                require_comparable(self.time_zone, time_zone(table, position, values))
        except (TypeError, ValueError, OverflowError) as error:
            raise with_column_name(error, self.name) from None
        return values

    def require_same_types(self, column: FactorizedColumn) -> None:
        """Refuse any one new level whose type the `categories` do not have."""
        for value, position in zip(column.values, self._index.positions(column), strict=True):
            if position == UNKNOWN and self.categories:
                self._require_same_type([value])

    def _require_same_type(self, values: list[Any]) -> None:
        """Refuse numbers for text or text for numbers, which would all pass for new levels."""
        is_text = (isinstance(to_level(value), str) for value in values)
        if values and self._index.kinds.isdisjoint(is_text):
            raise ValueError(
                f"Expected categories such as {self.categories[0]!r}, but found {values[0]!r}. "
                "Give the column the type that it had in fit."
            )


def _encode_number(cell: Any) -> float:
    return float(cell) if type(cell) in NUMBER_TYPES else _if_missing(cell)


def _if_missing(cell: Any) -> float:
    if cell is not None and to_level(cell) is not None:
        raise TypeError(f"Only a whole column can be checked for a {type(cell).__name__}.")
    return math.nan


def as_numbers(values: Values, *, dates: bool = False) -> NDArray[Any]:
    """Return a column of numbers, or of dates as seconds. Refuse a column of anything else."""
    expected = "dates" if dates else "numbers"
    if isinstance(values, FactorizedColumn):
        pairs = zip(values.values, values.counts(), strict=True)
        parsed = [_as_number(value, dates) if count else None for value, count in pairs]
        return values.map_values(parsed, np.float64)
    numbers = seconds(values) if values.dtype.kind in "mM" else values
    if (values.dtype.kind == "M") != dates and not np.isnan(numbers).all():
        raise ValueError(f"Expected {expected}, but found {'numbers' if dates else 'dates'}.")
    return numbers


def _as_number(value: Any, dates: bool) -> float | None:
    expected = "dates" if dates else "numbers"
    number = to_level(value)
    if isinstance(number, str):
        number = parse_number(number)
        if number is None or (dates and not np.isnan(number)):
            hint = " In a dict, write them as ISO 8601 does: 2024-03-31T14:05:00." * dates
            raise ValueError(f"Expected {expected}, but found the text {value!r}.{hint}")
    elif number is not None and is_date(value) != dates:
        raise ValueError(f"Expected {expected}, but found {value!r}.")
    return number
