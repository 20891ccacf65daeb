"""One sheet of a workbook."""

from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from adastack.cli.arguments.dialect import Dialect, FileProfile
from adastack.cli.messages import InputError, note, quote, some
from adastack.cli.tables.header import SAMPLE_ROWS, find_header
from adastack.cli.tables.table import LINE, Table

# How fastexcel writes a number cell and a date cell as text.
_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d*[1-9])?$"
_DATE = "%Y-%m-%d %H:%M:%S%.f"


def read_excel(path: Path, source: str, dialect: Dialect, training: FileProfile) -> Table:
    try:
        return _read_sheet(fastexcel.read_excel(path.read_bytes()), source, dialect, training)
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{source} is not a workbook ({cause}). If it is an archive, unpack it."
        ) from None


def _read_sheet(
    book: fastexcel.ExcelReader, source: str, dialect: Dialect, training: FileProfile
) -> Table:
    trained = training.dialect.sheet
    wanted = dialect.sheet or (trained if trained in book.sheet_names else None)
    name = _find_sheet(book, source, wanted) if wanted else _largest_sheet(book, source)

    def load(dtype: Any) -> pl.DataFrame:
        # Left to infer types, fastexcel rounds numbers that stand among text, and fails on #NAME?.
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    text = load("string")
    top = [[(cell or "").strip() for cell in row] for row in text.head(SAMPLE_ROWS).rows()]
    header = find_header(top, source, dialect, training)
    text, numbers = text[header.n_rows :], load("float")[header.n_rows :]
    if any(text.select(pl.all().str.contains(r"\d,\d").any()).row(0)):
        # Beside decimal commas, the text 1.234 may be thousands. Only a number gives an int.
        is_typed = load("int")[header.n_rows :].select(pl.all().is_not_null())
        numbers = pl.DataFrame([cells.set(~is_typed[cells.name], None) for cells in numbers])
    columns = list(map(_with_type, text, numbers))
    if positions := [at for at, cells in enumerate(columns) if _holds_durations(cells)]:
        durations = load("duration")[header.n_rows :]
        for at in positions:
            columns[at] = _as_durations(columns[at], durations[:, at])
    body = pl.DataFrame(dict(zip(header.names, columns, strict=True)))
    return Table(
        source,
        f"Excel, sheet {quote(name)}",
        header.names,
        iter([body.with_row_index(LINE, offset=header.n_rows + 1)]),
        Dialect(sheet=wanted and name, header=header.found),
        row_word="row",
    )


def _with_type(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """A column as numbers or dates if all its cells are, and otherwise as text with every digit."""
    is_number = (text.str.contains(_NUMBER) & numbers.is_not_null()).fill_null(False)
    if is_number.sum() == text.count():
        return numbers
    dates = text.str.to_datetime(_DATE, time_unit="us", strict=False)
    if dates.count() == text.count():
        return dates
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    return exact.zip_with(is_number, text.str.strip_suffix(" 00:00:00"))


def _holds_durations(cells: pl.Series) -> bool:
    """A workbook stores a duration, or a time of day, as a date at the start of its calendar."""
    if cells.dtype not in (pl.Datetime, pl.String):
        return False
    years = cells.cast(pl.String).str.extract(r"^(\d{4})-\d\d-\d\d").drop_nulls()
    return len(years) > 0 and (years <= "1904").all() and (years <= "1900").any()


def _as_durations(cells: pl.Series, durations: pl.Series) -> pl.Series:
    if cells.dtype == pl.Datetime:
        return durations
    return (durations.dt.total_milliseconds() / 1000).cast(pl.String).fill_null(cells)


def _largest_sheet(book: fastexcel.ExcelReader, source: str) -> str:
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    sheets = (
        book.load_sheet(name, header_row=None, n_rows=1, dtypes="string")
        for name in book.sheet_names
    )
    sizes = {
        sheet.name: sheet.width * sheet.total_height
        for sheet in sheets
        if sheet.width and sheet.visible == "visible"
    }
    filled = sorted(sizes, key=sizes.__getitem__, reverse=True)  # notes often come first
    if len(filled) > 1:
        others = some(map(quote, filled[1:]))
        note(f"{source}: reading {quote(filled[0])}, the largest sheet (--sheet: {others}).")
    return (filled or book.sheet_names)[0]


def _find_sheet(book: fastexcel.ExcelReader, source: str, wanted: str) -> str:
    names = book.sheet_names
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    choices = by_position | {name.casefold(): name for name in names}
    if wanted.casefold() not in choices:
        raise InputError(f"{source} has no sheet {quote(wanted)}, only {some(map(quote, names))}.")
    return choices[wanted.casefold()]
