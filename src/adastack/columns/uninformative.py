"""The columns that can give a model nothing, and why."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack.columns.levels import count_levels, factorize
from adastack.columns.schema import Schema
from adastack.columns.table import Matrix, as_table

EMPTY = "it is empty"
CONSTANT = "it has the same value in every row"
NEVER_REPEATS = "none of its values repeats, as with an identifier or free text"


def uninformative_columns(schema: Schema, X: Any, matrix: Matrix) -> dict[str, str]:
    """Return, by name, why each column that can give a model nothing cannot.

    The reasons are `EMPTY`, `CONSTANT` and `NEVER_REPEATS`. A column is not listed if a model
    can still learn from which of its rows are missing.

    Parameters
    ----------
    schema : Schema
    X : the training table
    matrix : X, as `learn_schema` encoded it

    Examples
    --------
    >>> from adastack.columns import learn_schema
    >>> X = [[1, 5, None], [2, 5, None]]
    >>> schema, matrix = learn_schema(X)
    >>> uninformative_columns(schema, X, matrix)
    {'x1': 'it has the same value in every row', 'x2': 'it is empty'}
    """
    n_rows = matrix.shape[0]
    n_missing, is_constant = _missing_and_constant(matrix)
    derived_from = {source for each in schema.derived for source in each.sources}
    reasons = {}
    for position, column in enumerate(schema.columns):
        if is_constant[position]:
            reasons[column.name] = CONSTANT
        elif n_missing[position] < n_rows:
            if len(column.categories) == n_rows and not column.ordered:
                reasons[column.name] = NEVER_REPEATS
        elif position not in derived_from:
            # The schema keeps no level of an identifier, so only X tells it from an empty column.
            has_values = column.kind == "category" and _has_values(X, position)
            reasons[column.name] = NEVER_REPEATS if has_values else EMPTY
    return reasons


def _missing_and_constant(matrix: Any) -> tuple[NDArray[np.integer], NDArray[np.bool_]]:
    """Return each column's number of NaN, and whether it has one value and no NaN."""
    low, high = matrix.min(axis=0), matrix.max(axis=0)  # NaN if the column has any
    if sparse.issparse(matrix):
        entries = matrix.tocoo()
        n_missing = np.bincount(entries.col[np.isnan(entries.data)], minlength=matrix.shape[1])
        return n_missing, (low.toarray() == high.toarray()).ravel()
    n_missing = np.zeros(matrix.shape[1], np.intp)
    for position in np.flatnonzero(np.isnan(low)):
        n_missing[position] = np.count_nonzero(np.isnan(matrix[:, position]))
    return n_missing, low == high


def _has_values(X: Any, position: int) -> bool:
    return bool(count_levels(factorize(as_table(X).read(position, exact=True))))
