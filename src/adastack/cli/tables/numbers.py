"""Numbers in the spellings that spreadsheets give them: 1,234.5 or 1.234,5, (12), 12-, $3, 4%."""

import polars as pl

OTHER_MARK = {".": ",", ",": "."}


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Float64 values, null where a cell is no number with this decimal mark."""
    plain = text if decimal == "." else text.str.replace_many([",", "."], [".", ","])
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    rest = (numbers.is_null() & text.is_not_null()).arg_true()
    return numbers.scatter(rest, _parse_dressed(plain.gather(rest)))


def _parse_dressed(text: pl.Series) -> pl.Series:
    bare = (
        text.str.normalize("NFKC")
        .str.replace("[\u2212\u2013]", "-")
        .str.replace(r"\s*[$€£¥₩₹]\s*", "")
        .str.strip_chars()
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    )
    divisor = 1 + 99 * bare.str.ends_with("%").cast(pl.Float64)  # as a workbook stores it
    bare = bare.str.strip_chars_end("% ")
    grouped = bare.str.contains(
        r"^[-+]?[1-9]\d{0,2}([, '\u2019]\d{3}|,\d\d)*[, '\u2019]\d{3}(\.\d*)?$"
    )
    bare = bare.str.replace_all("[, '\u2019]", "").zip_with(grouped, bare)
    bare = bare.str.to_lowercase().replace({"true": "1", "false": "0"})
    return bare.cast(pl.Float64, strict=False) / divisor


def plain_columns(rows: pl.DataFrame) -> dict[str, pl.Series]:
    """The text columns that hold only finite numbers with decimal points, as Float64."""
    numbers = rows.select(pl.col(pl.String).cast(pl.Float64, strict=False))
    if not numbers.width:
        return {}
    n_finite = numbers.select(pl.all().is_finite().sum()).row(0)
    pairs = zip(numbers, n_finite, strict=True)
    return {values.name: values for values, n in pairs if n == rows[values.name].count()}


def decimal_marks(text: pl.Series) -> set[str]:
    """The decimal mark that a column of numbers shows it has: none if either would do."""
    point, comma = (parse_numbers(text, mark).count() for mark in ".,")
    if point == comma or max(point, comma) < 0.9 * len(text.filter(text.str.contains(r"\d"))):
        return set()
    return {"." if point > comma else ","}
