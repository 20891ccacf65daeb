"""Text as a bag of n-grams: words, pairs of words, and runs of characters.

Every n-gram is a substring of the text once case and punctuation are set aside, and only its
presence counts. So a regular expression can stand for each one, which is how ONNX finds them.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.columns.cells import to_level
from adastack.columns.levels import FactorizedColumn
from adastack.columns.ngram_search import SPACE, CodePoints, NgramTable, total_by_text

# Spaces and punctuation, as ranges of code points. All else is part of a word: `\w` would cut
# Hindi and Thai words at their vowel signs, and changes with Python's version of Unicode.
SEPARATORS = (
    *((0x00, 0x2F), (0x3A, 0x40), (0x5B, 0x60), (0x7B, 0xBF)),  # ASCII and Latin-1
    *((0x60C, 0x60C), (0x61B, 0x61F), (0x6D4, 0x6D4), (0x964, 0x965)),  # Arabic and Indic
    *((0x2000, 0x206F), (0x3000, 0x3004), (0x3008, 0x3020), (0x30FB, 0x30FB)),  # general and CJK
    *((0xFEFF, 0xFF0F), (0xFF1A, 0xFF20), (0xFF3B, 0xFF40), (0xFF5B, 0xFF65)),  # full width
)
MOST_NGRAMS_TO_EXPORT = 4_000  # of a column: an ONNX graph searches a text once for each
MOST_CHARACTERS = 4  # in a character n-gram
CASED_LIMIT = 0x20000  # no later plane of Unicode has capital letters

_TEXTS_AT_ONCE = 512  # few enough that their characters stay in the cache
_WORD = re.compile("[^" + "".join(rf"\u{low:04x}-\u{high:04x}" for low, high in SEPARATORS) + "]+")


def fold_case(text: str) -> str:
    """Lower the case one character at a time, which `str.lower` does except for these two."""
    return (
        text.replace("\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}", "i")
        .lower()
        .replace("\N{GREEK SMALL LETTER FINAL SIGMA}", "\N{GREEK SMALL LETTER SIGMA}")
    )


def split_words(text: str) -> list[str]:
    """Return the words of a text, in lower case."""
    return _WORD.findall(fold_case(text))


def word_ngrams(words: list[str]) -> list[str]:
    """Return the words, and the pairs of neighbouring words."""
    return [*words, *map(" ".join, pairwise(words))]


def character_ngrams(words: list[str], sizes: Iterable[int]) -> list[str]:
    """Return the runs of characters of each size. A space marks where a word starts or ends."""
    text = f" {' '.join(words)} " if words else ""
    return [text[at : at + size] for size in sizes for at in range(len(text) - size + 1)]


def as_texts(values: Iterable[object]) -> list[str]:
    """Return cells as text. A missing one is empty."""
    levels = (value if type(value) is str else to_level(value) for value in values)
    return ["" if level is None else str(level) for level in levels]


class BagOfNgrams(NamedTuple):
    """The n-grams in each of some texts, laid out as the rows of a CSR matrix.

    Attributes
    ----------
    indices : positions in the vocabulary. Text `i` has `indices[indptr[i]:indptr[i + 1]]`.
    scales : for each text, what its inverse document frequencies are multiplied by to have unit
        length. It is 0 for a text with no known n-gram.
    """

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    scales: NDArray[np.float64]

    def sums(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return each text's total of `values`, which has one number for each n-gram."""
        totals = np.empty(len(self.indptr) - 1)
        total_by_text(self.indptr, self.indices, values, totals)
        return totals


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The n-grams that are looked for in the column at position `source`.

    Attributes
    ----------
    words : words and pairs of words.
    fragments : character n-grams. Their positions follow those of `words`.
    idf : the inverse document frequency of each, which weighs rare n-grams more.

    Examples
    --------
    >>> vocabulary = Vocabulary(0, ("good", "not good"), ("ish ",), np.ones(3, np.float16))
    >>> vocabulary.find("NOT good, goodish!")
    [0, 1, 2]
    """

    source: int
    words: tuple[str, ...]
    fragments: tuple[str, ...]
    idf: NDArray[np.float16]

    def __len__(self) -> int:
        return len(self.idf)

    def find(self, text: str) -> list[int]:
        """Return the positions of the n-grams that a text has, ascending."""
        return sorted(self.vectorize_one(text)[0].tolist())

    def vectorize(self, texts: Sequence[str]) -> BagOfNgrams:
        """Return the TF-IDF vectors of some texts, in which a term's frequency is 0 or 1."""
        counts, indices = [np.zeros(1, np.int64)], [np.empty(0, np.int32)]
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            own = self._table.search(texts[start : start + _TEXTS_AT_ONCE], _folded())
            counts.append(own[0])
            indices.append(own[1])
        bag = BagOfNgrams(np.concatenate(counts).cumsum(), np.concatenate(indices), np.empty(0))
        lengths = np.sqrt(bag.sums(self.squared_idf))
        return bag._replace(scales=np.divide(1.0, lengths, out=lengths, where=lengths > 0))

    def vectorize_one(self, text: str) -> tuple[NDArray[np.intp], float]:
        """Return the `indices` and the scale that `vectorize` gives one text."""
        indices = self._table.search([text], _folded())[1].astype(np.intp)
        length = math.sqrt(np.add.reduce(self.squared_idf[indices]))
        return indices, length and 1.0 / length

    def read(self, column: FactorizedColumn) -> BagOfNgrams:
        """Vectorize each of a column's distinct values."""
        return self.vectorize(as_texts(column.values))

    @cached_property
    def squared_idf(self) -> NDArray[np.float64]:
        return self.idf.astype(np.float64) ** 2

    @cached_property
    def _table(self) -> NgramTable:
        return NgramTable(self.words, self.fragments)


@cache
def _folded() -> NDArray[np.uint32]:
    """What `split_words` makes of each character: its lower case, or a space if it separates."""
    characters = (
        np.arange(CASED_LIMIT, dtype=np.uint32).tobytes().decode("utf-32-le", "surrogatepass")
    )
    folded = CodePoints.of([fold_case(characters)]).characters[:-1].copy()
    for low, high in SEPARATORS:
        folded[low : high + 1] = SPACE
    return folded
