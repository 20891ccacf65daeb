"""Feature crosses: the combinations of the levels of some columns, each with a code."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.columns.cells import Level
from adastack.columns.levels import FactorizedColumn
from adastack.columns.matching import UNKNOWN, LevelIndex, shared_index

MAX_KEYS = 2**62


@dataclass(frozen=True, eq=False)
class ColumnLevels:
    """All the levels of the column at position `source`. Its crosses share them."""

    source: int
    levels: tuple[Level, ...]

    @cached_property
    def index(self) -> LevelIndex:
        return shared_index(self.levels)

    def read(self, column: FactorizedColumn) -> NDArray[np.int64]:
        """Return each row's position in `levels`, or `MISSING`, or `UNKNOWN`."""
        return self.index.codes(column)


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

    def find_one(self, cells: Sequence[Any]) -> int:
        """`find` for one row, given its cells of all the table's columns."""
        key = 0
        for column in self.columns:
            key = key * radix(column) + column.index.position(cells[column.source]) - UNKNOWN
        position = self.keys.searchsorted(key)
        is_known = position < len(self.keys) and self.keys.item(position) == key
        return int(position) if is_known else len(self.keys)


def cross_keys(
    columns: Sequence[ColumnLevels], codes: Sequence[NDArray[np.integer]]
) -> NDArray[np.int64]:
    """Return a number for each row's combination, in which each column's code is one digit.

    Examples
    --------
    >>> from adastack.columns.levels import MISSING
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
