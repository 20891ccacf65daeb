import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning

from adastack.columns import encode_labels, encode_values, encode_weights

VECTORS = {
    "list": list,
    "array": np.array,
    "pandas": pd.Series,
    "pandas categorical": lambda cells: pd.Series(cells, dtype="category"),
    "pandas nullable": lambda cells: pd.Series(cells).convert_dtypes(),
    "Polars": pl.Series,
    "Arrow": pa.array,
    "Arrow chunks": lambda cells: pa.chunked_array([cells]),
}
any_vector = pytest.mark.parametrize("make", VECTORS.values(), ids=VECTORS)


@any_vector
@pytest.mark.parametrize(
    "labels",
    [
        [3, -1, 3],
        [2**40, 0, 7],
        [1.0, 0.0, 1.0],
        [True, False, True],
        ["yes", "no", "yes"],
        [5] * 3,
    ],
)
def test_labels_are_those_of_np_unique(make, labels):
    y = make(labels)
    classes, codes = encode_labels(y, 3)
    expected_classes, expected_codes = np.unique(np.asarray(y), return_inverse=True)
    assert_array_equal(classes, expected_classes)
    if not isinstance(y, pl.Series):  # its text is always objects, as from any other frame
        assert classes.dtype.kind == expected_classes.dtype.kind
    assert_array_equal(codes, expected_codes.astype(np.int32), strict=True)


def test_an_unused_category_is_no_class():
    y = pd.Series(pd.Categorical(["b", "a"], categories=["c", "b", "a"]))
    assert encode_labels(y, 2)[0].tolist() == ["a", "b"]


@any_vector
@pytest.mark.parametrize("labels", [[1, None, 0], ["a", None, "b"], [True, None, False]])
def test_a_missing_label_is_located(make, labels):
    with pytest.raises(ValueError, match=r"missing value in 1 row\(s\), first in row 1"):
        encode_labels(make(labels), 3)


@pytest.mark.parametrize("encode", [encode_labels, encode_values])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed, but the target y is None"),
        ([1, 2, 3], "X has 2 rows and y has 3"),
        (np.ones((2, 2)), "y should be a 1d array"),
        ([1, np.nan], "Input y contains NaN"),
        ([1, np.inf], "Input y contains infinity"),
        ([1, 1j], "Complex data not supported"),
    ],
)
def test_bad_targets(encode, y, message):
    with pytest.raises(ValueError, match=message):
        encode(y, 2)


@pytest.mark.parametrize(
    ("encode", "y", "message"),
    [
        (encode_labels, [0.5, 1], "Unknown label type: continuous"),
        (encode_labels, np.array(["a", 1], dtype=object), "mix int and str"),
        (encode_labels, ["a", np.nan], "missing value"),
        (encode_values, ["1", "a"], "y: Expected numbers, but found the text 'a'"),
    ],
)
def test_targets_of_the_wrong_type(encode, y, message):
    with pytest.raises(ValueError, match=message):
        encode(y, 2)


@pytest.mark.parametrize("y", [[["b"], ["a"]], pd.DataFrame({"y": [2, 1]}), pl.DataFrame([[2, 1]])])
def test_a_column_vector_warns(y):
    with pytest.warns(DataConversionWarning, match="A column-vector y was passed"):
        assert encode_labels(y, 2)[1].tolist() == [1, 0]


@any_vector
@pytest.mark.parametrize("encode", [encode_values, encode_weights])
def test_numbers_become_float64(make, encode):
    assert_array_equal(encode(make([2, 0, 1]), 3), np.array([2.0, 0.0, 1.0]), strict=True)


def test_absent_and_scalar_weights():
    assert encode_weights(None, 2) is None
    assert encode_weights(0.5, 2).tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2], "Negative values in data passed to `sample_weight`: row 1 has -2"),
        ([1, None], "sample_weight contains NaN"),
        ([1, np.inf], "sample_weight contains infinity"),
        ([0, 0], "weight is zero"),
        ([1], r"sample_weight.shape == \(1,\), expected \(2,\)"),
        ([[1], [1]], r"sample_weight.shape == \(2, 1\)"),
        ("balanced", "sample_weight: Expected numbers"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        encode_weights(weights, 2)
