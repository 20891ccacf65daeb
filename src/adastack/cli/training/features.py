"""The columns to learn from, and those that could teach a model nothing."""

import re

import polars as pl

from adastack.cli.cells.categories import respellings
from adastack.cli.messages import note, quote, some
from adastack.cli.tables.table import unnamed
from adastack.columns import MAX_LEVELS, learn_schema
from adastack.columns.uninformative import uninformative_columns

_ENOUGH_ROWS = 20  # among fewer, values may all differ by chance
_MOSTLY, _SAMPLED_TEXTS = 0.5, 2_000
_ID_WORDS = {"id", "index", "idx", "no", "nr", "row", "key", "unnamed"}
_MOST_RESPELT = 10_000
_CELLS_SAMPLED = 1_000


def merge_spellings(words: pl.Series) -> pl.Series:
    """Make `Yes`, `yes` and `YES` one category, and say so."""
    changes = respellings(words) if words.n_unique() <= _MOST_RESPELT else {}
    if not changes:
        return words
    pairs = (f"{quote(rare)} as {quote(usual)}" for rare, usual in changes.items())
    note(f"Column {quote(words.name)}: read {some(pairs, 3)}.")
    return words.replace(changes)


def zeros_tell_apart(cells: pl.Series, numbers: pl.Series) -> bool:
    """Whether whole numbers are codes such as 007 and 07, which as numbers would become one."""
    if cells.dtype != pl.String:
        return False
    sample = cells.gather_every(len(cells) // _CELLS_SAMPLED + 1)
    if not sample.str.contains(r"^0\d+$").any() or numbers.n_unique() > MAX_LEVELS:
        return False
    cells = cells.filter(numbers.is_not_null()).unique()
    return cells.str.contains(r"^\d+$").all() and len(cells) > numbers.drop_nulls().n_unique()


def reasons_to_leave_out(columns: list[pl.Series], has_header: bool) -> dict[str, str]:
    """By name: the columns that the library finds uninformative, and numbers that name the rows.

    They go before the fit, so that the saved model does not ask for them.
    """
    numbers = (
        each for each in columns if each.dtype == pl.Float64 and each.count() >= _ENOUGH_ROWS
    )
    identifiers = {each.name: "identifier" for each in numbers if _is_identifier(each, has_header)}
    # Numbers that vary are always of use, and encoding them only to hear that would take time.
    X = pl.DataFrame(
        [each for each in columns if each.dtype != pl.Float64 or each.min() == each.max()]
    )
    if not X.width:
        return identifiers
    schema, matrix = learn_schema(X)
    return identifiers | uninformative_columns(schema, X, matrix)


def is_free_text(values: pl.Series) -> bool:
    """Whether strings that mostly differ are phrases or names, and not keys such as "order 17"."""
    if values.dtype != pl.String or values.count() < _ENOUGH_ROWS:
        return False
    sample = values.drop_nulls().head(_SAMPLED_TEXTS)
    phrases = sample.str.replace_all(r"[A-Za-z]*\d[A-Za-z\d]*", "")
    has_words = phrases.str.contains(r"\pL\PL*\s\PL*\pL|\p{Lo}{2}")  # or a script without case
    is_varied = sample.n_unique() > _MOSTLY * len(sample) and phrases.n_unique() > 1
    return is_varied and has_words.sum() > _MOSTLY * len(sample)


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
