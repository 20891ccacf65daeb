"""Puts input columns beside the members' columns, keeping a frame's names and types."""

from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from adastack.validation.data import count_columns


def column_names(X: Any) -> list[str] | None:
    """A frame's column names, if they are all strings."""
    names = X.column_names if nw.dependencies.is_pyarrow_table(X) else getattr(X, "columns", None)
    if names is None or not all(isinstance(name, str) for name in names):
        return None
    return list(names)


def text_columns(X: Any) -> list[str]:
    """The names of a frame's columns of text, which a file does not tell from numbers: 007."""
    if not (nw.dependencies.is_into_dataframe(X) and (names := column_names(X))):
        return []
    if len(set(names)) < len(names):
        return []
    frame = nw.from_native(X, eager_only=True)
    worded = (name for name, dtype in frame.schema.items() if not dtype.is_numeric())
    return [name for name in worded if _starts_with_text(frame.get_column(name))]


def passed_positions(passthrough: Any, X: Any) -> list[int]:
    """The positions of the columns that `passthrough` selects."""
    is_flag = isinstance(passthrough, bool | np.bool_)
    if not is_flag and np.ndim(passthrough) != 1:
        raise ValueError(
            f"passthrough must be True, False or a list of columns; got {passthrough!r}."
        )
    if is_flag and not passthrough:
        return []
    n_columns = count_columns(X)
    if n_columns is None:
        raise ValueError("passthrough needs X to be a table, with rows and columns.")
    if is_flag:
        return list(range(n_columns))
    names = {name: position for position, name in enumerate(column_names(X) or [])}
    return list(dict.fromkeys(_position(column, names, n_columns) for column in passthrough))


def join(columns: np.ndarray, X: Any, positions: list[int], names: list[str], by_name: bool) -> Any:
    """`columns`, then X's columns at `positions`. A frame gives a frame, headed by `names`.

    With `by_name`, a frame's columns are found by their names, in whatever order they come.
    """
    if sparse.issparse(X):
        return sparse.hstack([columns, X.tocsr()[:, positions]], format=X.format)
    if not nw.dependencies.is_into_dataframe(X):
        return np.hstack([columns, np.asarray(X)[:, positions]])
    frame = nw.from_native(X, eager_only=True)
    own, passed = names[: columns.shape[1]], names[columns.shape[1] :]
    kept = frame[:, passed] if by_name and column_names(X) else frame[:, positions]
    kept = kept.rename(dict(zip(kept.columns, passed, strict=True)))
    predicted = nw.from_numpy(columns, schema=own, backend=frame.implementation)
    index = nw.maybe_get_index(kept)
    result = nw.concat([predicted, nw.maybe_reset_index(kept)], how="horizontal").to_native()
    return result if index is None else result.set_axis(index)


def _starts_with_text(values: nw.Series[Any]) -> bool:
    return any(isinstance(first, str) for first in values.drop_nulls().head(1).to_list())


def _position(column: Any, names: dict[str, int], n_columns: int) -> int:
    if isinstance(column, str) and column in names:
        return names[column]
    is_number = isinstance(column, Integral) and not isinstance(column, bool)
    if is_number and -n_columns <= column < n_columns:
        return int(column) % n_columns
    raise ValueError(f"passthrough lists {column!r}, which is not a column of X.")
