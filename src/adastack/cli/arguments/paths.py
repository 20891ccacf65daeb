"""Paths that stand for several files, and the checks on a path to be written."""

import glob
import os
import stat
import sys
from pathlib import Path
from typing import Any

from adastack.cli.messages import InputError

_TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods", ".arff"}


def matching_files(path: Path) -> list[Path]:
    """The files that a pattern matches or a folder holds, in order. Any other path is itself."""
    if path.is_dir():  # Spark and Dask leave files such as _SUCCESS beside the data
        files = (file for file in path.rglob("[!._]*") if file.is_file())
        return sorted(f for f in files if f.suffix.lower() in ("", ".parquet", ".pq")) or [path]
    if path.exists() or glob.escape(str(path)) == str(path):
        return [path]
    found = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (it may be absolute)
    return sorted(filter(Path.is_file, found)) or [path]


def check_output(output: Path | None, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that is an input or that cannot be written."""
    if output is not None and str(output) != "-":
        if output.is_dir():
            raise InputError(f"{output} is a folder. Name a file for the output.")
        if not output.parent.is_dir():
            raise InputError(f"{output} cannot be written: there is no folder {output.parent}.")
        if not os.access(output if output.exists() else output.parent, os.W_OK):
            raise InputError(f"{output} cannot be written: permission denied.")
    written = _identity(output or Path("-"), sys.stdout)
    for path in (path for pattern in inputs for path in matching_files(pattern)):
        if written is not None and written == _identity(path, sys.stdin):
            raise InputError(f"The output would overwrite {output or path}, which is an input.")


def check_not_table(output: Path, option: str) -> None:
    """A table's name is a slip, and writing a model or a page there could destroy data."""
    if output.suffix.lower() in _TABLE_SUFFIXES:
        raise InputError(f"{option} does not write a table, so it cannot be called {output}.")


def _identity(path: Path, stream: Any) -> tuple[int, int] | None:
    """What is the same for all the names of one regular file. `stream` is what `-` stands for."""
    try:
        status = os.fstat(stream.fileno()) if str(path) == "-" else path.stat()
    except (OSError, AttributeError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
