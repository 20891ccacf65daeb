"""Tell a last row of totals from a row of data that happens to be called Total."""

import polars as pl

from adastack.cli.cells.numbers import common_unit, parse_numbers
from adastack.cli.cells.text import as_written, name_key

_LABELS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "合計", "합계", "合计"}
_MAX_COLUMNS_CHECKED = 20


def totals_label(rows: pl.DataFrame) -> str | None:
    """The last row's cell that says "Total", unless that is also a level of its column."""
    for name, cell in rows.row(-1, named=True).items():
        if isinstance(cell, str) and name_key(cell.rstrip(": ")) in _LABELS:
            return None if cell in rows[name].head(-1) else cell
    return None


def adds_up(rows: pl.DataFrame, *, is_whole_table: bool) -> bool:
    """Whether at least half of the last row's numbers are their column's sum, or its mean.

    If `rows` are only the end of a table, a total need only be at least their sum.
    """
    verdicts: list[bool] = []
    for cells in rows:
        readings = [values for values in _readings(cells) if values[-1] is not None]
        if readings := [values for values in readings if values.head(-1).count()]:
            verdicts.append(any(_is_summary(values, is_whole_table) for values in readings))
        if len(verdicts) == _MAX_COLUMNS_CHECKED:
            break
    return 2 * sum(verdicts) >= max(1, len(verdicts))


def _readings(cells: pl.Series) -> list[pl.Series]:
    """The column as numbers, under each decimal mark."""
    if cells[-1] is None or not (cells.dtype == pl.String or cells.dtype.is_numeric()):
        return []
    text = as_written(cells)
    unit = common_unit(text.tail(1))
    return [parse_numbers(text, mark, unit) for mark in ".,"]


def _is_summary(values: pl.Series, is_whole_table: bool) -> bool:
    last, above = values[-1], values.head(-1).drop_nulls().to_numpy()
    if not is_whole_table:
        return bool(abs(last) >= abs(above.sum()) > 0)
    # Each cell may have been rounded for display, and so may the total.
    is_sum = abs(last - above.sum()) <= 0.002 * abs(above).sum()
    is_mean = abs(last - above.mean()) <= 0.002 * abs(last) and last != round(last)
    return bool(is_sum or is_mean)
