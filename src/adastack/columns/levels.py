"""Columns as distinct values and codes, and the choice of the levels that a model keeps."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.columns.cells import Level, nested_cell_error, plain, seconds

MAX_LEVELS = 255
MISSING = -1

_MAX_COUNTED_SPAN = 1 << 16


class Coded(NamedTuple):
    """A column whose row `i` is `values[codes[i]]`, or missing where the code is `MISSING`.

    `values` are as the library gave them: some may be unused, or be a spelling of "missing".
    `declared` says that the column's type is text or categorical, whatever it holds.
    """

    codes: NDArray[np.integer]
    values: list[Any]
    declared: bool = False

    def counts(self) -> list[int]:
        """Return the number of rows that hold each of `values`."""
        slots = np.subtract(self.codes, MISSING, dtype=np.intp)
        return np.bincount(slots, minlength=len(self.values) + 1).tolist()[1:]

    def used(self) -> list[Any]:
        """Return the values that some row holds, without the missing ones."""
        pairs = zip(self.values, self.counts(), strict=True)
        return [value for value, count in pairs if count and plain(value) is not None]

    def spread(self, numbers: list[Any], dtype: type[np.floating]) -> NDArray[np.floating]:
        """Return for each row the entry of `numbers` that stands for its value, or NaN."""
        return np.array([*numbers, np.nan], dtype=dtype).take(self.codes)


def code_objects(cells: list[Any], *, declared: bool = False) -> Coded:
    """Code a list of Python objects by hashing."""
    try:
        values = list(dict.fromkeys(cells))
    except TypeError:
        nested = next((cell for cell in cells if not isinstance(cell, Hashable)), ())
        raise nested_cell_error(nested) from None
    code_of = dict(zip(values, range(len(values)), strict=True))
    codes = np.fromiter(map(code_of.__getitem__, cells), dtype=np.intp, count=len(cells))
    return Coded(codes, values, declared)


def code_array(array: NDArray[Any]) -> Coded:
    """Code an array of numbers or times."""
    values, codes = unique_inverse(seconds(array) if array.dtype.kind in "mM" else array)
    return Coded(codes, values.tolist())


def unique_inverse(array: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.integer]]:
    """Return `np.unique(array, return_inverse=True)`, without sorting small whole numbers."""
    if array.dtype.kind in "biuf" and len(array):
        low, high = float(array.min()), float(array.max())
        if high - low < _MAX_COUNTED_SPAN and abs(low) < 2**31:  # false for NaN and infinity
            whole = array.astype(np.intp)
            if array.dtype.kind != "f" or (whole == array).all():
                whole -= int(low)
                present = np.bincount(whole) > 0
                values = (present.nonzero()[0] + int(low)).astype(array.dtype)
                return values, (present.cumsum(dtype=np.int32) - 1).take(whole)
    return np.unique(array, return_inverse=True)


def count_levels(column: Coded) -> dict[Level, int]:
    """Return the number of rows at each level that occurs."""
    counts: dict[Level, int] = {}
    for value, count in zip(column.values, column.counts(), strict=True):
        if count and (level := plain(value)) is not None:
            counts[level] = counts.get(level, 0) + count
    return counts


def choose_levels(counts: Mapping[Level, int]) -> tuple[Level, ...]:
    """Return the levels that get a code, in the order of their codes."""
    if len(counts) <= MAX_LEVELS:
        return tuple(_by_value(counts))
    repeated = _by_value(level for level, count in counts.items() if count > 1)
    repeated.sort(key=counts.__getitem__, reverse=True)  # stable, so that ties go by value
    return tuple(_by_value(repeated[:MAX_LEVELS]))


def _by_value(levels: Iterable[Level]) -> list[Level]:
    return sorted(levels, key=lambda level: (isinstance(level, str), level))
