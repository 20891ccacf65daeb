"""The columns to learn from, and those that could teach a model nothing."""

import polars as pl

from adastack.cli.cells.categories import respellings
from adastack.cli.messages import note, quote, some
from adastack.cli.tables.table import unnamed
from adastack.columns import MAX_LEVELS, learn_schema
from adastack.columns.identifiers import are_distinct_integers, is_identifier
from adastack.columns.uninformative import uninformative_columns

_ENOUGH_ROWS = 20  # among fewer, values may all differ by chance
_MOSTLY, _SAMPLED_TEXTS = 0.5, 2_000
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
    numbers = (each for each in columns if each.dtype == pl.Float64)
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
    """A first column with no name in a header is an index, as pandas writes it."""
    if numbers.name == unnamed(0):
        return are_distinct_integers(numbers.to_numpy(), consecutive=not has_header)
    return is_identifier(numbers.name, numbers.to_numpy())
