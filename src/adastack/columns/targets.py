"""Class labels, regression targets and sample weights, checked and converted to vectors."""

import warnings
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_series, is_pandas_series
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from adastack.columns.cells import to_level
from adastack.columns.column import as_numbers
from adastack.columns.levels import MISSING, FactorizedColumn, unique_inverse
from adastack.columns.readers import Values, read_numpy, read_pandas, read_series
from adastack.columns.table import as_array


def encode_labels(y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Return the classes in order, as `np.unique` gives them, and each row's position among them.

    Examples
    --------
    >>> classes, codes = encode_labels(["yes", "no", "yes"], 3)
    >>> classes.tolist(), codes.tolist()
    (['no', 'yes'], [1, 0, 1])
    """
    labels = _read_target(y, n_rows, exact=True)
    if isinstance(labels, FactorizedColumn):
        if isinstance(y, list | tuple) and any(isinstance(label, str) for label in labels.values):
            # NumPy, and so scikit-learn, makes text of all of a list that has any.
            missing = [to_level(label) is None for label in labels.values]
            _require_present(labels.map_values(missing, np.float32) != 0, "y")
            return encode_labels(np.array(y, dtype=str).ravel(), n_rows)
        classes, codes = _order_labels(labels)
        if classes.dtype == object and _is_numpy_text(y):
            classes = np.array(classes.tolist(), dtype=getattr(y, "dtype", None))
    else:
        if labels.dtype.kind in "fmM":
            _require_finite(labels, "y")
        classes, codes = unique_inverse(labels)
    if classes.dtype.kind == "f":
        _require_whole(classes)
    return classes, codes.astype(np.int32, copy=False)


def encode_known_labels(y: Any, n_rows: int, classes: NDArray[Any]) -> NDArray[np.int32]:
    """Return each row's position among the `classes` of a fitted model.

    Examples
    --------
    >>> encode_known_labels(["c", "b"], 2, np.array(["a", "b", "c"])).tolist()
    [2, 1]
    """
    found, codes = encode_labels(y, n_rows)
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if label not in code_of]:
        raise ValueError(f"The labels {unknown[:5]} are not among the model's classes.")
    return np.array([code_of[label] for label in found.tolist()], np.int32)[codes]


def encode_values(y: Any, n_rows: int) -> NDArray[np.float64]:
    """Return a regression target as finite numbers. The result may be `y` itself.

    Examples
    --------
    >>> encode_values([1, 2.5], 2).tolist()
    [1.0, 2.5]
    """
    return _finite_numbers(_read_target(y, n_rows, exact=False), "y")


def encode_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    """Return one weight for each row, or None for None. The result may be `sample_weight` itself.

    Examples
    --------
    >>> encode_weights(2, 3).tolist()
    [2.0, 2.0, 2.0]
    """
    if sample_weight is None:
        return None
    values = _read_if_series(sample_weight, exact=False)
    if values is None:
        array = as_array(sample_weight)
        if array.ndim > 1:
            raise ValueError(f"sample_weight.shape == {array.shape}, expected ({n_rows},).")
        values = read_numpy(array if array.ndim else np.full(n_rows, array))
    weights = _finite_numbers(values, "sample_weight")
    if len(weights) != n_rows:
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected ({n_rows},).")
    if weights.min() < 0:
        row = (weights < 0).argmax()
        raise ValueError(
            f"Negative values in data passed to `sample_weight`: row {row} has {weights[row]}."
        )
    if not weights.any():
        raise ValueError("Every sample weight is zero. At least one must be positive.")
    return weights


def encode_groups(groups: Any, n_rows: int) -> NDArray[np.intp] | None:
    """Return each row's group as a number from 0, in the groups' order, or None for None.

    Examples
    --------
    >>> encode_groups(["b", "a", "b"], 3).tolist()
    [1, 0, 1]
    """
    if groups is None:
        return None
    values = np.asarray(groups)
    if values.shape != (n_rows,):
        raise ValueError(f"groups needs one value a row, shape ({n_rows},); got {values.shape}.")
    with suppress(TypeError):
        if (values == values).all():
            return np.unique(values, return_inverse=True)[1]
    raise ValueError("groups has missing values, or values of mixed types.")


def _read_if_series(data: Any, *, exact: bool) -> Values | None:
    if isinstance(data, np.ndarray | list):
        return None
    if is_pandas_series(data):
        is_numpy = isinstance(data.dtype, np.dtype)
        return read_pandas(data.to_numpy() if is_numpy else data.array, exact=exact)
    if is_into_series(data):
        return read_series(nw.from_native(data, series_only=True), exact=exact)
    if hasattr(data, "to_pylist") and hasattr(data, "type"):  # Narwhals reads only chunked Arrow
        return read_numpy(data.to_numpy(zero_copy_only=False), exact=exact)
    return None


def _read_target(y: Any, n_rows: int, *, exact: bool) -> Values:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    values = _read_if_series(y, exact=exact)
    if values is None:
        values = read_numpy(_one_column(y), exact=exact)
    length = len(values.codes if isinstance(values, FactorizedColumn) else values)
    if length != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows and "
            f"y has {length}."
        )
    return values


def _one_column(y: Any) -> NDArray[Any]:
    if sparse.issparse(y):
        raise ValueError("y should be a 1d array, not a sparse matrix.")
    array = as_array(y)
    if array.ndim == 2 and array.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel() instead.",
            DataConversionWarning,
            stacklevel=5,
        )
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(
            f"y should be a 1d array, got an array of shape {array.shape} instead. For several "
            "targets, fit one model to each, as MultiOutputClassifier and MultiOutputRegressor do."
        )
    return array


def _order_labels(labels: FactorizedColumn) -> tuple[NDArray[Any], NDArray[np.integer]]:
    used = labels.observed_values()
    try:
        ordered = sorted(used)
    except TypeError:
        types = " and ".join(sorted({type(label).__name__ for label in used}))
        raise ValueError(f"The labels in y must have one type, but they mix {types}.") from None
    code_of = {label: code for code, label in enumerate(ordered)}
    recoded = [code_of.get(value, MISSING) for value in labels.values]
    codes = np.array([*recoded, MISSING], dtype=np.int32).take(labels.codes)
    _require_present(codes == MISSING, "y")
    is_text = isinstance(to_level(ordered[0]), str)
    return np.array(ordered, dtype=object if is_text else None), codes


def _is_numpy_text(y: Any) -> bool:
    """Tell whether NumPy would hold the labels in a text type rather than as objects."""
    return isinstance(y, list | tuple) or (isinstance(y, np.ndarray) and y.dtype != object)


def _require_whole(classes: NDArray[np.floating]) -> None:
    _require_finite(classes, "y")
    if len(fractions := classes[classes != np.floor(classes)]):
        raise ValueError(
            f"Unknown label type: continuous. y holds fractions such as {fractions[0]}, but a "
            "classifier needs class labels. Use a regressor, or make the labels text."
        )


def _finite_numbers(values: Values, name: str) -> NDArray[np.float64]:
    try:
        numbers = np.ascontiguousarray(as_numbers(values), dtype=np.float64)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    _require_finite(numbers, name)
    return numbers


def _require_finite(numbers: NDArray[Any], name: str) -> None:
    if not np.isfinite(numbers).all():
        _require_present(np.isnan(numbers), name)
        raise ValueError(f"Input {name} contains infinity.")


def _require_present(missing: NDArray[np.bool_], name: str) -> None:
    if count := np.count_nonzero(missing):
        raise ValueError(
            f"Input {name} contains NaN or a missing value in {count} row(s), first in row "
            f"{missing.argmax()}. Drop those rows or fill them in."
        )
