"""Text as a bag of n-grams: words, pairs of words, and runs of characters.

Every n-gram is a substring of the text once case and punctuation are set aside, and only its
presence counts. So a regular expression can stand for each one, which is how ONNX finds them.
"""

import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.columns.cells import to_level
from adastack.columns.levels import FactorizedColumn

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
    return ["" if (level := to_level(value)) is None else str(level) for value in values]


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

    def sums(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        """Return each text's total of `values`, which has one number for each n-gram."""
        starts = self.indptr[:-1]
        has_ngrams = starts < self.indptr[1:]
        totals = np.zeros(len(starts))
        totals[has_ngrams] = np.add.reduceat(values.take(self.indices), starts[has_ngrams])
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
        words, (word_at, fragment_at) = split_words(text), self._lookups
        found = set(map(word_at, word_ngrams(words))) if self.words else set()
        if self.fragments:
            found.update(map(fragment_at, character_ngrams(words, self._sizes)))
        found.discard(None)
        return sorted(found)  # type: ignore[arg-type]

    def vectorize(self, texts: Sequence[str]) -> BagOfNgrams:
        """Return the TF-IDF vectors of some texts, in which a term's frequency is 0 or 1."""
        indices, indptr = array("i"), [0]  # a list would take twice the memory
        for text in texts:
            indices.fromlist(self.find(text))
            indptr.append(len(indices))
        bag = BagOfNgrams(np.array(indptr, np.int64), np.asarray(indices, np.int32), np.empty(0))
        lengths = np.sqrt(bag.sums(self.squared_idf))
        return bag._replace(scales=np.divide(1.0, lengths, out=lengths, where=lengths > 0))

    def read(self, column: FactorizedColumn) -> BagOfNgrams:
        """Vectorize each of a column's distinct values."""
        return self.vectorize(as_texts(column.values))

    @cached_property
    def squared_idf(self) -> NDArray[np.float64]:
        return self.idf.astype(np.float64) ** 2

    @cached_property
    def _sizes(self) -> set[int]:
        return set(map(len, self.fragments))

    @cached_property
    def _lookups(self) -> tuple[Callable[[str], int | None], Callable[[str], int | None]]:
        first = len(self.words)
        words = dict(zip(self.words, range(first), strict=True))
        return words.get, dict(zip(self.fragments, range(first, len(self)), strict=True)).get
