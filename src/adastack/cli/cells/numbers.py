"""Numbers as people write them: 1,234.5 or 1.234,5, (12), 12-, $3, 4%, 80 kg, 1:30:00."""

import polars as pl

OTHER_MARK = {".": ",", ",": "."}

_FIRST_ROWS = 10  # enough to show that most columns of words are not worth parsing
_AMOUNT = r"[-+\u2212(]?[.,]?\d(?:[\d.,'\u2019\s]*\d)?\)?"
_SUFFIX = r"[\p{L}\p{Sc}°℃℉㎀-㏟][\p{L}°²³/.]{0,11}(?: \p{L}{1,2}\.?|[23])?"
# Only a currency may come first, since A12 and ABC 123 are codes.
_CURRENCY = r"\p{Lu}{0,2}\p{Sc}|(?:Rs|Rp|kr)\.?|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|BRL|AED|RM"
_WITH_UNIT = rf"^\s*(?<before>{_CURRENCY})?\s*(?<amount>{_AMOUNT})\s*(?<after>{_SUFFIX})?\s*$"
_CLOCK = (
    r"^(?<sign>-)?(?:(?<days>\d+) days?,? )?(?<hours>\d+):(?<minutes>[0-5]\d)"
    r"(?::(?<seconds>[0-5]\d(?:\.\d+)?))? ?(?<half>[ap]m)?$"
)


def parse_numbers(text: pl.Series, decimal: str, unit: str | None = None) -> pl.Series:
    """Float64 values, null where a cell is no number with this decimal mark and this unit."""
    if unit:
        amounts, units = _split_units(text)
        if (has_unit := units.eq_missing(unit)).any():
            # Beside 1.2K, a bare 950 is on another scale. Only zero is the same in every unit.
            text = amounts.zip_with(has_unit, text.set(~text.eq_missing("0"), None))
    plain = text if decimal == "." else text.str.replace_many([",", "."], [".", ","])
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    rest = (numbers.is_null() & text.is_not_null()).arg_true()
    return numbers.scatter(rest, _parse_formatted(plain.gather(rest)))


def _parse_formatted(text: pl.Series) -> pl.Series:
    bare = (
        text.str.normalize("NFKC")
        .str.replace("[\u2212\u2013]", "-")
        .str.replace(r"\s*\p{Sc}\s*", "")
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
    numbers = bare.cast(pl.Float64, strict=False) / divisor
    return numbers.fill_null(_parse_clock(bare)) if bare.str.contains(":").any() else numbers


def _parse_clock(text: pl.Series) -> pl.Series:
    """Durations and times of day, in seconds."""
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    days = pl.col("days").cast(pl.Float64).fill_null(0)
    seconds = pl.when(pl.col("hours").is_not_null()).then(86_400 * days + clock_seconds())
    signed = pl.when(pl.col("sign") == "-").then(-seconds).otherwise(seconds)
    return parts.select(signed).to_series()


def clock_seconds() -> pl.Expr:
    """Seconds from the text columns `hours`, `minutes`, `seconds` and `half` (AM or PM)."""
    hours, minutes, seconds = (
        pl.col(name).cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hours", "minutes", "seconds")
    )
    is_afternoon = pl.col("half").str.to_lowercase() == "pm"
    hours = (hours % 12 + 12 * is_afternoon.cast(pl.Int8)).fill_null(hours)
    return 3_600 * hours + 60 * minutes + seconds


def mixes_clocks(text: pl.Series) -> bool:
    """Whether 59:30 stands beside 1:02:10, so that it may be minutes as well as hours."""
    return {1, 2} <= set(text.str.count_matches(":").unique())


def common_unit(text: pl.Series) -> str | None:
    """The one unit that at least half of these cells have, if no cell has another."""
    units = _split_units(text)[1].drop_nulls()
    if units.n_unique() != 1 or 2 * len(units) < text.count():
        return None
    # 3A and 4G are codes, unless there are too many of them for that.
    is_code = len(units[0]) == 1 and text.str.contains(r"\d[A-Za-z]\s*$").any()
    return None if is_code and text.n_unique() <= 10 else units[0]


def mixed_units(text: pl.Series) -> list[str]:
    """The units, commonest first, if nearly every cell has one of two or three."""
    units = _split_units(text)[1].drop_nulls()
    if len(units) < 0.9 * text.count() or not 2 <= units.n_unique() <= 3:
        return []
    return units.alias("unit").value_counts(sort=True)["unit"].to_list()


def _split_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's amount and unit, or nulls. "1 Year" and "2 years" have the same unit."""
    parts = text.str.extract_groups(_WITH_UNIT).struct.unnest()
    unit = pl.concat_str("before", "after", ignore_nulls=True).str.strip_chars(" .")
    # A short unit keeps its case, since mW is not MW.
    word = unit.str.to_lowercase().str.strip_suffix("s")
    unit = pl.when(unit.str.contains(r"^\p{L}{3,}$")).then(word).when(unit != "").then(unit)
    return parts["amount"].alias(text.name), parts.select(unit).to_series()


def plain_columns(rows: pl.DataFrame) -> dict[str, pl.Series]:
    """The text columns that hold only finite numbers with decimal points, as Float64."""
    first = rows.head(_FIRST_ROWS).select(pl.col(pl.String))
    cast = first.cast(pl.Float64, strict=False)
    names = [
        one.name for one, other in zip(first, cast, strict=True) if one.count() == other.count()
    ]
    if not names:
        return {}
    numbers = rows.select(pl.col(names).cast(pl.Float64, strict=False))
    n_finite = numbers.select(pl.all().is_finite().sum()).row(0)
    pairs = zip(numbers, n_finite, strict=True)
    return {values.name: values for values, n in pairs if n == rows[values.name].count()}


def decimal_marks(text: pl.Series) -> set[str]:
    """The decimal mark that a column of numbers shows it has: none if either would do."""
    point, comma = (parse_numbers(text, mark).count() for mark in ".,")
    if point == comma or max(point, comma) < 0.9 * len(text.filter(text.str.contains(r"\d"))):
        return set()
    return {"." if point > comma else ","}
