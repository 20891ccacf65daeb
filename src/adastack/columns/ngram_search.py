"""The kernels that find a vocabulary's n-grams in texts, by their 64-bit hashes.

No n-gram is ever built as a string. Two different ones share a hash with a chance of 2^-64.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel, inlined, kernel

SPACE = 32
_MULTIPLIER, _PAIR_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_WORD_SEED, _FRAGMENT_SEED = np.uint64(0xCBF29CE484222325), np.uint64(0x2545F4914F6CDD1D)
_EMPTY, _ONE, _HALF = np.uint64(0), np.uint64(1), np.uint64(32)
_SLOTS_AN_NGRAM = 4  # at least; so few collide that the probing loop is well predicted


class CodePoints(NamedTuple):
    """Some texts, one after the other, each followed by a space. Text `i` ends at `ends[i]`."""

    characters: NDArray[np.uint32]
    ends: NDArray[np.int64]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "CodePoints":
        joined = " ".join([*texts, ""]).encode("utf-32-le", "surrogatepass")
        ends = np.array([len(text) + 1 for text in texts], np.int64)
        return cls(np.frombuffer(joined, np.uint32), ends.cumsum() if len(ends) > 1 else ends)


class NgramTable:
    """A hash table, with open addressing, from some words and fragments to their positions."""

    def __init__(self, words: tuple[str, ...], fragments: tuple[str, ...]) -> None:
        self._n_ngrams, self._has_words = len(words) + len(fragments), bool(words)
        sizes = set(map(len, fragments))
        self._sizes = min(sizes, default=1), max(sizes, default=0)
        n_slots = 1 << (_SLOTS_AN_NGRAM * self._n_ngrams).bit_length()
        self._keys = np.zeros(n_slots, np.uint64)
        self._positions = np.full(n_slots, self._n_ngrams, np.int32)
        _insert(*CodePoints.of([*words, *fragments]), len(words), self._keys, self._positions)

    def search(
        self, texts: Sequence[str], folded: NDArray[np.uint32]
    ) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Return how many of the n-grams each text has, and their positions, text after text.

        `folded` gives the lower case of each code point below its length, or else `SPACE`.
        """
        characters, ends = CodePoints.of(texts)
        shortest, longest = self._sizes
        # A word and its pair take two characters, and a character starts a fragment of each size.
        most = (len(characters) + len(texts)) * (2 + longest - shortest)
        counts, found = np.empty(len(texts), np.int64), np.empty(most + 1, np.int32)
        n_found = _search(
            characters,
            ends,
            folded,
            self._keys,
            self._positions,
            self._has_words,
            shortest,
            longest,
            np.empty((2, max(map(len, texts)) + 3), np.uint64),
            np.zeros(self._n_ngrams + 1, np.uint8),
            counts,
            found,
        )
        return counts, found[:n_found].copy()


@inlined
def _extended(key: Any, character: Any) -> Any:
    return (key ^ np.uint64(character)) * _MULTIPLIER


@inlined
def _paired(first: Any, second: Any) -> Any:
    return ((first ^ (first >> _HALF)) * _PAIR_MULTIPLIER + second) * _MULTIPLIER


@inlined
def _slot(keys: Any, key: Any) -> Any:
    """The slot that holds a hash, or else the empty one where it would go."""
    mask = np.uint64(len(keys) - 1)
    slot = (key >> _HALF) & mask
    while min(keys[slot], keys[slot] ^ key) != _EMPTY:  # one branch, whether it is found or not
        slot = (slot + _ONE) & mask
    return slot


@kernel
def _insert(characters: Any, ends: Any, n_words: int, keys: Any, positions: Any) -> None:
    """Enter n-grams, given as `CodePoints`. The first `n_words` are words or pairs of words."""
    start = 0
    for position in range(len(ends)):
        is_word = position < n_words
        key, first = _WORD_SEED if is_word else _FRAGMENT_SEED, _EMPTY
        for at in range(start, ends[position] - 1):
            if is_word and characters[at] == SPACE:
                key, first = _WORD_SEED, key
            else:
                key = _extended(key, characters[at])
        key = key if first == _EMPTY else _paired(first, key)
        slot = _slot(keys, key)
        keys[slot], positions[slot], start = key, position, ends[position]


@inlined
def _note(key: Any, keys: Any, positions: Any, is_found: Any, found: Any, n_found: Any) -> Any:
    """Add an n-gram to `found` if it is known and not yet there. Return the new `n_found`."""
    position = np.uint32(positions[_slot(keys, key)])
    found[n_found] = position
    n_found += _ONE - np.uint64(is_found[position])
    is_found[position] = 1
    return n_found


@fixed_kernel
def _search(
    characters: Any,
    ends: Any,
    folded: Any,
    keys: Any,
    positions: Any,
    has_words: bool,
    shortest: int,
    longest: int,
    buffers: Any,
    is_found: Any,
    counts: Any,
    found: Any,
) -> int:
    """Fill `counts` and `found` as `NgramTable.search` returns them, and return the total.

    Words end at random, so the loops count with arithmetic where a branch would be mispredicted.

    Parameters
    ----------
    characters, ends : the texts, as `CodePoints`.
    keys, positions : shape (slots,). The table. An empty slot's position is the number of n-grams.
    shortest, longest : the sizes of fragments to look for.
    buffers : shape (2, longest text + 3).
    is_found : zeros, one for each n-gram and one for an empty slot.
    """
    tidy, words = buffers[0], buffers[1]  # a text as " its words ", and the hash of each
    is_found[-1], tidy[0], start, n_found = 1, SPACE, 0, _EMPTY
    for text in range(len(ends)):
        length, n_words, key, was_letter, first = _ONE, _EMPTY, _WORD_SEED, False, n_found
        for at in range(np.uint64(start), np.uint64(ends[text])):
            character = characters[at]
            character = folded[character] if character < len(folded) else character
            is_letter = character != SPACE
            tidy[length], words[n_words] = character, key
            length += np.uint64(is_letter | was_letter)
            n_words += np.uint64(was_letter > is_letter)
            inside = _EMPTY - np.uint64(is_letter)
            key, was_letter = _extended(key, character) & inside | _WORD_SEED & ~inside, is_letter
        for word in range(np.int64(n_words) * has_words):
            n_found = _note(words[word], keys, positions, is_found, found, n_found)
            if word:
                pair = _paired(words[word - 1], words[word])
                n_found = _note(pair, keys, positions, is_found, found, n_found)
        for begin in range(np.int64(length) if n_words and longest else 0):
            key = _FRAGMENT_SEED
            for size in range(1, min(longest, int(np.int64(length)) - begin) + 1):
                key = _extended(key, tidy[begin + size - 1])
                if size >= shortest:
                    n_found = _note(key, keys, positions, is_found, found, n_found)
        for each in range(first, n_found):
            is_found[np.uint32(found[each])] = 0
        counts[text], start = n_found - first, ends[text]
    return n_found  # type: ignore[return-value]


@kernel
def total_by_text(indptr: Any, indices: Any, values: Any, totals: Any) -> None:
    """Set `totals[i]` to the sum of the `values` at `indices[indptr[i]:indptr[i + 1]]`."""
    for text in range(len(totals)):
        total = 0.0
        for ngram in indices[indptr[text] : indptr[text + 1]]:
            total += values[np.uint32(ngram)]
        totals[text] = total
