"""What models get to see of a table: the columns that vary, dates' parts and levels' effects.

A level's *effect* is how far the target's mean at that level lies from the overall mean, shrunk
towards 0 where the level is rare. It stands in for a column with too many levels to split on.
Effects are the only features made from the target, so each fold has its own: its test rows take
them from its training rows, and its training rows from each other, never from themselves.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack.auto.folds import N_FOLDS, deal
from adastack.columns import MAX_LEVELS, DatePart, LevelEffect, Matrix, Schema
from adastack.columns.cells import Level, plain
from adastack.columns.derived import CYCLES
from adastack.columns.levels import MISSING, Coded, code_array, count_levels
from adastack.columns.table import as_table
from adastack.stacking.data import Data

MOST_LEVELS_TO_SPLIT = 48
_FEWEST_ROWS_A_LEVEL = 3
_LEAST_REPEATED_SHARE = 0.02  # of the rows; with less, a column is an identifier
_PRIOR_ROWS = 5.0
_MOST_EFFECTS_A_COLUMN = 12


class _Levels(NamedTuple):
    source: int
    levels: tuple[Level, ...]
    codes: NDArray[np.intp]  # of each row, or MISSING


@dataclass(frozen=True, eq=False)
class Features:
    """The features of the training rows. Models see those of `schema.features` in `used`."""

    schema: Schema
    used: NDArray[np.intp]
    _fixed: Matrix  # all that are used, but for the effects
    _by_effect: list[_Levels]

    @classmethod
    def learn(
        cls, schema: Schema, matrix: Matrix, data: Data, additive: bool, whole: Collection[int]
    ) -> "Features":
        """`matrix` is `data.X` encoded by `schema`. The dates in `whole` get no parts."""
        if sparse.issparse(matrix):
            return cls(schema, np.arange(schema.n_features), matrix, [])
        assert isinstance(matrix, np.ndarray)
        is_used, by_effect = _varies(matrix), []
        # An additive model is there to be read, and levels read better than their effects.
        most_levels = MAX_LEVELS if additive else MOST_LEVELS_TO_SPLIT
        for position in np.flatnonzero(schema.is_categorical).tolist():
            if _has_many_levels(schema, matrix, position, most_levels):
                column = _read_levels(data.X, position)
                counts = np.bincount(column.codes[column.codes != MISSING])
                is_used[position] = len(counts) <= min(
                    most_levels, counts.sum() / _FEWEST_ROWS_A_LEVEL
                )
                is_repeated = counts[counts > 1].sum() >= _LEAST_REPEATED_SHARE * counts.sum()
                if not is_used[position] and (is_repeated or counts.sum() < data.n_rows):
                    by_effect.append(column)
        parts = _date_parts(schema, matrix, whole)
        is_used[0] |= not (is_used.any() or by_effect)  # a model needs something to look at
        fixed = matrix if is_used.all() else matrix[:, is_used]
        if parts:
            fixed = np.column_stack([fixed, *parts.values()])
        derived = (*parts, *(each for column in by_effect for each in _final(column, data)))
        used = np.flatnonzero(np.append(is_used, np.ones(len(derived), bool)))
        return cls(replace(schema, derived=derived), used, fixed, by_effect)

    @property
    def differ_by_fold(self) -> bool:
        return bool(self._by_effect)

    @property
    def n_categories(self) -> NDArray[np.int64]:
        """The number of levels of each feature in use, or 0 for a number."""
        columns = [self.schema.features[position] for position in self.used]
        return np.array([max(len(c.categories), c.kind == "category") for c in columns], np.int64)

    def matrix(self, data: Data, train: NDArray[np.intp], seed: int) -> Matrix:
        """The features in use, for all rows, made from the targets of the rows `train` alone."""
        if not self._by_effect:
            return self._fixed
        hands = deal(replace(data, X=data.y).take(train), N_FOLDS, np.random.default_rng(seed))
        targets, blocks = _targets(data)[1], []
        for column in self._by_effect:
            block = _fit_effects(column, targets, data, train)[column.codes]
            for hand in range(hands.max() + 1):
                rows, others = train[hands == hand], train[hands != hand]
                block[rows] = _fit_effects(column, targets, data, others)[column.codes[rows]]
            blocks.append(block)
        return np.column_stack([self._fixed, *blocks])


def _varies(matrix: NDArray[Any]) -> NDArray[np.bool_]:
    is_missing = np.isnan(matrix)
    has_gaps = is_missing.any(axis=0) & ~is_missing.all(axis=0)
    return has_gaps | (np.fmin.reduce(matrix, axis=0) < np.fmax.reduce(matrix, axis=0))


def _has_many_levels(schema: Schema, matrix: NDArray[Any], position: int, most: int) -> bool:
    """Whether a column may have too many: the schema keeps only some, and calls the rest missing."""
    n_levels = len(schema.columns[position].categories)
    n_unknown = np.count_nonzero(np.isnan(matrix[:, position]))
    is_thin = n_levels * _FEWEST_ROWS_A_LEVEL > len(matrix) - n_unknown
    return n_levels > most or is_thin or (n_unknown > 0 and n_levels + n_unknown > MAX_LEVELS)


def _read_levels(X: Any, position: int) -> _Levels:
    values = as_table(X).read(position, exact=True)
    coded = values if isinstance(values, Coded) else code_array(values)
    levels = tuple(count_levels(coded))
    code_of: dict[Level | None, int] = {level: code for code, level in enumerate(levels)}
    recoded = [code_of.get(plain(value), MISSING) for value in coded.values]
    return _Levels(position, levels, np.array([*recoded, MISSING], np.intp)[coded.codes])


def _date_parts(
    schema: Schema, matrix: NDArray[Any], whole: Collection[int]
) -> dict[DatePart, NDArray[np.float32]]:
    parts = [
        DatePart(position, label)
        for position, column in enumerate(schema.columns)
        if column.kind == "date" and position not in whole
        for label in CYCLES
    ]
    computed = {part: part.compute(matrix[:, part.source]) for part in parts}
    return {
        part: values
        for part, values in computed.items()
        if np.fmin.reduce(values) < np.fmax.reduce(values)
    }


def _targets(data: Data) -> tuple[list[str], NDArray[Any]]:
    """The effects' labels and what they are means of: the target, or the commonest classes."""
    if data.classes is None:
        size = np.abs(data.y).max() or 1.0  # keeps any target within float32
        return ["effect"], data.y[:, np.newaxis] / size
    if data.n_classes == 2:
        return ["effect"], data.y[:, np.newaxis]
    chosen = np.sort(np.argsort(-np.bincount(data.y), kind="stable")[:_MOST_EFFECTS_A_COLUMN])
    return [f"effect on {data.classes[code]}" for code in chosen], data.y[:, np.newaxis] == chosen


def _fit_effects(
    column: _Levels, targets: NDArray[Any], data: Data, rows: NDArray[np.intp]
) -> NDArray[np.float32]:
    """The effects that `rows` show, of shape (levels + 1, targets). The last is NaN, for missing."""
    weights = np.ones(len(rows)) if data.sample_weight is None else data.sample_weight[rows]
    slots, n_slots = column.codes[rows] - MISSING, len(column.levels) + 1
    sums = np.column_stack(
        [np.bincount(slots, weights * target, n_slots) for target in targets[rows].T]
    )
    totals = np.bincount(slots, weights, n_slots)[:, np.newaxis]
    effects = (sums - totals * sums.sum(axis=0) / (totals.sum() or 1.0)) / (totals + _PRIOR_ROWS)
    effects[0] = np.nan
    return np.roll(effects, MISSING, axis=0).astype(np.float32)


def _final(column: _Levels, data: Data) -> list[LevelEffect]:
    """The effects for new rows, from all the training rows."""
    labels, targets = _targets(data)
    effects = _fit_effects(column, targets, data, np.arange(data.n_rows))[:-1]
    return [
        LevelEffect(column.source, label, column.levels, values.copy())
        for label, values in zip(labels, effects.T, strict=True)
    ]
