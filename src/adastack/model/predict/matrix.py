"""How the kernels read the caller's matrix: in place, by address, a block of rows at a time.

Throughout this package, a block is the `n_rows` rows from row `first` on, at most `BLOCK` of them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import inlined
from adastack._jit.shuffles import plain_loop, prefetch_address
from adastack._jit.simd import peek
from adastack.model.ensemble import MISSING_CODE

BLOCK = 1024

# A matrix as (address, row stride, feature stride, item size), the last three in bytes.
# An array argument would compile each kernel anew for each dtype, layout and read-only flag.
MatrixView = tuple[int, int, int, int]

# `evaluator(matrix, start, stop, raw)` adds the leaf values of the rows from `start` to `stop` to
# `raw[:, start:stop]`. The raw predictions `raw` have shape (outputs, rows).
Evaluator = Callable[[MatrixView, int, int, NDArray[np.float64]], None]


def view_of(X: NDArray[Any]) -> MatrixView:
    """Describe a float32 or float64 matrix. The view holds no reference: keep `X` alive."""
    row_stride, feature_stride = X.strides
    return X.ctypes.data, row_stride, feature_stride, X.itemsize


@inlined
def rows_at_once(matrix: MatrixView) -> int:
    """The rows to read of one feature before the next.

    Where features share cache lines, as in C order, those lines should fit the CPU's first cache.
    """
    return BLOCK if matrix[1] == matrix[3] else BLOCK // 2


@inlined
def read_cell(matrix: MatrixView, row: int, feature: int) -> Any:
    """One cell, as a float64."""
    address = matrix[0] + row * matrix[1] + feature * matrix[2]
    if matrix[3] == 8:
        return peek(address, np.float64, 0)
    return np.float64(peek(address, np.float32, 0))


@inlined
def read_feature(
    matrix: MatrixView, first: int, n_rows: int, feature: int, values: NDArray[np.float64]
) -> None:
    """Copy one feature of a block into `values[:n_rows]`.

    A contiguous column, as a frame's is, gets loops of its own, which the compiler vectorizes.
    """
    address = matrix[0] + first * matrix[1] + feature * matrix[2]
    if matrix[1] != matrix[3]:
        # Unrolled by hand, or the compiler would use gather instructions, which are slower.
        for row in range(0, n_rows - 3, 4):
            plain_loop()
            for step in range(4):
                values[np.uint64(row + step)] = read_cell(matrix, first + row + step, feature)
        for row in range(n_rows & -4, n_rows):
            plain_loop()
            values[np.uint64(row)] = read_cell(matrix, first + row, feature)
    elif matrix[3] == 8:
        for row in range(n_rows):
            values[row] = peek(address, np.float64, row)
    else:
        for row in range(n_rows):
            values[row] = peek(address, np.float32, row)


@inlined
def prefetch_rows(matrix: MatrixView, first: int, n_rows: int, feature: int) -> None:
    """Start fetching a few rows of a feature, if it is contiguous. They need not exist."""
    if matrix[1] == matrix[3]:
        address = matrix[0] + first * matrix[1] + feature * matrix[2]
        for row in range(0, n_rows, 8):
            plain_loop()
            prefetch_address(address + row * matrix[1])


@inlined
def category_code(x: float) -> Any:
    """The category code in a cell. Any value that is no code gives `MISSING_CODE`."""
    return np.uint32(x if (x >= 0) & (x < MISSING_CODE) else MISSING_CODE)
