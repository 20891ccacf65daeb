"""Rows as JSON gives them: a dict that is one row, a dict of columns, or a list of dicts."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from adastack.columns.cells import parse_number
from adastack.columns.column import NUMBER_TYPES, Column
from adastack.columns.levels import factorize_objects, to_list
from adastack.columns.names import find, with_column_name
from adastack.columns.readers import Values
from adastack.columns.table import InputTable, Matrix

_SCALARS = frozenset((str, int, float, bool, type(None)))
_NUMBERS = NUMBER_TYPES | {type(None)}


def is_records(X: Any) -> bool:
    """Tell whether X is a dict or a list of dicts. SciPy's DOK matrix is a dict too."""
    first = X[0] if type(X) in (list, tuple) and X else X
    return type(first) is dict or (isinstance(first, Mapping) and not hasattr(first, "shape"))


class RecordsTable(InputTable):
    """The cells of a model's `columns`, found by their `keys`, with ISO 8601 dates parsed.

    JSON has no type for a date or for a column, so only a fitted model can read it.

    Examples
    --------
    >>> columns = Column("age"), Column("born", "date")
    >>> RecordsTable({"born": "1990-05-17", "age": 35}, columns, ["age", "born"]).rows()
    [[35, datetime.datetime(1990, 5, 17, 0, 0)]]
    """

    def __init__(self, X: Any, columns: Sequence[Column], keys: Sequence[str]) -> None:
        self._columns = columns
        self._by_row: list[list[Any]] = []
        self._by_column: list[list[Any]] = []
        if isinstance(X, list | tuple):
            self._by_row = [_values(row, keys, f"Row {at} of X") for at, row in enumerate(X)]
        elif _SCALARS.issuperset(map(type, values := _values(X, keys, "X"))):
            self._by_row = [values]
        elif by_column := _as_columns(values, keys):
            self._by_column = by_column
        else:
            self._by_row = [values]
        self.shape = len(self._by_row) or len(self._by_column[0]), len(keys)

    def numbers(self, positions: Sequence[int] | None = None) -> Matrix | None:
        return None

    def rows(self, positions: Sequence[int] | None = None) -> list[list[Any]]:
        rows = self._by_row or list(map(list, zip(*self._by_column, strict=True)))
        for position, column in enumerate(self._columns):
            if column.kind == "date":
                for row in rows:
                    row[position] = _parsed(row[position])
        return rows

    def cells(self, position: int) -> list[Any]:
        """Return a column as it was given."""
        if self._by_column:
            return self._by_column[position]
        return [row[position] for row in self._by_row]

    def read(self, position: int, *, exact: bool) -> Values:
        column, cells = self._columns[position], self.cells(position)
        if column.kind == "number" and _NUMBERS.issuperset(map(type, cells)):
            return np.array(cells, np.float64)
        factorized = factorize_objects(cells)
        if column.kind == "date":
            return factorized._replace(values=list(map(_parsed, factorized.values)))
        if column.kind == "category":  # each value has a type of its own, so each is checked
            column.require_same_types(factorized)
        return factorized


def _values(record: Any, keys: Sequence[str], owner: str) -> list[Any]:
    """Return the value at each key. A default, such as that of a `defaultdict`, is no value."""
    if type(record) is not dict:
        if not isinstance(record, Mapping):
            raise TypeError(f"{owner} is a {type(record).__name__}, but the first row is a dict.")
        record = dict(record)
    try:
        return list(map(record.__getitem__, keys))
    except KeyError:  # or the keys are labels such as 2019, which match the text that spells them
        values = list(record.values())
        return [values[at] for at in find(keys, list(map(str, record)), owner=owner)]


def _as_columns(values: list[Any], keys: Sequence[str]) -> list[list[Any]] | None:
    """Return the values of a dict as columns of one length, or None if they are one row."""
    columns = {
        key: own for key, own in zip(keys, map(_as_list, values), strict=True) if own is not None
    }
    if not columns:
        return None
    first = next(iter(columns))
    for key in keys:
        if key not in columns:
            message = f"It is a list, but {key!r} is one value. Give every key the same form."
            raise with_column_name(ValueError(message), first)
        if len(columns[key]) != len(columns[first]):
            message = (
                f"It has {len(columns[key]):,} values, but {first!r} has {len(columns[first]):,}."
            )
            raise with_column_name(ValueError(message), key)
    return list(columns.values())


def _as_list(value: Any) -> list[Any] | None:
    if isinstance(value, list | tuple | range):
        return list(value)
    if isinstance(value, np.generic) or not hasattr(value, "__array__"):
        return None
    if nw.dependencies.is_into_series(value):
        return nw.from_native(value, series_only=True).to_list()
    array = np.atleast_1d(value)
    return list(array) if array.dtype.kind in "mM" else to_list(array)  # `tolist` drops their unit


def _parsed(cell: Any) -> Any:
    """Return text as the time that it spells in ISO 8601. Other text stays, for a later error."""
    if isinstance(cell, str):
        try:
            return datetime.fromisoformat(cell)
        except ValueError:
            if (number := parse_number(cell)) is not None and math.isnan(number):
                return None
    return cell
