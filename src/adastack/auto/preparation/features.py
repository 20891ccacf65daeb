"""The features that models get: the columns that vary, date parts and target encodings."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack.auto.preparation.target_encoding import CategoricalColumn, EncodingTargets
from adastack.boosting.data.training_set import count_categories
from adastack.columns import MAX_LEVELS, DatePart, Matrix, Schema, uninformative_columns
from adastack.columns.derived import CYCLES
from adastack.validation.data import Data
from adastack.validation.splitters.folds import Fold
from adastack.validation.splitters.k_fold import N_FOLDS, assign_folds

T = TypeVar("T")

_FEW_LEVELS, _MANY_LEVELS = 12, 48
_ROWS_A_LEVEL_TO_SPLIT = 2  # on average; splits shrink thin levels, so noise earns nothing
_ROWS_A_LEVEL_TO_SPLIT_ALONE = 50  # with less, a target encoding helps the splits
_LEAST_REPEATED_SHARE = 0.02  # of the rows; with less, a column is an identifier
_HARDLY_REPEATS = "its values hardly repeat, as with an identifier or free text"


@dataclass(frozen=True, eq=False)
class Features:
    """The features of the training rows. Models see those of `schema.features` in `used`."""

    schema: Schema
    used: NDArray[np.intp]
    left_out: dict[str, str]  # why, for each column that gives no feature
    _fixed: Matrix  # all that are used, except the target encodings
    _target_encoded: list[CategoricalColumn]
    _data: Data
    _seed: int

    @classmethod
    def learn(
        cls,
        schema: Schema,
        matrix: Matrix,
        data: Data,
        seed: int,
        additive: bool = False,
        ordered: Collection[int] = (),
    ) -> "Features":
        """`matrix` is `data.X` encoded by `schema`. Dates in `ordered` get no parts."""
        if sparse.issparse(matrix):
            reasons = uninformative_columns(schema, data.X, matrix)
            return cls(schema, np.arange(schema.n_features), reasons, matrix, [], data, seed)
        is_used, target_encoded = _varies(matrix), []
        for position in np.flatnonzero(schema.is_categorical).tolist():
            if _has_few_levels(schema, matrix, position, additive):
                continue
            column = CategoricalColumn.read(data.X, position)
            counts = column.counts()
            n_levels, n_present = len(counts), int(counts.sum())
            is_used[position] &= _can_split(n_levels, n_present)
            is_identifier = counts[counts > 1].sum() < _LEAST_REPEATED_SHARE * data.n_rows
            is_identifier &= (
                n_present == data.n_rows
            )  # or else its missing values may tell something
            if _needs_target_encoding(n_levels, n_present, additive) and not is_identifier:
                target_encoded.append(column)
        parts = _date_parts(schema, matrix, ordered)
        is_left_out = ~is_used
        is_left_out[[column.position for column in target_encoded]] = False
        reasons = uninformative_columns(schema, data.X, matrix) if is_left_out.any() else {}
        names = [schema.columns[position].name for position in np.flatnonzero(is_left_out)]
        left_out = {name: reasons.get(name, _HARDLY_REPEATS) for name in names}
        fixed = matrix if is_used.all() else matrix[:, is_used]
        if not (is_used.any() or target_encoded):  # a model needs a column, even an empty one
            is_used[0], fixed = True, np.full((data.n_rows, 1), np.nan)
        if parts:
            fixed = np.column_stack([fixed, *parts.values()])
        encodings = [
            each for column in target_encoded for each in column.derive(EncodingTargets.of(data))
        ]
        used = np.flatnonzero(np.append(is_used, np.ones(len(parts) + len(encodings), bool)))
        return cls(
            replace(schema, derived=(*parts, *encodings)),
            used,
            left_out,
            fixed,
            target_encoded,
            data,
            seed,
        )

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self._fixed))

    @property
    def n_categories(self) -> NDArray[np.int64]:
        """The number of levels of each feature in use, or 0 for a number."""
        return np.pad(count_categories(self.schema), (0, len(self.schema.derived)))[self.used]

    def for_each(self, folds: Sequence[Fold], make: Callable[[Matrix], T]) -> list[T]:
        """What `make` gives for each fold's matrix. It is called once if all have the same."""
        if not self._target_encoded:
            return [make(self._fixed)] * len(folds)
        return [make(self._matrix(fold.train)) for fold in folds]

    def cross_fitted(self) -> Matrix:
        """The features in use, with target encodings that no row's own target went into."""
        return self._matrix(np.arange(self._data.n_rows)) if self._target_encoded else self._fixed

    def _matrix(self, train: NDArray[np.intp]) -> Matrix:
        """The features in use, for all rows, made from the targets of the rows `train` alone."""
        fold_ids = assign_folds(self._data, N_FOLDS, np.random.default_rng(self._seed), train)
        targets = EncodingTargets.of(self._data)
        blocks = [column.out_of_fold(targets, train, fold_ids) for column in self._target_encoded]
        return np.column_stack([self._fixed, *blocks])


def _varies(matrix: NDArray[Any]) -> NDArray[np.bool_]:
    is_missing = np.isnan(matrix)
    has_missing = is_missing.any(axis=0) & ~is_missing.all(axis=0)
    return has_missing | (np.fmin.reduce(matrix, axis=0) < np.fmax.reduce(matrix, axis=0))


def _can_split(n_levels: int, n_rows: int) -> bool:
    """Whether trees get a column's levels, which can matter in ways that their means hide."""
    return n_levels <= 1 or n_levels <= min(MAX_LEVELS, n_rows / _ROWS_A_LEVEL_TO_SPLIT)


def _needs_target_encoding(n_levels: int, n_rows: int, additive: bool) -> bool:
    """An additive model does without where it can, since levels are easier to read."""
    if additive or n_levels <= _FEW_LEVELS:
        return not _can_split(n_levels, n_rows)
    return n_levels > min(_MANY_LEVELS, n_rows / _ROWS_A_LEVEL_TO_SPLIT_ALONE)


def _has_few_levels(schema: Schema, matrix: NDArray[Any], position: int, additive: bool) -> bool:
    """Whether the matrix alone shows that a column needs no target encoding."""
    n_levels = len(schema.columns[position].categories)
    n_unknown = int(np.count_nonzero(np.isnan(matrix[:, position])))
    may_have_more = n_levels + n_unknown > MAX_LEVELS  # levels that a schema drops look missing
    return not may_have_more and not _needs_target_encoding(
        n_levels, len(matrix) - n_unknown, additive
    )


def _date_parts(
    schema: Schema, matrix: NDArray[Any], ordered: Collection[int]
) -> dict[DatePart, NDArray[np.float32]]:
    parts = [
        DatePart(position, label)
        for position, column in enumerate(schema.columns)
        if column.kind == "date" and position not in ordered
        for label in CYCLES
    ]
    computed = {part: part.compute(matrix[:, part.source]) for part in parts}
    return {
        part: values
        for part, values in computed.items()
        if np.fmin.reduce(values) < np.fmax.reduce(values)
    }
