"""Single values that JSON has no form for, such as dates. Class labels may be any of them."""

import sys
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from importlib import import_module
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from adastack.storage.errors import ModelFileError, require


class ScalarType(NamedTuple):
    """`take_apart` gives a list of simpler values, which are the arguments of `build`."""

    module: str
    name: str
    take_apart: Callable[[Any], list[Any]]
    build: Callable[..., Any]


def _zone_of(value: Any) -> str | float | None:
    """A time zone's name, or else its offset in seconds."""
    if value.tzinfo is None:
        return None
    name = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)  # or pytz's
    return name or value.utcoffset().total_seconds()


def _zone(zone: str | float | None) -> tzinfo | None:
    if zone is None:
        return None
    return ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))


def _clock(cls: type[datetime] | type[time]) -> ScalarType:
    return ScalarType(
        "datetime",
        cls.__name__,
        lambda value: [value.replace(tzinfo=None).isoformat(), _zone_of(value), value.fold],
        lambda text, zone, fold: cls.fromisoformat(text).replace(tzinfo=_zone(zone), fold=fold),
    )


def _pandas() -> Any:
    try:
        return import_module("pandas")
    except ImportError:
        raise ModelFileError("its labels need pandas, which is not installed") from None


def _timestamp(utc: np.datetime64, zone: str | float | None) -> Any:
    moment = _pandas().Timestamp(utc)
    return moment if zone is None else moment.tz_localize("UTC").tz_convert(_zone(zone))


def _numpy_scalar(dtype: str, number: float) -> np.generic:
    kind = np.dtype(dtype)
    require(kind.kind in "biufmM" and isinstance(number, int | float), "a number is malformed")
    return np.array(number, kind)[()]  # type: ignore[return-value]


SCALAR_TYPES = {
    "bytes": ScalarType("builtins", "bytes", lambda value: [value.hex()], bytes.fromhex),
    "date": ScalarType("datetime", "date", lambda day: [day.isoformat()], date.fromisoformat),
    "datetime": _clock(datetime),
    "time": _clock(time),
    "timedelta": ScalarType(
        "datetime",
        "timedelta",
        lambda span: [span.days, span.seconds, span.microseconds],
        timedelta,
    ),
    "decimal": ScalarType("decimal", "Decimal", lambda number: [str(number)], Decimal),
    "pandas.Interval": ScalarType(
        "pandas",
        "Interval",
        lambda interval: [interval.left, interval.right, interval.closed],
        lambda left, right, closed: _pandas().Interval(left, right, closed),
    ),
    "pandas.Period": ScalarType(
        "pandas",
        "Period",
        lambda period: [period.ordinal, period.freqstr],
        lambda ordinal, frequency: _pandas().Period(ordinal=ordinal, freq=frequency),
    ),
    "pandas.Timedelta": ScalarType(
        "pandas", "Timedelta", lambda span: [span.asm8], lambda span: _pandas().Timedelta(span)
    ),
    "pandas.Timestamp": ScalarType(
        "pandas", "Timestamp", lambda moment: [moment.asm8, _zone_of(moment)], _timestamp
    ),
    "scalar": ScalarType(
        "numpy",
        "generic",
        lambda n: [n.dtype.name, (n.astype(np.int64) if n.dtype.kind in "mM" else n).item()],
        _numpy_scalar,
    ),
}
_TAG_BY_NAME = {kind.name: tag for tag, kind in SCALAR_TYPES.items()}


def scalar_tag(value: Any) -> str | None:
    """Return the key of a value's type in `SCALAR_TYPES`, if it has one."""
    if isinstance(value, np.generic):
        return "scalar" if value.dtype.kind in "biufmM" and value.itemsize <= 8 else None
    if (tag := _TAG_BY_NAME.get(type(value).__name__)) is None:
        return None
    kind = SCALAR_TYPES[tag]
    return tag if type(value) is getattr(sys.modules.get(kind.module), kind.name, None) else None
