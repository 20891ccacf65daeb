"""Write a file so that a failure leaves the earlier one whole."""

import os
import secrets
import stat
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file whose contents replace `path` if the block ends without an error.

    A replaced file keeps its permissions, and a symbolic link keeps pointing at it. What cannot be
    replaced, such as a pipe or `/dev/stdout`, is written to directly.

    The contents go to a hidden draft beside `path`. If the process is killed, the draft stays until
    the next write to `path` or, once it is a day old, to any file in that folder.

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
    prefix = f".adastack-{zlib.crc32(os.fsencode(target.name)):08x}-"
    _remove_abandoned_drafts(target.parent, prefix)
    draft = target.with_name(f"{prefix}{secrets.token_hex(8)}.tmp")
    try:
        with _open_draft(draft, path) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            _close_on_windows(file)
            draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _remove_abandoned_drafts(folder: Path, prefix: str) -> None:
    """Remove drafts that no process holds.

    Some network file systems show no lock to other machines, so a draft of another file must also
    be old.
    """
    for draft in folder.glob(".adastack-*.tmp"):
        with suppress(OSError):  # it is in use, or is another user's
            status = draft.lstat()
            is_old = time.time() - status.st_mtime > _ABANDONED_SECONDS
            if stat.S_ISREG(status.st_mode) and (is_old or draft.name.startswith(prefix)):
                with draft.open("r+b") as file:
                    _lock(file, wait=False)
                    _close_on_windows(file)
                    draft.unlink()


def _lock(file: BinaryIO, *, wait: bool) -> None:
    """Hold a file until it is closed or the process ends. On Windows, being open does as much."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _close_on_windows(file: BinaryIO) -> None:
    """Windows moves no open file. Elsewhere, closing first would give up the lock too soon."""
    if sys.platform == "win32":
        file.close()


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
    with suppress(OSError):  # some file systems have no locks
        _lock(file, wait=True)
    if not draft.exists():  # another write took it for abandoned before it was locked
        file.close()
        return _open_draft(draft, path)
    if mode is not None:
        with suppress(OSError):  # some file systems have no permissions
            draft.chmod(mode)
    return file
