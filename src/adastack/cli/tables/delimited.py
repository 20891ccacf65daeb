"""CSV and its relatives, read a block of lines at a time.

Polars splits a block when the block is plainly regular. Any other block goes through the standard
library's reader, which is slower but forgives stray quotes and can name the line of a ragged row.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO

import polars as pl

from adastack.cli.arguments.dialect import Dialect, FileProfile
from adastack.cli.messages import InputError, count
from adastack.cli.tables.arff import is_arff, read_arff_header
from adastack.cli.tables.encoding import detect_encoding
from adastack.cli.tables.header import SAMPLE_ROWS, Header, find_header
from adastack.cli.tables.separators import Splitter, detect_splitter
from adastack.cli.tables.table import LINE, Table, check_width, unnamed

BLOCK_SIZE = 2**23
MAX_CELL_SIZE = 2**24

_LIBSVM_LINE = re.compile(r"[-+.,\deE]+(\s+qid:\d+)?(\s+\d+:[-+.\deE]+)+\s*(#.*)?")


@contextmanager
def open_delimited(
    file: IO[bytes], source: str, dialect: Dialect, training: FileProfile
) -> Iterator[Table]:
    csv.field_size_limit(MAX_CELL_SIZE)
    encoding = codecs.lookup(dialect.encoding or detect_encoding(file, source, training)).name
    with io.TextIOWrapper(file, "utf-8-sig" if encoding == "utf-8" else encoding) as text:
        try:
            has_arff_header = is_arff(iter(text.readline, ""))
            text.seek(0)
            if has_arff_header:
                table = _open_arff(text, source, encoding)
            else:
                table = _open_csv(text, source, encoding, dialect, training)
        except UnicodeError:
            raise _wrong_encoding(source, encoding) from None
        except csv.Error as error:
            raise InputError(f"{source} is not a table that can be read ({error}).") from None
        yield table


def _open_csv(
    text: io.TextIOWrapper, source: str, encoding: str, dialect: Dialect, training: FileProfile
) -> Table:
    lines = _peek(text)
    if not dialect.sep and _is_libsvm(lines):
        raise _sparse_format(source, "is in LIBSVM's format (label index:value ...)")
    splitter = detect_splitter(lines, dialect.sep, training)
    rows = [[cell.strip() for cell in row] for row in splitter.records(lines)]
    has_row_names = dialect.header is not False and _has_row_names(rows, lines, splitter)
    if has_row_names:
        rows[0].insert(0, "")
    header = find_header(rows, source, dialect, training)

    reader = splitter.records(iter(text.readline, ""))
    for _ in islice(reader, header.n_rows):
        pass
    body = _Body(text, source, splitter, header, reader.line_num)
    found = Dialect(sep=splitter.separator, encoding=encoding, header=header.found)
    table = Table(source, f"{splitter.name}, {encoding}", header.names, body.blocks(), found)
    table.index = [unnamed(0)] * has_row_names
    return table


def _open_arff(text: io.TextIOWrapper, source: str, encoding: str) -> Table:
    names, nominal, n_lines = read_arff_header(iter(text.readline, ""), source)
    check_width(source, len(names))
    lines = [line for line in _peek(text) if line.strip() and not line.startswith("%")]
    if lines and lines[0].lstrip().startswith("{"):
        raise _sparse_format(source, "is sparse ARFF")
    has_tabs = len(names) > 1 and lines and "," not in lines[0]
    mark = '"' if any(re.search(r'(^|,)\s*"', line) for line in lines) else "'"
    splitter = Splitter(" " if has_tabs else ",", mark, escape="\\", comment="%")
    body = _Body(text, source, splitter, Header(names, n_lines, True, len(names)), n_lines)
    found = Dialect(sep=",", encoding=encoding, header=True)
    return Table(source, f"ARFF, {encoding}", names, body.blocks(), found, categorical=nominal)


def _peek(text: io.TextIOWrapper) -> list[str]:
    start = text.tell()
    lines = list(islice(iter(text.readline, ""), SAMPLE_ROWS))
    text.seek(start)
    return lines


def _is_libsvm(lines: list[str]) -> bool:
    """A time of day such as 10:30 looks like one pair, so some line must be no such thing."""
    pairs = [line.strip() for line in lines if ":" in line and not line.startswith("#")]
    is_most = 2 * len(pairs) > len(lines) and all(map(_LIBSVM_LINE.fullmatch, pairs))
    are_times = all(re.fullmatch(r"\S+\s+\d\d?:\d\d", line) for line in pairs)
    return is_most and not are_times


def _has_row_names(rows: list[list[str]], lines: list[str], splitter: Splitter) -> bool:
    """R's `write.table` starts each row with its name, and gives that column no heading."""
    body = [row for row in rows[1:] if row]
    if not body or {len(row) for row in body} != {len(rows[0]) + 1} or not all(rows[0] or [""]):
        return False
    names = {row[0] for row in body}
    if len(names) < len(body) or not any(row[-1] for row in body):
        return False
    # Otherwise the extra cell may come from a decimal comma, or a space within a name.
    is_counted = splitter.separator != "," and all(map(str.isdecimal, names))
    is_quoted = lines[0].startswith('"') and lines[1].startswith('"')
    return is_quoted or (len(rows[0]) > 1 and (is_counted or splitter.separator == "\t"))


