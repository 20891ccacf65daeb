import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from adastack.columns.levels import FactorizedColumn, unique_inverse

DTYPES = st.sampled_from(["?", "i1", "u1", "i4", "i8", "u8", "f2", "f4", "f8"])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(arrays(DTYPES, st.integers(0, 5)))
def test_unique_inverse_is_numpys(array):
    values, codes = unique_inverse(array)
    expected_values, expected_codes = np.unique(array, return_inverse=True)
    assert_array_equal(values, expected_values, strict=True)
    assert_array_equal(codes, expected_codes)


@pytest.mark.parametrize("low", [-(2**31) + 1, -(2**30), -1, 0, 2**30 - 2, 2**31 - 1])
@pytest.mark.parametrize("steps", [[0], [1, 0], [2, 0], [2, 0, 1], [0, 60_000]])
def test_unique_inverse_counts_whole_numbers_of_any_size(low, steps):
    array = low + np.array(steps * 2)
    values, codes = unique_inverse(array)
    assert_array_equal(values, np.unique(array))
    assert_array_equal(values[codes], array)


@pytest.mark.parametrize("dtype", [np.int8, np.int32])
@pytest.mark.parametrize(("n_rows", "n_levels"), [(0, 0), (1349, 3), (1350, 3), (12_000, 25)])
def test_levels_are_counted_without_the_missing_rows(n_rows, n_levels, dtype):
    codes = np.random.default_rng(0).integers(-1, max(0, n_levels - 1), n_rows).astype(dtype)
    counts = FactorizedColumn(codes, list(range(n_levels))).counts()
    assert counts == [codes.tolist().count(code) for code in range(n_levels)]
