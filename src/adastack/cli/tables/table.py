"""A table in a file, whatever the format: its column names, and its rows in batches."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from adastack.cli.arguments.dialect import Dialect
from adastack.cli.cells.text import as_written, name_key
from adastack.cli.messages import InputError, count, note, quote, some, working
from adastack.cli.tables.totals import adds_up, totals_label

MAX_COLUMNS = 20_000

LINE = "\0line"
"""The extra column of each batch that says where in the file a row is."""


@dataclass
class Table:
    """The rows can be read once, through `batches` or `read`."""

    source: str
    format: str
    names: list[str]
    blocks: Iterator[pl.DataFrame]
    dialect: Dialect
    """The separator, encoding, sheet and header that were found."""
    may_have_filler: bool = True
    """Whether there may be empty rows, repeated headers and a row of totals, which are no data."""
    categorical: list[str] = field(default_factory=list)
    """The columns that the file declares to be categories."""
    index: list[str] = field(default_factory=list)
    """The columns that label the rows, as a pandas index and R's row names do."""
    partition: list[str] = field(default_factory=list)
    """The columns that come from the names of folders."""
    zones: dict[str, str] = field(default_factory=dict)
    """By column, the time zone that the file declares. The cells themselves are in UTC."""
    row_word: str = "line"
    share_read: Callable[[], float] = lambda: 1.0

    def __post_init__(self) -> None:
        for name in self.names:
            if name == "*" or (name.startswith("^") and name.endswith("$")):  # Polars' patterns
                raise InputError(f"{self.source}: rename {quote(name)}; no name can be * or ^...$.")

    @property
    def has_header(self) -> bool:
        return bool(self.dialect.header)

    def place(self, line: int) -> str:
        return f"{self.source}, {self.row_word} {line}"

    def match(self, name: str) -> str | None:
        """The column called `name`, give or take letter case, spaces and underscores."""
        found = self._by_key.get(name_key(name), [])
        if name in found:
            return name
        return found[0] if len(found) == 1 else None

    def find(self, name: str) -> str:
        """The column that the user means by a name, or by a position from 1 or from -1."""
        if (found := self.match(name)) is not None:
            return found
        names = [each for each in self.names if each not in (*self.index, *self.partition)]
        if name.removeprefix("-").isdecimal() and 0 < abs(int(name)) <= len(names):
            return names[int(name) - (int(name) > 0)]
        raise InputError(f"{self.source} has no column {quote(name)}. {self.suggest(name)}")

    def suggest(self, name: str, besides: Iterable[str | None] = ()) -> str:
        if not self.has_header:
            return (
                f"It seems to have no header: give a position from 1 to {len(self.names)}, "
                "or --header if its first row holds names."
            )
        spare = self._by_key.keys() - {name_key(used) for used in besides if used}
        if close := difflib.get_close_matches(name_key(name), spare, n=1):
            return f"Did you mean {' or '.join(map(quote, self._by_key[close[0]]))}?"
        return f"Its columns are {some(map(quote, self.names), 15)}."

    def batches(self) -> Iterator[pl.DataFrame]:
        """Yield the rows, a few megabytes at a time."""
        blocks = self._data_rows() if self.may_have_filler else self.blocks
        n_rows = 0
        for block in blocks:
            n_rows += block.height
            if block.height:
                yield block
        if not n_rows:
            raise InputError(f"{self.source} has column names but no rows.")

    def read(self) -> pl.DataFrame:
        """All the rows, less the columns that have neither a name nor a value."""
        batches = []
        with working("Reading") as reach:
            for batch in self.batches():
                batches.append(batch)
                reach(self.share_read())
        rows = pl.concat(batches, rechunk=False)
        while self.names[-1] == unnamed(len(self.names) - 1) and self.has_header:
            if not _is_blank(rows[self.names[-1]]).all():
                break
            rows.drop_in_place(self.names.pop())
        return rows

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.names:
            names.setdefault(name_key(name), []).append(name)
        return names

    def _data_rows(self) -> Iterator[pl.DataFrame]:
        held = None  # only the last block can end in totals, so each waits for the next
        previous = None
        n_empty = n_repeats = 0
        for block in self.blocks:
            filled = self._without_empty_rows(block)
            n_empty += block.height - filled.height
            repeats = self._repeats_of_header(filled)
            if n_found := int(repeats.sum()):
                n_repeats, filled = n_repeats + n_found, filled.filter(~repeats)
            if filled.height:
                if held is not None:
                    yield held
                previous, held = held, filled
        if n_empty:
            note(f"{self.source}: skipped {count(n_empty, 'empty row')}.")
        if n_repeats:
            note(f"{self.source}: skipped {count(n_repeats, 'repeat')} of the column names.")
        if held is not None:
            yield self._without_totals(held, previous)

    def _without_empty_rows(self, block: pl.DataFrame) -> pl.DataFrame:
        if len(self.names) == 1:  # there an empty row is a missing value
            return block
        empty = pl.repeat(True, block.height, eager=True)
        for name in self.names:
            empty &= _is_blank(block[name])
            if not empty.any():
                return block
        return block.filter(~empty)

    def _repeats_of_header(self, block: pl.DataFrame) -> pl.Series:
        """Files that were joined end to end have their headers among the rows."""
        names = [name for at, name in enumerate(self.names) if name != unnamed(at)]
        repeats = pl.repeat(self.has_header and len(names) > 1, block.height, eager=True)
        for name in names:
            if not repeats.any():
                break
            cells = as_written(block[name]).str.strip_chars(' \ufeff"')
            repeats &= cells.eq_missing(name)
        return repeats

    def _without_totals(self, last: pl.DataFrame, previous: pl.DataFrame | None) -> pl.DataFrame:
        rows = (last if previous is None else pl.concat([previous, last])).drop(LINE)
        if rows.height < 3 or (label := totals_label(rows)) is None:
            return last
        place = self.place(last[LINE][-1])
        if not adds_up(rows, is_whole_table=previous is None):
            note(f"{place}: {quote(label)} is no sum of the rows above, so it is read as data.")
            return last
        note(f"{place}: skipped the row of totals ({quote(label)}).")
        return last.head(-1)


def unnamed(position: int) -> str:
    """What a column with no name is called."""
    return f"column_{position + 1}"


def check_width(source: str, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{source} has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def _is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return (cells.str.strip_chars() == "").fill_null(True)
    return cells.is_null()
