"""The graph's inputs, and their encoding as the model's schema does it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.columns import Column, Schema
from adastack.model.ensemble import MISSING_CODE
from adastack.onnx.graph import ML, Graph

_LARGEST_EXACT_FLOAT = 2**53
_DOCS = {
    "number": "A number. NaN is missing.",
    "date": "Seconds since 1970 UTC. NaN is missing.",
    "category": "A category. Any value that the model does not know counts as missing.",
}


class Inputs:
    """Declares one matrix for a model fitted on an array of numbers, or else one input a column.

    Attributes
    ----------
    zeros : a float64 tensor of shape (rows, 1).
    """

    def __init__(self, graph: Graph, schema: Schema, dtype: np.dtype[Any]) -> None:
        self._graph = graph
        self._levels = [_levels(column, schema.named) for column in schema.columns]
        self._codes: dict[int, str] = {}
        self._is_matrix = not schema.named and all(
            column.kind != "date" and levels.dtype == np.float64
            for column, levels in zip(schema.columns, self._levels, strict=True)
        )
        if self._is_matrix:
            self._names = [graph.input("X", dtype, schema.n_features, doc="NaN is missing.")]
        else:
            self._names = [
                graph.input(column.name, levels.dtype, doc=_DOCS[column.kind])
                for column, levels in zip(schema.columns, self._levels, strict=True)
            ]
        shape = graph.op("Concat", graph.op("Shape", self._names[0], end=1), [1], axis=0)
        self.zeros = graph.op("ConstantOfShape", shape, value=np.zeros(1))

    def numbers(self, features: NDArray[np.integer]) -> list[str]:
        """Float64 matrices that hold these columns side by side."""
        graph = self._graph
        if not self._is_matrix:
            return [graph.op("Unsqueeze", self._names[feature], [1]) for feature in features]
        return [self._from_matrix(features)] if len(features) else []

    def codes(self, feature: int) -> str:
        """A column of categories as codes, of shape (rows,), with `MISSING_CODE` for missing."""
        if feature not in self._codes:
            levels = self._levels[feature]
            self._codes[feature] = self._graph.op(
                "LabelEncoder",
                self._from_matrix(feature) if self._is_matrix else self._names[feature],
                domain=ML,
                keys_tensor=levels,
                values_tensor=np.arange(len(levels), dtype=np.int64),
                default_tensor=np.array([MISSING_CODE], np.int64),
            )
        return self._codes[feature]

    def _from_matrix(self, features: int | NDArray[np.integer]) -> str:
        columns = self._graph.op("Gather", self._names[0], np.int64(features), axis=1)
        return self._graph.cast(columns, np.float64)


def _levels(column: Column, named: bool) -> NDArray[Any]:
    """A column's categories, in the type of its input: the first of these that holds them all."""
    levels: list[Any] = list(column.categories)
    if named and column.kind == "category" and not levels:
        return np.array([], object)  # no level was kept, as with names and other identifiers
    if not any(isinstance(level, str) for level in levels):
        if all(isinstance(level, float) or abs(level) <= _LARGEST_EXACT_FLOAT for level in levels):
            return np.array(levels, np.float64)
        if all(isinstance(level, int) and -(2**63) <= level < 2**63 for level in levels):
            return np.array(levels, np.int64)
    texts = [str(level) for level in levels]
    if len(set(texts)) < len(texts):
        twice = max(texts, key=texts.count)
        raise TypeError(
            f"Column {column.name!r} holds {twice} both as text and as a number, which one ONNX "
            "input cannot tell apart. Convert the column to text and fit again."
        )
    return np.array(texts, object)
