"""One column of any library, as a NumPy array of numbers or times or as coded values.

Narwhals reads every frame library. Its cost per call would be most of a small fit, so pandas
arrays, and the coding of text (for which it has no call), use the libraries' own methods.
"""

from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from adastack.columns.levels import MISSING, Coded, code_objects

Values: TypeAlias = NDArray[Any] | Coded

_PLAIN_NUMBERS = (int, float, np.floating, np.bool_, np.int64, np.int32)
# Below this many rows, hashing in Python beats the fixed cost of coding in Polars.
_FEW_ROWS = 500


def read_numpy(array: NDArray[Any], *, exact: bool = False) -> Values:
    """Read a 1-D array. With `exact`, here and below, no integer is rounded to a float."""
    kind = array.dtype.kind
    if kind in "biufmM":
        return array
    if kind == "c":
        raise ValueError("Complex data not supported.")
    cells = array.tolist()
    if not exact and cells and all(issubclass(t, _PLAIN_NUMBERS) for t in set(map(type, cells))):
        return array.astype(np.float64)
    return code_objects(cells)


def read_pandas(array: Any, *, exact: bool = False) -> Values:
    """Read the NumPy or extension array behind a pandas column."""
    if isinstance(array, np.ndarray):
        return read_numpy(array, exact=exact)
    dtype = array.dtype
    if dtype.name == "category":
        if len(dtype.categories) > max(len(array), _FEW_ROWS):  # a few rows of a large table
            array = array.remove_unused_categories()
        return Coded(array.codes, array.categories.tolist(), declared=True)
    if hasattr(dtype, "pyarrow_dtype"):
        return read_series(nw.from_native(array.__arrow_array__(), series_only=True), exact=exact)
    if dtype.type is str or (exact and dtype.kind in "iu"):
        codes, values = array.factorize()
        return Coded(codes, np.asarray(values).tolist(), declared=dtype.type is str)
    if dtype.name.startswith("period"):
        return np.asarray(array.to_timestamp())
    if dtype.kind == "M":
        return array.to_numpy(dtype="datetime64[us]")  # in UTC
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf" and array.isna().any():
        return array.to_numpy(dtype=np.result_type(dtype.numpy_dtype, np.float32), na_value=np.nan)
    return read_numpy(np.asarray(array), exact=exact)


def read_series(series: nw.Series[Any], *, exact: bool = False) -> Values:
    """Read a Narwhals series."""
    dtype = series.dtype
    if isinstance(dtype, nw.String | nw.Categorical | nw.Enum):
        return _code_series(series)
    if dtype.is_decimal():
        series = series.cast(nw.Float64)
    elif dtype == nw.Boolean and series.null_count():
        series = series.cast(nw.Float32)
    elif dtype.is_nested() or (exact and dtype.is_integer() and series.null_count()):
        return code_objects(series.to_list())
    return read_numpy(series.to_numpy(), exact=exact)


def _code_series(series: nw.Series[Any]) -> Coded:
    if series.implementation.is_pyarrow():
        coded = series.to_native().dictionary_encode().combine_chunks()
        codes = coded.indices.cast("int64").fill_null(MISSING).to_numpy()
        return Coded(codes, coded.dictionary.to_pylist(), declared=True)
    if len(series) >= _FEW_ROWS and series.implementation.is_polars():
        native = series.to_native()
        values = native.drop_nulls().unique().cast(str)
        physical = native.cast(nw.get_native_namespace(series).Enum(values)).to_physical()
        codes = physical.cast(int).fill_null(MISSING) if native.null_count() else physical
        return Coded(codes.to_numpy(), values.to_list(), declared=True)
    return code_objects(series.to_list(), declared=True)
