"""The shortened front end compiles what Numba's own does, and leaves Numba as it was."""

import numba
import numpy as np
import pytest
from numba.core.types.functions import BaseFunction

from adastack._jit.compiler import KernelCompiler
from adastack._jit.decorators import helper


def with_closure(values, shift):
    def shifted(position):
        return values[position] + shift

    return shifted(0) * shifted(-1)


def with_branches(values, shift):
    total, largest = 0.0, values[0]
    for position, value in enumerate(values[1:]):
        if value > largest:
            largest, total = value, total + position // 2
        total += max(value, shift) / 3 + (value >= 2) - values[position] ** 2
    return total + largest


@pytest.mark.parametrize("function", [with_closure, with_branches])
def test_each_type_gets_the_result_that_python_gives(function):
    compiled = helper(function)
    caller = numba.njit(
        lambda values, shift: compiled(values, shift), pipeline_class=KernelCompiler
    )
    for values, shift in (np.array([3, 1, 4, 1, 5]), 2), (np.array([0.5, -1.25, 2.0]), 0.75):
        assert caller(values, shift) == pytest.approx(function(values, shift))


def test_numba_is_restored_after_a_failure():
    usual, wrong = BaseFunction.get_call_type, helper(lambda number: number[0])
    with pytest.raises(numba.TypingError, match="getitem"):
        wrong.compile((numba.int64,))
    assert BaseFunction.get_call_type is usual
