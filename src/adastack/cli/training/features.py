"""The columns to learn from, and those that could teach a model nothing."""

import re

import polars as pl

from adastack.cli.cells.categories import respellings
from adastack.cli.messages import note, quote, some
from adastack.cli.tables.table import unnamed

_ENOUGH_ROWS = 20  # among fewer, values may all differ by chance
_NEARLY_ALL = 0.9
_ID_WORDS = {"id", "index", "idx", "no", "nr", "row", "key", "unnamed"}
_MOST_RESPELT = 10_000


def merge_spellings(words: pl.Series) -> pl.Series:
    """Make `Yes`, `yes` and `YES` one category, and say so."""
    changes = respellings(words) if words.n_unique() <= _MOST_RESPELT else {}
    if not changes:
        return words
    pairs = (f"{quote(rare)} as {quote(usual)}" for rare, usual in changes.items())
    note(f"Column {quote(words.name)}: read {some(pairs, 3)}.")
    return words.replace(changes)


def reason_to_leave_out(values: pl.Series, has_header: bool) -> str | None:
    n_values = values.count()
    if not n_values:
        return "empty"
    if not values.has_nulls() and values.min() == values.max():
        return "constant"
    if n_values < _ENOUGH_ROWS:
        return None
    if values.dtype == pl.String:
        # Where such text is mostly absent, its presence may still say something.
        is_unique = values.n_unique() > _NEARLY_ALL * len(values)
        return "different in nearly every row" if is_unique else None
    is_identifier = values.dtype == pl.Float64 and _is_identifier(values, has_header)
    return "identifier" if is_identifier else None


def _is_identifier(numbers: pl.Series, has_header: bool) -> bool:
    """Both the name and the values must say so: years and prices can all differ too."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", numbers.name).lower())
    is_index = has_header and numbers.name == unnamed(0)  # as pandas writes it
    is_named = is_index or not _ID_WORDS.isdisjoint(words[-1:])
    may_count_rows = numbers.name.lower().endswith("id") or numbers.name == unnamed(0)
    if not (is_named or may_count_rows):
        return False
    if numbers.n_unique() < len(numbers) or not (numbers == numbers.round()).all():
        return False
    return is_named or bool((numbers.sort().diff() == 1).all())
