"""How a file is written: what the user says of it, and what a model remembers of its own."""

from dataclasses import dataclass, field
from enum import StrEnum

RUNS_OF_TABS = "\t\t"
"""The separator of a file whose columns are aligned with one tab or several."""


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@dataclass(frozen=True)
class Dialect:
    """The options that describe a file. Whatever is None is inferred."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None
    header_row: int | None = None
    dates: DateOrder | None = None
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class FileProfile:
    """How a training file was written. It settles whatever a new file leaves ambiguous.

    Attributes
    ----------
    dialect : Dialect
    names : list of str
        All the file's columns in order, to line up a file that has no header.
    units : dict
        By column, the unit that was written beside its numbers.
    decimals : dict
        By column, the decimal mark, where that was not the file's.
    """

    dialect: Dialect = Dialect()
    names: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    decimals: dict[str, str] = field(default_factory=dict)


def is_separator(text: str) -> bool:
    return text == RUNS_OF_TABS or (len(text) == 1 and text.isascii() and text not in '"\r\n')


def is_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return True
