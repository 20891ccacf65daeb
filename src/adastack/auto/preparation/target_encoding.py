"""Target encoding, for a column with too many levels to split on, or a cross of columns.

A level is encoded as the target's mean at that level less the overall mean, shrunk towards 0 where
the level is rare. Each fold has its own encodings, so that no row sees its own target: test rows
take them from the training rows, and training rows from each other, by cross-fitting.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.columns import CrossEncoding, TargetEncoding
from adastack.columns.cells import Level, to_level
from adastack.columns.crosses import ColumnLevels, Cross, cross_keys
from adastack.columns.derived import Derived
from adastack.columns.levels import MISSING, count_levels, factorize, unique_inverse
from adastack.columns.table import as_table
from adastack.validation.data import Data
from adastack.validation.splitters.k_fold import N_FOLDS, assign_folds

SMOOTHING_ROWS = 5.0
_MOST_CLASSES = 12


class EncodingTargets(NamedTuple):
    """What encoders learn: the target, or an indicator of each of the common classes.

    Attributes
    ----------
    suffixes : what tells the targets' features apart by name, such as " on setosa".
    values : shape (targets, rows), from -1 to 1.
    """

    suffixes: list[str]
    values: NDArray[Any]
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, data: Data) -> "EncodingTargets":
        weights = np.ones(data.n_rows) if data.sample_weight is None else data.sample_weight
        if data.classes is None or data.n_classes == 2:
            y = np.where(weights > 0, data.y, 0)  # a row of no weight may hold any value
            size = np.abs(y).max() or 1.0  # keeps any target within float32
            return cls([""], y[np.newaxis] / size, weights)
        chosen = np.sort(np.argsort(-np.bincount(data.y), kind="stable")[:_MOST_CLASSES])
        suffixes = [f" on {data.classes[code]}" for code in chosen]
        return cls(suffixes, data.y == chosen[:, np.newaxis], weights)


class InnerFolds(NamedTuple):
    """The training rows of a fold, split again for cross-fitting.

    Groups and copies stay whole. Rows with times are split into periods, since a new row shares
    no day's luck with the training rows either.
    """

    rows: NDArray[np.intp]
    fold_ids: NDArray[np.intp]

    @classmethod
    def of(cls, data: Data, rows: NDArray[np.intp], seed: int) -> "InnerFolds":
        if data.times is not None and data.groups is None:
            times = data.times[rows]
            return cls(rows, np.sort(times).searchsorted(times) * N_FOLDS // len(rows))
        return cls(rows, assign_folds(data, N_FOLDS, np.random.default_rng(seed), rows))


class Encoder(ABC):
    """Makes features of the training rows, and the derived features that do so for new rows."""

    @property
    @abstractmethod
    def sources(self) -> tuple[int, ...]:
        """The positions of the columns that it reads."""

    def n_features(self, targets: EncodingTargets) -> int:
        return len(targets.values)

    @abstractmethod
    def derive(self, targets: EncodingTargets) -> Sequence[Derived]:
        """Fit on all the training rows."""

    @abstractmethod
    def out_of_fold(self, targets: EncodingTargets, inner: InnerFolds) -> NDArray[np.float32]:
        """Encode every row, from the targets of `inner.rows` in other inner folds than its own."""


@dataclass(frozen=True, eq=False)
class CategoricalColumn(Encoder):
    """A column of the training rows, with all its levels."""

    position: int
    levels: tuple[Level, ...]
    codes: NDArray[np.intp]  # of each row, or MISSING

    @classmethod
    def read(cls, X: Any, position: int) -> "CategoricalColumn":
        factorized = factorize(as_table(X).read(position, exact=True))
        levels = tuple(count_levels(factorized))
        code_of: dict[Level | None, int] = {level: code for code, level in enumerate(levels)}
        recoded = [code_of.get(to_level(value), MISSING) for value in factorized.values]
        return cls(position, levels, np.array([*recoded, MISSING], np.intp)[factorized.codes])

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.position,)

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes[self.codes != MISSING])

    @property
    def repeated_share(self) -> float:
        """The share of the rows whose level another row has too."""
        return float(self.counts[self.counts > 1].sum() / len(self.codes))

    @cached_property
    def column_levels(self) -> ColumnLevels:
        return ColumnLevels(self.position, self.levels)

    def derive(self, targets: EncodingTargets) -> list[TargetEncoding]:
        sums = _sums(self._slots, len(self.levels) + 1, targets, slice(None))
        encodings = _shrunken_means(sums)[:, :-1]
        return [
            TargetEncoding(self.position, f"effect{suffix}", self.levels, values.copy())
            for suffix, values in zip(targets.suffixes, encodings, strict=True)
        ]

    def out_of_fold(self, targets: EncodingTargets, inner: InnerFolds) -> NDArray[np.float32]:
        sums, slots = _sums_by_fold(self._slots, len(self.levels) + 1, targets, inner)
        encodings = _by_row(_shrunken_means(sums), slots)
        encodings[self.codes == MISSING] = np.nan
        return encodings

    @property
    def _slots(self) -> NDArray[np.intp]:
        return self.codes % (len(self.levels) + 1)


@dataclass(frozen=True, eq=False)
class CrossedColumns(Encoder):
    """The training rows' combinations of some columns' levels.

    It gives a count encoding and then, unless it is of one column, the target encodings.
    """

    cross: Cross
    codes: NDArray[np.integer]  # each row's position in `cross.keys`

    @classmethod
    def of(cls, columns: Sequence[CategoricalColumn]) -> "CrossedColumns":
        levels = tuple(column.column_levels for column in columns)
        keys, codes = unique_inverse(cross_keys(levels, [column.codes for column in columns]))
        return cls(Cross(levels, keys), codes)

    @property
    def sources(self) -> tuple[int, ...]:
        return tuple(column.source for column in self.cross.columns)

    def n_features(self, targets: EncodingTargets) -> int:
        return 1 + len(targets.values) * (len(self.sources) > 1)

    def derive(self, targets: EncodingTargets) -> list[CrossEncoding]:
        sums = _sums(self.codes, len(self.cross.keys), targets, slice(None))
        labels = ["count", *(f"effect{suffix}" for suffix in targets.suffixes)]
        features = zip(labels, self._from_sums(sums, targets), strict=False)
        return [CrossEncoding(self.cross, label, _rounded(values)) for label, values in features]

    def out_of_fold(self, targets: EncodingTargets, inner: InnerFolds) -> NDArray[np.float32]:
        sums, slots = _sums_by_fold(self.codes, len(self.cross.keys), targets, inner)
        return _by_row(self._from_sums(sums, targets), slots)

    def _from_sums(
        self, sums: NDArray[np.float64], targets: EncodingTargets
    ) -> NDArray[np.float32]:
        counts = sums[:1] * (targets.weights.sum() / _total_weight(sums))  # as if of all rows
        effects = [_shrunken_means(sums)] if len(self.sources) > 1 else []
        return np.concatenate([counts, *effects], dtype=np.float32)


def _sums(
    slots: NDArray[np.integer], n_slots: int, targets: EncodingTargets, rows: Any
) -> NDArray[np.float64]:
    """The weight in each slot, and then each target's weighted sum: shape (1 + targets, slots)."""
    weights = targets.weights[rows]
    weighted = [weights, *(weights * values[rows] for values in targets.values)]
    return np.array([np.bincount(slots, each, n_slots) for each in weighted], np.float64)


