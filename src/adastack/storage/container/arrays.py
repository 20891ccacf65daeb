"""NumPy arrays as bytes that compress well, with nothing lost.

Two techniques from columnar formats help deflate. *Byte shuffling* writes the first bytes of all
the numbers, then their second bytes and so on, which gathers the exponents and the high zeros.
*Dictionary encoding* writes an array with few distinct values as those values and a code for each.
"""

import io
import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.storage.container.archive import SizeBudget
from adastack.storage.errors import require

PLAIN_KINDS = "biufcmMSU"
_TEXT_KINDS = "SU"
_FEWEST_TO_ENCODE = 256
_LEAST_REPEATS = 4  # of the average value, for a dictionary to pay
_MOST_CODES = 1 << 16
_LONGEST_AXIS = 2**32
_NPY_PREFIX = 12  # bytes of magic and length. The header's text follows, up to a newline.


class ArrayWriter:
    """Collects the bytes of arrays, one after another."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, array: NDArray[Any]) -> dict[str, Any]:
        """Append an array, and return the header that `ArrayReader.read` needs."""
        header: dict[str, Any] = {"dtype": array.dtype.str, "shape": list(array.shape)}
        if np.isfortran(array):  # matrix products round differently in the other order
            header["order"] = "F"
        flat = array.ravel(header.get("order", "C"))
        if (encoded := _dictionary_encoded(flat)) is None:
            self._append(flat)
        else:
            header["dictionary"] = len(encoded[0])
            self._append(encoded[0])
            self._append(encoded[1])
        return header

    def _append(self, flat: NDArray[Any]) -> None:
        if flat.dtype.kind not in _TEXT_KINDS:
            flat = flat.view(np.uint8).reshape(-1, flat.itemsize).T
        self.chunks.append(flat.tobytes())


class ArrayReader:
    """Reads arrays in the order in which they were written, so no two can overlap."""

    def __init__(self, content: bytes, budget: SizeBudget) -> None:
        self._rest = np.frombuffer(content, np.uint8)
        self._budget = budget

    def read(
        self, dtype: str, shape: list[int], order: Any = "C", dictionary: int | None = None
    ) -> NDArray[Any]:
        require(isinstance(dtype, str) and order in ("C", "F"), "an array is malformed")
        item = np.dtype(dtype)
        require(item.kind in PLAIN_KINDS and item.itemsize, "an array has an unknown type")
        size = _size_of(shape)
        if dictionary is None:
            flat = self._take(item, size)
        else:
            self._budget.spend(size * item.itemsize)
            flat = self._take(item, dictionary).take(self._take(_code_type(dictionary), size))
        return _native(flat.reshape(shape, order=order))

    def _take(self, dtype: np.dtype[Any], size: int) -> NDArray[Any]:
        n_bytes = size * dtype.itemsize
        require(0 <= n_bytes <= len(self._rest), "an array is larger than its entry")
        chunk, self._rest = self._rest[:n_bytes], self._rest[n_bytes:]
        flat = np.empty(size, dtype)
        target = flat.view(np.uint8)
        if dtype.kind in _TEXT_KINDS:
            target[:] = chunk
        else:
            for position, plane in enumerate(chunk.reshape(dtype.itemsize, size)):
                target[position :: dtype.itemsize] = plane
        return flat


def npy_header(content: bytes) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """Return the type and shape in a `.npy` file, having checked that it holds so many items."""
    shape, _, dtype = _parse_header(content[: content.index(b"\n", _NPY_PREFIX) + 1])
    require(not dtype.hasobject, "an array holds pickled objects")
    n_bytes = _size_of(shape) * max(1, dtype.itemsize)
    require(n_bytes <= len(content), "an array is larger than its entry")
    return dtype, shape


@lru_cache(maxsize=256)  # parsing is slow, and a forest repeats its headers
def _parse_header(header: bytes) -> tuple[Any, ...]:
    file = io.BytesIO(header)
    is_first = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
    return read(file)


def read_npy(content: bytes) -> NDArray[Any]:
    npy_header(content)
    return _native(np.lib.format.read_array(io.BytesIO(content), allow_pickle=False))


def _size_of(shape: Any) -> int:
    require(
        all(type(length) is int and 0 <= length < _LONGEST_AXIS for length in shape),
        "an array's shape is malformed",
    )
    return math.prod(shape)


def _native(array: NDArray[Any]) -> NDArray[Any]:
    """The array as kernels expect it: in this machine's byte order, and with booleans of 0 or 1."""
    if array.dtype == bool:
        return array.view(np.uint8).astype(bool)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _code_type(n_values: int) -> np.dtype[Any]:
    return np.dtype("u1" if n_values <= 256 else "<u2")


def _dictionary_encoded(flat: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]] | None:
    if flat.dtype.kind not in "iuf" or flat.itemsize not in (4, 8) or len(flat) < _FEWEST_TO_ENCODE:
        return None
    bits = flat.view(f"u{flat.itemsize}")  # so that NaN equals itself, and -0.0 is not 0.0
    ordered = np.sort(bits)
    values = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if len(values) > min(_MOST_CODES, len(flat) // _LEAST_REPEATS):
        return None
    return values.view(flat.dtype), values.searchsorted(bits).astype(_code_type(len(values)))
