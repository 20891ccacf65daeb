"""Write a file so that a failure leaves the earlier one whole."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file whose contents replace `path` if the block ends without an error.

    A replaced file keeps its permissions, and a symbolic link keeps pointing at it. What cannot be
    replaced, such as a pipe or `/dev/stdout`, is written to directly.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "notes.txt")
    ...     with atomic_write(path) as file:
    ...         _ = file.write(b"whole")
    ...     path.read_bytes()
    b'whole'
    """
    path = Path(path)
    if _is_stream(path):
        with path.open("ab") as stream:  # truncating would undo the shell's `>>`
            yield stream
        return

    target = Path(os.path.realpath(path))
    draft = target.with_name(f".adastack-{secrets.token_hex(8)}.tmp")
    try:
        with _open_draft(draft, path) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _is_stream(path: Path) -> bool:
    # /dev/stdout passes for a regular file when the shell has redirected it to one.
    folder = path.absolute().parent
    names_descriptor = folder == Path("/dev") or (
        folder.name == "fd" and folder.parts[1] in ("dev", "proc")
    )
    return path.exists() and (names_descriptor or not path.is_file())


def _open_draft(draft: Path, path: Path) -> BinaryIO:
    """Create `draft` with the permissions of `path`, failing wherever writing `path` would."""
    mode = None
    if path.exists():
        path.open("ab").close()  # renaming over a read-only file would succeed
        mode = stat.S_IMODE(path.stat().st_mode)
    try:
        file = draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    if mode is not None:
        with suppress(OSError):  # some file systems have no permissions
            draft.chmod(mode)
    return file
