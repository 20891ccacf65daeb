"""Derived features: date parts, target encodings and level blocks, each from one input column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adastack.columns.cells import Level
from adastack.columns.levels import factorize
from adastack.columns.matching import LevelIndex
from adastack.columns.readers import Values

_HOUR, _DAY = 3_600, 86_400


class Cycle(NamedTuple):
    """A date's part is `values[floor(seconds / step) mod len(values)]`."""

    step: int
    values: NDArray[np.float32]


def _cycles() -> dict[str, Cycle]:
    # The calendar repeats every four years from 1901 to 2099, and slips a day a century beyond.
    days = np.arange("1970", "1974", dtype="datetime64[D]")
    months = days.astype("datetime64[M]")
    parts = {
        "hour": (_HOUR, np.arange(24)),
        "weekday": (_DAY, (np.arange(7) + 3) % 7 + 1),  # Monday is 1
        "day": (_DAY, (days - months).astype(int) + 1),
        "month": (_DAY, months.astype(int) % 12 + 1),
    }
    return {name: Cycle(step, values.astype(np.float32)) for name, (step, values) in parts.items()}


CYCLES = _cycles()


@dataclass(frozen=True)
class DatePart:
    """The "hour", "weekday", "day" or "month", in UTC, of the date column at position `source`.

    Examples
    --------
    >>> DatePart(0, "weekday").compute(np.array([0.0, np.nan])).tolist()  # 1970 began on a Thursday
    [4.0, nan]
    """

    source: int
    label: str

    def compute(self, seconds: NDArray[Any]) -> NDArray[np.float32]:
        step, values = CYCLES[self.label]
        is_known = np.isfinite(seconds)
        places = np.floor(np.where(is_known, seconds, 0.0) / step) % len(values)
        return np.where(is_known, values[places.astype(np.intp)], np.float32(np.nan))


@dataclass(frozen=True, eq=False)
class TargetEncoding:
    """Target encoding: a fitted number for each level of the column at position `source`.

    There may be any number of `levels`. A new level gets 0, and a missing value stays missing.

    Examples
    --------
    >>> encoding = TargetEncoding(0, "target", ("a", "b"), np.array([-0.5, 0.5], np.float32))
    >>> from adastack.columns.levels import Coded
    >>> encoding.compute(Coded(np.array([0, 1, -1]), ["b", "new"])).tolist()
    [0.5, 0.0, nan]
    """

    source: int
    label: str
    levels: tuple[Level, ...]
    encodings: NDArray[np.float32]

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(self.levels)

    @cached_property
    def _encoding_at(self) -> list[float]:
        return [*self.encodings.tolist(), 0.0, np.nan]  # UNKNOWN and MISSING count from the end

    def compute(self, values: Values) -> NDArray[Any]:
        column = factorize(values)
        encodings = [self._encoding_at[at] for at in self._index.positions(column)]
        return column.map_values(encodings, np.float32)


@dataclass(frozen=True)
class LevelBlock:
    """The levels `categories[start:stop]` of the column at position `source`, as a feature.

    A feature has at most 255 levels, so a column with more is spread over several. In each, the
    codes start at 0 and a row of any other level is missing.

    Examples
    --------
    >>> block, codes = LevelBlock(0, 255, 300), np.array([7.0, 255.0, 299.0, 300.0])
    >>> block.recode(codes)
    >>> block.label, codes.tolist()
    ('levels 256 to 300', [nan, 0.0, 44.0, nan])
    """

    source: int
    start: int
    stop: int

    @property
    def label(self) -> str:
        return f"levels {self.start + 1} to {self.stop}"

    def recode(self, codes: NDArray[np.floating]) -> None:
        """Turn positions among all the column's levels into this block's codes, in place."""
        np.putmask(codes, (codes < self.start) | (codes >= self.stop), np.nan)
        codes -= self.start


Derived: TypeAlias = DatePart | TargetEncoding | LevelBlock
