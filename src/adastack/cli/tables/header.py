"""Find the column names among a file's first rows: under a title, over units, or nowhere."""

import re
from collections import Counter
from itertools import takewhile, zip_longest
from typing import NamedTuple

from adastack.cli.arguments.dialect import Dialect, FileProfile
from adastack.cli.cells.text import NOT_A_VALUE, name_key
from adastack.cli.messages import InputError, count, note, quote
from adastack.cli.tables.table import check_width, unnamed

SAMPLE_ROWS = 200
_MOST_HEADINGS = 8
_ENOUGH_ROWS = 20

# Loose on purpose: numbers, dates and times in any spelling.
_NUMBER_OR_DATE = re.compile(r"[-+\u2212($€£¥ ]*[.,]?\d[\d\s.,:/'eETZ+\-%)$€£]*")
_UNIT = re.compile(r"[$€£¥₩₹%]|°.?|\[.+\]")

Row = list[str]


class Header(NamedTuple):
    names: list[str]
    n_rows: int
    """How many rows come before the data."""
    found: bool
    n_required: int
    """The cells that a row must have: those under trailing nameless columns may be left off."""


def find_header(rows: list[Row], source: str, dialect: Dialect, training: FileProfile) -> Header:
    """Work out the header from the first rows, whose cells have been stripped."""
    if not any(map(any, rows)):
        raise InputError(f"{source} is empty.")
    check_width(source, max(map(len, rows)))
    chosen = _known_row_of_names(rows, source, dialect, training)
    start = _first_full_row(rows) if chosen is None else chosen
    missing = (*dialect.missing, *training.dialect.missing)
    below = [["?" if cell in missing else cell for cell in row] for row in rows[start + 1 :]]
    rows = rows[: start + 1] + below
    numeric = _numeric_columns(below)
    has_header = dialect.header if chosen is None else True
    if has_header is None:
        first = ["?" if cell in missing else cell for cell in rows[start]]
        has_header = _holds_names(first, below, numeric, training.dialect.header)
        if not has_header and training.dialect.header is not False:
            note(
                f"{source}: the first row looks like data, so the columns go by position "
                "(--header says that it holds names)."
            )
    if has_header:
        return _named_header(rows, start, numeric, source, chosen)

    # A sparse row of numbers is data, not a title.
    while start and len(rows[start - 1]) == len(rows[start]) and _has_numbers(rows[start - 1]):
        start -= 1
    _note_skipped(rows[:start], "above the data", source)
    names = [unnamed(position) for position in range(len(rows[start]))]
    return Header(names, start, False, len(names))


def _known_row_of_names(
    rows: list[Row], source: str, dialect: Dialect, training: FileProfile
) -> int | None:
    """The row that the user chose, or else one that is mostly the training file's names."""
    if dialect.header_row:
        if dialect.header_row > len(rows) or not any(rows[dialect.header_row - 1]):
            raise InputError(
                f"{source} has no names in row {dialect.header_row}. --header-row counts from 1, "
                f"and reaches row {SAMPLE_ROWS}."
            )
        return dialect.header_row - 1
    if dialect.header is False or len(training.names) < 2:
        return None
    names = set(map(name_key, training.names))
    for at, row in enumerate(rows[:_MOST_HEADINGS]):
        if len(names.intersection(map(name_key, row))) > max(1, len(names) / 2):
            return at
    return None


def _named_header(
    rows: list[Row], start: int, numeric: list[int], source: str, chosen: int | None
) -> Header:
    below = takewhile(lambda row: _is_heading(row, numeric), rows[start + 1 :])
    end = start + 1 + len(list(below))
    while not any(rows[end - 1]):
        end -= 1
    if chosen is None:
        chosen = _row_of_names(rows, range(start, end), numeric, source)
    _note_skipped(rows[:chosen], "above the column names", source)
    _note_skipped(rows[chosen + 1 : end], "of headings under the column names", source)
    names = [" ".join(cell.split()) for cell in rows[chosen]]
    n_required = max(position for position, name in enumerate(names) if name) + 1
    names = [name or unnamed(position) for position, name in enumerate(names)]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(
            f"{source} has {times} columns called {quote(name)}. "
            "Rename them, or pass --no-header if the first row is data."
        )
    return Header(names, end, True, n_required)


