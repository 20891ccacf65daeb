"""The features that models get: the columns that vary, and the features derived from them."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack.auto.preparation.feature_set import FeatureSet
from adastack.auto.preparation.interactions import choose_interactions
from adastack.auto.preparation.target_encoding import (
    CategoricalColumn,
    Encoder,
    EncodingTargets,
    InnerFolds,
)
from adastack.auto.preparation.text import TextFinder, text_positions
from adastack.columns import MAX_LEVELS, DatePart, Matrix, Schema, uninformative_columns
from adastack.columns.derived import Derived, SourceColumns
from adastack.columns.identifiers import is_identifier
from adastack.columns.uninformative import NEVER_REPEATS
from adastack.validation.data import Data
from adastack.validation.splitters.drift import repeats_by_season
from adastack.validation.splitters.folds import Fold

T = TypeVar("T")

_FEW_LEVELS, _MANY_LEVELS = 12, 48
_ROWS_A_LEVEL_TO_SPLIT = 2  # on average; splits shrink thin levels, so noise earns nothing
_ROWS_A_LEVEL_TO_SPLIT_ALONE = 50  # with less, a target encoding helps the splits
_LEAST_REPEATED_SHARE = 0.02  # of the rows; with less, a column is an identifier
_LEAST_REPEATED_SHARE_OF_TEXT = 0.2  # with less, its n-grams tell all that its levels would
_TEXT_SHARE, _INTERACTIONS_SHARE = 0.5, 0.1  # of a time limit
_NO_REPEATS = "none of its values repeats, as with an identifier, and no words in them were of use"
_HARDLY_REPEATS = (
    "its values hardly repeat, as with an identifier, and no words in them were of use"
)
_NUMBERS_THE_ROWS = "its name and values are those of an identifier. If it is none, rename it"


@dataclass(frozen=True, eq=False)
class Features:
    """The features of the training rows. Models see those of `schema.features` in `used`."""

    schema: Schema
    used: NDArray[np.intp]
    left_out: dict[str, str]  # why, for each column that gives no feature
    _set: FeatureSet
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
        text_features: Any = "auto",
        time_limit: float | None = None,
    ) -> "Features":
        """Choose the features, and fit those that are derived.

        Parameters
        ----------
        matrix : `data.X`, encoded by `schema`.
        additive : whether each feature must come from one column.
        ordered : the columns with a monotonic constraint, which nothing is derived from.
        time_limit : that of the whole fit, of which text and interactions each get a share.
        """
        seconds, declared = time_limit or math.inf, text_positions(text_features, schema)
        if sparse.issparse(matrix):
            reasons = uninformative_columns(schema, data.X, matrix)
            everything = FeatureSet(np.arange(schema.n_features), matrix)
            return cls(schema, everything.columns, reasons, everything, data, seed)
        targets = EncodingTargets.of(data)
        finder = TextFinder(data, targets, seed, declared, time.time() + _TEXT_SHARE * seconds)
        identifiers = [
            position
            for position, column in enumerate(schema.columns if schema.named else ())
            if column.kind == "number" and position not in ordered
            if is_identifier(column.name, matrix[:, position])
        ]
        chosen = _single_column_features(schema, matrix, data, additive, finder, identifiers)
        chosen = replace(chosen, fixed=_date_parts(schema, matrix, ordered, data))
        left_out = _left_out(schema, matrix, data, chosen)
        left_out |= {schema.names[position]: _NUMBERS_THE_ROWS for position in identifiers}
        if not chosen.sources(targets):  # a model needs a column, even an empty one
            chosen = FeatureSet(np.zeros(1, np.intp), np.full((data.n_rows, 1), np.nan))
        elif not additive:
            deadline = time.time() + _INTERACTIONS_SHARE * seconds
            chosen, schema = choose_interactions(
                chosen, schema, matrix, data, seed, ordered, deadline
            )
        return cls.of(chosen, schema, left_out, data, seed)

    @classmethod
    def of(
        cls, chosen: FeatureSet, schema: Schema, left_out: dict[str, str], data: Data, seed: int
    ) -> "Features":
        """Fit the derived features among those that were chosen."""
        derived = chosen.derive(EncodingTargets.of(data))
        used = np.append(chosen.columns, schema.n_features + np.arange(len(derived)))
        return cls(replace(schema, derived=derived), used, left_out, chosen, data, seed)

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self._set.values))

    @property
    def n_categories(self) -> NDArray[np.int64]:
        """The number of levels of each feature in use, or 0 for a number."""
        return self.schema.n_categories[self.used]

    def for_each(self, folds: Sequence[Fold], make: Callable[[Matrix], T]) -> list[T]:
        """What `make` gives for each fold's matrix. It is called once if all have the same."""
        if not self._set.encoders:
            return [make(self._set.matrix())] * len(folds)
        return [make(self._matrix(fold.train)) for fold in folds]

    def cross_fitted(self) -> Matrix:
        """The features in use, with encodings that no row's own target went into."""
        return self._matrix(np.arange(self._data.n_rows))

    def _matrix(self, train: NDArray[np.intp]) -> Matrix:
        """The features in use, for all rows, made from the targets of the rows `train` alone."""
        if not self._set.encoders:
            return self._set.matrix()
        inner = InnerFolds.of(self._data, train, self._seed)
        return self._set.matrix(self._set.encode(EncodingTargets.of(self._data), inner))


