"""One interface to every kind of X: frames, arrays, sparse matrices and lists of rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_polars, get_pyarrow, is_into_dataframe, is_pandas_dataframe
from numpy.typing import NDArray
from scipy import sparse

from adastack.columns.cells import to_level
from adastack.columns.readers import (
    Values,
    factorize_polars,
    index_values,
    pandas_cells,
    read_numpy,
    read_pandas,
    read_series,
)

Matrix: TypeAlias = (
    NDArray[np.floating]
    | sparse.csr_array
    | sparse.csc_array
    | sparse.csr_matrix
    | sparse.csc_matrix
)

_FLOAT32_WHOLE_LIMIT = 2**24
_PLAIN_TYPES = frozenset(map(np.dtype, (np.float64, np.int64)))
_POLARS_NUMBERS = frozenset(("Float64", "Float32", "Int64", "Int32", "Int16", "Int8"))


class InputTable(ABC):
    """Rows and columns.

    Attributes
    ----------
    names : the columns' names, or None unless some are text.
    labels : otherwise a pandas frame's column labels, such as integers or tuples, written as text.
    """

    shape: tuple[int, int]
    names: list[str] | None = None
    labels: tuple[str, ...] | None = None

    @abstractmethod
    def numbers(self, positions: Sequence[int] | None = None) -> Matrix | None:
        """Return the columns (by default all) in one step, or None unless all are numbers."""

    @abstractmethod
    def read(self, position: int, *, exact: bool) -> Values:
        """Return one column. With `exact`, no integer is rounded to a float."""

    def rows(self, positions: Sequence[int] | None = None) -> Sequence[Sequence[Any]] | None:
        """Return the cells of some columns (by default all) row by row, if that is quick."""
        return None

    def is_quickest_by_row(self) -> bool:
        """Tell whether `rows` is quicker than `numbers`, even if all the columns are numbers."""
        return False

    def time_zone(self, position: int) -> Any:
        """Return the time zone that a column's type has, if any."""
        return None

    def stated_order(self, position: int) -> list[Any] | None:
        """Return all the values that a column's type lists, if it is an ordered categorical."""
        return None

    def select(self, positions: Sequence[int]) -> Any:
        """Return some columns of a frame, as a frame of the same library."""
        raise NotImplementedError

    def require_rows(self) -> None:
        if self.shape[0] == 0:
            raise ValueError(
                f"X has no rows: found 0 sample(s) (shape={self.shape}) while a minimum of 1 is "
                "required."
            )


def as_table(X: Any) -> InputTable:
    """Wrap a frame, a sparse matrix, an array or a list of rows."""
    table = _ArrayTable(X) if type(X) is np.ndarray else _wrap(X)
    if table.shape[1] == 0:
        raise ValueError(
            f"X has no columns: found 0 feature(s) (shape={table.shape}) while a minimum of 1 is "
            "required."
        )
    return table


@lru_cache(maxsize=1)  # a frame may have thousands of columns
def default_labels(n_columns: int) -> tuple[str, ...]:
    """Return the labels that pandas gives to the columns of an array."""
    return tuple(map(str, range(n_columns)))


def as_array(data: Any) -> NDArray[Any]:
    """Return `np.asarray(data)`, but masked cells are missing and numbers never turn into text."""
    if isinstance(data, np.ma.MaskedArray):
        dtype = np.float64 if data.dtype.kind in "biuf" else object
        return np.ma.filled(data.astype(dtype), np.nan)
    array = np.asarray(data)
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        return np.asarray(data, dtype=object)
    return array


def fits_float32(numbers: NDArray[Any]) -> bool:
    """Tell whether float32 holds these numbers exactly. Floats are judged by their type."""
    if numbers.dtype.kind == "f":
        return numbers.itemsize <= 4
    if numbers.itemsize <= 2 or numbers.size == 0:
        return True
    return max(-int(numbers.min()), int(numbers.max())) <= _FLOAT32_WHOLE_LIMIT


def _float_type(numbers: NDArray[Any]) -> type[np.floating]:
    return np.float32 if fits_float32(numbers) else np.float64


def _is_sparse_column(array: Any) -> bool:
    return hasattr(array, "sp_values") and to_level(array.fill_value) == 0


