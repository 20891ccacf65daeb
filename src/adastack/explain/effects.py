"""Effects: Shapley values on the scale on which the trees add up, in bounded memory.

A wide sparse matrix has far more columns than its trees use, and an unused column has no effect. So
effects are held only for the columns in use, and for a chunk of rows at a time.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from adastack.explain.scales import (
    additive_scale,
    scale_factor,
    scaled_shapley_values,
    shapley_values_of_columns,
)
from adastack.explain.treeshap import used_features

_CELLS_AT_ONCE = 1 << 23
_MOST_CHUNKS_KEPT = 4


def used_columns(model: Any, at_least: int = 1) -> NDArray[np.intp]:
    """The positions of the input columns that the trees use, and of the first `at_least`."""
    is_used = np.arange(model.schema_.n_features) < at_least
    is_used[model.schema_.columns_behind(used_features(model.ensemble_))] = True
    return np.flatnonzero(is_used)


def row_chunks(model: Any, n_rows: int, n_columns: int) -> list[slice]:
    """Runs of rows whose effects in `n_columns` take a bounded amount of memory."""
    step = max(1, _CELLS_AT_ONCE // (n_columns * model.ensemble_.n_outputs))
    return [slice(first, first + step) for first in range(0, n_rows, step)]


def effects(model: Any, matrix: Any, columns: NDArray[np.intp]) -> NDArray[np.float64]:
    """The effects of `used_columns` on encoded rows, of shape (rows, columns, outputs)."""
    players = _players(model, columns)
    return scaled_shapley_values(model, matrix, players, additive_scale(model))[:, :-1]


def effects_on(
    model: Any, matrix: Any, columns: NDArray[np.intp], output: int
) -> NDArray[np.float64]:
    """The effects on the class or quantile at one position, of shape (rows, columns)."""
    if not is_classifier(model):  # quantiles that cross are sorted, so all of them are needed
        return effects(model, matrix, columns)[:, :, output]
    factor = scale_factor(model, "log_odds")
    if model.ensemble_.n_outputs == 1:  # that of the second of two classes
        factor, output = factor if output else -factor, 0
    values = shapley_values_of_columns(model, matrix, _players(model, columns), output)
    return values[:, :-1, 0] * factor


def _players(model: Any, columns: NDArray[np.intp]) -> NDArray[np.intp]:
    """A column that is not listed is in no tree, so it may share any other's place."""
    return columns[:-1].searchsorted(model.schema_.sources)


class CentredEffects:
    """Effects less their mean over the rows of an encoded matrix, dense or CSR.

    TreeSHAP centres them under the weights that each tree was fitted with. Boosting changes those
    weights, so their plain mean is not zero.
    """

    def __init__(self, model: Any, matrix: Any) -> None:
        self._model, self._matrix, self._columns = model, matrix, used_columns(model)
        self._chunks = row_chunks(model, matrix.shape[0], len(self._columns))
        self._kept = list(self._compute()) if len(self._chunks) <= _MOST_CHUNKS_KEPT else []
        self._mean = sum(chunk.sum(axis=0) for chunk in self._differences()) / matrix.shape[0]

    @cached_property
    def mean_sizes(self) -> NDArray[np.float64]:
        """The mean absolute value for every input column, of shape (columns, outputs)."""
        sizes = np.zeros((self._model.schema_.n_features, self._model.ensemble_.n_outputs))
        for chunk in self._differences():
            sizes[self._columns] += np.abs(chunk - self._mean).sum(axis=0)
        return sizes / self._matrix.shape[0]

    def of_column(self, position: int) -> NDArray[np.float64]:
        """One input column's values, of shape (rows, outputs)."""
        if position not in self._columns:
            return np.zeros((self._matrix.shape[0], self._model.ensemble_.n_outputs))
        at = self._columns.searchsorted(position)
        return np.concatenate([chunk[:, at] - self._mean[at] for chunk in self._differences()])

    def _differences(self) -> Iterable[NDArray[np.float64]]:
        return self._kept or self._compute()

    def _compute(self) -> Iterator[NDArray[np.float64]]:
        """Differences from the first row, in which a constant effect is exactly zero."""
        first_row = None
        for rows in self._chunks:
            values = effects(self._model, self._matrix[rows], self._columns)
            first_row = values[0].copy() if first_row is None else first_row
            yield values - first_row
