"""The vector operations that the split search uses, against NumPy."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from adastack._jit import simd
from adastack._jit.decorators import kernel

INTEGERS = arrays(np.int64, 8, elements=st.integers(-(2**62), 2**62 - 1))


@kernel
def apply_operations(left, right, floats, column):
    a, b = simd.load(left, 0, 8), simd.load(right, 0, 8)
    x, y = simd.to_floats(a), simd.to_floats(b)
    simd.store(floats, 0, simd.sqrt(simd.absolute(x * y - x)) / 3.0)
    simd.store(floats, 8, simd.maximum(simd.minimum(x, y), 0.0))
    simd.store_column(column, 1, 2, simd.maximum(a - b, simd.lane_numbers(8) << 1))
    return simd.highest(a), simd.pack_bits(a >= b), simd.pack_bits(x <= y), simd.pack_bits(a < 0)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(INTEGERS, INTEGERS)
def test_operations_on_signed_lanes_equal_numpys(a, b):
    floats, matrix = np.zeros((2, 8)), np.zeros((8, 2), np.int64)
    highest, *masks = apply_operations(a, b, floats, matrix)
    x, y = a.astype(float), b.astype(float)
    assert np.array_equal(floats, [np.sqrt(abs(x * y - x)) / 3, np.minimum(x, y).clip(0)])
    assert np.array_equal(matrix.T, [np.zeros(8, int), np.maximum(a - b, 2 * np.arange(8))])
    assert highest == a.max()
    assert masks == np.packbits([a >= b, x <= y, a < 0], bitorder="little").tolist()
