"""The time zone of a column, so that a clock time is never compared with a time in UTC."""

import re
from collections.abc import Iterable
from datetime import timezone
from typing import Any

import numpy as np

from adastack.columns.cells import is_date, to_level
from adastack.columns.levels import FactorizedColumn
from adastack.columns.readers import Values
from adastack.columns.table import InputTable

NAIVE = ""

_DATEUTIL_FILE = re.compile(r"tzfile\('(?:.*zoneinfo/)?(.+)'\)")


def time_zone(table: InputTable, position: int, values: Values) -> str | None:
    """Return the zone of the `values` read from a column, `NAIVE`, or None if it has no dates."""
    if not isinstance(values, FactorizedColumn):
        if values.dtype.kind != "M" or np.count_nonzero(np.isnat(values)) == len(values):
            return None
        return zone_name(table.time_zone(position))
    for value in values.values:  # the first that is not missing decides
        if type(value) is str:
            return None
        if is_date(value):
            break
        if to_level(value) is not None:
            return None
    times = values.observed_values()
    return common_zone(zone_name(getattr(time, "tzinfo", None)) for time in times if is_date(time))


def zone_name(zone: Any) -> str:
    """Return a zone of any library as "Europe/Paris" or "UTC+01:00", or None as `NAIVE`."""
    if zone is None or isinstance(zone, str):
        return zone or NAIVE
    if (fixed := zone.utcoffset(None)) is not None:
        return str(timezone(fixed))
    return _DATEUTIL_FILE.sub(r"\1", str(zone))


def common_zone(zones: Iterable[str | None]) -> str | None:
    """Return the zone of a column whose parts have these zones. Several make UTC."""
    distinct = set(zones) - {None}
    if len(distinct) <= 1:
        return next(iter(distinct), None)
    if NAIVE in distinct:
        raise ValueError("Some of its times have a time zone and others have none.")
    return "UTC"


def require_comparable(fitted: str, found: str | None) -> None:
    """Refuse times that have lost or gained a zone. Another zone is fine: instants compare."""
    if found is None or (found == NAIVE) == (fitted == NAIVE):
        return
    if found == NAIVE:
        raise ValueError(
            f"Its times had the time zone {fitted} in fit, but now have none. Give them their "
            "zone, as pandas' dt.tz_localize and Polars' dt.replace_time_zone do, or in a dict an "
            "offset such as Z or +01:00."
        )
    raise ValueError(
        f"Its times had no time zone in fit, but now have {found}. Convert them to the clock of "
        "the training data, then drop the zone with dt.tz_localize(None) in pandas or "
        "dt.replace_time_zone(None) in Polars. In a dict, write no offset and no Z."
    )
