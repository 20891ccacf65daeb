"""Matching a column's values to the levels seen in fit, also when their type has changed.

A file that is read again often comes back in other types: 1 for "1", float32 for float64. Such a
value must not pass for a new level, so it is matched, or refused if it could be several levels.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import repeat
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from adastack.columns.cells import Level, parse_level, to_level
from adastack.columns.levels import MISSING, FactorizedColumn

UNKNOWN = -2

_EXACT_TYPES = (str, int, bool)
_FLOAT16_WHOLE_LIMIT = 2**11  # every float type holds the integers up to this
_FLOAT32_WHOLE_LIMIT = 2**24
_ROUNDING_EVIDENCE_BITS = 20  # odds of a million to one
_MAX_BITS_PER_LEVEL = 7  # so that a round number or two, such as 2^60, prove nothing


class LevelIndex:
    """Finds values among some levels.

    Attributes
    ----------
    kinds : True if some levels are text, and False if some are numbers.

    Examples
    --------
    >>> column = FactorizedColumn(np.arange(4), ["X", 2.0, "new", None])
    >>> LevelIndex(("1", "2", "X")).positions(column)
    [2, 1, -2, -1]
    """

    def __init__(self, levels: Sequence[Level]) -> None:
        self._levels = levels
        self._position_of: dict[Level, int] = dict(zip(levels, range(len(levels)), strict=True))
        self.kinds = {kind is str for kind in set(map(type, levels))}
        self._rounded: dict[type, dict[float, list[int]]] = {}

    def positions(self, column: FactorizedColumn) -> list[int]:
        """Return the position of each of `column.values`, or `MISSING`, or `UNKNOWN` if new."""
        exact = self._position_of
        if False not in self.kinds and set(map(type, column.values)) == {str}:
            return list(map(exact.get, column.values, repeat(UNKNOWN)))
        positions = [
            exact[value] if type(value) in _EXACT_TYPES and value in exact else self._find(value)
            for value in column.values
        ]
        if None in positions:
            for value, position, count in zip(
                column.values, positions, column.counts(), strict=True
            ):
                if position is None and count:
                    raise ValueError(self._ambiguity(value))
        return [UNKNOWN if position is None else position for position in positions]

    def codes(self, column: FactorizedColumn) -> NDArray[np.int64]:
        """Return the `positions` of each row's value."""
        return np.array([*self.positions(column), MISSING], np.int64).take(column.codes)

    def position(self, cell: Any) -> int:
        """`positions` for one cell. It raises a TypeError for those that need their column."""
        if type(cell) in _EXACT_TYPES and (position := self._position_of.get(cell)) is not None:
            return position
        # Out of its column, a float no longer shows whether a narrow type has rounded it.
        is_plain = type(cell) is float and cell.is_integer() and abs(cell) < _FLOAT32_WHOLE_LIMIT
        is_plain = is_plain or isinstance(cell, str | int | np.integer) or to_level(cell) is None
        if not is_plain or (position := self._find(cell)) is None:
            raise TypeError(f"Only a whole column can be checked for the level {cell!r}.")
        return position

    def _find(self, value: Any) -> int | None:
        """Return a value's position, or None if a change of type has made it ambiguous."""
        level = to_level(value)
        if level is None:
            return MISSING
        if self._levels_rounded_to(value, level):
            return None
        if level in self._position_of:
            return self._position_of[level]
        candidates = self._candidates(value, level)
        return None if len(candidates) > 1 else candidates[0] if candidates else UNKNOWN

    def _ambiguity(self, value: Any) -> str:
        level: Any = to_level(value)
        candidates = self._levels_rounded_to(value, level) or self._candidates(value, level)
        listed = " or ".join(repr(self._levels[at]) for at in candidates[:2])
        return (
            f"The {type(value).__name__} {value} may be the category {listed}, changed by its "
            "type. Give the column the type that it had in fit."
        )

    def _levels_rounded_to(self, value: Any, level: Level) -> list[int]:
        """Return the integer levels that are too large for the float `value` to tell apart."""
        is_large = isinstance(level, int) and abs(level) >= _FLOAT16_WHOLE_LIMIT
        if is_large and isinstance(value, float | np.floating):
            return self._changed_by(type(value)).get(level, [])  # type: ignore[arg-type]
        return []

    def _candidates(self, value: Any, level: Level) -> list[int]:
        """Return the levels that are the same number as a value that equals none of them."""
        if isinstance(level, str):
            number = parse_level(level) if False in self.kinds else None
            # Two texts are two levels, as "7" and "007" are.
            return [self._position_of[number]] if number in self._position_of else []
        if level in self._by_number:
            return self._by_number[level]
        if isinstance(level, float):
            narrow = np.float16 if isinstance(value, np.float16) else np.float32
            widened = self._by_number.get(_round(level, np.float32), [])
            return self._changed_by(narrow).get(level, widened)
        rounded_in_fit = self._float_type_in_fit
        return self._by_number.get(_round(level, rounded_in_fit), []) if rounded_in_fit else []

    @cached_property
    def _by_number(self) -> dict[float, list[int]]:
        """The positions of the levels that are each number, or spell it."""
        positions = defaultdict(list)
        for position, level in enumerate(self._levels):
            number = parse_level(level) if isinstance(level, str) else level
            if number is not None:
                positions[number].append(position)
        return dict(positions)

    def _changed_by(self, float_type: type) -> dict[float, list[int]]:
        """The positions of the levels that a float type cannot hold, by what it rounds them to."""
        if float_type not in self._rounded:
            changed: dict[float, list[int]] = defaultdict(list)
            for number, positions in self._by_number.items():
                if (rounded := _round(number, float_type)) != number:
                    changed[rounded] += positions
            self._rounded[float_type] = dict(changed)
        return self._rounded[float_type]

    @cached_property
    def _float_type_in_fit(self) -> type | None:
        """The float type that had rounded large integers in fit, if the levels show one.

        Where floats lie 2^k apart, an exact integer is one of them with a chance of 2^-k.
        """
        for float_type in (np.float32, np.float64):
            if not self._changed_by(float_type):
                precision = np.finfo(float_type).nmant + 1
                bits = (max(math.frexp(number)[1] - precision, 0) for number in self._by_number)
                if sum(min(each, _MAX_BITS_PER_LEVEL) for each in bits) >= _ROUNDING_EVIDENCE_BITS:
                    return float_type
        return None


_indexes: WeakValueDictionary[tuple[Level, ...], LevelIndex] = WeakValueDictionary()


def shared_index(levels: tuple[Level, ...]) -> LevelIndex:
    """Return one index for equal levels, so that a column's features can share a look-up."""
    if (index := _indexes.get(levels)) is None:
        index = _indexes[levels] = LevelIndex(levels)
    return index


def _round(number: float, float_type: type) -> float:
    """Return the nearest number of a float type, or infinity beyond its range."""
    is_in_range = abs(number) <= float(np.finfo(float_type).max)
    return float(float_type(number)) if is_in_range else math.inf
