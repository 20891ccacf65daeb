"""Open a table, telling its format from its first bytes: names of files are often wrong."""

import gzip
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

import polars as pl

from adastack.cli.dialect import Dialect
from adastack.cli.messages import InputError
from adastack.cli.tables.delimited import open_delimited
from adastack.cli.tables.table import LINE, Table, check_width

_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CELLS_PER_BATCH = 4_000_000


@contextmanager
def open_table(path: Path, dialect: Dialect) -> Iterator[Table]:
    """Open CSV (gzipped or not), Parquet or Excel. The path `-` is standard input."""
    source = "standard input" if str(path) == "-" else str(path)
    with ExitStack() as stack:
        path = _rereadable(path, stack)
        file = stack.enter_context(path.open("rb"))
        signature = file.peek(4)[:4]
        if signature == _PARQUET:
            yield _read_parquet(path, source)
        elif signature in _WORKBOOKS:
            from adastack.cli.tables.excel import read_excel

            yield read_excel(path, source, dialect)
        else:
            stream = gzip.GzipFile(fileobj=file) if signature.startswith(_GZIP) else file
            try:
                table = stack.enter_context(
                    open_delimited(cast(IO[bytes], stream), source, dialect)
                )
                size = path.stat().st_size
                table.share_read = lambda: file.tell() / size
                yield table
            except (gzip.BadGzipFile, zlib.error, EOFError) as error:
                raise InputError(f"{source} is a damaged gzip file ({error}).") from None


def _rereadable(path: Path, stack: ExitStack) -> Path:
    """Working out a dialect takes a second look, so a pipe is first copied to the disk."""
    if str(path) != "-" and path.is_file():
        return path
    pipe = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="adastack-")), "input")
    with copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return copy


def _read_parquet(path: Path, source: str) -> Table:
    rows = pl.scan_parquet(path.absolute(), glob=False)
    with _parquet_errors(source):
        names = rows.collect_schema().names()
        check_width(source, len(names))
        n_rows = rows.select(pl.len()).collect().item()
    n_read, size = 0, _CELLS_PER_BATCH // max(1, len(names))

    def blocks() -> Iterator[pl.DataFrame]:
        nonlocal n_read
        # Polars' own batches read far ahead of a slow consumer, so their memory grows.
        while n_read < n_rows:
            with _parquet_errors(source):
                block = rows.slice(n_read, size).collect()
            first, n_read = n_read + 1, n_read + size
            yield block.with_row_index(LINE, offset=first)

    table = Table(source, "Parquet", names, blocks(), typed_by_hand=False, row_word="row")
    table.share_read = lambda: n_read / n_rows
    return table


@contextmanager
def _parquet_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{source} is a damaged Parquet file ({error}).") from None
