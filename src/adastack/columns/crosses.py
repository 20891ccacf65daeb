"""Feature crosses: the combinations of the levels of some columns, each with a code."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from adastack.columns.cells import Level
from adastack.columns.levels import MISSING, FactorizedColumn
from adastack.columns.matching import UNKNOWN, LevelIndex

MAX_KEYS = 2**62


@dataclass(frozen=True, eq=False)
class ColumnLevels:
    """All the levels of the column at position `source`. Its crosses share them."""

    source: int
    levels: tuple[Level, ...]

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(self.levels)

    def read(self, column: FactorizedColumn) -> NDArray[np.int64]:
        """Return each row's position in `levels`, or `MISSING`, or `UNKNOWN`."""
        return np.array([*self._index.positions(column), MISSING], np.int64).take(column.codes)


@dataclass(frozen=True, eq=False)
class Cross:
    """The combinations of some columns' levels that occurred in fit. Missing counts as a level.

    Attributes
    ----------
    columns : one or more.
    keys : the combinations as `cross_keys` numbers them, ascending.
    """

    columns: tuple[ColumnLevels, ...]
    keys: NDArray[np.int64]

    def find(self, codes: Sequence[NDArray[np.int64]]) -> NDArray[np.intp]:
        """Return each row's position in `keys`, or `len(keys)` for a new combination."""
        keys = cross_keys(self.columns, codes)
        positions = self.keys.searchsorted(keys)
        positions[self.keys.take(positions, mode="clip") != keys] = len(self.keys)
        return positions


def cross_keys(
    columns: Sequence[ColumnLevels], codes: Sequence[NDArray[np.integer]]
) -> NDArray[np.int64]:
    """Return a number for each row's combination, in which each column's code is one digit.

    Examples
    --------
    >>> columns = [ColumnLevels(0, ("a", "b")), ColumnLevels(1, (7,))]
    >>> cross_keys(columns, np.array([[0, 1, MISSING], [0, 0, UNKNOWN]])).tolist()
    [8, 11, 3]
    """
    keys = np.zeros(len(codes[0]), np.int64)
    for column, digits in zip(columns, codes, strict=True):
        keys = keys * radix(column) + (digits - UNKNOWN)
    return keys


def radix(column: ColumnLevels) -> int:
    """The number of a column's codes, with those for a new level and a missing value."""
    return len(column.levels) - UNKNOWN
