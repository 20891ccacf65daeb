"""Cells as text: what counts as no value, and which spellings are the same word."""

import re
import unicodedata

import polars as pl

from adastack.cli.messages import InputError, quote

NOT_A_WORD = frozenset({"", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n"})
"""Missing, in lower case, in any column."""

NOT_A_VALUE = NOT_A_WORD | {
    *("none", "nat", "-", "--", ".", "\u2013", "\u2014"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
"""Missing among numbers or dates. Among words, `None` and `-` may well be categories."""


def as_written(cells: pl.Series) -> pl.Series:
    """Cells of any type as text. A spreadsheet shows the number 7.0 as 7, and so does this."""
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        raise InputError(f"Column {quote(cells.name)} holds {cells.dtype} cells, not plain values.")
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Datetime:
        return cells.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
    if cells.dtype == pl.Duration:
        return cells.dt.to_string()
    return cells.cast(pl.String)


def tidy(text: pl.Series) -> pl.Series:
    """Without the differences that cannot be seen: spaces around, accents composed or not."""
    return text.str.normalize("NFC").str.strip_chars().str.strip_chars("\0")


def name_key(name: str) -> str:
    """What the spellings of one column name share."""
    name = unicodedata.normalize("NFKC", name).casefold().replace("_", " ")
    return "".join(name.split()).strip("'")


def word_key(word: str) -> str:
    """What the spellings of one word share.

    Short codes keep their case, since `b` and `B` may be different grades.

    >>> word_key("New  York") == word_key("new york"), word_key("3.0") == word_key("3")
    (True, True)
    """
    key = " ".join(unicodedata.normalize("NFKC", word).replace("\u2019", "'").split())
    key = re.sub(r"^'(.+)'$", r"\1", key)
    key = re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", key)
    folded = key.casefold().removesuffix(".")
    return folded if len(folded) > 2 or folded == "no" else key
