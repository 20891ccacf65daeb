"""Parquet files, one or several, as one table that can be read a range of rows at a time."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from adastack.cli.arguments.dialect import Dialect
from adastack.cli.cells.text import as_written
from adastack.cli.messages import InputError, quote, some
from adastack.cli.tables.table import LINE, Table, check_width

SIGNATURE = b"PAR1"
_CELLS_PER_BATCH = 4_000_000
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class RowRange(NamedTuple):
    """Consecutive rows of one file. `n_before` counts the rows of the files before it."""

    source: str
    path: Path
    schema: dict[str, Any]
    """The columns to read, with the type that each has in the table as a whole."""
    partition: dict[str, str | None]
    start: int
    n_rows: int
    n_before: int

    def read(self) -> pl.DataFrame:
        with _errors(self.source):
            rows = _scan(self.path, self.partition).select(list(self.schema))
            columns = rows.slice(self.start, self.n_rows).collect()
        cast = [_cast(cells, self.schema[cells.name]) for cells in columns]
        return pl.DataFrame(cast).with_row_index(LINE, offset=self.start + 1)

    def read_in_whole(self) -> pl.DataFrame:
        """`read`, with the rows numbered on from the files before."""
        return self.read().with_columns(pl.col(LINE).cast(pl.Int64) + self.n_before)

    def select(self, names: Iterable[str]) -> "RowRange":
        return self._replace(schema={name: self.schema[name] for name in names})

    def table(self) -> Table:
        return _as_table(self.source, self.schema, map(RowRange.read, [self]))


class ParquetFiles:
    """Files with the same columns, under the name `source`. Only their footers are read here."""

    def __init__(self, source: str, paths: Sequence[Path]) -> None:
        self.source, self.n_rows = source, 0
        self._index: set[str] = set()
        files = []
        for path in paths:
            file, index = _read_footer(source if len(paths) == 1 else str(path), path)
            files.append(file._replace(n_before=self.n_rows))
            self.n_rows += file.n_rows
            self._index |= index
        for path, file in zip(paths, files, strict=True):
            # pandas stores an index in one part, and not in another whose index is a range.
            if odd := sorted((file.schema.keys() ^ files[0].schema.keys()) - self._index):
                raise InputError(
                    f"{path} and {paths[0]} differ in their columns: {some(map(quote, odd))}."
                )
        self.names = [n for n in files[0].schema if all(n in file.schema for file in files)]
        filled = [file for file in files if file.n_rows] or files
        schema = {n: _common_type({file.schema[n] for file in filled}) for n in self.names}
        self._files = [file._replace(schema=schema) for file in files]
        zones = {n: _zones(file.schema[n] for file in filled) for n in self.names}
        self._zones = {name: found.pop() for name, found in zones.items() if len(found) == 1}

    def row_ranges(self, n_cells: int) -> list[RowRange]:
        size = max(1, n_cells // max(1, len(self.names)))
        return [
            file._replace(start=start, n_rows=min(size, file.n_rows - start))
            for file in self._files
            for start in range(0, file.n_rows, size)
        ]

    def table(self) -> Table:
        n_read = 0

        def blocks() -> Iterator[pl.DataFrame]:
            nonlocal n_read
            # Polars' own batches read far ahead of a slow consumer, so their memory grows.
            for row_range in self.row_ranges(_CELLS_PER_BATCH):
                n_read += row_range.n_rows
                yield row_range.read_in_whole()

        table = self.table_of(self.source, blocks())
        table.share_read = lambda: n_read / self.n_rows
        return table

    def table_of(self, source: str, blocks: Iterable[pl.DataFrame]) -> Table:
        """A table of rows that were read from these files."""
        table = _as_table(source, self.names, blocks)
        table.index = [name for name in self.names if name in self._index]
        table.partition = [name for name in self.names if name in self._files[0].partition]
        table.zones = self._zones
        return table


def _as_table(source: str, names: Iterable[str], blocks: Iterable[pl.DataFrame]) -> Table:
    return Table(
        source,
        "Parquet",
        list(names),
        iter(blocks),
        Dialect(header=True),
        may_have_filler=False,
        row_word="row",
    )


def _read_footer(source: str, path: Path) -> tuple[RowRange, set[str]]:
    """All the file's rows, and the names of the columns that hold a pandas index."""
    with path.open("rb") as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            raise InputError(
                f"{source} is not Parquet. Only Parquet is read from a pattern or a folder, or by "
                "workers."
            )
    with _errors(source):
        stored = _scan(path, {}).collect_schema()
        check_width(source, len(stored))
        n_rows = _scan(path, {}).select(pl.len()).collect().item()
        pandas = json.loads(pl.read_parquet_metadata(path.absolute()).get("pandas", "{}"))
    partition = {key: value for key, value in _partition(path).items() if key not in stored}
    schema = {name: _storage_type(dtype) for name, dtype in stored.items()}
    schema |= dict.fromkeys(partition, pl.String)
    index = {name for name in pandas.get("index_columns", ()) if isinstance(name, str)}
    return RowRange(source, path.absolute(), schema, partition, 0, n_rows, 0), index


def _partition(path: Path) -> dict[str, str | None]:
    """The columns that Hive partitioning keeps in folder names, as in `sales/shop=a/0.parquet`."""
    pairs = (folder.partition("=") for folder in path.parent.parts)
    return {
        unquote(key): None if value == _NULL_PARTITION else unquote(value)
        for key, sign, value in pairs
        if key and sign
    }


def _storage_type(dtype: Any) -> Any:
    """The plain type under an extension type: pandas stores a period as its ordinal number."""
    return dtype.ext_storage() if hasattr(dtype, "ext_storage") else dtype


def _common_type(dtypes: set[Any]) -> Any:
    """A type that holds a column of every file. pandas turns integers with a gap into floats."""
    dtypes = dtypes - {pl.Null()} or dtypes
    if all(dtype in (pl.Date, pl.Datetime) for dtype in dtypes):
        return pl.Datetime("us", "UTC" if _zones(dtypes) else None)
    if len(dtypes) == 1:
        return next(iter(dtypes))
    if all(dtype.is_integer() for dtype in dtypes):
        return pl.Int128
    if all(dtype == pl.Duration for dtype in dtypes):
        return pl.Duration("us")
    is_numeric = all(dtype.is_numeric() or dtype == pl.Boolean for dtype in dtypes)
    return pl.Float64 if is_numeric else pl.String


def _zones(dtypes: Iterable[Any]) -> set[str]:
    return {zone for dtype in dtypes if (zone := getattr(dtype, "time_zone", None))}


def _cast(cells: pl.Series, dtype: Any) -> pl.Series:
    if _storage_type(cells.dtype) != cells.dtype:
        cells = cells.ext.storage()
    if getattr(cells.dtype, "time_zone", None):
        cells = cells.dt.convert_time_zone("UTC")
    if cells.dtype == dtype:
        return cells
    return as_written(cells) if dtype == pl.String else cells.cast(dtype)


def _scan(path: Path, partition: dict[str, str | None]) -> pl.LazyFrame:
    # Polars otherwise refuses a zone such as +05:30. Times are stored in UTC, so none is needed.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    rows = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
    return rows.with_columns(pl.lit(v, pl.String).alias(key) for key, v in partition.items())


@contextmanager
def _errors(source: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{source} is a damaged Parquet file ({error}).") from None
