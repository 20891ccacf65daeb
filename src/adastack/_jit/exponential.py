"""An exponential and a logarithm that loops can vectorize, as they cannot the C library's."""

import math

import numpy as np
from numba import int64

from adastack._jit.decorators import inlined
from adastack._jit.intrinsics import bits_float

_MAX_EXPONENT = 700.0
_LOG2_E = 1 / math.log(2)
# log(2) in two parts. The first has 32 bits, so its products with small integers are exact.
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])
_ATANH = 2 / np.arange(33, 0, -2)


@inlined
def clipped_exp(x: float) -> float:
    """`exp(x)` to the last digit or so, with `x` clipped to 700 either way.

    Cody and Waite's reduction: `x = k * log(2) + r`, where `|r|` is small enough for a series.
    """
    x = min(max(x, -_MAX_EXPONENT), _MAX_EXPONENT)
    k = np.rint(x * _LOG2_E)
    r, series = x - k * _LOG_2_HIGH - k * _LOG_2_LOW, 0.0
    for position in range(_TAYLOR.size):
        series = series * r + _TAYLOR[position]
    return series * bits_float((int64(k) + 1023) << 52)


@inlined
def small_log1p(x: float) -> float:
    """`log(1 + x)` for `x` from 0 to 1, by the series of `2 * atanh(x / (2 + x))`."""
    ratio, series = x / (2 + x), 0.0
    for position in range(_ATANH.size):
        series = series * (ratio * ratio) + _ATANH[position]
    return series * ratio
