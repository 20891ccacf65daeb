"""The time zone behind the offsets that a file's times are written with.

A model takes the hour and the weekday from that zone's clock, as it does for a frame in Python.
"""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

_OFFSET = r":\d\d(?:\.\d+)? ?(?:UTC|GMT)? ?(?<sign>[-+])(?<hours>\d\d):?(?<minutes>\d\d)?\s*$"
_AREAS = ("Etc/GMT", "Europe/", "America/", "Asia/", "Australia/", "Africa/", "Pacific/")
_SAMPLED = 2_000


def zone_of(cells: pl.Series, instants: pl.Series) -> str:
    """Return a zone that has each cell's offset at its instant, or "UTC" if there is none.

    One of a fixed offset is preferred. `instants` are the cells as times in UTC.
    """
    if cells.dtype != pl.String:
        return "UTC"
    step = len(cells) // _SAMPLED + 1
    parts = cells.gather_every(step).str.extract_groups(_OFFSET)
    written: list[tuple[datetime, timedelta]] = [
        (instant, timedelta(hours=int(sign + hours), minutes=int(sign + (minutes or "0"))))
        for instant, (sign, hours, minutes) in zip(
            instants.gather_every(step), parts.struct.unnest().rows(), strict=True
        )
        if instant and sign
    ]
    if not any(offset for _, offset in written):
        return "UTC"
    names = sorted(available_timezones())
    for zone in (ZoneInfo(name) for area in _AREAS for name in names if name.startswith(area)):
        if all(instant.astimezone(zone).utcoffset() == offset for instant, offset in written):
            return zone.key
    return "UTC"
