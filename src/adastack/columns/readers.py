"""Reading one column of any library, as a NumPy array of numbers or times, or factorized.

Narwhals reads every frame library. Its cost per call would be most of a small fit, so pandas
arrays, and factorizing text (for which it has no call), use the libraries' own methods.
"""

from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_polars
from numpy.typing import NDArray

from adastack.columns.levels import (
    MISSING,
    FactorizedColumn,
    factorize_objects,
    to_list,
    unique_inverse,
)

Values: TypeAlias = NDArray[Any] | FactorizedColumn

_NUMBER_TYPES = (int, float, np.floating, np.bool_, np.int64, np.int32)
_TEXT_TYPES = frozenset((nw.String, nw.Categorical, nw.Enum))
_TYPES_BEYOND_NUMPY = frozenset((nw.Decimal, nw.Int128, nw.UInt128))
# Below these sizes, Python beats the fixed cost of a query in Polars.
_FEW_ROWS, _FEW_STRINGS, _FEW_LEVELS = 500, 2_000, 32


def read_numpy(array: NDArray[Any], *, exact: bool = False) -> Values:
    """Read a 1-D array. With `exact`, here and below, no integer is rounded to a float."""
    kind = array.dtype.kind
    if kind in "biufmM":
        return array
    if kind == "c":
        raise ValueError("Complex data not supported.")
    cells = array.tolist()
    if not exact and cells and all(issubclass(t, _NUMBER_TYPES) for t in set(map(type, cells))):
        return array.astype(np.float64)
    return factorize_objects(cells)


def read_pandas(array: Any, *, exact: bool = False) -> Values:
    """Read the NumPy or extension array behind a pandas column."""
    if isinstance(array, np.ndarray):
        return read_numpy(array, exact=exact)
    dtype = array.dtype
    name = dtype.name
    if name == "category":
        codes, categories = array.codes, dtype.categories
        if len(categories) > max(len(codes), _FEW_ROWS):  # a few rows of a large table
            used, codes = np.unique(np.append(codes, MISSING), return_inverse=True)
            codes, categories = codes[:-1] + MISSING, categories.take(used[1:])
        return FactorizedColumn(codes, index_values(categories), is_categorical=True)
    if hasattr(dtype, "pyarrow_dtype"):
        return read_series(nw.from_native(array.__arrow_array__(), series_only=True), exact=exact)
    if _is_arrow_text(dtype):
        return _factorize_arrow(array.__arrow_array__(), is_categorical=False)
    if dtype.type is str or (exact and dtype.kind in "iu"):
        codes, values = array.factorize()
        return FactorizedColumn(codes, np.asarray(values).tolist())
    if name.startswith("period"):
        return np.asarray(array.to_timestamp())
    if dtype.kind == "M":
        return array.to_numpy(dtype="datetime64[us]")  # in UTC
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf" and array.isna().any():
        return array.to_numpy(dtype=np.result_type(dtype.numpy_dtype, np.float32), na_value=np.nan)
    return read_numpy(np.asarray(array), exact=exact)


def index_values(index: Any) -> list[Any]:
    """Return the values of a pandas index, without the detour that its `tolist` takes."""
    is_arrow = _is_arrow_text(index.dtype)
    return index.array.__arrow_array__().to_pylist() if is_arrow else to_list(index)


def _is_arrow_text(dtype: Any) -> bool:
    return dtype.type is str and dtype.storage != "python"


def pandas_cells(array: Any) -> list[Any]:
    """Return the few cells of the array behind a pandas column, in Python's own types."""
    if type(array) is np.ndarray:
        return to_list(array)
    if _is_arrow_text(dtype := array.dtype):
        return array.__arrow_array__().to_pylist()
    if dtype.name == "category" and _is_arrow_text(dtype.categories.dtype):
        levels = dtype.categories.array.__arrow_array__()
        return [None if code == MISSING else levels[code].as_py() for code in array.codes.tolist()]
    if hasattr(array, "to_pydatetime"):
        return array.to_pydatetime().tolist()
    return [array[row] for row in range(len(array))]  # `tolist` takes ten times as long


def read_series(series: nw.Series[Any], *, exact: bool = False) -> Values:
    """Read a Narwhals series."""
    kind = series.dtype.base_type()
    if kind in _TEXT_TYPES:
        return _factorize_series(series, is_categorical=kind is not nw.String)
    if kind in _TYPES_BEYOND_NUMPY:
        if exact:
            return factorize_objects(series.to_list())
        series = series.cast(nw.Float64)
    elif kind is nw.Boolean and series.null_count():
        series = series.cast(nw.Float32)
    elif kind.is_nested() or (exact and kind.is_integer() and series.null_count()):
        return factorize_objects(series.to_list())
    return read_numpy(series.to_numpy(), exact=exact)


def _factorize_series(series: nw.Series[Any], *, is_categorical: bool) -> FactorizedColumn:
    if series.implementation.is_pyarrow():
        return _factorize_arrow(series.to_native(), is_categorical=is_categorical)
    if series.implementation.is_polars():
        return factorize_polars(series.to_native())
    return factorize_objects(series.to_list(), is_categorical=is_categorical)


def factorize_polars(series: Any) -> FactorizedColumn:
    """Factorize a Polars series of strings, or of a categorical type."""
    is_categorical = type(series.dtype).__name__ != "String"
    if len(series) < (_FEW_ROWS if is_categorical else _FEW_STRINGS):
        return factorize_objects(series.to_list(), is_categorical=is_categorical)
    if not is_categorical:
        values = series.drop_nulls().unique()
        return FactorizedColumn(
            _polars_codes(series.cast(get_polars().Enum(values))), values.to_list()
        )
    used, codes = unique_inverse(_polars_codes(series))  # many columns may share one list of levels
    rows = np.empty(len(used), np.int64)
    rows[codes] = np.arange(len(codes))
    is_short = len(rows) <= _FEW_LEVELS
    values = list(map(series.item, rows.tolist())) if is_short else series.gather(rows).to_list()
    return FactorizedColumn(codes, values, is_categorical)


def _polars_codes(series: Any) -> NDArray[np.integer]:
    physical = series.to_physical()
    return (physical.cast(int).fill_null(MISSING) if series.null_count() else physical).to_numpy()


def _factorize_arrow(column: Any, *, is_categorical: bool) -> FactorizedColumn:
    if is_categorical and any(chunk.dictionary.null_count for chunk in column.chunks):
        column = column.cast(column.type.value_type)  # Arrow cannot merge such dictionaries
    encoded = column.dictionary_encode().combine_chunks()
    codes = encoded.indices.to_numpy(zero_copy_only=False)
    if encoded.null_count:  # the nulls have become NaN
        codes = np.fmax(codes, MISSING).astype(np.intp)
    return FactorizedColumn(codes, encoded.dictionary.to_pylist(), is_categorical)
