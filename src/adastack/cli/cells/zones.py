"""The time zone behind the offsets that a file's times are written with.

A model takes the hour and the weekday from that zone's clock, as it does for a frame in Python.
"""

from datetime import timedelta
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from adastack.cli.cells.dates import parse_offsets

_AREAS = ("Etc/GMT", "Europe/", "America/", "Asia/", "Australia/", "Africa/", "Pacific/")
_SAMPLED = 2_000


def zone_of(cells: pl.Series, instants: pl.Series) -> str:
    """Return a zone that has each cell's offset at its instant, or "UTC" if there is none.

    One of a fixed offset is preferred. `instants` are the cells as times in UTC.
    """
    step = len(cells) // _SAMPLED + 1
    pairs = zip(instants.gather_every(step), parse_offsets(cells.gather_every(step)), strict=True)
    written = [(at, timedelta(seconds=offset)) for at, offset in pairs if at and offset is not None]
    if not any(offset for _, offset in written):
        return "UTC"
    names = sorted(available_timezones())
    for zone in (ZoneInfo(name) for area in _AREAS for name in names if name.startswith(area)):
        if all(instant.astimezone(zone).utcoffset() == offset for instant, offset in written):
            return zone.key
    return "UTC"
