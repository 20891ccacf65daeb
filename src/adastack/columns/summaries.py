"""Histograms of the training columns, kept in the schema for new rows to be compared with.

They name no level that the schema does not, hold no text, and their bin edges lie between values,
as split points do.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack._jit.decorators import helper, kernel
from adastack.columns.cells import Level
from adastack.columns.levels import FactorizedColumn
from adastack.columns.table import Matrix

N_TEXT_BINS = 64
MOST_COLUMNS = 1_000

_MOST_SPARSE_COLUMNS = 100
_FEWEST_BINS, _MOST_BINS, _ROWS_A_BIN = 3, 10, 10
_FEWEST_SAMPLED, _MOST_SAMPLED, _SAMPLED_SHARE = 512, 8_192, 1 / 16
_FEWEST_TEXTS, _MOST_SAMPLED_FOR_MISSING = 128, 32_768
_LEAST_RARE_SHARE_OF_TEXT = 0.2  # of the rows; with more, the levels say little of a column
_MARGIN, _TINY = 1e-6, 1e-38  # more than float32 rounds a value by
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class NumberSummaries:
    """The histograms of some columns of numbers or dates, over a sample of the rows.

    Attributes
    ----------
    positions : shape (columns,). Which columns those are.
    edges : shape (columns, bins - 1), ascending. A bin holds the values above one edge and at most
        the next. They are deciles, except that a value that fills several has a bin to itself.
    counts : shape (columns, bins + 1). The rows in each bin, and last those that are missing.
    missing : shape (columns,). The share of missing values, from a larger sample.
    """

    positions: NDArray[np.int64]
    edges: NDArray[np.float64]
    counts: NDArray[np.int64]
    missing: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class LevelSummary:
    """The rows at each level of a column of categories.

    Attributes
    ----------
    counts : the rows at each of the first of `Column.categories`.
    most_rows_if_dropped : the rows of the commonest level that is not among those, or 0.
    n_rows, n_missing : the training rows, and those that have no value.
    n_levels, n_singletons : the distinct values, and those that only one row has.
    text : for strings that seldom repeat, the `text_histograms` of a sample of the rows.
    """

    counts: NDArray[np.int64]
    most_rows_if_dropped: int
    n_rows: int
    n_missing: int
    n_levels: int
    n_singletons: int
    text: NDArray[np.int64] | None


@dataclass(frozen=True, eq=False)
class Summaries:
    """The summaries of the columns of numbers and dates, and by position those of categories."""

    numbers: NumberSummaries
    levels: dict[int, LevelSummary]


def is_too_wide(matrix: Matrix) -> bool:
    """Tell whether summaries of all the columns would outweigh a model, which reads few of them."""
    return matrix.shape[1] > (
        MOST_COLUMNS if isinstance(matrix, np.ndarray) else _MOST_SPARSE_COLUMNS
    )


def summarise_numbers(matrix: Matrix, positions: NDArray[np.int64]) -> NumberSummaries:
    """Return the histograms of some columns of an encoded matrix."""
    if not len(positions):
        return NumberSummaries(positions, np.empty((0, 1)), np.empty((0, 3), np.int64), np.empty(0))
    n_rows = matrix.shape[0]
    values = _sample(matrix, positions, _sample_size(n_rows, _FEWEST_SAMPLED))
    values.sort()  # NaN comes last
    n_bins = min(max(values.shape[1] // _ROWS_A_BIN, _FEWEST_BINS), _MOST_BINS)
    edges, counts = (
        np.empty((len(values), n_bins - 1)),
        np.empty((len(values), n_bins + 1), np.int64),
    )
    _cut_at_quantiles(values.astype(np.float64, copy=False), edges, counts)
    missing = np.zeros(len(values))
    if len(gappy := counts[:, -1].nonzero()[0]):
        is_missing = np.isnan(_sample(matrix, positions[gappy], _MOST_SAMPLED_FOR_MISSING))
        missing[gappy] = is_missing.sum(axis=1) / is_missing.shape[1]
    return NumberSummaries(positions, edges, counts, missing)


@kernel
def _cut_at_quantiles(
    columns: NDArray[np.float64], edges: NDArray[np.float64], counts: NDArray[np.int64]
) -> None:
    """Fill in the `edges` and `counts` of `NumberSummaries` from sorted `columns` (columns, rows).

    An edge follows the run of equal values that holds a quantile. If a run holds several, the first
    of their edges goes before it.
    """
    n_bins = edges.shape[1] + 1
    for column in range(len(columns)):
        values, n_before = columns[column], 0
        n_known = _count_up_to(values, np.inf)
        for edge in range(n_bins - 1):
            value = values[n_known * (edge + 1) // n_bins]
            is_first = edge == 0 or values[n_known * edge // n_bins] < value
            if is_first and edge + 2 < n_bins and values[n_known * (edge + 2) // n_bins] == value:
                value = np.nextafter(value, -np.inf)
            n_below = _count_up_to(values, value)
            lower, upper = values[n_below - (n_below > 0)], values[n_below - (n_below == n_known)]
            beyond = (n_below == n_known) - (n_below == 0)  # has values on one side only
            middle = lower / 2 + upper / 2 + beyond * (_MARGIN * abs(lower) + _TINY)
            edges[column, edge] = middle if n_known else 0.0
            counts[column, edge], n_before = n_below - n_before, n_below
        counts[column, n_bins - 1] = n_known - n_before
        counts[column, n_bins] = values.size - n_known


@helper
def _count_up_to(values: NDArray[np.float64], limit: float) -> int:
    """How many of some sorted values are at most `limit`, by binary search. NaN is not."""
    low, high = 0, values.size
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] <= limit else (low, middle)
    return low


def summarise_levels(
    column: FactorizedColumn, counts: Mapping[Level, int], categories: tuple[Level, ...]
) -> LevelSummary:
    """Summarise a column with these rows at each level, which keeps the commonest `categories`."""
    n_rows, sizes = len(column.codes), sorted(counts.values(), reverse=True)
    n_known, n_singletons, n_kept = sum(sizes), sizes.count(1), len(categories)
    n_rare = max(n_singletons, sum(sizes[n_kept:]))
    text = None
    if n_rare > _LEAST_RARE_SHARE_OF_TEXT * n_known and isinstance(next(iter(counts)), str):
        codes = column.codes[_sample_rows(n_rows, _sample_size(n_rows, _FEWEST_TEXTS))]
        text = text_histograms([column.values[code] for code in codes[codes >= 0].tolist()])
    return LevelSummary(
        counts=np.array(list(map(counts.get, categories, repeat(0))), np.int64),
        most_rows_if_dropped=sizes[n_kept] if len(sizes) > n_kept else 0,
        n_rows=n_rows,
        n_missing=n_rows - n_known,
        n_levels=len(sizes),
        n_singletons=n_singletons,
        text=text,
    )


def text_histograms(cells: list[Any], n_rows: list[int] | None = None) -> NDArray[np.int64]:
    """Count the strings among some cells by their length, and by a hash of their middle word.

    One word stands for each text, so that the counts are of independent rows. The hash is of its
    first four letters, so that keys such as "order-1041" count by their prefix.

    Returns
    -------
    counts : shape (2, `N_TEXT_BINS`). Lengths have four bins to each doubling.
    """
    texts = [cell for cell in cells if isinstance(cell, str)]
    lengths = 4 * np.log2(1 + np.fromiter(map(len, texts), np.intp, len(texts)))
    middles = [words[len(words) // 2][:4] if words else "" for words in map(str.split, texts)]
    hashes = [crc32(word.lower().encode(errors="replace")) for word in middles]
    bins = np.minimum(lengths, N_TEXT_BINS - 1), np.array(hashes) % N_TEXT_BINS
    weights = (
        None if n_rows is None else np.compress([isinstance(cell, str) for cell in cells], n_rows)
    )
    return np.array(
        [np.bincount(own.astype(np.intp), weights, N_TEXT_BINS) for own in bins], np.int64
    )


@lru_cache(maxsize=4)
def _sample_rows(n_rows: int, most: int) -> NDArray[np.intp] | slice:
    """Return a row from each of `most` equal stretches, at offsets that follow no period."""
    if n_rows <= most:
        return slice(None)
    stretches = np.arange(most)
    return ((stretches + stretches * _GOLDEN_RATIO % 1) * (n_rows / most)).astype(np.intp)


def _sample_size(n_rows: int, fewest: int) -> int:
    return min(max(int(n_rows * _SAMPLED_SHARE), fewest), _MOST_SAMPLED)


def _sample(matrix: Any, positions: NDArray[np.int64], most: int) -> NDArray[np.floating]:
    """Return a copy of some rows of some columns, of shape (columns, rows)."""
    rows = _sample_rows(matrix.shape[0], most)
    if sparse.issparse(matrix):
        matrix = (
            matrix[rows][:, positions] if matrix.format == "csr" else matrix[:, positions][rows]
        )
        return matrix.toarray(order="F").T
    if isinstance(rows, slice):
        return np.ascontiguousarray(matrix.T[positions])
    if matrix.flags.f_contiguous:
        return matrix.ravel("F").take(positions[:, np.newaxis] * len(matrix) + rows)
    return np.ascontiguousarray(matrix[rows[:, np.newaxis], positions].T)
