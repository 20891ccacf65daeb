"""Our own folds: shuffled and stratified or, for rows with times, forward in time."""

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import TimeSeriesSplit

from adastack.validation.data import Data
from adastack.validation.splitters.folds import Fold
from adastack.validation.splitters.grouping import group_ids, max_folds

N_FOLDS = 5
_MOST_HELD_OUT = 50_000


def k_folds(data: Data, n_folds: int, random: np.random.Generator) -> list[Fold]:
    """Return `n_folds` folds, or fewer if there are not that many rows, groups or times."""
    if data.times is not None:
        return _time_series_folds(data.times, data.has_weight, n_folds)
    fold_ids = assign_folds(data, min(n_folds, max_folds(data)), random)
    return [Fold.from_mask(fold_ids == number) for number in range(fold_ids.max() + 1)]


def single_fold(data: Data, random: np.random.Generator) -> Fold:
    """Hold out a tenth of the rows, or less of a very large table: the latest, given times."""
    n_folds = min(max(10, data.n_rows // _MOST_HELD_OUT), max_folds(data))
    if data.times is not None:
        times = data.times[data.has_weight]
        last_trained = np.quantile(times, 1 - 1 / n_folds, method="lower")
        return Fold.from_mask(data.times > min(last_trained, times[times < times.max()].max()))
    is_test = assign_folds(data, n_folds, random) == n_folds // 2
    if data.n_classes and data.groups is None:  # the only model must see every class
        is_test &= np.bincount(data.y, ~is_test)[data.y] > 0
    return Fold.from_mask(is_test)


def assign_folds(
    data: Data, n_folds: int, random: np.random.Generator, rows: NDArray[np.intp] | None = None
) -> NDArray[np.intp]:
    """Return a fold id below `n_folds` for each row, or for each of `rows`.

    This is stratification by systematic sampling, which suits classes and values alike: the rows
    are shuffled, sorted by target, and given the ids in rotation. Groups stay whole, and are sorted
    by size and then by mean target.
    """
    chosen = slice(None) if rows is None else rows
    y, has_weight, groups = data.y[chosen], data.has_weight[chosen], group_ids(data)
    if groups is None:
        groups, keys = np.arange(len(y)), (y, ~has_weight)
    else:
        groups = np.unique(groups[chosen], return_inverse=True)[1]
        keys = (np.bincount(groups, y) / np.bincount(groups), -np.bincount(groups, has_weight))
    shuffled = random.permutation(len(keys[0]))
    order = shuffled[np.lexsort([key[shuffled] for key in keys])]
    fold_ids = np.empty(len(order), np.intp)
    fold_ids[order] = np.arange(len(order)) % n_folds
    return fold_ids[groups]


class TooFewTimesError(ValueError):
    """The rows have too few distinct times to be validated forward in time."""


def _time_series_folds(
    times: np.ndarray, has_weight: NDArray[np.bool_], n_folds: int
) -> list[Fold]:
    """`TimeSeriesSplit` over the distinct times, so that no time is on both sides of a fold."""
    moments = np.unique(times[has_weight])  # one without weight can neither train nor score
    if len(moments) < 3:
        raise TooFewTimesError("Making folds by time takes 3 moments whose rows have some weight.")
    return [
        Fold(*(np.flatnonzero(np.isin(times, moments[side])) for side in split))
        for split in TimeSeriesSplit(min(n_folds, len(moments) - 1)).split(moments)
    ]