class _Body:
    """The lines under the header."""

    def __init__(
        self, text: io.TextIOWrapper, source: str, splitter: Splitter, header: Header, n_lines: int
    ) -> None:
        self.text = text
        self.source = source
        self.splitter = splitter
        self.separator = splitter.separator
        self.n_required = header.n_required
        self.schema = dict.fromkeys(header.names, pl.String)
        self.n_lines_read = n_lines

    def blocks(self) -> Iterator[pl.DataFrame]:
        try:
            while block := self.text.read(BLOCK_SIZE) + self.text.readline():
                rows = self._split_regular(block.encode())
                yield self._split_carefully(block) if rows is None else rows
        except UnicodeError:
            raise _wrong_encoding(self.source, self.text.encoding.removesuffix("-sig")) from None

    def _split_regular(self, block: bytes) -> pl.DataFrame | None:
        """The block's rows if each is one line with the right number of cells."""
        separator = self.separator.encode()
        has_quotes = b'"' in block
        if not self.splitter.is_standard or (
            has_quotes and (block.count(b'"') % 2 or separator + b' "' in block)
        ):
            return None
        try:
            rows = pl.read_csv(
                block, has_header=False, separator=self.separator, schema=self.schema
            )
        except pl.exceptions.PolarsError:
            return None
        if has_quotes and rows.height != block.count(b"\n") + (not block.endswith(b"\n")):
            return None
        if rows[:, -1].has_nulls():  # Polars fills a short row with nulls, and says nothing
            n_quoted = 0
            if has_quotes:
                in_cells = pl.all().str.count_matches(self.separator, literal=True).sum()
                n_quoted = sum(rows.select(in_cells).row(0))
            if block.count(separator) - n_quoted != rows.height * (rows.width - 1):
                return None
        first_line = self.n_lines_read + 1
        self.n_lines_read += rows.height
        return rows.with_columns(pl.int_range(first_line, first_line + rows.height).alias(LINE))

    def _split_carefully(self, block: str) -> pl.DataFrame:
        lines = io.StringIO(block).readlines()
        # A quoted cell may go on past the end of the block.
        reader = self.splitter.records(chain(lines, iter(self.text.readline, "")), strict=True)
        rows, numbers = [], []
        while reader.line_num < len(lines):
            line = self.n_lines_read + reader.line_num + 1
            try:
                rows.append(self._fit_to_header(next(reader), line))
            except csv.Error as error:
                raise InputError(
                    f"{self.source}, line {line}: a quote is left open or out of place ({error})."
                ) from None
            numbers.append(line)
        self.n_lines_read += reader.line_num
        cells = pl.DataFrame(rows, self.schema, orient="row")
        return cells.with_columns(pl.Series(LINE, numbers, pl.Int64))

    def _fit_to_header(self, row: list[str], line: int) -> list[str | None]:
        width = len(self.schema)
        too_short = len(row) < self.n_required and "".join(row).strip()
        if too_short or "".join(row[width:]).strip():
            remedy = "Mend the line" if too_short else "Quote any cell that holds the separator"
            raise InputError(
                f"{self.source}, line {line} has {count(len(row), 'cell')}, but the table has "
                f"{count(width, 'column')}. {remedy}, or pass --sep if the separator is not "
                f"{self.separator!r}."
            )
        return [cell or None for cell in row[:width]] + [None] * (width - len(row))


def _sparse_format(source: str, description: str) -> InputError:
    return InputError(
        f"{source} {description}, which the command does not read. Save it as CSV or Parquet, or "
        "fit on the sparse matrix in Python."
    )


def _wrong_encoding(source: str, encoding: str) -> InputError:
    return InputError(f"{source} is not {encoding} text throughout. Name its --encoding.")
