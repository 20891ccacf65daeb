"""What a stack keeps of its training columns, to take dicts and to measure drift."""

from dataclasses import replace
from typing import Any

import numpy as np

from adastack.columns import Schema, learn_schema
from adastack.columns.frames import FrameType
from adastack.columns.records import is_records

_FEWEST_ROWS_A_LEVEL = 5


def input_schema(X: Any) -> Schema | None:
    """Return the schema of X, or None if only the members can read it."""
    try:
        schema = replace(learn_schema(X)[0], frame_type=FrameType.of(X))
    except (TypeError, ValueError):
        return None
    if schema.summaries is None:  # too wide to summarise
        return schema if schema.named else None
    return _without_rare_levels(schema)


def schema_of(model: Any) -> Schema | None:
    """Return the columns that a stack or any other model was fitted on, if it knows them."""
    return getattr(model, "schema_", None) or getattr(model, "input_schema_", None)


def as_fitted_input(model: Any, X: Any) -> Any:
    """Return dicts as the kind of table that a model was fitted on, and all else as it is."""
    return schema.select(X) if is_records(X) and (schema := schema_of(model)) else X


def _without_rare_levels(schema: Schema) -> Schema:
    """The members may not read a column of names or texts, and then the stack must not hold it."""
    assert schema.summaries is not None
    columns, levels = list(schema.columns), dict(schema.summaries.levels)
    for position, summary in levels.items():
        is_kept = summary.counts >= _FEWEST_ROWS_A_LEVEL
        kept = tuple(columns[position].categories[code] for code in np.flatnonzero(is_kept))
        columns[position] = replace(columns[position], categories=kept)
        most = int(summary.counts.max(where=~is_kept, initial=summary.most_rows_if_dropped))
        levels[position] = replace(
            summary, counts=summary.counts[is_kept], most_rows_if_dropped=most
        )
    return replace(
        schema, columns=tuple(columns), summaries=replace(schema.summaries, levels=levels)
    )
