"""Target encoding, for a column with too many levels to split on.

A level is encoded as the target's mean at that level less the overall mean, shrunk towards 0 where
the level is rare. Each fold has its own encodings, so that no row sees its own target: test rows
take them from the training rows, and training rows from each other, by cross-fitting.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.columns import TargetEncoding
from adastack.columns.cells import Level, plain
from adastack.columns.levels import MISSING, Coded, code_array, count_levels
from adastack.columns.table import as_table
from adastack.validation.data import Data

_SMOOTHING_ROWS = 5.0
_MOST_CLASSES = 12


class EncodingTargets(NamedTuple):
    """What is averaged by level: the target, or an indicator of each of the common classes."""

    labels: list[str]
    values: NDArray[Any]  # (targets, rows)
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, data: Data) -> "EncodingTargets":
        weights = np.ones(data.n_rows) if data.sample_weight is None else data.sample_weight
        if data.classes is None or data.n_classes == 2:
            size = np.abs(data.y).max() or 1.0  # keeps any target within float32
            return cls(["effect"], data.y[np.newaxis] / size, weights)
        chosen = np.sort(np.argsort(-np.bincount(data.y), kind="stable")[:_MOST_CLASSES])
        labels = [f"effect on {data.classes[code]}" for code in chosen]
        return cls(labels, data.y == chosen[:, np.newaxis], weights)


class CategoricalColumn(NamedTuple):
    """A column of the training rows, with all its levels."""

    position: int
    levels: tuple[Level, ...]
    codes: NDArray[np.intp]  # of each row, or MISSING

    @classmethod
    def read(cls, X: Any, position: int) -> "CategoricalColumn":
        values = as_table(X).read(position, exact=True)
        coded = values if isinstance(values, Coded) else code_array(values)
        levels = tuple(count_levels(coded))
        code_of: dict[Level | None, int] = {level: code for code, level in enumerate(levels)}
        recoded = [code_of.get(plain(value), MISSING) for value in coded.values]
        return cls(position, levels, np.array([*recoded, MISSING], np.intp)[coded.codes])

    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes[self.codes != MISSING])

    def derive(self, targets: EncodingTargets) -> list[TargetEncoding]:
        """The encodings for new rows, from all the training rows."""
        encodings = self._fit(targets, np.arange(len(self.codes)))[:-1]
        return [
            TargetEncoding(self.position, label, self.levels, values.copy())
            for label, values in zip(targets.labels, encodings.T, strict=True)
        ]

    def out_of_fold(
        self, targets: EncodingTargets, train: NDArray[np.intp], fold_ids: NDArray[np.intp]
    ) -> NDArray[np.float32]:
        """Encode every row from the rows `train`, which are cross-fitted by their `fold_ids`."""
        encodings = self._fit(targets, train)[self.codes]
        for fold in range(fold_ids.max() + 1):
            rows = train[fold_ids == fold]
            encodings[rows] = self._fit(targets, train[fold_ids != fold])[self.codes[rows]]
        return encodings

    def _fit(self, targets: EncodingTargets, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """The encodings from `rows`: (levels + 1, targets). The last, NaN, is for missing."""
        weights, n_slots = targets.weights[rows], len(self.levels) + 1
        slots = self.codes[rows] % n_slots
        sums = np.column_stack(
            [np.bincount(slots, weights * values[rows], n_slots) for values in targets.values]
        )
        totals = np.bincount(slots, weights, n_slots)[:, np.newaxis]
        means = sums.sum(axis=0) / (totals.sum() or 1.0)
        encodings = (sums - totals * means) / (totals + _SMOOTHING_ROWS)
        encodings[MISSING] = np.nan
        return encodings.astype(np.float32)
