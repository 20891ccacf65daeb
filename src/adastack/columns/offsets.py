"""A time zone as a table of offsets from UTC, which turns an instant into the local clock time.

A model holds the table rather than the zone's name, so that it predicts the same on a machine with
another version of the time zone database, or with none, and in ONNX.
"""

import re
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

_DAY = 86_400
_LAST_SECOND = 4_102_444_800  # the table runs from 1970 to 2100
_FIXED_OFFSET = re.compile(r"(?:UTC)?([-+])(\d\d):?(\d\d)")


@dataclass(frozen=True, eq=False)
class UtcOffsets:
    """The seconds by which a zone's clocks are ahead of UTC.

    Attributes
    ----------
    transitions : the instants at which the offset changes, in seconds since 1970, ascending.
    offsets : one more than those. `offsets[i]` holds until `transitions[i]`.

    Examples
    --------
    >>> winter_and_summer = np.array([0.0, 1_720_000_000.0])
    >>> utc_offsets("Europe/Berlin").at(winter_and_summer).tolist()
    [3600.0, 7200.0]
    """

    transitions: NDArray[np.float64]
    offsets: NDArray[np.float64]

    def at(self, seconds: NDArray[np.floating]) -> NDArray[np.float64]:
        """Return the offset at each instant."""
        return self.offsets.take(self.transitions.searchsorted(seconds, "right"))


@lru_cache(maxsize=16)
def utc_offsets(name: str | None) -> UtcOffsets | None:
    """Return the offsets of a `Column.time_zone`, or None where its clock is that of UTC."""
    if not name or name == "UTC" or (zone := _zone_named(name)) is None:
        return None

    def offset(second: int) -> float:
        return (datetime.fromtimestamp(second, zone).utcoffset() or timedelta()).total_seconds()

    def first_change(start: int) -> int:
        before = offset(start)
        return start + bisect_left(
            range(start, start + _DAY), True, key=lambda s: offset(s) != before
        )

    days = range(0, _LAST_SECOND, _DAY)
    changes = zip(days, pairwise(map(offset, days)), strict=False)
    transitions = [first_change(day) for day, (before, after) in changes if before != after]
    offsets = [offset(second) for second in (0, *transitions)]
    return UtcOffsets(np.array(transitions, np.float64), np.array(offsets))


def _zone_named(name: str) -> tzinfo | None:
    if match := _FIXED_OFFSET.fullmatch(name):
        sign, hours, minutes = match.groups()
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError):  # a tzinfo class of the user's own
        return None
