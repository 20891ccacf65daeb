"""NumPy arrays as bytes that compress well, with nothing lost.

Two techniques from columnar formats help deflate. *Byte shuffling* writes the first bytes of all
the numbers, then their second bytes and so on, which gathers the exponents and the high zeros.
*Dictionary encoding* writes an array with few distinct values as those values and a code for each.
The low bytes of floats are as good as random. Inflating them would take most of the time to load
and save no space, so they are kept apart and *stored* as they are.
"""

import io
import math
import zlib
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.storage.container.archive import SizeBudget
from adastack.storage.errors import require

PLAIN_KINDS = "biufcmMSU"
_TEXT_KINDS = "SU"
_FEWEST_TO_ENCODE = 256
_SAMPLE_BYTES = 2048  # the fewest worth storing, and how many are tried with deflate
_STORED_RATIO = 0.9
_LEAST_REPEATS = 4  # of the average value, for a dictionary to pay
_MOST_CODES = 1 << 16
_LONGEST_AXIS = 2**32
_NPY_PREFIX = 12  # bytes of magic and length. The header's text follows, up to a newline.


class ArrayWriter:
    """Collects the bytes of arrays, one after another."""

    def __init__(self, may_store: bool = False) -> None:
        self.chunks: list[bytes] = []
        self.stored: list[bytes] = []
        self._may_store = may_store

    def write(self, array: NDArray[Any]) -> dict[str, Any]:
        """Append an array, and return the header that `ArrayReader.read` needs."""
        header: dict[str, Any] = {"dtype": array.dtype.str, "shape": list(array.shape)}
        if np.isfortran(array):  # matrix products round differently in the other order
            header["order"] = "F"
        flat = array.ravel(header.get("order", "C"))
        if (encoded := _dictionary_encoded(flat)) is None:
            if stored := self._append(flat, self._may_store and flat.dtype.kind == "f"):
                header["stored"] = stored
        else:
            header["dictionary"] = len(encoded[0])
            self._append(encoded[0])
            self._append(encoded[1])
        return header

    def _append(self, flat: NDArray[Any], may_store: bool = False) -> int:
        """Return how many of each item's first bytes were stored."""
        n_stored = 0
        if flat.dtype.kind not in _TEXT_KINDS:
            flat = flat.view(np.uint8).reshape(-1, flat.itemsize).T
            while may_store and n_stored < len(flat) and _is_incompressible(flat[n_stored]):
                n_stored += 1
        self.stored.append(flat[:n_stored].tobytes())
        self.chunks.append(flat[n_stored:].tobytes())
        return n_stored


def _is_incompressible(plane: NDArray[np.uint8]) -> bool:
    sample = plane[len(plane) // 2 :][:_SAMPLE_BYTES].tobytes()
    return len(zlib.compress(sample, 1)) > _STORED_RATIO * _SAMPLE_BYTES


class ArrayReader:
    """Reads arrays in the order in which they were written, so no two can overlap."""

    def __init__(self, content: bytes, budget: SizeBudget, stored: bytes = b"") -> None:
        self._rest = [np.frombuffer(each, np.uint8) for each in (content, stored)]
        self._budget = budget

    def read(
        self,
        dtype: str,
        shape: list[int],
        order: Any = "C",
        dictionary: int | None = None,
        stored: int = 0,
    ) -> NDArray[Any]:
        require(isinstance(dtype, str) and order in ("C", "F"), "an array is malformed")
        item = np.dtype(dtype)
        require(item.kind in PLAIN_KINDS and item.itemsize, "an array has an unknown type")
        size = _size_of(shape)
        if dictionary is None:
            require(type(stored) is int and 0 <= stored <= item.itemsize, "an array is malformed")
            flat = self._take(item, size, stored)
        else:
            self._budget.spend(size * item.itemsize)
            flat = self._take(item, dictionary).take(self._take(_code_type(dictionary), size))
        return _native(flat.reshape(shape, order=order))

    def _take(self, dtype: np.dtype[Any], size: int, n_stored: int = 0) -> NDArray[Any]:
        if dtype.kind in _TEXT_KINDS:
            return self._planes(0, dtype.itemsize, size).ravel().copy().view(dtype)
        planes = *self._planes(1, n_stored, size), *self._planes(0, dtype.itemsize - n_stored, size)
        flat = np.empty(size, dtype)
        for position, plane in enumerate(planes):
            flat.view(np.uint8)[position :: dtype.itemsize] = plane
        return flat

    def _planes(self, entry: int, n_planes: int, size: int) -> NDArray[np.uint8]:
        rest, n_bytes = self._rest[entry], n_planes * size
        require(0 <= n_bytes <= len(rest), "an array is larger than its entry")
        self._rest[entry] = rest[n_bytes:]
        return rest[:n_bytes].reshape(n_planes, size)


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