def _single_column_features(
    schema: Schema,
    matrix: NDArray[Any],
    data: Data,
    additive: bool,
    finder: TextFinder,
    identifiers: list[int],
) -> FeatureSet:
    """The columns that trees split on, with target encodings and text scores."""
    is_used, encoders = _varies(matrix), list[Encoder]()
    is_used[identifiers] = False
    for position in np.flatnonzero(schema.is_categorical).tolist():
        is_declared = position in (finder.declared or ())
        if not is_declared and _has_few_levels(schema, matrix, position, additive):
            continue
        column = CategoricalColumn.read(data.X, position)
        n_levels, n_present = len(column.counts), int(column.counts.sum())
        is_used[position] &= can_split(n_levels, n_present)
        needs_encoding = _needs_target_encoding(n_levels, n_present, additive)
        text = finder.read(column) if is_declared or needs_encoding else None
        least_share = _LEAST_REPEATED_SHARE_OF_TEXT if text else _LEAST_REPEATED_SHARE
        has_telling_gaps = n_present < data.n_rows and not text
        if needs_encoding and (has_telling_gaps or column.repeated_share >= least_share):
            encoders.append(column)
        encoders += [text] if text else []
    values = matrix if is_used.all() else matrix[:, is_used]
    return FeatureSet(np.flatnonzero(is_used), values, encoders=tuple(encoders))


def _left_out(schema: Schema, matrix: Matrix, data: Data, chosen: FeatureSet) -> dict[str, str]:
    read = {*chosen.columns.tolist(), *(each.sources[0] for each in chosen.encoders)}
    names = [name for position, name in enumerate(schema.names) if position not in read]
    reasons = uninformative_columns(schema, data.X, matrix) if names else {}
    reasons |= {name: _NO_REPEATS for name, why in reasons.items() if why == NEVER_REPEATS}
    return {name: reasons.get(name, _HARDLY_REPEATS) for name in names}


def _varies(matrix: NDArray[Any]) -> NDArray[np.bool_]:
    is_missing = np.isnan(matrix)
    has_missing = is_missing.any(axis=0) & ~is_missing.all(axis=0)
    return has_missing | (np.fmin.reduce(matrix, axis=0) < np.fmax.reduce(matrix, axis=0))


def can_split(n_levels: int, n_rows: int) -> bool:
    """Whether trees get a column's levels, which can matter in ways that their means hide."""
    return n_levels <= 1 or n_levels <= min(MAX_LEVELS, n_rows / _ROWS_A_LEVEL_TO_SPLIT)


def _needs_target_encoding(n_levels: int, n_rows: int, additive: bool) -> bool:
    """An additive model does without where it can, since levels are easier to read."""
    if additive or n_levels <= _FEW_LEVELS:
        return not can_split(n_levels, n_rows)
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
    schema: Schema, matrix: NDArray[Any], ordered: Collection[int], data: Data
) -> dict[Derived, NDArray[np.float32]]:
    parts = [
        part
        for position, column in enumerate(schema.columns)
        if column.kind == "date" and position not in ordered
        for part in DatePart.all_of(position, column.time_zone)
    ]
    columns = SourceColumns(matrix.T, matrix.T)
    computed = {part: part.compute(columns) for part in parts}
    for part in parts:
        # Trees would memorise a drift by month and day, and replay it on later rows.
        is_slow = part.label in ("month", "day") and schema.names[part.source] == data.time_column
        times = matrix[:, part.source]
        if is_slow and not repeats_by_season(times, computed[part], data.y, bool(data.n_classes)):
            del computed[part]
    return {
        part: values
        for part, values in computed.items()
        if np.fmin.reduce(values) < np.fmax.reduce(values)
    }
