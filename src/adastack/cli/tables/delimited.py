"""CSV and its relatives, read a block of lines at a time.

Polars splits a block when the block is plainly regular. Any other block goes through the standard
library's reader, which is slower but forgives stray quotes and can name the line of a ragged row.
"""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, Any

import charset_normalizer
import polars as pl

from adastack.cli.dialect import Dialect
from adastack.cli.messages import InputError, count, note
from adastack.cli.tables.header import SAMPLE_ROWS, Header, find_header
from adastack.cli.tables.table import LINE, Table

BLOCK_SIZE = 2**23
MAX_CELL_SIZE = 2**24

# In order of preference: a file that splits evenly at commas too has decimal commas.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
# What spreadsheets write. Among all known encodings a few names could be almost anything.
_ENCODINGS = ["utf_8", "utf_16", "cp932", "cp949", "gb18030", "cp1252", "cp1251"]


@contextmanager
def open_delimited(file: IO[bytes], source: str, dialect: Dialect) -> Iterator[Table]:
    csv.field_size_limit(MAX_CELL_SIZE)
    encoding = dialect.encoding or _detect_encoding(file, source)
    with io.TextIOWrapper(file, "utf-8-sig" if _is_utf_8(encoding) else encoding) as text:
        try:
            table = _read_top(text, source, dialect, encoding)
        except UnicodeError:
            raise _wrong_encoding(source, encoding) from None
        except csv.Error as error:
            raise InputError(f"{source} is not a table that can be read ({error}).") from None
        yield table


def _read_top(text: io.TextIOWrapper, source: str, dialect: Dialect, encoding: str) -> Table:
    lines = list(islice(text, SAMPLE_ROWS))
    separator = dialect.sep or _detect_separator(lines)
    rows = _split(lines, separator)
    header = find_header([[cell.strip() for cell in row] for row in rows], source, dialect)

    text.seek(0)
    reader = _records(iter(text.readline, ""), separator)
    for _ in islice(reader, header.n_rows):
        pass
    body = _Body(text, source, separator, header, reader.line_num)
    description = f"{_SEPARATORS.get(separator, repr(separator))}, {encoding.replace('_', '-')}"
    table = Table(source, description, header.names, body.blocks(), header.found)
    table.suggests_decimal_comma = separator == ";"
    return table


class _Body:
    """The lines under the header."""

    def __init__(
        self, text: io.TextIOWrapper, source: str, separator: str, header: Header, n_lines: int
    ) -> None:
        self.text = text
        self.source = source
        self.separator = separator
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
        if separator == b" " or (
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
        reader = _records(chain(lines, iter(self.text.readline, "")), self.separator, strict=True)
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


def _records(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(_records(lines, separator))


def _detect_separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""

    def evenness(separator: str) -> float:
        rows = [row for row in _split(lines, separator) if row]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0) / max(1, len(rows))

    best = max("\t;|,", key=evenness)
    if evenness(best) < 0.5 and evenness(" ") == 1:  # words have spaces too, so ask for more
        return " "
    return best if evenness(best) else ","


def _detect_encoding(file: IO[bytes], source: str) -> str:
    sample = _first_foreign_lines(file)
    if sample.decode(errors="ignore").encode() == sample:
        return "utf_8"
    guess = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS).best()
    if guess is None:
        raise InputError(
            f"{source} is not a table in CSV, Parquet or Excel format, or its text is in an "
            "unusual encoding: name that with --encoding."
        )
    note(f"{source} is not UTF-8; it is read as {guess.encoding} (--encoding says otherwise).")
    return guess.encoding


def _first_foreign_lines(file: IO[bytes]) -> bytes:
    """Lines that are not ASCII. Only they say anything, and they may come late."""
    while (block := file.read(BLOCK_SIZE)) and block.isascii():
        pass
    file.seek(max(0, file.tell() - len(block)))
    block = file.read(BLOCK_SIZE) + file.readline(BLOCK_SIZE)
    file.seek(0)
    if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return block[:1024]
    return b"\n".join(islice((line for line in block.splitlines() if not line.isascii()), 500))


def _is_utf_8(encoding: str) -> bool:
    return codecs.lookup(encoding).name == "utf-8"


def _wrong_encoding(source: str, encoding: str) -> InputError:
    return InputError(f"{source} is not {encoding} text throughout. Name its --encoding.")
