"""Small helpers for laying out the arrays that kernels work on."""

from ctypes import addressof, c_char
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_CACHE_LINE = 64


def aligned_zeros(n_rows: int, n_columns: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, since a vector that straddles two costs double."""
    size = n_rows * n_columns * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    address = addressof(c_char.from_buffer(memory.data))  # `memory.ctypes` is far slower
    return np.ndarray((n_rows, n_columns), dtype, memory, -address % _CACHE_LINE)


def starts_of(sizes: NDArray[Any]) -> NDArray[Any]:
    """Where each of several runs begins, when they are laid end to end."""
    return sizes.cumsum() - sizes
