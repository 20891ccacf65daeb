"""One sheet of a workbook."""

import logging
from pathlib import Path

import fastexcel
import polars as pl

from adastack.cli.dialect import Dialect
from adastack.cli.messages import InputError, note, quote, some
from adastack.cli.tables.header import SAMPLE_ROWS, find_header
from adastack.cli.tables.table import LINE, Table


def read_excel(path: Path, source: str, dialect: Dialect) -> Table:
    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # it remarks on each empty column
    try:
        return _read_sheet(fastexcel.read_excel(path.read_bytes()), source, dialect)
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{source} is not a workbook ({cause}). If it is an archive, unpack it."
        ) from None


def _read_sheet(book: fastexcel.ExcelReader, source: str, dialect: Dialect) -> Table:
    name = _choose_sheet(book, source, dialect.sheet)
    top = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=SAMPLE_ROWS, dtypes="string")
    rows = [[(cell or "").strip() for cell in row] for row in top.to_polars().rows()]
    header = find_header(rows, source, dialect)
    blocks = []
    if top.total_height or len(rows) > header.n_rows:
        # Read again without the header, so that numbers and dates keep their type and precision.
        body = book.load_sheet(
            name, header_row=None, skip_rows=header.n_rows, schema_sample_rows=None
        ).to_polars()
        body.columns = header.names
        numbers = pl.int_range(pl.len()) + header.n_rows + 1
        blocks.append(body.with_columns(numbers.alias(LINE)))
    description = f"Excel, sheet {quote(name)}"
    return Table(source, description, header.names, iter(blocks), header.found, row_word="row")


def _choose_sheet(book: fastexcel.ExcelReader, source: str, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is None:
        sheets = (book.load_sheet(name, header_row=None, n_rows=1) for name in names)
        sizes = {
            sheet.name: sheet.width * sheet.total_height
            for sheet in sheets
            if sheet.width and sheet.visible == "visible"
        }
        filled = sorted(sizes, key=sizes.__getitem__, reverse=True)  # notes often come first
        if len(filled) > 1:
            others = some(map(quote, filled[1:]))
            note(f"{source}: reading {quote(filled[0])}, the largest sheet (--sheet: {others}).")
        return (filled or names)[0]
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    choices = by_position | {name.casefold(): name for name in names}
    if wanted.casefold() not in choices:
        raise InputError(f"{source} has no sheet {quote(wanted)}, only {some(map(quote, names))}.")
    return choices[wanted.casefold()]
