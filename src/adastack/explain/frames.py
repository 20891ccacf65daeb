"""The user's X as the explanations of any model need it: described, sampled and recombined."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from numpy.typing import NDArray
from scipy import sparse

from adastack.columns import Schema, learn_schema
from adastack.columns.cells import plain
from adastack.columns.levels import Coded, code_array
from adastack.columns.table import as_array, as_table
from adastack.explain.wording import MISSING, Wording
from adastack.validation.data import take_rows


class Sample:
    """Some `rows` of X, or else at most `limit` drawn with a fixed seed, in the model's columns.

    Attributes
    ----------
    rows : their positions in X.
    X : those rows, as the model takes them.
    schema, matrix : their columns, and their cells as a dense matrix of numbers and codes.
    """

    def __init__(
        self, model: Any, X: Any, limit: int = 0, rows: NDArray[Any] | None = None
    ) -> None:
        X = X.tocsr() if sparse.issparse(X) else X if is_into_dataframe(X) else as_array(X)
        self.n_given = X.shape[0]
        self.rows = some_rows(self.n_given, limit) if rows is None else rows
        X = take_rows(X, self.rows)
        X = X.toarray() if sparse.issparse(X) else X
        self.schema, self.matrix = describe(model, X)
        if is_into_dataframe(X) and self.schema.named and _has_columns(X, self.schema.names):
            frame = nw.from_native(X, eager_only=True)
            if frame.columns != self.schema.names:
                frame = frame.select(self.schema.names)
            X = nw.maybe_reset_index(frame).to_native()
        self.X = X

    def take(self, rows: NDArray[np.intp]) -> Any:
        return take_rows(self.X, rows)

    def repeat(self, sources: NDArray[np.intp], n_rows: int) -> Any:
        """One made-up row, `n_rows` times: its column `j` is that of row `sources[j]`."""
        cells = [column_of(self.X, at)[np.full(n_rows, row)] for at, row in enumerate(sources)]
        return with_columns(self.take(np.zeros(n_rows, np.intp)), dict(enumerate(cells)))


def some_rows(n_rows: int, limit: int) -> NDArray[np.intp]:
    """At most `limit` positions, ascending, and always the same."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, limit), replace=False))


def describe(model: Any, X: Any) -> tuple[Schema, Any]:
    """The model's columns, or else those of X, and X as a matrix of numbers and codes."""
    schema = getattr(model, "schema_", None)
    if schema is None:
        return learn_schema(X, "from_dtype")
    return schema, schema.encode(X, type(model).__name__)


def dense_column(matrix: Any, position: int) -> NDArray[Any]:
    return matrix[:, [position]].toarray()[:, 0] if sparse.issparse(matrix) else matrix[:, position]


def cell_texts(schema: Schema, X: Any, matrix: Any, position: int, rows: Any) -> NDArray[Any]:
    """Some cells of a column as text. Categories come from X, since not all of them have a code."""
    column = schema.columns[position]
    if column.kind != "category":
        return Wording(column).cells(dense_column(matrix, position)[rows])
    table = as_table(X)
    source = table.names.index(column.name) if schema.named and table.names else position
    values = table.read(source, exact=True)
    coded = values if isinstance(values, Coded) else code_array(values)
    levels = [MISSING if level is None else str(level) for level in map(plain, coded.values)]
    return np.array([*levels, MISSING], object)[coded.codes[rows]]


def column_of(X: Any, position: int) -> Any:
    """One column of a frame or an array, which an array of row positions can index."""
    return X[:, position] if isinstance(X, np.ndarray) else nw.from_native(X)[:, position]


def with_columns(X: Any, columns: Mapping[int, Any]) -> Any:
    """A copy of X with some columns replaced, by arrays of floats or results of `column_of`."""
    if isinstance(X, np.ndarray):
        copy = X.astype(np.result_type(X, *columns.values()))
        for position, values in columns.items():
            copy[:, position] = values
        return copy
    frame = nw.maybe_reset_index(nw.from_native(X))
    series = [
        nw.new_series("", values, backend=frame.implementation)
        if isinstance(values, np.ndarray)
        else nw.maybe_reset_index(values)
        for values in columns.values()
    ]
    names = [frame.columns[position] for position in columns]
    return frame.with_columns(map(nw.Series.alias, series, names)).to_native()


def find_feature(names: list[str], feature: str | int) -> int:
    """The position of a feature that is given by name or by position."""
    if isinstance(feature, str) and feature in names:
        return names.index(feature)
    if isinstance(feature, int | np.integer) and -len(names) <= feature < len(names):
        return int(feature) % len(names)
    listed = ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
    raise ValueError(f"There is no feature {feature!r}. The model has {listed}.")


def _has_columns(X: Any, names: list[str]) -> bool:
    return set(nw.from_native(X).columns).issuperset(names)
