"""How the kernels read the caller's matrix: in place, by address, a block of rows at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import inlined
from adastack._jit.simd import peek
from adastack.model.ensemble import MISSING_CODE

BLOCK = 512

# The address of row 0, the bytes from row to row and from column to column, and a cell's bytes.
# An array argument would compile each kernel anew for each dtype, layout and read-only flag.
Rows = tuple[int, int, int, int]

# A route adds an ensemble's values for the rows from `start` to `stop` to `totals[:, start:stop]`.
Route = Callable[[Rows, int, int, NDArray[np.float64]], None]


def locate(X: NDArray[Any]) -> Rows:
    """Describe a float32 or float64 matrix, which the caller keeps alive meanwhile."""
    row_stride, column_stride = X.strides
    return X.ctypes.data, row_stride, column_stride, X.itemsize


@inlined
def read(rows: Rows, row: int, column: int) -> Any:
    """One cell, as a float64."""
    address = rows[0] + row * rows[1] + column * rows[2]
    if rows[3] == 8:
        return peek(address, np.float64, 0)
    return np.float64(peek(address, np.float32, 0))


@inlined
def read_column(
    rows: Rows, first: int, n_rows: int, column: int, values: NDArray[np.float64]
) -> None:
    """Copy part of a column. One that is contiguous, as a frame's is, is read by whole vectors."""
    address = rows[0] + first * rows[1] + column * rows[2]
    if rows[1] != rows[3]:
        for row in range(n_rows):
            values[row] = read(rows, first + row, column)
    elif rows[3] == 8:
        for row in range(n_rows):
            values[row] = peek(address, np.float64, row)
    else:
        for row in range(n_rows):
            values[row] = peek(address, np.float32, row)


@inlined
def category_code(x: float) -> Any:
    """The code that a cell stands for. Anything but a code counts as missing."""
    return np.uint32(x if (x >= 0) & (x < MISSING_CODE) else MISSING_CODE)
