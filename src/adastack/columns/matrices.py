"""Passes over all the cells of a table, shared among threads when it is large.

On one thread they would take as long as all the others need to predict with shallow trees.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ThreadPool
from adastack._utils.threads import thread_count
from adastack.columns.table import Matrix

T = TypeVar("T")

_CELLS_PER_THREAD = 1 << 20  # fewer would not repay starting it
_SCAN_CELLS = 1 << 17  # few enough that the scan's temporary stays in the cache
_NO_POOL = nullcontext()


def pool_for(n_cells: int, n_jobs: int | None) -> AbstractContextManager[ThreadPool | None]:
    """A block with as many threads as a pass over so many cells can use, if that is several."""
    most = n_cells // _CELLS_PER_THREAD
    count = min(most, thread_count(n_jobs)) if most > 1 else 1
    return ThreadPool(count) if count > 1 else _NO_POOL


def map_columns(
    function: Callable[..., T], *arguments: Sequence[Any], pool: ThreadPool | None
) -> list[T]:
    """Return `list(map(function, *arguments))`. Of several errors, the first is raised."""
    if pool is None:
        return list(map(function, *arguments))

    def part(start: int, stop: int) -> list[T]:
        return list(map(function, *(each[start:stop] for each in arguments)))

    return list(chain.from_iterable(pool.split(part, len(arguments[0]))))


def stack_rows(rows: Sequence[NDArray[Any]], dtype: type, pool: ThreadPool | None) -> NDArray[Any]:
    """Return `np.array(rows, dtype)`."""
    if pool is None:
        return np.array(rows, dtype)
    stacked: NDArray[Any] = np.empty((len(rows), len(rows[0])), dtype)
    map_columns(stacked.__setitem__, range(len(rows)), rows, pool=pool)
    return stacked


def infinite_column(matrix: Matrix, pool: ThreadPool | None = None) -> int | None:
    """Return the position of the first column that has an infinite cell, if any has."""
    if not isinstance(matrix, np.ndarray):
        if not _any_infinite(matrix.data):
            return None
        cells = matrix.tocoo()
        return int(cells.col[np.isinf(cells.data)].min())
    lines = matrix.T if matrix.flags.f_contiguous else matrix
    if pool is None:
        is_found = _any_infinite(lines)
    else:
        is_found = any(pool.split(lambda start, stop: _any_infinite(lines[start:stop]), len(lines)))
    if not is_found:
        return None
    return next(at for at, column in enumerate(matrix.T) if _any_infinite(column))


def _any_infinite(array: NDArray[np.floating]) -> bool:
    if array.size <= _SCAN_CELLS:
        return bool(np.count_nonzero(np.isinf(array)))
    step = _SCAN_CELLS * len(array) // array.size
    blocks = (array[at : at + step] for at in range(0, len(array), step)) if step else array
    return any(map(_any_infinite, blocks))
