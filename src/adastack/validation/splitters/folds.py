"""A fold, and the way from each fold's predictions to one for each row."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Fold(NamedTuple):
    """The positions of the training rows, and of the test rows."""

    train: NDArray[np.intp]
    test: NDArray[np.intp]

    @classmethod
    def from_mask(cls, is_test: NDArray[np.bool_]) -> Self:
        return cls(np.flatnonzero(~is_test), np.flatnonzero(is_test))

    def subsample(self, max_rows: int, random: np.random.Generator) -> "Fold":
        """Return a fold with at most `max_rows` of these rows on each side."""
        train, test = (
            np.sort(random.choice(rows, min(len(rows), max_rows), replace=False)) for rows in self
        )
        return Fold(train, test)


def count_tests(folds: Sequence[Fold], n_rows: int) -> NDArray[np.intp]:
    """How many folds predict each row. A row that one fold lists twice counts once."""
    counts = np.zeros(n_rows, dtype=np.intp)
    for fold in folds:
        counts[fold.test] += 1
    return counts


def mean_over_folds(
    folds: Sequence[Fold], blocks: Sequence[NDArray[Any]], n_rows: int, dtype: DTypeLike
) -> NDArray[Any]:
    """Put each fold's block of test predictions in its rows, and average where folds overlap.

    Returns shape (rows, columns), with NaN in the rows that no fold tests.
    """
    totals = np.zeros((n_rows, blocks[0].shape[-1]), dtype)
    for fold, block in zip(folds, blocks, strict=True):
        totals[fold.test] += block
    counts = count_tests(folds, n_rows)
    totals /= np.where(counts, counts, np.nan)[:, np.newaxis]
    return totals
