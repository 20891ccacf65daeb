"""A checksum of all the source files that a kernel's code can come from.

Numba invalidates a cached kernel when the kernel's own file changes. But helpers and constants from
other files are compiled into it too, so an edit to those, or an upgrade, would leave stale code.
"""

import re
import sys
import zlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# Parsing the files would take longer than loading the cached kernels does.
_IMPORT = re.compile(rb"^(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def source_checksum(path: Path) -> int:
    """The checksum of a file and of the files in its project that it imports, directly or not.

    It follows absolute imports at the top level of a module, which is how kernels get their names.
    The project is this package or, for a file outside it, that file's folder.
    """
    root = _PACKAGE if path.is_relative_to(_PACKAGE) else path.parent
    prefix, found, pending = str(root), {str(path)}, [str(path)]
    while pending:
        new = {file for file in _scan(pending.pop())[1] - found if file.startswith(prefix)}
        found |= new
        pending += new
    return zlib.crc32(b"".join(sorted(_scan(file)[0] for file in found)))


@cache
def _scan(file: str) -> tuple[bytes, set[str]]:
    """A file's checksum, and the files of the modules that it imports."""
    source, names = Path(file).read_bytes(), []
    for parent, imported in _IMPORT.findall(source):
        words = re.findall(rb"[\w.]+", imported)  # any of them may be a module
        names += [parent, *(parent + b"." + word for word in words)] if parent else words
    # A module's imports have run by the time that its kernels are defined.
    modules = (sys.modules.get(name.decode()) for name in names)
    files = {getattr(module, "__file__", None) for module in modules if module}
    return zlib.crc32(source).to_bytes(4), {file for file in files if file}
