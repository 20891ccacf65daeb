"""Target encoding, for a column with too many levels to split on.

A level's *effect* is how far the target's mean at that level lies from the overall mean, shrunk
towards 0 where the level is rare. Each fold has its own effects: its test rows take them from its
training rows, and its training rows from each other, never from themselves.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.columns import TargetEncoding
from adastack.columns.cells import Level, plain
from adastack.columns.levels import MISSING, Coded, code_array, count_levels
from adastack.columns.table import as_table
from adastack.validation.data import Data

_PRIOR_ROWS = 5.0
_MOST_CLASSES = 12


class Targets(NamedTuple):
    """What effects are means of: the target, or whether a row is of each of the common classes."""

    labels: list[str]
    values: NDArray[Any]  # (targets, rows)
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, data: Data) -> "Targets":
        weights = np.ones(data.n_rows) if data.sample_weight is None else data.sample_weight
        if data.classes is None or data.n_classes == 2:
            size = np.abs(data.y).max() or 1.0  # keeps any target within float32
            return cls(["effect"], data.y[np.newaxis] / size, weights)
        chosen = np.sort(np.argsort(-np.bincount(data.y), kind="stable")[:_MOST_CLASSES])
        labels = [f"effect on {data.classes[code]}" for code in chosen]
        return cls(labels, data.y == chosen[:, np.newaxis], weights)


class LevelledColumn(NamedTuple):
    """A column of the training rows, with all its levels."""

    position: int
    levels: tuple[Level, ...]
    codes: NDArray[np.intp]  # of each row, or MISSING

    @classmethod
    def read(cls, X: Any, position: int) -> "LevelledColumn":
        values = as_table(X).read(position, exact=True)
        coded = values if isinstance(values, Coded) else code_array(values)
        levels = tuple(count_levels(coded))
        code_of: dict[Level | None, int] = {level: code for code, level in enumerate(levels)}
        recoded = [code_of.get(plain(value), MISSING) for value in coded.values]
        return cls(position, levels, np.array([*recoded, MISSING], np.intp)[coded.codes])

    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes[self.codes != MISSING])

    def derive(self, targets: Targets) -> list[TargetEncoding]:
        """The effects for new rows, from all the training rows."""
        effects = self._fit(targets, np.arange(len(self.codes)))[:-1]
        return [
            TargetEncoding(self.position, label, self.levels, values.copy())
            for label, values in zip(targets.labels, effects.T, strict=True)
        ]

    def out_of_fold(
        self, targets: Targets, train: NDArray[np.intp], hands: NDArray[np.intp]
    ) -> NDArray[np.float32]:
        """Every row's effects, from the rows `train`. Those take theirs from the other `hands`."""
        effects = self._fit(targets, train)[self.codes]
        for hand in range(hands.max() + 1):
            rows = train[hands == hand]
            effects[rows] = self._fit(targets, train[hands != hand])[self.codes[rows]]
        return effects

    def _fit(self, targets: Targets, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """The effects that `rows` show, one line a level, and last a line of NaN for missing."""
        weights, n_slots = targets.weights[rows], len(self.levels) + 1
        slots = self.codes[rows] % n_slots
        sums = np.column_stack(
            [np.bincount(slots, weights * values[rows], n_slots) for values in targets.values]
        )
        totals = np.bincount(slots, weights, n_slots)[:, np.newaxis]
        means = sums.sum(axis=0) / (totals.sum() or 1.0)
        effects = (sums - totals * means) / (totals + _PRIOR_ROWS)
        effects[MISSING] = np.nan
        return effects.astype(np.float32)
