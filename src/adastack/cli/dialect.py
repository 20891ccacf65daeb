"""What the user can say about how a file is written. Whatever is left unsaid is worked out."""

from dataclasses import dataclass
from enum import StrEnum


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@dataclass(frozen=True)
class Dialect:
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None
    dates: DateOrder | None = None
    missing: tuple[str, ...] = ()
