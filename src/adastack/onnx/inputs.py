"""The graph's inputs, and the operators that encode them as the model's schema does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.columns import Arithmetic, CrossEncoding, DatePart, Schema, TargetEncoding, TextScore
from adastack.columns.crosses import Cross, radix
from adastack.columns.derived import CYCLES
from adastack.columns.offsets import UtcOffsets
from adastack.model.ensemble import MISSING_CODE
from adastack.onnx.graph import ML, GraphBuilder
from adastack.onnx.text import ngram_vectors

_LARGEST_EXACT_FLOAT = 2**53
_MISSING_INTEGER = -(2**63)
_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}
_DOCS = {
    "number": "A number. NaN is missing.",
    "date": "Seconds since 1970 UTC. NaN is missing.",
    "category": "A category. NaN, empty text or the lowest int64 is missing.",
}


class GraphInputs:
    """Declares the inputs: one matrix if `takes_matrix(schema)`, or else one for each column.

    Attributes
    ----------
    zeros : a float64 tensor of shape (rows, 1).
    """

    def __init__(self, graph: GraphBuilder, schema: Schema, dtype: np.dtype[Any]) -> None:
        self._graph, self._schema = graph, schema
        self._types = [_input_type(schema, position) for position in range(schema.n_features)]
        self._encoded: dict[int, str] = {}
        self._shared: dict[object, str] = {}  # what several derived features are made of
        self._is_matrix = takes_matrix(schema)
        ordered = (position for position, column in enumerate(schema.columns) if column.ordered)
        self._n_plain_columns = next(ordered, schema.n_features)  # those that need no look-up
        if self._is_matrix:
            self._names = [graph.input("X", dtype, schema.n_features, doc="NaN is missing.")]
        else:
            self._names = [
                graph.input(column.name, kind, doc=_DOCS[column.kind])
                for column, kind in zip(schema.columns, self._types, strict=True)
            ]
        self.zeros = graph.zeros_column(self._names[0])

    def numbers(self, features: NDArray[np.integer]) -> list[str]:
        """Float64 matrices that hold these numeric features, given ascending, side by side."""
        together = features[self._is_matrix & (features < self._n_plain_columns)]
        blocks = [self._from_matrix(together)] if len(together) else []
        apart = features[len(together) :].tolist()
        return blocks + [self._graph.op("Unsqueeze", self.feature(each), [1]) for each in apart]

    def feature(self, feature: int) -> str:
        """One feature, of shape (rows,): numbers, or codes with `MISSING_CODE` for missing."""
        if feature not in self._encoded:
            self._encoded[feature] = self._encode(feature)
        return self._encoded[feature]

    def matrix(self, features: NDArray[np.integer]) -> str:
        """These columns of what `Schema.encode` returns, in which a missing code is NaN too."""
        graph = self._graph
        is_category = self._schema.n_categories[features] > 0
        numeric, categorical = np.sort(features[~is_category]), features[is_category]
        blocks = self.numbers(numeric)
        code_values = np.append(np.arange(MISSING_CODE), np.nan)
        for feature in categorical.tolist():
            codes = graph.op("Unsqueeze", self.feature(feature), [1])
            blocks.append(graph.op("Gather", code_values, codes))
        position = np.zeros(len(self._schema.sources), np.int64)
        position[np.append(numeric, categorical)] = np.arange(len(features))
        return graph.op("Gather", graph.op("Concat", *blocks, axis=1), position[features], axis=1)

    def _encode(self, feature: int) -> str:
        schema, column = self._schema, feature
        if feature >= schema.n_features:
            match derived := schema.derived[feature - schema.n_features]:
                case DatePart():
                    return self._date_part(derived)
                case TargetEncoding():
                    encodings = derived.encodings.tolist()
                    return self._look_up(derived.source, derived.levels, [*encodings, 0.0, np.nan])
                case CrossEncoding():
                    encodings = np.append(derived.encodings, 0.0).astype(np.float64)
                    return self._graph.op("Gather", encodings, self._combinations(derived.cross))
                case TextScore():
                    return self._text_score(derived)
                case Arithmetic():
                    return self._arithmetic(derived)
            column = derived.source
        levels = schema.features[feature].categories
        if schema.features[feature].ordered:
            ranks = np.append(np.arange(len(levels)), [np.nan, np.nan])
            return self._look_up(column, levels, ranks.tolist())
        if schema.features[feature].kind == "category":
            self._refuse_empty_text(column, levels)
            return self._positions(column, levels, MISSING_CODE)
        return self._column(column)

    def _date_part(self, part: DatePart) -> str:
        graph, seconds = self._graph, self._column(part.source)
        step, values = CYCLES[part.label]
        missing = graph.op("IsNaN", seconds)
        seconds = graph.op("Where", missing, 0.0, seconds)
        if part.zone is not None:
            seconds = self._local_time(part.source, seconds, part.zone)
        steps = graph.op("Div", seconds, float(step))
        places = graph.op("Mod", graph.cast(graph.op("Floor", steps), np.int64), len(values))
        return graph.op("Where", missing, np.nan, graph.op("Gather", values.astype(float), places))

    def _local_time(self, column: int, seconds: str, zone: UtcOffsets) -> str:
        """Add the offset, found by bisection since ONNX has no operator to search with."""
        if (column, zone) not in self._shared:
            graph, n_steps = self._graph, max(1, len(zone.transitions).bit_length())
            starts = np.full(2**n_steps, np.inf)
            starts[1 : len(zone.offsets)] = zone.transitions
            period: Any = 0
            for power in reversed(range(n_steps)):
                later = graph.op("Add", period, 2**power)
                has_begun = graph.op("LessOrEqual", graph.op("Gather", starts, later), seconds)
                period = graph.op("Where", has_begun, later, period)
            offsets = graph.op("Gather", zone.offsets, period)
            self._shared[column, zone] = graph.op("Add", seconds, offsets)
        return self._shared[column, zone]

    def _look_up(self, column: int, levels: Sequence[Any], values: Sequence[float]) -> str:
        """`values` has one for each level, then one for a new level and one for a missing value."""
        graph, kind, n_levels = self._graph, self._types[column], len(levels)
        self._refuse_empty_text(column, levels)
        if kind is np.float64:
            is_missing = graph.op("IsNaN", self._column(column))
            positions = self._positions(column, levels, n_levels)
            return graph.op("Gather", values, graph.op("Where", is_missing, -1, positions))
        missing = "" if kind is object else _MISSING_INTEGER
        positions = self._positions(column, [*levels, missing], n_levels + 1)
        return graph.op("Gather", [*values[:-2], values[-1], values[-2]], positions)

    def _combinations(self, cross: Cross) -> str:
        """As `Cross.find`."""
        if cross not in self._shared:
            graph, keys = self._graph, None
            for column in cross.columns:
                if column not in self._shared:
                    digits = [*range(2, radix(column)), 0, 1]
                    self._shared[column] = self._look_up(column.source, column.levels, digits)
                shifted = 0 if keys is None else graph.op("Mul", keys, radix(column))
                keys = graph.op("Add", shifted, self._shared[column])
            self._shared[cross] = self._label_encoder(str(keys), cross.keys, len(cross.keys))
        return self._shared[cross]

    def _text_score(self, score: TextScore) -> str:
        graph, vocabulary = self._graph, score.vocabulary
        if vocabulary not in self._shared:
            name, texts = self._schema.names[score.source], self._column(score.source)
            self._shared[vocabulary] = ngram_vectors(graph, texts, vocabulary, name)
        coefficients = score.coefficients.astype(np.float64)
        return self._rounded(graph.op("MatMul", self._shared[vocabulary], coefficients))

    def _arithmetic(self, feature: Arithmetic) -> str:
        graph, operands = self._graph, map(self._column, feature.sources)
        result = self._rounded(graph.op(_OPERATORS[feature.operator], *operands))
        return graph.op("Where", graph.op("IsInf", result), np.nan, result)

    def _rounded(self, numbers: str) -> str:
        """Derived features have the precision of float32."""
        return self._graph.cast(self._graph.cast(numbers, np.float32), np.float64)

    def _refuse_empty_text(self, column: int, levels: Sequence[Any]) -> None:
        if "" in levels:
            raise TypeError(
                f"Column {self._schema.columns[column].name!r} has the empty text '' as a level, "
                "which an ONNX input cannot tell from a missing value. Replace '' with None, or "
                "with a word, and fit again."
            )

    def _positions(self, column: int, levels: Sequence[Any], otherwise: int) -> str:
        """The position in `levels` of each value of a column."""
        kind = self._types[column]
        keys: NDArray[Any] = np.array(list(map(str, levels)) if kind is object else levels, kind)
        return self._label_encoder(self._column(column), keys, otherwise)

    def _label_encoder(self, tensor: str, keys: NDArray[Any], otherwise: int) -> str:
        return self._graph.op(
            "LabelEncoder",
            tensor,
            domain=ML,
            keys_tensor=keys,
            values_tensor=np.arange(len(keys), dtype=np.int64),
            default_tensor=np.array([otherwise], np.int64),
        )

    def _column(self, column: int) -> str:
        return self._from_matrix(column) if self._is_matrix else self._names[column]

    def _from_matrix(self, columns: int | NDArray[np.integer]) -> str:
        chosen = self._graph.op("Gather", self._names[0], np.asarray(columns, np.int64), axis=1)
        return self._graph.cast(chosen, np.float64)


def takes_matrix(schema: Schema) -> bool:
    """Whether the model was fitted on an array of numbers, and so has the one input `X`."""
    return not schema.named and all(
        column.kind != "date" and _input_type(schema, position) is np.float64
        for position, column in enumerate(schema.columns)
    )


def _input_type(schema: Schema, position: int) -> type:
    """The first of float64, int64 and text that tells all the levels of a column apart."""
    if position in schema.text_scores:
        return object
    column, levels = schema.columns[position], set[Any](schema.known_levels(position))
    if schema.named and column.kind == "category" and not levels:
        return object  # no level was kept, as with names and other identifiers
    if not any(isinstance(level, str) for level in levels):
        if all(isinstance(level, float) or abs(level) <= _LARGEST_EXACT_FLOAT for level in levels):
            return np.float64
        if all(isinstance(level, int) and abs(level) < 2**63 for level in levels):
            return np.int64
        if all(float(level) == level for level in levels):
            return np.float64
    if twice := [level for level in levels if not isinstance(level, str) and str(level) in levels]:
        raise TypeError(
            f"Column {column.name!r} holds {min(twice)} both as text and as a number, which one "
            "ONNX input cannot tell apart. Convert the column to text and fit again."
        )
    return object
