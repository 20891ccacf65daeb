"""Words as categories: the spellings of one word become one level."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from adastack.cli.cells.text import NOT_A_WORD, as_written, tidy, word_key


def as_words(cells: pl.Series, missing: Sequence[str] = (), known: Sequence[Any] = ()) -> pl.Series:
    """Cells as tidy text, with null for each way to say "missing" that is no `known` level."""
    text = as_written(cells)
    spellings = text.unique().drop_nulls()
    words = tidy(spellings)
    absent = words.str.to_lowercase().is_in(NOT_A_WORD)
    codes = words.filter(~absent)
    if len(codes) and codes.str.contains("^[A-Z]{2}$").all():
        known = [*known, "NA"]  # North America or Namibia
    if levels := [level for level in known if isinstance(level, str)]:
        words = spellings.zip_with(spellings.is_in(levels), words)
        absent &= ~words.is_in(levels)
    words = words.set(absent | words.is_in(missing), None)
    return text if words.equals(spellings) else text.replace(spellings, words)


def respellings(words: pl.Series) -> dict[str, str]:
    """Map the rarer spellings of each word to its commonest."""
    counts = words.drop_nulls().alias("word").value_counts()
    commonest: dict[str, str] = {}
    changes = {}
    for word in counts.sort("count", "word", descending=[True, False])["word"]:
        if (usual := commonest.setdefault(word_key(word), word)) != word:
            changes[word] = usual
    return changes


def as_levels(words: pl.Series, levels: Sequence[Any]) -> tuple[pl.Series, pl.Series]:
    """The level that each word spells, in the levels' own type, and the words that spell none.

    Such a word stays as it is, if the type allows: what it means is for the model to say.
    """
    positions = level_positions(words, levels)
    unknown = words.filter(positions.is_null()).drop_nulls()
    if len({isinstance(level, str) for level in levels}) > 1:
        pairs = zip(words, positions, strict=True)
        cells = [word if position is None else levels[position] for word, position in pairs]
        return pl.Series(words.name, cells, pl.Object), unknown
    found = pl.Series(words.name, [*levels, None], strict=False).gather(positions)
    if len(unknown) and found.dtype != pl.Boolean:
        found = found.fill_null(words.cast(found.dtype, strict=False))
    return found, unknown


def level_positions(words: pl.Series, levels: Sequence[Any]) -> pl.Series:
    """The position in `levels` of the one that each word spells, or null."""
    exact = {str(level): position for position, level in enumerate(levels)}
    codes = words.cast(pl.Enum(list(exact)), strict=False).to_physical()
    positions = pl.Series(words.name, [*exact.values(), None], pl.UInt32).gather(codes)
    if positions.count() == words.count():
        return positions
    loose = {word_key(level): position for level, position in exact.items()}
    numbers = {level: at for at, level in enumerate(levels) if not isinstance(level, str)}
    others = words.filter(positions.is_null()).unique().drop_nulls()
    values = others.str.replace(",", ".").cast(pl.Float64, strict=False)
    pairs = zip(others, values, strict=True)
    found = [loose.get(word_key(word), numbers.get(value)) for word, value in pairs]
    respelt = words.replace_strict(
        others, pl.Series(found, dtype=pl.UInt32), default=None, return_dtype=pl.UInt32
    )
    return positions.fill_null(respelt)
