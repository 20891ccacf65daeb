"""The zip container. No entry is compressed, so no file can unpack to more than itself."""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

from adastack.storage.errors import ModelFileError, require

MAX_FILE_BYTES = 4 << 30
MAX_JSON_BYTES = 256 << 20


def pack(entries: Mapping[str, bytes]) -> io.BytesIO:
    """Return a zip of `entries` that does not depend on the time."""
    require_within_limit(sum(map(len, entries.values())))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in entries.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content)
    return buffer


def require_within_limit(n_bytes: int) -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise ModelFileError(
            f"it takes {n_bytes / 2**30:.1f} GiB, and the limit for a model is "
            f"{MAX_FILE_BYTES / 2**30:.0f} GiB"
        )


def require_stored(archive: zipfile.ZipFile, size: int) -> None:
    """Check that reading all of an archive of `size` bytes takes no more memory than that."""
    entries = archive.infolist()
    for entry in entries:
        is_stored = entry.compress_type == zipfile.ZIP_STORED
        require(is_stored and entry.compress_size == entry.file_size, "an entry is compressed")
    require(sum(entry.file_size for entry in entries) <= size, "its entries overlap")


def read_json(archive: zipfile.ZipFile, name: str) -> Any:
    if archive.getinfo(name).file_size > MAX_JSON_BYTES:
        raise ModelFileError(f"its {name} is over the limit of {MAX_JSON_BYTES >> 20} MiB")
    return json.loads(archive.read(name))
