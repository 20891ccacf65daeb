"""Formats cells, thresholds and tables as text, in the user's own units and labels."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rich.cells import cell_len

from adastack.columns import Column

MISSING, OTHER_LEVELS = "missing", "all others"
_DAY = 86_400
_HALF_A_CENT = 0.005
_FEWEST_IN_BULK = 100
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+")


class ShownThreshold(NamedTuple):
    """A threshold as text, and whether a value equal to that text is on the lower side."""

    text: str
    is_inclusive: bool

    @property
    def below(self) -> str:
        return f"{'<=' if self.is_inclusive else '<'} {self.text}"

    @property
    def above(self) -> str:
        return f"{'>' if self.is_inclusive else '>='} {self.text}"


@dataclass(frozen=True)
class ColumnFormatter:
    """Formats the encoded values of one column. With `whole_days`, dates have no time."""

    column: Column
    whole_days: bool = False

    @classmethod
    def of(cls, column: Column, values: NDArray[Any] | None) -> "ColumnFormatter":
        """The formatter for a column whose encoded `values` may be known."""
        is_dated = column.kind == "date" and values is not None
        return cls(column, is_dated and not np.nansum(np.asarray(values) % _DAY))

    def cells(self, values: NDArray[Any]) -> NDArray[np.object_]:
        """Each value as text."""
        is_known, texts = ~np.isnan(values), np.full(len(values), MISSING, object)
        known = values[is_known]
        if self.column.kind == "category":
            codes, positions = np.unique(known.astype(np.intp), return_inverse=True)
            levels = [str(self.column.categories[code]) for code in codes.tolist()]
            texts[is_known] = np.array(levels, object)[positions]
        else:
            texts[is_known] = _dates(known) if self.column.kind == "date" else _decimals(known)
        return texts

    def cut(self, threshold: float) -> ShownThreshold:
        """A split's threshold, rounded for display."""
        if self.column.kind == "number":
            shown = _shorten(threshold)
            return ShownThreshold(_decimal(shown), shown <= threshold)
        if self.whole_days:
            return ShownThreshold(_date(threshold // _DAY * _DAY), True)
        return ShownThreshold(
            _date(threshold // 1 if _is_float32_edge(threshold) else threshold), True
        )

    def between(self, lower: float, upper: float) -> str:
        """The numbers above `lower` and at most `upper`. Either may be infinite."""
        limits = [self.cut(lower).above] if np.isfinite(lower) else []
        limits += [self.cut(upper).below] if np.isfinite(upper) else []
        return " and ".join(limits) or "any value"

    def among(self, codes: Iterable[int]) -> str:
        """The levels that have these codes, as a list in words."""
        return ", ".join(_level(self.column.categories[code]) for code in codes)


def _level(level: object) -> str:
    """A level in a list, quoted if it would read as several, as none or as a missing value."""
    text = str(level)
    is_plain = text and text == text.strip() and text != MISSING and ", " not in text
    return text if is_plain else f'"{text}"'


def _is_float32_edge(threshold: float) -> bool:
    """Whether the threshold lies on the boundary between two float32 values."""
    with np.errstate(over="ignore"):
        return bool(np.float32(threshold) != np.float32(np.nextafter(threshold, np.inf)))


def _shorten(threshold: float) -> float:
    """The shortest decimal that differs from the threshold by no more than rounding error.

    Like scikit-learn's, most thresholds lie between two float32 values, which gives them a tail of
    meaningless digits. Dropping it moves no number of six digits, or of two decimals, across.

    >>> _shorten(29.500000953674316), _shorten(1700000009.5)
    (29.5, 1700000009.5)
    """
    tolerance = 2 * np.spacing(abs(threshold))
    if _is_float32_edge(threshold):
        tolerance = max(tolerance, min(float(np.spacing(np.float32(abs(threshold)))), _HALF_A_CENT))
    roundings = (0.0, *(float(f"{threshold:.{digits}e}") for digits in range(17)))
    return next(short for short in roundings if abs(short - threshold) <= tolerance)


def _decimal(number: Any) -> str:
    if number and not 1e-6 <= abs(number) < 1e16:
        return np.format_float_scientific(number, trim="-")
    return np.format_float_positional(number, trim="-")


def _decimals(numbers: NDArray[Any]) -> Any:
    """`_decimal` of each. At everyday sizes, Polars writes the same digits many times faster."""
    if len(numbers) < _FEWEST_IN_BULK:
        return list(map(_decimal, numbers))
    texts = pl.Series(numbers).cast(pl.String).str.strip_suffix(".0").to_numpy(writable=True)
    sizes = np.abs(numbers)
    unusual = np.flatnonzero((sizes >= 1e12) | ((sizes < 1e-4) & (sizes > 0)))
    texts[unusual] = list(map(_decimal, numbers[unusual]))
    return texts


def _date(seconds: float) -> str:
    return str(_dates(np.array([seconds]))[0])


def _dates(seconds: NDArray[Any]) -> NDArray[np.object_]:
    """Each with the fewest units that it needs."""
    different, positions = np.unique(seconds.astype(np.float64), return_inverse=True)
    written = np.datetime_as_string(np.round(different * 1e6).astype("datetime64[us]"), "auto")
    return np.array([text.replace("T", " ") for text in written.tolist()], object)[positions]


def format_number(number: float, digits: int = 4) -> str:
    """A measured number, to a few digits and with no exponent at everyday sizes.

    >>> format_number(0.97296), format_number(123456.7), format_number(0.5)
    ('0.973', '123,457', '0.5')
    """
    if 10**digits - 0.5 <= abs(number) < 1e12:
        return f"{number:,.0f}"
    return f"{number + 0.0:.{digits}g}"


def format_share(share: float) -> str:
    """A share as a percentage, with the decimals that a small one needs.

    >>> format_share(0.25), format_share(0.00172), format_share(0)
    ('25.0%', '0.17%', '0.0%')
    """
    decimals = min(4, 1 - math.floor(math.log10(100 * share))) if 0 < share < 0.01 else 1
    return f"{share:.{decimals}%}"


def one_line(text: object) -> str:
    """The user's text without control characters, which a terminal obeys and XML forbids."""
    return _CONTROLS.sub(" ", str(text))


def wrap_list(entries: list[str], width: int) -> list[str]:
    """The lines of a list with commas, which are broken only between its entries.

    >>> wrap_list(["New York", "Rio", "San Jose"], 18)
    ['New York, Rio,', 'San Jose']
    """
    lines = entries[:1]
    for entry in entries[1:]:
        if len(lines[-1]) + len(entry) + 2 > width:
            lines[-1:] = f"{lines[-1]},", entry
        else:
            lines[-1] += f", {entry}"
    return lines


def text_table(header: Sequence[object], rows: Iterable[Sequence[object]], n_left: int = 1) -> str:
    """Aligned columns: the first `n_left` to the left, and the others to the right."""
    lines = [[one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def pad(position: int, cell: str) -> str:
        space = " " * (widths[position] - cell_len(cell))
        return cell + space if position < n_left else space + cell

    return "\n".join("  ".join(map(pad, range(len(widths)), line)).rstrip() for line in lines)
