"""Monotonic constraints: the direction of each column, and the categories that they order."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from adastack._utils.parameters import ParameterError
from adastack.columns.cells import Level
from adastack.columns.schema import Schema


def monotonic_directions(constraints: Any, schema: Schema) -> tuple[int, ...] | None:
    """Return `monotonic_cst`, by name or by position, as -1, 0 or 1 for each column."""
    if constraints is None:
        return None
    directions = _directions(constraints, schema)
    if unordered := _constrained_categories(directions, schema):
        raise ParameterError(
            f"monotonic_cst cannot order {schema.names[unordered[0]]!r}, whose levels the earlier "
            "rounds split into sets. Fit again with warm_start=False."
        )
    return directions


def with_ordered_columns(
    schema: Schema, constraints: Any, order_of: Callable[[int], tuple[Level, ...] | None]
) -> Schema:
    """Return a schema in which each constrained column of categories is `ordered`.

    `order_of` gives the levels that the type of the column at a position lists, if it orders them.
    """
    if constraints is None:
        return schema
    columns = list(schema.columns)
    for position in _constrained_categories(_directions(constraints, schema), schema):
        if not (levels := order_of(position)):
            raise ParameterError(
                f"monotonic_cst cannot order {schema.names[position]!r}, a column of categories "
                "whose type states no order. List its levels from lowest to highest, with "
                ".astype(pd.CategoricalDtype(levels, ordered=True)) in pandas or "
                ".cast(pl.Enum(levels)) in Polars."
            )
        columns[position] = replace(columns[position], categories=levels, ordered=True)
    return replace(schema, columns=tuple(columns))


def _directions(constraints: Any, schema: Schema) -> tuple[int, ...]:
    names = schema.names
    if isinstance(constraints, dict):
        if unknown := [name for name in constraints if not (schema.named and name in names)]:
            raise ParameterError(f"monotonic_cst names columns that X does not have: {unknown}.")
        constraints = [constraints.get(name, 0) for name in names]
    directions = np.asarray(constraints)
    if directions.shape != (len(names),) or not np.isin(directions, (-1, 0, 1)).all():
        raise ParameterError(
            f"monotonic_cst must give -1, 0 or 1 for each of the {len(names)} columns, or be a "
            f"dict from column names to those. Got {constraints!r} instead."
        )
    return tuple(directions.astype(int).tolist())


def _constrained_categories(directions: tuple[int, ...], schema: Schema) -> list[int]:
    return np.flatnonzero(np.not_equal(directions, 0) & schema.is_categorical).tolist()
