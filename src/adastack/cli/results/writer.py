"""Write results as CSV that is safe to open in a spreadsheet."""

import gzip
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from adastack._utils.atomic import atomic_write
from adastack.cli.messages import InputError

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^\s*[-+]*$|^\s*[-+][\d.,]+([eE][-+]?\d+)?\s*$"  # signs alone, and signed numbers
_OTHER_FORMATS = {".parquet", ".xlsx", ".xls", ".ods", ".json"}


@contextmanager
def open_output(path: Path | None) -> Iterator[Callable[[list[pl.Series]], None]]:
    """Yield a function that appends rows, given as columns, to `path`, or to stdout.

    The file appears only once it is whole. Its name can ask for `.tsv` and for `.gz`.
    """
    suffixes = [suffix.lower() for suffix in path.suffixes] if path else []
    if _OTHER_FORMATS.intersection(suffixes[-1:]):
        raise InputError(f"{path}: results are written as text. Name a .csv, .tsv or .csv.gz file.")
    with ExitStack() as stack:
        if path is None or str(path) == "-":
            file: Any = sys.stdout.buffer
        else:
            file = stack.enter_context(atomic_write(path))
        if suffixes[-1:] == [".gz"]:
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        separator = "\t" if ".tsv" in suffixes else ","
        is_first = True

        def write(columns: list[pl.Series]) -> None:
            nonlocal is_first
            if is_first:
                append([pl.Series(column.name, [column.name]) for column in columns])
                is_first = False
            append(columns)

        def append(columns: list[pl.Series]) -> None:
            safe = pl.DataFrame([_defuse(column) for column in columns])
            # Through Python, so that a full disk or a closed pipe raises the usual OSError.
            file.write(safe.write_csv(include_header=False, separator=separator).encode())
            file.flush()

        yield write


def _defuse(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    if cells.dtype != pl.String:
        return cells
    runs = cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)
    return cells.str.replace("^", "'").zip_with(runs, cells) if runs.any() else cells
