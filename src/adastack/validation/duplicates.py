"""Tells how many independent observations a table's rows are worth, from a sample of them.

Equal rows may be separate observations that fall in the same cell, as in a table of a few
categories, or copies of one observation, as after oversampling. A weight may stand for either too.
Copies make a model look better than it is, so they count once.
What tells them apart is whether the columns have few enough values for rows to coincide by
chance.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

FEWEST_DISTINCT_ROWS = 30  # with fewer, a table is taken to hold every kind that there is
CHANCE_MARGIN = 10  # columns that go together make rows coincide more often than otherwise
COMMON_SHARE = 0.1  # a row that is so much of a table, such as one of all zeros, is no copy
_PAIRS = 512
_BLOCK_CELLS = 1 << 20
_NEGLIGIBLE = 0.1  # repeats a row


class Duplicates(NamedTuple):
    """`first_equal` is, for each sampled row, the first that equals it or is in its group."""

    first_equal: NDArray[np.intp]
    are_copies: bool
    n_observations: float  # in the whole table
    n_sampled: float  # in the sample


def find_duplicates(
    X: Any, weights: NDArray[np.float64] | None, n_rows: int, groups: Any = None
) -> Duplicates:
    """`X`, `weights` and `groups` are those of a sample of `n_rows` rows."""
    size = X.shape[0]
    first_equal = _first_equal(fingerprints(X) if groups is None else groups)
    counts = np.bincount(first_equal)
    n_distinct, squares = int(np.count_nonzero(counts)), int(counts @ counts)
    may_be_common = groups is None and n_distinct >= FEWEST_DISTINCT_ROWS
    if may_be_common and squares > size and (is_common := counts > COMMON_SHARE * size).any():
        first_equal = np.where(is_common[first_equal], np.arange(size), first_equal)
        squares -= int(counts[is_common] @ (counts[is_common] - 1))
    others = (squares - size) / size * n_rows / size  # a row's equals in the table
    mean, heaviness = (1.0, 1.0) if weights is None else _worth_of(weights)
    total, repeats, by_chance = n_rows * mean, heaviness - 1 + others * mean, 0.0
    if groups is None and repeats > _NEGLIGIBLE:
        is_complete = n_distinct < FEWEST_DISTINCT_ROWS and others > 0
        by_chance = np.inf if is_complete else CHANCE_MARGIN * total * _coincidence(X)
    n_observations = total / max(1.0, (1 + repeats) / (1 + by_chance))
    are_copies = others > _NEGLIGIBLE and others * mean > by_chance
    n_sampled = min(n_observations, n_distinct if are_copies else n_observations * size / n_rows)
    return Duplicates(first_equal, are_copies, n_observations, n_sampled)


def _worth_of(weights: NDArray[np.float64]) -> tuple[float, float]:
    """The observations that a row stands for on average: over the rows, and over observations.

    Whole weights are counts. Other weights are worth as much as their mean says of one row.
    """
    are_counts = bool((weights == np.floor(weights)).all()) and weights.max() < 2**53
    shares = weights if are_counts else weights / weights.max() / (weights / weights.max()).mean()
    return float(shares.mean()), float(shares @ shares / shares.sum())


def _first_equal(keys: NDArray[np.integer]) -> NDArray[np.intp]:
    """For each key, the position of the first that equals it. `np.unique` sorts far more slowly."""
    order = keys.argsort()
    in_order, is_new = keys.take(order), np.ones(len(keys), bool)
    np.not_equal(in_order[1:], in_order[:-1], out=is_new[1:])
    if is_new.all():
        return np.arange(len(keys))
    first_equal = np.empty(len(keys), np.intp)
    first_equal[order] = np.minimum.reduceat(order, is_new.nonzero()[0]).take(is_new.cumsum() - 1)
    return first_equal


def fingerprints(X: Any) -> NDArray[np.uint64]:
    """A number for each row, which equal rows share: a random sum of the bits of its cells."""
    if sparse.issparse(X):
        bits = X.data.astype(np.float64).view(np.uint64)
        words = type(X)((bits ^ bits >> np.uint64(32), X.indices, X.indptr), X.shape)
        return words @ _factors(X.shape[1])
    keys, step = np.empty(len(X), np.uint64), 1 + _BLOCK_CELLS // X.shape[1]
    for start in range(0, len(X), step):  # in blocks, since another layout has to be copied
        words = _bits(X[start : start + step]).view(np.uint32)
        keys[start : start + step] = np.einsum("ij,j->i", words, _factors(words.shape[1]))
    return keys


@lru_cache(maxsize=4)
def _factors(size: int) -> NDArray[np.uint64]:
    return np.random.PCG64(0).random_raw(size)


def _bits(X: NDArray[Any]) -> NDArray[np.unsignedinteger]:
    """The cells as integers, among which NaN equals itself."""
    X = np.ascontiguousarray(X, np.float32 if X.dtype == np.float32 else np.float64)
    return X.view(f"u{X.itemsize}")


def _coincidence(X: Any) -> float:
    """The chance that two rows are equal, if the columns had nothing to do with each other."""
    if sparse.issparse(X):
        filled = (X != 0).mean(axis=0)
        return float(np.prod(np.square(filled) + np.square(1 - filled)))
    one, other = _bits(X)[(_factors(2 * _PAIRS) % np.uint64(len(X))).astype(np.intp).reshape(2, -1)]
    return float(np.prod(np.maximum((one == other).mean(axis=0), 1 / len(X))))
