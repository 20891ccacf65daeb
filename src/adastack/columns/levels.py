"""Factorizing a column into distinct values and codes, and choosing the levels to keep."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.columns.cells import Level, nested_cell_error, seconds, to_level

MAX_LEVELS = 255  # of a feature: trees hold a code in one byte
MISSING = -1

_MAX_COUNTED_SPAN = 1 << 16
_MOST_PASSES, _ROWS_PER_PASS = 24, 450  # up to which levels are counted one by one
# A level block costs the time and memory of a column, so a long table gets fewer.
_MAX_BLOCKS, _MAX_BLOCKS_IF_LONG, _MAX_BLOCK_CELLS = 100, 40, 40_000_000
_MIN_LEVEL_ROWS, _MIN_LEVEL_SHARE = 3, 1 / 50_000  # for a level to start a block


class FactorizedColumn(NamedTuple):
    """A factorized column: row `i` is `values[codes[i]]`, or missing where the code is `MISSING`.

    `values` are as the library gave them: some may be unused, or be a spelling of "missing".
    `is_categorical` says that the column has its library's categorical type.
    """

    codes: NDArray[np.integer]
    values: list[Any]
    is_categorical: bool = False

    def counts(self) -> list[int]:
        """Return the number of rows that hold each of `values`."""
        codes, n_values = self.codes, len(self.values)
        if codes.itemsize == 1 and n_values <= min(_MOST_PASSES, len(codes) // _ROWS_PER_PASS):
            # In `bincount`, each increment of a common level waits for the one before.
            return [int(np.count_nonzero(codes == code)) for code in range(n_values)]
        if codes.dtype == np.int8:  # a pandas categorical, whose MISSING is then 255
            return np.bincount(codes.view(np.uint8), minlength=n_values)[:n_values].tolist()
        slots = np.subtract(self.codes, MISSING, dtype=np.intp)
        return np.bincount(slots, minlength=len(self.values) + 1).tolist()[1:]

    def observed_values(self) -> list[Any]:
        """Return the values that some row holds, without the missing ones."""
        pairs = zip(self.values, self.counts(), strict=True)
        return [value for value, count in pairs if count and to_level(value) is not None]

    def map_values(self, numbers: list[Any], dtype: type[np.floating]) -> NDArray[np.floating]:
        """Return each row's number, given one for each of `values`. A missing row gets NaN."""
        return np.array([*numbers, np.nan], dtype=dtype).take(self.codes)


def factorize(column: NDArray[Any] | FactorizedColumn) -> FactorizedColumn:
    """Factorize a column, unless its reader has."""
    return column if isinstance(column, FactorizedColumn) else factorize_array(column)


def factorize_objects(cells: list[Any], *, is_categorical: bool = False) -> FactorizedColumn:
    """Factorize a list of Python objects by hashing."""
    try:
        values = list(dict.fromkeys(cells))
    except TypeError:
        nested = next((cell for cell in cells if not isinstance(cell, Hashable)), ())
        raise nested_cell_error(nested) from None
    code_of = dict(zip(values, range(len(values)), strict=True))
    codes = np.fromiter(map(code_of.__getitem__, cells), dtype=np.intp, count=len(cells))
    return FactorizedColumn(codes, values, is_categorical)


def factorize_array(array: NDArray[Any]) -> FactorizedColumn:
    """Factorize an array of numbers or times."""
    values, codes = unique_inverse(seconds(array) if array.dtype.kind in "mM" else array)
    return FactorizedColumn(codes, to_list(values))


def to_list(values: Any) -> list[Any]:
    """Return `values.tolist()`, but narrow floats keep the type that says how they were rounded."""
    is_narrow = values.dtype.kind == "f" and values.dtype.itemsize < 8
    return list(np.asarray(values)) if is_narrow else values.tolist()


def unique_inverse(array: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.integer]]:
    """Return `np.unique(array, return_inverse=True)`, without sorting small whole numbers."""
    if array.dtype.kind in "biuf" and len(array):
        low, high = float(array.min()), float(array.max())
        if high - low < _MAX_COUNTED_SPAN and abs(low) < 2**31:  # false for NaN and infinity
            whole: Any = array.astype(np.int32 if max(high, -low) < 2**30 else np.intp)
            if array.dtype.kind != "f" or (whole == array).all():
                if low:
                    whole -= int(low)
                present = np.full(int(high - low) + 1, high - low < 2)  # both ends occur
                if len(present) > 2:
                    present[whole.astype(np.intp, copy=False)] = True
                values = (present.nonzero()[0] + int(low)).astype(array.dtype)
                if len(values) == len(present):
                    return values, whole.astype(np.int32, copy=False)
                return values, (present.cumsum(dtype=np.int32) - 1).take(whole)
    return np.unique(array, return_inverse=True)


def count_levels(column: FactorizedColumn) -> dict[Level, int]:
    """Return the number of rows at each level that occurs."""
    n_rows = column.counts()
    if set(map(type, column.values)) == {str}:  # distinct already, and none is missing
        return dict(compress(zip(column.values, n_rows, strict=True), n_rows))
    counts: dict[Level, int] = {}
    for value, count in zip(column.values, n_rows, strict=True):
        if count and (level := to_level(value)) is not None:
            counts[level] = counts.get(level, 0) + count
    return counts


def as_levels(values: Iterable[Any]) -> tuple[Level, ...]:
    """Return the distinct levels among some values, in their order."""
    return tuple(level for level in dict.fromkeys(map(to_level, values)) if level is not None)


def choose_levels(counts: Mapping[Level, int]) -> tuple[Level, ...]:
    """Return the levels that get a code, in the order of their codes."""
    if len(counts) <= MAX_LEVELS:
        return tuple(_by_value(counts))
    return tuple(_by_value(_repeated_by_count(counts)[:MAX_LEVELS]))


def choose_level_blocks(counts: Sequence[Mapping[Level, int]]) -> list[tuple[int, list[Level]]]:
    """Return the levels that follow those of `choose_levels`, in blocks of up to `MAX_LEVELS`.

    `counts` has an entry for each column, and each block comes with its column's position. Only a
    level with enough rows to learn from starts a block, but any that repeats may fill one up, as
    that costs nothing. Past the limit on blocks, those with the most rows are kept.
    """
    blocks, n_rows = [], 1
    for position, own in enumerate(counts):
        if len(own) > MAX_LEVELS:
            levels, n_values = _repeated_by_count(own), sum(own.values())
            least, n_rows = max(_MIN_LEVEL_ROWS, _MIN_LEVEL_SHARE * n_values), max(n_rows, n_values)
            for start in range(MAX_LEVELS, len(levels), MAX_LEVELS):
                block = levels[start : start + MAX_LEVELS]
                if own[block[0]] >= least:
                    blocks.append((-sum(map(own.__getitem__, block)), start, position, block))
    limit = min(_MAX_BLOCKS, max(_MAX_BLOCKS_IF_LONG, _MAX_BLOCK_CELLS // n_rows))
    kept = sorted(blocks)[:limit]
    kept.sort(key=lambda block: block[2])  # stable, so that a column's blocks stay in order
    return [(position, _by_value(block)) for _, _, position, block in kept]


def _repeated_by_count(counts: Mapping[Level, int]) -> list[Level]:
    """The levels that have more than one row, the most frequent first and ties by value."""
    levels = _by_value([level for level, count in counts.items() if count > 1])
    return sorted(levels, key=counts.__getitem__, reverse=True)


def _by_value(levels: Collection[Level]) -> list[Level]:
    """Sort levels, numbers before text."""
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=lambda level: (isinstance(level, str), level))
