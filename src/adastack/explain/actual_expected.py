"""Actual against expected: the mean target beside the mean prediction, in groups of rows.

Means are weighted, so with rates as targets and exposures as weights, each is a total over an
exposure.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.columns import Column
from adastack.explain.formatting import MISSING, ColumnFormatter, format_number
from adastack.explain.frames import commonest_levels
from adastack.validation.metrics import Predictions

_MOST_BINS = 10
_FEWEST_ROWS_PER_BIN = 20
_MOST_LEVELS = 12


class GroupMeans(NamedTuple):
    """For each group that has weight. `error` is the standard error of actual less expected."""

    labels: list[str]
    weight: NDArray[np.float64]
    actual: NDArray[np.float64]
    expected: NDArray[np.float64]
    error: NDArray[np.float64]


def by_prediction(predictions: Predictions, keys: NDArray[Any] | None = None) -> GroupMeans:
    """In deciles of equal weight of the prediction, or of `keys`; in fewer bins if rows are few."""
    keys = predictions.y_pred if keys is None else keys
    edges = _edges(keys, _weights(predictions))
    labels = [str(number + 1) for number in range(len(edges) + 1)]
    return _means(predictions, edges.searchsorted(keys), labels)


def by_numbers(predictions: Predictions, column: Column, cells: NDArray[Any]) -> GroupMeans:
    """By a column's encoded numbers or dates: by value if those are few, or else in bins."""
    is_known = ~np.isnan(cells)
    ends, prefix = np.unique(cells[is_known]), ""
    if len(ends) > _MOST_LEVELS:
        edges = _edges(cells[is_known], _weights(predictions)[is_known])
        ends, prefix = np.union1d(edges, ends[-1:]), "\N{LESS-THAN OR EQUAL TO} "
    names = ColumnFormatter(column).cells(ends).tolist()
    if prefix:
        names = [name[:10] for name in names] if column.kind == "date" else _rounded(ends)
    labels = [*(prefix + name for name in names), MISSING]
    return _means(predictions, np.where(is_known, ends.searchsorted(cells), len(ends)), labels)


def by_levels(
    predictions: Predictions, texts: NDArray[Any], order: Sequence[Any] = ()
) -> GroupMeans:
    """By a column's levels, as text, that have the most weight."""
    return _means(predictions, *commonest_levels(order, texts, _MOST_LEVELS, predictions.weights))


def _rounded(numbers: NDArray[Any]) -> list[str]:
    """With three digits, or as many more as it takes to tell them apart."""
    attempts = ([format_number(float(each), digits) for each in numbers] for digits in range(3, 18))
    return next(names for names in attempts if len(set(names)) == len(names))


def _weights(predictions: Predictions) -> NDArray[np.float64]:
    return np.ones(len(predictions.y_true)) if predictions.weights is None else predictions.weights


def _edges(keys: NDArray[Any], weights: NDArray[np.float64]) -> NDArray[Any]:
    """The upper ends of all but the last of some bins of about equal weight."""
    n_bins, order = np.clip(len(keys) // _FEWEST_ROWS_PER_BIN, 1, _MOST_BINS), keys.argsort()
    reached = weights[order].cumsum()
    return np.unique(keys[order[reached.searchsorted(reached[-1] * np.arange(1, n_bins) / n_bins)]])


def _means(predictions: Predictions, groups: NDArray[np.intp], labels: list[str]) -> GroupMeans:
    weights = _weights(predictions)
    totals = np.bincount(groups, weights, len(labels))
    shares = weights / np.where(totals > 0, totals, 1)[groups]
    actual, expected = (
        np.bincount(groups, shares * values, len(labels)) for values in predictions[:2]
    )
    deviations = shares * (predictions.y_true - predictions.y_pred - (actual - expected)[groups])
    scale = np.abs(deviations).max() or 1.0  # their own squares may overflow
    error = scale * np.sqrt(np.bincount(groups, (deviations / scale) ** 2, len(labels)))
    kept = np.flatnonzero(totals > 0)
    columns = (each[kept].astype(np.float64) for each in (totals, actual, expected, error))
    return GroupMeans([labels[at] for at in kept], *columns)
