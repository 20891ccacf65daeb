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

from adastack.cli.arguments.dialect import Dialect, FileProfile
from adastack.cli.arguments.paths import matching_files
from adastack.cli.messages import InputError
from adastack.cli.tables import parquet
from adastack.cli.tables.delimited import open_delimited
from adastack.cli.tables.table import Table

_GZIP = b"\x1f\x8b"
_JSON = (b'{"', b"[{", b"[\n", b"{\n", b"[\r\n", b"{\r\n")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextmanager
def open_table(
    path: Path, dialect: Dialect, training: FileProfile | None = None
) -> Iterator[Table]:
    """Open text (gzipped or not), Parquet or Excel, or a pattern or folder of Parquet files.

    The path `-` is standard input. `dialect` is what the user says of the file, and `training`
    is how the model's training file was written.
    """
    training = training or FileProfile()
    source = "standard input" if str(path) == "-" else str(path)
    paths = matching_files(path)
    if len(paths) > 1:
        yield parquet.ParquetFiles(source, paths).table()
        return
    with ExitStack() as stack:
        path = _rereadable(paths[0], stack)
        file = stack.enter_context(path.open("rb"))
        signature = file.peek(4)[:4]
        if signature == parquet.SIGNATURE:
            yield parquet.ParquetFiles(source, [path]).table()
        elif signature in _WORKBOOKS:
            from adastack.cli.tables.excel import read_excel

            yield read_excel(path, source, dialect, training)
        elif signature.startswith(_JSON):
            raise InputError(f"{source} is JSON. Save the table as CSV, Parquet or Excel.")
        else:
            stream = gzip.GzipFile(fileobj=file) if signature.startswith(_GZIP) else file
            try:
                table = stack.enter_context(
                    open_delimited(cast(IO[bytes], stream), source, dialect, training)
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
