"""Single values of any library or type, converted to Python's own text and numbers."""

import math
import numbers
import re
from collections.abc import Collection
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Level: TypeAlias = str | int | float | bool

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
# What a missing value turns into when a column of numbers is converted to text.
_MISSING_TEXTS = frozenset(("", "nan", "NaN", "None", "<NA>", "NA", "null", "NULL"))
_BOOLEAN_TEXTS = {"true": True, "false": False}
_DATE_TYPES = (date, np.datetime64)
_PANDAS_MISSING = ("NAType", "NaTType")


def to_level(cell: Any) -> Level | None:
    """Return a cell as text or a number, or None if it is missing. Times become seconds."""
    if type(cell) in (str, int, bool):
        return cell
    if type(cell) is float:
        return _plain_number(cell)
    if cell is None or type(cell).__name__ in _PANDAS_MISSING:
        return None
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return _plain_number(float(seconds(np.asarray(cell))))
    if isinstance(cell, np.integer | np.bool_):
        return cell.item()
    if isinstance(cell, Decimal) and cell.is_finite() and cell == cell.to_integral_value():
        return int(cell)  # a float would round a long one
    if isinstance(cell, float | numbers.Real | Decimal):
        return _plain_number(float(cell))
    if isinstance(cell, date | timedelta):
        return _plain_number(_since_epoch(cell) / timedelta(seconds=1))
    return _text(cell)


def is_date(cell: Any) -> bool:
    """Tell whether a cell is a point in time."""
    return isinstance(cell, _DATE_TYPES)


def seconds(times: NDArray[Any]) -> NDArray[np.float64]:
    """Return durations in seconds, or dates in seconds since 1970. NaT becomes NaN."""
    if times.dtype.kind == "M":
        # Microseconds are exact in float64, so that the result does not depend on the unit.
        times = times.astype("datetime64[us]") - np.datetime64(0, "us")
    return times / np.timedelta64(1, "s")


def _plain_number(number: float) -> int | float | None:
    if math.isnan(number):
        return None
    return int(number) if number.is_integer() else number


def _since_epoch(time: date | timedelta) -> timedelta:
    if isinstance(time, timedelta):
        return time
    if not isinstance(time, datetime):
        return time - _EPOCH.date()
    return (time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return str.__str__(cell)  # the value of a text enum, not its name
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, numbers.Complex):
        raise ValueError("Complex data not supported.")
    if isinstance(cell, Collection):
        raise nested_cell_error(cell)
    return str(cell)  # an interval, a UUID, a time of day


def nested_cell_error(cell: Any) -> TypeError:
    """Return the error for a cell that holds a list, a dict or the like."""
    return TypeError(
        f"A cell's argument must be a string or a real number, not {type(cell).__name__!r}."
    )


def parse_number(text: str) -> float | None:
    """Return the number that a text spells, NaN if it spells "missing", or else None."""
    text = text.strip()
    if text in _MISSING_TEXTS:
        return math.nan
    return float(text) if _NUMBER.fullmatch(text) else None


def parse_level(text: str) -> int | float | bool | None:
    """Return the boolean or the number that a text spells, or None. No integer is rounded."""
    number = parse_number(text)
    if number is None or not math.isfinite(number):
        return _BOOLEAN_TEXTS.get(text.lower())
    return int(Decimal(text)) if number.is_integer() else number
