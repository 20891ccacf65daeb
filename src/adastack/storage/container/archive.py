"""The zip file, and the limits that keep a small file from taking much memory."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from typing import Any

from adastack.storage.errors import ModelFileError, require

MAX_UNPACKED_BYTES = 4 << 30
MAX_JSON_BYTES = 256 << 20
FREE_BYTES = 16 << 20  # any file may unpack to this much,
MAX_RATIO = 100  # and to so many times its own size beyond that
_DEFLATE_LEVEL = 5  # the default, 6, takes half as long again to save 1%


class SizeBudget:
    """Counts the bytes that a file unpacks to. Each is counted before it is allocated."""

    def __init__(self, file_size: float = math.inf) -> None:
        self._allowed = FREE_BYTES + MAX_RATIO * file_size
        self._spent = 0

    def spend(self, n_bytes: int) -> None:
        require(n_bytes >= 0, "a size is negative")
        self._spent += n_bytes
        if self._spent > MAX_UNPACKED_BYTES:
            limit = f"{MAX_UNPACKED_BYTES / 2**30:.0f} GiB"
            raise ModelFileError(f"unpacked, it is over the limit of {limit} for a model")
        require(self._spent <= self._allowed, f"it unpacks to over {MAX_RATIO} times its size")

    @property
    def least_file_size(self) -> int:
        """The size of the smallest file that may unpack to what has been spent."""
        return math.ceil((self._spent - FREE_BYTES) / MAX_RATIO)


def pack(entries: Mapping[str, bytes], compression: int = zipfile.ZIP_DEFLATED) -> io.BytesIO:
    """Return a zip of `entries` that does not depend on the time."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in entries.items():
            archive.writestr(_undated(name), content, compression, _DEFLATE_LEVEL)
    return buffer


def store(buffer: io.BytesIO, name: str, content: bytes) -> None:
    """Add an entry that is not compressed."""
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(_undated(name), content)


def pad(buffer: io.BytesIO, size: int) -> None:
    """Bring a zip up to `size`, so that a model that compresses very well passes for no bomb."""
    if (missing := size - buffer.getbuffer().nbytes) > 0:
        store(buffer, "padding", bytes(missing))


def _undated(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o644 << 16
    return entry


def read_entry(archive: zipfile.ZipFile, name: str, budget: SizeBudget) -> bytes:
    """Return an entry's content, unpacking no more than it declares."""
    entry = archive.getinfo(name)
    # The other methods of zipfile unpack a whole block, however large that turns out.
    require(
        entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED),
        "an entry is compressed by an unknown method",
    )
    if name.endswith(".json") and entry.file_size > MAX_JSON_BYTES:
        raise ModelFileError(f"its {name} is over the limit of {MAX_JSON_BYTES >> 20} MiB")
    budget.spend(entry.file_size)
    with archive.open(entry) as file:
        content = file.read(entry.file_size + 1)  # reaching the end checks the CRC
    require(len(content) == entry.file_size, "an entry is cut short")
    return content


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, allow_nan=False, separators=(",", ":")).encode()