def _sums_by_fold(
    codes: NDArray[np.integer], n_levels: int, targets: EncodingTargets, inner: InnerFolds
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return the `_sums` that each inner fold may see, and each row's slot among them.

    The shape is (1 + targets, folds + 1, levels). The last fold is the rows outside `inner`.
    """
    slots = codes + np.intp(N_FOLDS * n_levels)
    slots[inner.rows] = codes[inner.rows] + inner.fold_ids * n_levels
    own = _sums(slots[inner.rows], N_FOLDS * n_levels, targets, inner.rows)
    # Added up, since the total less a fold's own would keep a trace of it in the rounding.
    is_other = 1 - np.eye(N_FOLDS + 1, N_FOLDS)
    return np.einsum("ab,tbl->tal", is_other, own.reshape(-1, N_FOLDS, n_levels)), slots


def _by_row(by_fold: NDArray[np.float32], slots: NDArray[np.intp]) -> NDArray[np.float32]:
    return by_fold.reshape(len(by_fold), -1).take(slots, axis=1).T


def _total_weight(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    total = sums[0].sum(axis=-1, keepdims=True)
    return np.where(total > 0, total, 1.0)


def _shrunken_means(sums: NDArray[np.float64]) -> NDArray[np.float32]:
    """Turn sums, which have the levels on their last axis, into target encodings."""
    weights, totals = sums[0], sums[1:]
    means = totals.sum(axis=-1, keepdims=True) / _total_weight(sums)
    return ((totals - weights * means) / (weights + SMOOTHING_ROWS)).astype(np.float32)


def _rounded(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Keep 10 significant bits, which is finer than the trees' bins and halves the file."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(fractions * 1024) / 1024, exponents)
