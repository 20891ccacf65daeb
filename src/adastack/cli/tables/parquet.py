"""Parquet files, one or several, as one table that can be read a run of rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from adastack.cli.messages import InputError, quote, some
from adastack.cli.tables.table import LINE, Table, check_width

SIGNATURE = b"PAR1"
_CELLS_PER_BATCH = 4_000_000


class Piece(NamedTuple):
    """A run of one file's rows. `n_before` counts the rows of the files before it."""

    source: str
    path: Path
    names: list[str]
    start: int
    n_rows: int
    n_before: int

    def read(self) -> pl.DataFrame:
        with _errors(self.source):
            rows = _scan(self.path).select(self.names).slice(self.start, self.n_rows).collect()
        return rows.with_row_index(LINE, offset=self.start + 1)

    def read_in_whole(self) -> pl.DataFrame:
        """`read`, with the rows numbered on from the files before."""
        return self.read().with_columns(pl.col(LINE).cast(pl.Int64) + self.n_before)

    def table(self) -> Table:
        return as_table(self.source, self.names, map(Piece.read, [self]))


class ParquetFiles:
    """Files with the same columns, under the name `source`. Only their footers are read here."""

    def __init__(self, source: str, paths: Sequence[Path]) -> None:
        self.source, self.n_rows = source, 0
        self.names: list[str] = []
        self._files: list[Piece] = []
        for path in paths:
            name = source if len(paths) == 1 else str(path)
            names, n_rows = _read_footer(name, path)
            self.names = self.names or names
            if odd := sorted(set(names) ^ set(self.names)):
                raise InputError(
                    f"{path} and {paths[0]} differ in their columns: {some(map(quote, odd))}."
                )
            self._files.append(Piece(name, path.absolute(), self.names, 0, n_rows, self.n_rows))
            self.n_rows += n_rows

    def pieces(self, n_cells: int) -> list[Piece]:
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
            for piece in self.pieces(_CELLS_PER_BATCH):
                n_read += piece.n_rows
                yield piece.read_in_whole()

        table = as_table(self.source, self.names, blocks())
        table.share_read = lambda: n_read / self.n_rows
        return table


def as_table(source: str, names: list[str], blocks: Iterable[pl.DataFrame]) -> Table:
    return Table(source, "Parquet", list(names), iter(blocks), typed_by_hand=False, row_word="row")


def _read_footer(source: str, path: Path) -> tuple[list[str], int]:
    with path.open("rb") as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            raise InputError(
                f"{source} is not Parquet. Only Parquet is read by a pattern, or by workers."
            )
    with _errors(source):
        names = _scan(path).collect_schema().names()
        check_width(source, len(names))
        return names, _scan(path).select(pl.len()).collect().item()


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False)


@contextmanager
def _errors(source: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{source} is a damaged Parquet file ({error}).") from None
