"""Finds rows that are copies of one observation, as after oversampling or a careless join.

A copy in the training rows gives away the target of a test row, so copies must stay on one side of
a split. But equal rows also arise by nature, where the columns have few values. Those are separate
observations that new rows will repeat too, and holding them out together would keep the model from
being credited for learning them. Three things tell the two apart: whether chance explains the
repeat, whether equal features ever have different targets, and how the counts are spread.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack.validation.duplicates import (
    CHANCE_MARGIN,
    COMMON_SHARE,
    FEWEST_DISTINCT_ROWS,
    fingerprints,
)

_SAMPLE_ROWS = 5_000  # enough for the frequencies of a column's common values
_DISAGREEMENT = 0.2  # as a share of that between unrelated rows
_MANY_REPEATS = 8


def find_copies(
    X: Any, y: NDArray[Any], is_categorical: NDArray[np.bool_], least_share: float = 0.02
) -> NDArray[np.intp] | None:
    """Return an id for each row, which only its copies share.

    Return None if less than `least_share` of the rows have a copy.

    Examples
    --------
    >>> X, y, numeric = np.arange(200.0).reshape(100, 2), np.arange(100.0), np.zeros(2, bool)
    >>> find_copies(X[[*range(100), *range(9)]], y[[*range(100), *range(9)]], numeric)[99:102]
    array([99,  0,  1])
    >>> find_copies(X % 3, y % 3, numeric) is None
    True
    """
    X, n_rows = X.tocsr() if sparse.issparse(X) else X, len(y)
    keys = fingerprints(X)
    if 2 * np.count_nonzero(np.diff(np.sort(keys)) == 0) < max(1, least_share * n_rows):
        return None
    _, first_x, x_ids, x_counts = np.unique(keys, True, True, True)
    _, y_ids, y_counts = np.unique(y, return_inverse=True, return_counts=True)
    _, first, ids, counts = np.unique(x_ids * len(y_counts) + y_ids, True, True, True)
    if len(first) < FEWEST_DISTINCT_ROWS:
        return None

    # How many other rows would equal each distinct one by chance.
    expected = np.ones(len(first))
    repeated = np.flatnonzero(counts > 1)
    y_shares = np.bincount(y_ids[first])[y_ids[first[repeated]]] / len(first)
    disagree = _disagreement(x_counts, counts) > _DISAGREEMENT * _disagreement([n_rows], y_counts)
    if disagree or _is_lookup_table(X[first_x], x_counts, is_categorical):
        # Features repeat by nature here, so only an unusual target marks a copy.
        n_similar = x_counts[x_ids[first[repeated]]] - counts[repeated]
        expected[repeated] = np.maximum(n_similar, 1) * y_shares if disagree else 1.0
    else:
        expected[repeated] = len(first) * _chance_of(X, first[repeated], first_x) * y_shares
    is_copy = ((CHANCE_MARGIN * expected < 1) & (counts <= COMMON_SHARE * n_rows))[ids]

    owners = np.arange(n_rows)
    if disagree and (n_times := np.gcd.reduce(counts)) > 1:  # the whole table was repeated
        order = np.argsort(ids, kind="stable")
        owners[order] = order[::n_times].repeat(n_times)
    owners[is_copy] = first[ids[is_copy]]
    sizes = np.bincount(owners)
    return owners if sizes[sizes > 1].sum() >= max(1, least_share * n_rows) else None


def _disagreement(set_sizes: Any, agreeing_sizes: NDArray[np.intp]) -> float:
    """Of the pairs of rows within sets, the share that are not also within a smaller set."""
    n_pairs, n_agreeing = (
        float(np.dot(sizes, np.subtract(sizes, 1.0))) for sizes in (set_sizes, agreeing_sizes)
    )
    return 1 - n_agreeing / n_pairs if n_pairs else 0.0


def _is_lookup_table(distinct: Any, counts: NDArray[np.intp], is_categorical: Any) -> bool:
    """Whether rows are many draws from a short list, such as products with their attributes."""
    if np.median(counts) < _MANY_REPEATS:
        return False
    if counts.min() < counts.max():  # draws vary in number, where copies of a table do not
        return True
    keys = (distinct[:, column] for column in np.flatnonzero(is_categorical))
    return any(2 * len(np.unique(key)) > len(counts) for key in keys)


def _chance_of(X: Any, rows: NDArray[np.intp], distinct: NDArray[np.intp]) -> NDArray[np.float64]:
    """The probability of each of `rows`, if the columns of `distinct` rows were independent."""
    sample = X[distinct[:_SAMPLE_ROWS]]  # in the order of their hashes, so a random sample
    size = sample.shape[0]
    if sparse.issparse(X):
        filled = (np.ravel((sample != 0).sum(axis=0)) + 0.5) / (size + 1)
        return np.exp((X[rows] != 0) @ np.log(filled / (1 - filled)) + np.log1p(-filled).sum())
    chances = np.ones(len(rows))
    for position, column in enumerate(sample.T):
        values, counts = np.unique(column, return_counts=True)
        values, counts = values[counts > 1], np.append(counts[counts > 1], 1)  # others count once
        own = X[rows, position]
        at = values.searchsorted(own)
        found = np.append(values, np.nan)[at]
        is_found = (found == own) | (np.isnan(found) & np.isnan(own))
        chances *= np.where(is_found, counts[at], 1) / size
    return chances
