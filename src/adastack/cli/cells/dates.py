"""Dates, with or without a time of day: 2024-01-31, 31/01/24, 1/31/2024 9:30 PM, Jan 2024."""

import polars as pl

from adastack.cli.arguments.dialect import DateOrder
from adastack.cli.cells.numbers import clock_seconds

_PARTS = (
    r"^(?<first>\d{1,4}|[A-Za-z]{3,9})[-/.年년 ] ?(?<second>\d{1,2}|[A-Za-z]{3,9})[-/.月월, ] ?"
    r"(?<third>\d{1,4})[日일.,]?(?:[T ]+(?<hours>\d{1,2}):(?<minutes>[0-5]\d)"
    r"(?::(?<seconds>[0-5]\d(?:\.\d+)?))? ?(?<half>[AaPp][Mm])?"
    r" ?(?<utc>Z|UTC|GMT)? ?(?:(?<sign>[-+])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)?)?$"
)
# What programs write, with the format by which Polars parses it several times sooner.
_ISO_TIME = r"^\d{4}-\d\d-\d\d[T ]\d\d:[0-5]\d:[0-5]\d(?:\.\d{1,6})?"
_ISO_FORMATS = {
    rf"{_ISO_TIME}$": "%Y-%m-%d %H:%M:%S%.f",
    rf"{_ISO_TIME}(?:Z|[-+]\d\d:?\d\d)$": "%Y-%m-%d %H:%M:%S%.f%#z",
}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR = r"(?:19|20)\d\d"
# Other spellings, each rewritten as one that `_PARTS` matches. A month stands for its first day.
_REWRITES = {
    r"^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ": "",
    r"(\d)(?:st|nd|rd|th)\b": "${1}",
    rf"^({_YEAR})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)?": "${1}-${2}-${3} ${4}:${5}:${6}",
    r"(\d:\d\d):($|[-+Z])": "${1}${2}",
    rf"^({_YEAR})(\d\d)(\d\d)$": "${1}-${2}-${3}",
    rf"^(\d\d?)({_MONTH})(\d{{2,4}}):?": "${1}-${2}-${3} ",
    rf"^({_MONTH}) +(\d\d?) (\d\d:.+) ({_YEAR})$": "${1} ${2} ${4} ${3}",
    rf"^({_MONTH})\.?[-/ ]({_YEAR})$": "${2}-${1}-1",
    rf"^(\d\d?)/({_YEAR})$": "${2}-${1}-1",
    rf"^({_YEAR})(?:[-/](\d\d|{_MONTH})|[年년] ?(\d\d?)[月월])$": "${1}-${2}${3}-1",
    r"(?i)([ap])\.m\.": "${1}m",
    r"(:\d\d),(\d)": "${1}.${2}",
    r"(\d),? +(?:at +)?(\d\d?:)": "${1} ${2}",
}


def look_like_dates(text: pl.Series) -> bool:
    """Whether at least half of these cells are dates."""
    half = len(text) / 2
    text = text.filter(
        text.str.contains(r"\d.*[-/. 月年T].*\d|[A-Za-z]{3}.*\d\d|^\d{4}-")
    )  # cheap beside parsing
    return len(text) >= half and any(
        parse_dates(text, order).count() >= half for order in DateOrder
    )


def have_zone(text: pl.Series) -> bool:
    """Whether any of these dates has a time zone or an offset after its time of day."""
    return text.str.contains(r"(:\d\d|T\d{4}).*(Z|UTC|GMT|[-+]\d\d)").any()


def evident_order(text: pl.Series) -> DateOrder | None:
    """The order that makes dates of more of these cells, if one does."""
    by_day, by_month = (parse_dates(text, order).count() for order in DateOrder)
    if by_day == by_month:
        return None
    return DateOrder.DAY_FIRST if by_day > by_month else DateOrder.MONTH_FIRST


def parse_dates(text: pl.Series, order: DateOrder) -> pl.Series:
    """Datetimes, null where a cell is no date. A time with a zone becomes UTC.

    `order` settles only such dates as 01/02/2024. With points, the day always comes first.
    """
    if (moments := _parse_iso(text)) is not None:
        return moments
    seconds = clock_seconds() - _offset().fill_null(0)
    moment = _day(order) + pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))
    dates = _parts(text).select(pl.when(~pl.col("doubtful")).then(moment).alias(text.name))
    return dates.to_series()


def parse_offsets(text: pl.Series) -> pl.Series:
    """The seconds by which each date's clock is ahead of UTC, or null where it does not say."""
    return _parts(text).select(_offset()).to_series()


def _parse_iso(text: pl.Series) -> pl.Series | None:
    """The datetimes, if all the cells are in one of `_ISO_FORMATS`."""
    for pattern, layout in _ISO_FORMATS.items():
        if text.count() and text.str.contains(pattern).all():
            spaced = text.str.replace("T", " ", literal=True)
            moments = spaced.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
            if moments.count() == text.count():  # Polars refuses 24:00
                return moments.dt.replace_time_zone(None)
    return None


def _parts(text: pl.Series) -> pl.DataFrame:
    """A column for each group of `_PARTS`, and two on how the day is written."""
    text = text.str.strip_chars()
    if len(others := (~text.str.contains(_PARTS)).arg_true()):
        rewritten = text.gather(others)
        for pattern, replacement in _REWRITES.items():
            rewritten = rewritten.str.replace(pattern, replacement)
        text = text.scatter(others, rewritten.str.strip_chars())
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    return parts.with_columns(
        dotted=text.str.contains(r"^\d+\."),
        # 1.2.10 is a version and 10.11.12 a time of day, more often than a date.
        doubtful=text.str.contains(r"^\d{1,2}\.\d+\.\d{1,3}$"),
    )


def _day(order: DateOrder) -> pl.Expr:
    first, second, third = pl.col("first"), pl.col("second"), pl.col("third")
    year_first = first.str.contains(r"^\d{4}$")
    month_first = first.str.contains(r"^\D") | (
        second.str.contains(r"^\d") & ~pl.col("dotted") & (order == DateOrder.MONTH_FIRST)
    )
    year = pl.when(year_first).then(first).otherwise(third)
    month = pl.when(month_first & ~year_first).then(first).otherwise(second)
    day = pl.when(year_first).then(third).when(month_first).then(second).otherwise(first)
    century = (
        pl.when(year.str.len_bytes() != 2)
        .then(pl.lit(""))
        .when(year < "69")
        .then(pl.lit("20"))
        .otherwise(pl.lit("19"))
    )
    numbers = {name: str(number) for number, name in enumerate(_MONTHS, 1)}
    month = month.str.head(3).str.to_lowercase().replace(numbers)
    iso = pl.when((century + year).str.len_bytes() == 4).then(
        century + year + "-" + month + "-" + day
    )
    return iso.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us"))


def _offset() -> pl.Expr:
    hours, minutes = (
        pl.col(name).cast(pl.Float64).fill_null(0) for name in ("zone_hours", "zone_minutes")
    )
    offset = 3_600 * hours + 60 * minutes
    has_zone = pl.col("sign").is_not_null() | pl.col("utc").is_not_null()
    return pl.when(pl.col("sign") == "-").then(-offset).when(has_zone).then(offset)
