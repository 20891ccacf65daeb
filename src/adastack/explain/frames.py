"""Samples, reads and edits the user's X, whether it is a frame, an array or a sparse matrix."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import get_tags

from adastack.columns import Schema, learn_schema
from adastack.columns.cells import to_level
from adastack.columns.levels import FactorizedColumn, as_levels, factorize_array
from adastack.columns.table import as_array, as_table
from adastack.explain.formatting import MISSING, OTHER_LEVELS, ColumnFormatter
from adastack.stacking.arguments.inputs import as_fitted_input
from adastack.validation.data import take_rows


class RowSample:
    """The given `rows` of X, or else at most `limit` rows drawn with a fixed seed.

    Attributes
    ----------
    n_rows_given : the rows in all of X.
    rows : the sampled rows' positions in X.
    X : those rows, as the model takes them. A sparse matrix stays sparse, as CSR, if the model
        allows.
    schema, matrix : their columns, and their cells encoded as numbers and category codes.
    """

    def __init__(
        self, model: Any, X: Any, limit: int = 0, rows: NDArray[Any] | None = None
    ) -> None:
        X = as_fitted_input(model, X)
        X = X.tocsr() if sparse.issparse(X) else X if is_into_dataframe(X) else as_array(X)
        self.n_rows_given = X.shape[0]
        self.rows = sample_rows(self.n_rows_given, limit) if rows is None else rows
        X = take_rows(X, self.rows)
        if sparse.issparse(X) and not get_tags(model).input_tags.sparse:
            X = X.toarray()
        self.schema, self.matrix = schema_and_matrix(model, X)
        if is_into_dataframe(X):
            X = nw.maybe_reset_index(nw.from_native(self.schema.select(X))).to_native()
        self.X = X

    def take(self, rows: NDArray[np.intp]) -> Any:
        return take_rows(self.X, rows)

    def column(self, position: int) -> NDArray[Any]:
        """One column of `matrix`, as `feature_cells` gives it."""
        return feature_cells(self.schema, self.matrix, position)

    def texts(self, position: int) -> NDArray[Any]:
        """One column of `X`, as `cell_texts` gives it."""
        return cell_texts(self.schema, self.X, self.matrix, position, slice(None))

    def stated_order(self, position: int) -> tuple[Any, ...] | None:
        return stated_order(self.schema, self.X, position)

    def typical_rows(self, n_rows: int) -> Any:
        """`n_rows` copies of a row that has each column's median, or its commonest category."""
        first = np.zeros(n_rows, np.intp)
        if not sparse.issparse(self.X):
            positions = range(self.schema.n_features)
            cells = {at: column_of(self.X, at)[first + self.typical_row(at)] for at in positions}
            return with_columns(self.take(first), cells)
        row = np.zeros((1, self.X.shape[1]))  # right for every column that is mostly zeros
        n_stored = np.bincount(self.X.indices, minlength=self.X.shape[1])
        for position in np.flatnonzero(2 * n_stored >= len(self.rows)).tolist():
            row[0, position] = column_of(self.X, position)[self.typical_row(position)]
        return type(self.X)(row)[first]

    def typical_row(self, position: int) -> int:
        """A sampled row that has a column's median, or its commonest category."""
        cells = self.column(position)
        known = np.flatnonzero(~np.isnan(cells))
        if not len(known):
            return 0
        if self.schema.columns[position].kind == "category":
            return int(np.argmax(cells == np.bincount(cells[known].astype(int)).argmax()))
        return int(known[cells[known].argsort()[len(known) // 2]])


def sample_rows(n_rows: int, limit: int) -> NDArray[np.intp]:
    """At most `limit` positions, ascending, and always the same."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, limit), replace=False))


def schema_and_matrix(model: Any, X: Any) -> tuple[Schema, Any]:
    """The model's columns, or else those of X, and X as a matrix of numbers and codes."""
    schema = getattr(model, "schema_", None)
    if schema is None:
        return learn_schema(X, "from_dtype")
    return schema, schema.encode(X, type(model).__name__)


def dense_column(matrix: Any, position: int) -> NDArray[Any]:
    """One column of an array or a sparse matrix, as a vector."""
    return matrix[:, [position]].toarray()[:, 0] if sparse.issparse(matrix) else matrix[:, position]


def feature_cells(schema: Schema, matrix: Any, position: int) -> NDArray[Any]:
    """One feature of an encoded matrix. A column of categories has the codes of all its levels."""
    if position in schema.level_blocks and position < schema.n_features:
        return schema.level_codes(matrix, position)
    return dense_column(matrix, position)


def cell_texts(schema: Schema, X: Any, matrix: Any, position: int, rows: Any) -> NDArray[Any]:
    """Some cells of a column as text. Categories come from X, since not all of them have a code."""
    column = schema.columns[position]
    if column.kind != "category":
        return ColumnFormatter(column).cells(dense_column(matrix, position)[rows])
    values = as_table(schema.select(X)).read(position, exact=True)
    factorized = values if isinstance(values, FactorizedColumn) else factorize_array(values)
    levels = [
        MISSING if level is None else str(level) for level in map(to_level, factorized.values)
    ]
    return np.array([*levels, MISSING], object)[factorized.codes[rows]]


def stated_order(schema: Schema, X: Any, position: int) -> tuple[Any, ...] | None:
    """A column's levels from lowest to highest, if the model or its type in X orders them."""
    column = schema.columns[position]
    if column.ordered:
        return column.categories
    if X is None or column.kind != "category":
        return None
    return as_levels(as_table(schema.select(X)).stated_order(position) or ()) or None


def commonest_levels(
    order: Sequence[Any], texts: NDArray[Any], most: int, weights: Any = None
) -> tuple[NDArray[np.intp], list[str]]:
    """Group `cell_texts` into at most `most` levels, in this `order`, and `OTHER_LEVELS`.

    Returns each row's group, and the groups' names. Where there are too many levels, one that has
    a single row is among the others.
    """
    names, codes, counts = np.unique(texts.astype(str), return_inverse=True, return_counts=True)
    shown = np.argsort(-np.bincount(codes, weights), kind="stable")
    if len(names) > most:
        shown = shown[counts[shown] > 1][:most]
    place = {str(level): code for code, level in enumerate(order)}
    place.setdefault(MISSING, len(order) + 1)
    places = np.array([place.get(name, len(order)) for name in names[shown]], np.intp)
    shown = shown[np.lexsort((shown, places))]
    groups = np.full(len(names), len(shown))
    groups[shown] = np.arange(len(shown))
    return groups[codes], names[shown].tolist() + [OTHER_LEVELS] * (len(shown) < len(names))


def column_of(X: Any, position: int) -> Any:
    """One column of X in its own type, which an array of row positions can index."""
    return nw.from_native(X)[:, position] if is_into_dataframe(X) else dense_column(X, position)


def with_columns(X: Any, columns: Mapping[int, Any]) -> Any:
    """A copy of X with some columns replaced, by arrays of floats or results of `column_of`."""
    if sparse.issparse(X):
        for position, values in columns.items():
            X = with_sparse_cells(X, np.full(len(values), position), values)
        return X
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


def with_sparse_cells(X: Any, features: NDArray[Any], values: NDArray[Any]) -> Any:
    """A copy of a CSR matrix in which row `i` has `values[i]` in column `features[i]`."""
    old, rows = X.tocoo(), np.flatnonzero(values)
    kept = old.col != features[old.row]
    data = np.concatenate([old.data[kept], values[rows]])
    positions = np.hstack([[old.row[kept], old.col[kept]], [rows, features[rows]]])
    # In the original index type, since scikit-learn's trees refuse 64-bit indices.
    return type(X)((data, tuple(positions.astype(X.indices.dtype))), shape=X.shape)


def find_feature(names: list[str], feature: str | int) -> int:
    """The position of a feature that is given by name or by position."""
    if isinstance(feature, str) and feature in names:
        return names.index(feature)
    if isinstance(feature, int | np.integer) and -len(names) <= feature < len(names):
        return int(feature) % len(names)
    listed = ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
    raise ValueError(f"There is no feature {feature!r}. The model has {listed}.")
