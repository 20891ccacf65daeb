"""`fixed_kernel`, which rests on Numba's private parts, and Numba's compiler turned off."""

import gc
import os
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from adastack import AdaBoostClassifier, save
from adastack._jit.decorators import fixed_kernel, kernel


class State(NamedTuple):
    records: np.ndarray
    values: np.ndarray


def new_state(size):
    return State(np.zeros(1, [("total", np.float64)]), np.arange(float(size)))


def add_up(state, factor):
    if factor < 0:
        raise ValueError("negative factor")
    for value in state.values:
        state.records[0].total += value * factor
    return state.values.size


add_up_kernel = fixed_kernel(add_up)


@kernel
def add_up_twice(state):
    return add_up_kernel(state, 1.0) + add_up_kernel(state, 1.0)


def test_a_fixed_kernel_takes_new_arguments_without_typing_them_again(monkeypatch):
    add_up_kernel(new_state(1), 1.0)
    monkeypatch.delattr(numba, "typeof")
    for size in 0, 3, 100:
        state = new_state(size)
        assert add_up_kernel(state, 0.5) == size
        assert state.records["total"] == state.values.sum() / 2
    assert gc.isenabled()


def test_a_fixed_kernel_raises_and_keeps_no_reference_to_its_arguments():
    state = new_state(3)
    add_up_kernel(state, 1.0)
    gc.collect()
    before = sys.getrefcount(state.values)
    with pytest.raises(ValueError, match="negative factor"):
        add_up_kernel(state, -1.0)
    add_up_kernel(state, 1.0)
    after = sys.getrefcount(state.values)
    assert after == before


def test_a_kernel_can_call_a_fixed_kernel():
    state = new_state(4)
    assert add_up_twice(state) == 8
    assert state.records["total"] == 12


WITHOUT_JIT = """
import sys
import adastack

X, y = [[0.0], [1.0]], [0, 1]
model = adastack.load(sys.argv[1])
for call in lambda: adastack.AdaBoostClassifier().fit(X, y), lambda: model.predict(X):
    try:
        call()
    except RuntimeError as error:
        print(error)
"""


def test_fits_and_predictions_say_that_the_compiler_is_off(tmp_path):
    path = tmp_path / "model.adastack"
    save(AdaBoostClassifier().fit([[0.0], [1.0]], [0, 1]), path)
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-c", WITHOUT_JIT, path]
    messages = subprocess.check_output(command, env=environment, text=True).splitlines()
    assert ["Unset NUMBA_DISABLE_JIT" in message for message in messages] == [True, True]