def _arrow_order(column: Any) -> list[Any] | None:
    """Each chunk has a dictionary of its own, so they state an order only if they agree."""
    if not getattr(column.type, "ordered", False) or not column.num_chunks:
        return None
    first, *others = (chunk.dictionary for chunk in column.chunks)
    return first.to_pylist() if all(map(first.equals, others)) else None


def _wrap(X: Any) -> InputTable:
    if (polars := get_polars()) and isinstance(X, polars.DataFrame):
        return _PolarsTable(X)
    if is_pandas_dataframe(X):
        return _PandasTable(X)
    if sparse.issparse(X):
        return _SparseTable(X)
    if (pyarrow := get_pyarrow()) and isinstance(X, pyarrow.RecordBatch):
        X = pyarrow.Table.from_batches([X])
    if is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        is_like_pandas = frame.implementation.is_pandas_like()
        return _PandasTable(frame.to_pandas()) if is_like_pandas else _NarwhalsTable(X)
    if not hasattr(X, "__array__") and not isinstance(X, list | tuple):
        hint = " Call its collect() first." if hasattr(X, "collect") else ""
        raise TypeError(
            f"X must be a frame, an array, a sparse matrix or a list of rows, not "
            f"{type(X).__name__}.{hint}"
        )
    try:
        array = as_array(X)
    except ValueError as error:
        raise ValueError("The rows of X must all have the same length.") from error
    return _ArrayTable(array)


def _two_dimensions(shape: tuple[int, ...]) -> tuple[int, int]:
    if len(shape) == 2:
        return shape
    if shape == (0,):
        raise ValueError("X is empty: it has no rows and no columns.")
    message = f"Expected 2D array, got {len(shape)}D array instead: X has shape {shape}."
    if len(shape) < 2:
        message += (
            " Reshape your data with X.reshape(-1, 1) if it is one column, or with "
            "X.reshape(1, -1) if it is one row."
        )
    raise ValueError(message)


class _ArrayTable(InputTable):
    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self.shape = _two_dimensions(array.shape)

    def numbers(self, positions: Sequence[int] | None = None) -> Matrix | None:
        if self.array.dtype.kind not in "biuf":
            return None
        return self.array.astype(_float_type(self.array), copy=False)

    def read(self, position: int, *, exact: bool) -> Values:
        return read_numpy(self.array[:, position], exact=exact)

    def rows(self, positions: Sequence[int] | None = None) -> list[list[Any]] | None:
        is_plain = self.array.dtype.kind in "biufOU" and self.array.dtype != np.float16
        return self.array.tolist() if is_plain else None


class _SparseTable(InputTable):
    def __init__(self, matrix: Any) -> None:
        self.shape = _two_dimensions(matrix.shape)
        if matrix.dtype.kind == "c":
            raise ValueError("Complex data not supported.")
        self.matrix = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()

    def numbers(self, positions: Sequence[int] | None = None) -> Matrix:
        matrix = self.matrix
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix.astype(_float_type(matrix.data), copy=False)

    def read(self, position: int, *, exact: bool) -> Values:
        raise ValueError("A sparse matrix can hold only numbers, not categories or dates.")


