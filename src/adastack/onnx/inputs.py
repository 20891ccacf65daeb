"""The graph's inputs, and their encoding as the model's schema does it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.columns import DatePart, Schema, TargetEncoding
from adastack.columns.derived import CYCLES
from adastack.model.ensemble import MISSING_CODE
from adastack.onnx.graph import ML, Graph

_LARGEST_EXACT_FLOAT = 2**53
_DOCS = {
    "number": "A number. NaN is missing.",
    "date": "Seconds since 1970 UTC. NaN is missing.",
    "category": "A category. NaN or empty text is missing.",
}


class Inputs:
    """Declares one matrix for a model fitted on an array of numbers, or else one input a column.

    Attributes
    ----------
    zeros : a float64 tensor of shape (rows, 1).
    """

    def __init__(self, graph: Graph, schema: Schema, dtype: np.dtype[Any]) -> None:
        self._graph, self._schema = graph, schema
        self._types = [_input_type(schema, position) for position in range(schema.n_features)]
        self._encoded: dict[int, str] = {}
        typed = list(zip(schema.columns, self._types, strict=True))
        self._is_matrix = not schema.named and all(
            column.kind != "date" and kind is np.float64 for column, kind in typed
        )
        if self._is_matrix:
            self._names = [graph.input("X", dtype, schema.n_features, doc="NaN is missing.")]
        else:
            self._names = [
                graph.input(column.name, kind, doc=_DOCS[column.kind]) for column, kind in typed
            ]
        shape = graph.op("Concat", graph.op("Shape", self._names[0], end=1), [1], axis=0)
        self.zeros = graph.op("ConstantOfShape", shape, value=np.zeros(1))

    def numbers(self, features: NDArray[np.integer]) -> list[str]:
        """Float64 matrices that hold these ascending features side by side."""
        together = features[self._is_matrix & (features < self._schema.n_features)]
        blocks = [self._from_matrix(together)] if len(together) else []
        apart = features[len(together) :].tolist()
        return blocks + [self._graph.op("Unsqueeze", self.feature(each), [1]) for each in apart]

    def feature(self, feature: int) -> str:
        """One feature, of shape (rows,): numbers, or codes with `MISSING_CODE` for missing."""
        if feature not in self._encoded:
            self._encoded[feature] = self._encode(feature)
        return self._encoded[feature]

    def _encode(self, feature: int) -> str:
        if feature >= self._schema.n_features:
            derived = self._schema.derived[feature - self._schema.n_features]
            return self._part(derived) if isinstance(derived, DatePart) else self._effect(derived)
        column = self._schema.columns[feature]
        if column.kind == "category":
            return self._positions(feature, column.categories, MISSING_CODE)
        return self._column(feature)

    def _part(self, part: DatePart) -> str:
        graph, seconds = self._graph, self._column(part.source)
        step, values = CYCLES[part.label]
        missing = graph.op("IsNaN", seconds)
        steps = graph.op("Div", graph.op("Where", missing, 0.0, seconds), float(step))
        places = graph.op("Mod", graph.cast(graph.op("Floor", steps), np.int64), len(values))
        return graph.op("Where", missing, np.nan, graph.op("Gather", values.astype(float), places))

    def _effect(self, effect: TargetEncoding) -> str:
        graph, kind = self._graph, self._types[effect.source]
        effect_of = dict(zip(effect.levels, effect.encodings.tolist(), strict=True))
        if kind is object:
            effect_of.setdefault("", np.nan)
        positions = self._positions(effect.source, list(effect_of), len(effect_of))
        values = graph.op("Gather", [*effect_of.values(), 0.0], positions)
        if kind is not np.float64:
            return values
        return graph.op("Where", graph.op("IsNaN", self._column(effect.source)), np.nan, values)

    def _positions(self, column: int, levels: Sequence[Any], otherwise: int) -> str:
        """The position in `levels` of each value of a column."""
        kind = self._types[column]
        return self._graph.op(
            "LabelEncoder",
            self._column(column),
            domain=ML,
            keys_tensor=np.array(list(map(str, levels)) if kind is object else levels, kind),
            values_tensor=np.arange(len(levels), dtype=np.int64),
            default_tensor=np.array([otherwise], np.int64),
        )

    def _column(self, column: int) -> str:
        return self._from_matrix(column) if self._is_matrix else self._names[column]

    def _from_matrix(self, columns: int | NDArray[np.integer]) -> str:
        chosen = self._graph.op("Gather", self._names[0], np.asarray(columns, np.int64), axis=1)
        return self._graph.cast(chosen, np.float64)


def _input_type(schema: Schema, position: int) -> type:
    """The first of float64, int64 and text that tells all the levels of a column apart."""
    column = schema.columns[position]
    levels: set[Any] = set(column.categories)
    for derived in schema.derived:
        if isinstance(derived, TargetEncoding) and derived.source == position:
            levels.update(derived.levels)
    if schema.named and column.kind == "category" and not levels:
        return object  # no level was kept, as with names and other identifiers
    if not any(isinstance(level, str) for level in levels):
        if all(isinstance(level, float) or abs(level) <= _LARGEST_EXACT_FLOAT for level in levels):
            return np.float64
        if all(isinstance(level, int) and -(2**63) <= level < 2**63 for level in levels):
            return np.int64
    if twice := [level for level in levels if not isinstance(level, str) and str(level) in levels]:
        raise TypeError(
            f"Column {column.name!r} holds {min(twice)} both as text and as a number, which one "
            "ONNX input cannot tell apart. Convert the column to text and fit again."
        )
    return object
