"""Finds a time series: rows in the order of a date column, with a target that drifts.

Shuffled folds would let a model fill in between its neighbours in time, which it cannot do for the
later rows that it will be used on.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from adastack.columns import Schema

_FEWEST_TIMES = 12
_ORDERED_SHARE = 0.9  # of the steps between rows; a panel starts again for each shop or patient
_SIGNIFICANCE, _SEASON_SIGNIFICANCE = 1e-4, 0.05
_LEAST_EXPLAINED = 0.002  # of the variance, beyond what chance explains
_MOST_CLASSES = 10


def drifting_date_column(schema: Schema, X: Any, y: NDArray[Any], has_classes: bool) -> int | None:
    """Return the position of the first date column that makes the rows a time series, if any."""
    for position, column in enumerate(schema.columns):
        if column.kind == "date":
            times = X[:, position]
            if _is_in_order(times) and _drifts(times, y, has_classes):
                return position
    return None


def filled_times(times: NDArray[np.floating]) -> NDArray[np.floating]:
    """Give a row without a date that of the row before it, or the first that there is."""
    is_known = ~np.isnan(times)
    latest = np.maximum.accumulate(np.where(is_known, np.arange(len(times)), is_known.argmax()))
    return times[latest]


def repeats_by_season(
    times: NDArray[np.floating], seasons: NDArray[np.floating], y: NDArray[Any], has_classes: bool
) -> bool:
    """Whether a time series follows a cycle, of which `seasons` has each row's month, say.

    Over a few cycles any drift makes the months' means differ. So the test is whether the change
    from one month to the next is alike in each year.
    """
    known = np.flatnonzero(~np.isnan(seasons))
    rows = known[np.argsort(times[known], kind="stable")]
    starts = np.flatnonzero(np.diff(seasons[rows], prepend=np.nan) != 0)
    labels, sizes = seasons[rows[starts[1:]]].astype(np.intp), np.diff(starts, append=len(rows))
    means = [
        np.add.reduceat(values[rows] * 1.0, starts) / sizes for values in _responses(y, has_classes)
    ]
    return len(labels) > 1 and any(
        _means_differ(labels, np.diff(each), _SEASON_SIGNIFICANCE) for each in means
    )


def _is_in_order(times: NDArray[np.floating]) -> bool:
    known = times[~np.isnan(times)]
    steps = np.diff(known)
    n_moves, n_forward = np.count_nonzero(steps), np.count_nonzero(steps > 0)
    is_ordered = max(n_forward, n_moves - n_forward) >= _ORDERED_SHARE * n_moves
    return bool(is_ordered and 2 * len(known) > len(times) and n_moves >= _FEWEST_TIMES - 1)


def _drifts(times: NDArray[np.floating], y: NDArray[Any], has_classes: bool) -> bool:
    """An analysis of variance among periods, long and short, on class indicators or on ranks."""
    times = filled_times(times)
    n_earlier = np.sort(times).searchsorted(times)
    if np.count_nonzero(np.bincount(n_earlier)) < _FEWEST_TIMES:
        return False
    responses = _responses(y, has_classes)
    periods = [
        n_earlier * count // len(y) for count in {4, 30, len(y) // 10} if 1 < count < len(y) / 2
    ]
    return any(_means_differ(ids, values, _SIGNIFICANCE) for ids in periods for values in responses)


def _responses(y: NDArray[Any], has_classes: bool) -> list[NDArray[Any]]:
    if has_classes:
        return [y == code for code in np.argsort(-np.bincount(y))[:_MOST_CLASSES]]
    return [np.sort(y).searchsorted(y)]


def _means_differ(periods: NDArray[np.intp], values: NDArray[Any], significance: float) -> bool:
    centred, sizes = values - values.mean(), np.bincount(periods)
    between = float(np.sum(np.bincount(periods, centred) ** 2 / np.maximum(sizes, 1)))
    total, df_between = float(np.sum(centred**2)), np.count_nonzero(sizes) - 1
    df_within = len(values) - 1 - df_between
    if not (total and df_between and df_within):
        return False
    noise = max(total - between, 1e-12 * total) / df_within
    is_significant = fdtrc(df_between, df_within, between / df_between / noise) < significance
    return bool(is_significant and between - df_between * noise > _LEAST_EXPLAINED * total)