class _PandasTable(InputTable):
    def __init__(self, frame: Any) -> None:
        self.frame = frame
        labels = index_values(frame.columns)
        self.shape = len(frame), len(labels)
        if set(map(type, labels)) == {str}:
            self.names = labels
        elif labels == list(range(len(labels))):
            self.labels = default_labels(len(labels))
        elif any(isinstance(label, str) for label in labels):
            self.names = list(map(str, labels))
        else:
            self.labels = tuple(str(to_level(x) if isinstance(x, float) else x) for x in labels)

    @cached_property
    def _arrays(self) -> list[Any]:
        # This private method skips making a Series of each column, the larger part of the cost.
        if hasattr(self.frame, "_iter_column_arrays"):
            return list(self.frame._iter_column_arrays())
        return [series.array for _, series in self.frame.items()]

    def numbers(self, positions: Sequence[int] | None = None) -> Matrix | None:
        arrays = self._arrays if positions is None else [self._arrays[at] for at in positions]
        if all(map(_is_sparse_column, arrays)):
            return _SparseTable(self.select(positions).sparse.to_coo()).numbers()
        if not all(isinstance(array, np.ndarray) for array in arrays):
            return None
        dtypes = {array.dtype for array in arrays}
        if len(dtypes) > 1 or (kind := dtypes.pop().kind) not in "biuf":
            return None
        frame = self.select(positions)
        if kind in "iu" and self.shape[0]:
            # Most whole numbers are small, and this saves a copy of twice the size.
            narrow = frame.to_numpy(np.float32)
            if max(-narrow.min(), narrow.max()) < _FLOAT32_WHOLE_LIMIT:
                return narrow
        return _ArrayTable(frame.to_numpy()).numbers()

    def select(self, positions: Sequence[int] | None) -> Any:
        return self.frame if positions is None else self.frame.take(positions, axis=1)

    def read(self, position: int, *, exact: bool) -> Values:
        return read_pandas(self._arrays[position], exact=exact)

    def rows(self, positions: Sequence[int] | None = None) -> list[tuple[Any, ...]]:
        if positions is None and (blocks := self._blocks()):
            columns: list[Any] = [None] * self.shape[1]
            for block in blocks:
                values = block.values
                if type(values) is np.ndarray and values.dtype in _PLAIN_TYPES:
                    cells = values.tolist()
                else:
                    cells = map(pandas_cells, values if values.ndim == 2 else [values])
                for position, own in zip(block.mgr_locs.as_array.tolist(), cells, strict=True):
                    columns[position] = own
            return list(zip(*columns, strict=True))
        arrays = self._arrays if positions is None else [self._arrays[at] for at in positions]
        return list(zip(*map(pandas_cells, arrays), strict=True))

    def is_quickest_by_row(self) -> bool:
        blocks = self._blocks()
        return self.shape[0] == 1 and bool(blocks) and not _is_sparse_column(blocks[0].values)

    def _blocks(self) -> Sequence[Any]:
        """The frame's private blocks of columns. They give a few rows in half the time."""
        return getattr(getattr(self.frame, "_mgr", None), "blocks", ())

    def time_zone(self, position: int) -> Any:
        dtype = self._arrays[position].dtype
        return getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)

    def stated_order(self, position: int) -> list[Any] | None:
        array = self._arrays[position]
        if hasattr(array.dtype, "pyarrow_dtype"):
            return _arrow_order(array.__arrow_array__())
        return index_values(array.categories) if getattr(array, "ordered", False) else None


class _NarwhalsTable(InputTable):
    names: list[str]

    def __init__(self, native: Any) -> None:
        self.native = native
        self.shape, self.names = self.frame.shape, self.frame.columns

    @cached_property
    def frame(self) -> nw.DataFrame[Any]:
        return nw.from_native(self.native, eager_only=True)

    def numbers(self, positions: Sequence[int] | None = None) -> Matrix | None:
        return None  # Arrow has no bulk conversion to gain from: its columns are copied one by one

    def read(self, position: int, *, exact: bool) -> Values:
        return read_series(self.frame.get_column(self.names[position]), exact=exact)

    def time_zone(self, position: int) -> Any:
        return getattr(self.frame.get_column(self.names[position]).dtype, "time_zone", None)

    def stated_order(self, position: int) -> list[Any] | None:
        series = self.frame.get_column(self.names[position])
        if series.implementation.is_pyarrow():
            return _arrow_order(series.to_native())
        return list(series.dtype.categories) if isinstance(series.dtype, nw.Enum) else None

    def select(self, positions: Sequence[int]) -> Any:
        return self.frame.select([self.names[at] for at in positions]).to_native()


class _PolarsTable(_NarwhalsTable):
    """Uses Polars' own methods where Narwhals' cost for each call would be most of the work."""

    def __init__(self, native: Any) -> None:
        self.native, self.shape, self.names = native, native.shape, native.columns

    def numbers(self, positions: Sequence[int] | None = None) -> Matrix | None:
        dtypes = self.native.dtypes
        if positions is not None or not dtypes[0].is_float() or len(set(dtypes)) > 1:
            return None
        return _ArrayTable(self.native.to_numpy()).numbers()

    def read(self, position: int, *, exact: bool) -> Values:
        series = self.native.to_series(position)
        if (kind := type(series.dtype).__name__) in ("String", "Categorical", "Enum"):
            return factorize_polars(series)
        if not exact and kind in _POLARS_NUMBERS:
            return series.to_numpy()
        return super().read(position, exact=exact)

    def rows(self, positions: Sequence[int] | None = None) -> list[tuple[Any, ...]]:
        if positions is None:
            return self.native.rows()
        return list(zip(*(self.native.to_series(at).to_list() for at in positions), strict=True))
