"""The features of an earlier model, fitted on new rows. Nothing is tried or chosen."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from adastack.auto.preparation.feature_set import FeatureSet
from adastack.auto.preparation.features import Features, can_split
from adastack.auto.preparation.many_levels import ManyLevels
from adastack.auto.preparation.target_encoding import (
    CategoricalColumn,
    CrossedColumns,
    Encoder,
    EncodingTargets,
)
from adastack.auto.preparation.text import TextFinder, text_positions
from adastack.columns import (
    Arithmetic,
    CrossEncoding,
    DatePart,
    Matrix,
    Schema,
    TargetEncoding,
    TextScore,
)
from adastack.columns.crosses import MAX_KEYS, radix
from adastack.columns.derived import Derived, LevelBlock, SourceColumns
from adastack.validation.data import Data

_KINDS = {"number": "numbers", "category": "categories", "date": "dates"}


def categorical_positions(earlier: Schema) -> list[int] | None:
    """The value of `categorical_features` that reads new rows' columns as the earlier ones were."""
    return [at for at, column in enumerate(earlier.columns) if column.kind == "category"] or None


def repeat_features(
    earlier: Schema,
    left_out: Mapping[str, str],
    schema: Schema,
    matrix: Matrix,
    data: Data,
    seed: int,
    text_features: Any,
) -> Features:
    """`earlier` and `left_out` are the model's. `matrix` is the new rows, encoded by `schema`."""
    is_used = np.array([name not in left_out for name in earlier.names])
    for before, now, is_read in zip(earlier.columns, schema.columns, is_used, strict=True):
        if is_read and before.kind != now.kind:
            raise ValueError(
                f"Column {before.name!r} held {_KINDS[before.kind]} when the model was fitted, "
                f"but now holds {_KINDS[now.kind]}."
            )
    if earlier.derived and sparse.issparse(matrix):
        raise ValueError("The model has derived features, so it cannot be refitted on a sparse X.")
    column_at = cache(lambda at: CategoricalColumn.read(data.X, at))
    declared = text_positions(text_features, schema)
    finder = TextFinder(data, EncodingTargets.of(data), seed, declared, math.inf)
    encoders: list[Encoder | None] = []
    for kind, sources in dict.fromkeys((type(each), each.sources) for each in earlier.derived):
        if kind is TargetEncoding:
            encoders.append(column_at(*sources))
        elif kind is TextScore:
            encoders.append(finder.as_text(column_at(*sources)))
        elif kind is CrossEncoding:
            columns = list(map(column_at, sources))
            has_room = math.prod(radix(each.column_levels) for each in columns) < MAX_KEYS
            encoders.append(CrossedColumns.of(columns) if has_room else None)
        if kind in (TargetEncoding, TextScore):
            counts = column_at(*sources).counts
            is_used[sources[0]] = can_split(len(counts), int(counts.sum()))
    fixed: dict[Derived, Any] = {
        each: each.compute(SourceColumns(matrix.T, matrix.T))
        for each in earlier.derived
        if isinstance(each, DatePart | Arithmetic)
    }
    is_used[0] |= not (is_used.any() or any(encoders))  # a model needs a column
    values = matrix if is_used.all() else matrix[:, is_used]
    chosen = FeatureSet(np.flatnonzero(is_used), values, fixed, tuple(filter(None, encoders)))
    if any(isinstance(each, LevelBlock) for each in earlier.derived):
        levels = ManyLevels(chosen, schema, matrix)
        chosen, schema = levels.added_to(chosen), levels.schema
    return Features.of(chosen, schema, dict(left_out), data, seed)
