import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from adastack.columns.levels import unique_inverse

DTYPES = st.sampled_from(["?", "i1", "u1", "i4", "i8", "u8", "f2", "f4", "f8"])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(arrays(DTYPES, st.integers(0, 5)))
def test_unique_inverse_is_numpys(array):
    values, codes = unique_inverse(array)
    expected_values, expected_codes = np.unique(array, return_inverse=True)
    assert_array_equal(values, expected_values, strict=True)
    assert_array_equal(codes, expected_codes)