def _row_of_names(rows: list[Row], headings: range, numeric: list[int], source: str) -> int:
    """The one row of a header that is neither a title, nor names of groups, nor units."""
    candidates = [at for at in headings if _could_name_columns(rows[at], numeric)]
    if len(headings) == 1:
        return headings[0]
    if len(candidates) == 1 or (len(candidates) == 2 and _is_units(rows[candidates[1]])):
        return candidates[0]
    raise InputError(
        f"{source}: the header takes up rows {headings.start + 1} to {headings.stop}. "
        "Choose the row of column names, which must all differ, with --header-row N."
    )


def _first_full_row(rows: list[Row]) -> int:
    """Skip comments and titles, which fill few of the table's columns."""
    width = Counter(len(row) for row in reversed(rows) if any(row)).most_common(1)[0][0]
    n_filled = [
        0 if not any(row) or (row[0].startswith("#") and len(row) != width) else _n_filled(row)
        for row in rows
    ]
    most = max(min(n, width) for n in n_filled)
    return next(at for at, n in enumerate(n_filled) if n > most / 2)


def _n_filled(row: Row) -> int:
    return 1 + sum(map(bool, row[1:]))  # the corner above an index is often blank


def _numeric_columns(rows: list[Row]) -> list[int]:
    """The positions of the columns that hold little but numbers or dates."""
    positions = []
    body = rows[min(_MOST_HEADINGS, len(rows) // 2) :]
    for position, column in enumerate(zip_longest(*body, fillvalue="")):
        values = [cell for cell in column if cell.lower() not in NOT_A_VALUE]
        if values and sum(map(_is_numeric, values)) >= 0.9 * len(values):
            positions.append(position)
    return positions


def _holds_names(row: Row, below: list[Row], numeric: list[int], in_training: bool | None) -> bool:
    """Whether a first row is a header. `in_training` is whether the training file had one."""
    cells = [cell for cell in _pick(row, numeric) if cell.lower() not in NOT_A_VALUE]
    if not below:
        return in_training is not False and not _has_numbers(row)
    if not cells:  # only words to go by: names do not come again in their own columns
        columns = zip_longest(*below, fillvalue="")
        again = sum(cell in column for cell, column in zip(row, columns, strict=False) if cell)
        if in_training is False:
            return not again and len(below) >= _ENOUGH_ROWS and _words_repeat(below)
        return again <= len(row) / 2
    return not all(map(_is_numeric, cells)) or (in_training is not False and _counts_up(cells))


def _words_repeat(rows: list[Row]) -> bool:
    return all(len(set(column)) <= len(rows) / 4 for column in zip_longest(*rows))


def _counts_up(cells: Row) -> bool:
    """Whether these are names such as 0, 1, 2 or 2019, 2020, 2021."""
    if len(cells) < (3 if cells[0] == "0" else 2) or not re.fullmatch(r"0|(19|20)\d\d", cells[0]):
        return False
    return cells == [str(int(cells[0]) + step) for step in range(len(cells))]


def _is_heading(row: Row, numeric: list[int]) -> bool:
    """Whether a row under the first is more of the header, and so no data."""
    cells = [cell for cell in _pick(row, numeric) if cell]
    if not numeric or any(map(_is_numeric, cells)):
        return False
    words = [cell for cell in cells if cell.lower() not in NOT_A_VALUE]
    only_dashes = set(row) == {"", "-"}
    has_unit = any(map(_UNIT.fullmatch, words))
    return len(words) > 1 or has_unit or only_dashes or not any(row)


def _could_name_columns(row: Row, numeric: list[int]) -> bool:
    names = [cell for cell in row if cell]
    names_numeric = all(at < len(row) and row[at] for at in numeric if at)
    return names_numeric and len(set(names)) == len(names)


def _is_units(row: Row) -> bool:
    return not all(row) or all(len(cell) <= 4 or cell[0] in "([" or "/" in cell for cell in row)


def _note_skipped(rows: list[Row], where: str, source: str) -> None:
    if filled := [row for row in rows if any(row)]:
        first = quote(" ".join(filter(None, filled[0])))
        note(f"{source}: skipped {count(len(filled), 'row')} {where} ({first}).")


def _pick(row: Row, positions: list[int]) -> Row:
    return [row[position] for position in positions if position < len(row)]


def _is_numeric(cell: str) -> bool:
    return _NUMBER_OR_DATE.fullmatch(cell) is not None


def _has_numbers(row: Row) -> bool:
    return any(map(_is_numeric, row))
