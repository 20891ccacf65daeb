"""Parallel loops, structs and the vectorizable exponential."""

from typing import NamedTuple

import numba
import numpy as np
import pytest

from adastack._jit.decorators import helper, kernel
from adastack._jit.exponential import clipped_exp, small_log1p
from adastack._jit.parallel import ALONE, for_each_task
from adastack._jit.row_kernel import row_kernel
from adastack._jit.structs import Structs, struct
from adastack._jit.thread_pool import ThreadPool


@struct
class Tally(NamedTuple):
    counts: np.ndarray
    step: np.int64
    is_on: np.bool_


@helper
def count_task(tallies, task):
    tally = tallies[task % 2]
    tally.counts[task, tally.counts.shape[1] - 1] += tally.step * tally.is_on


@kernel
def count_loops(team, tallies, n_loops):
    for loop in range(n_loops):
        for_each_task(team, loop % 7, count_task, (tallies,))


@row_kernel
def exponentiate(values, results, start, stop):
    total = 0.0
    for row in range(start, stop):
        results[row] = clipped_exp(values[row])
        total += values[row]
    return total, float(stop - start)


@pytest.mark.parametrize("n_threads", [1, 4])
def test_every_task_runs_once_also_between_jobs_in_python(n_threads):
    counts = np.zeros((6, 3), np.int64)
    tallies = Structs(Tally(counts, np.int64(step), np.True_) for step in (1, 10))
    with ThreadPool(n_threads) as pool:
        for _ in range(20):
            count_loops(pool.team(n_threads), tallies, 700)
            assert pool.run(lambda part: pool.team(4) is ALONE, n_threads) == [True] * n_threads
    assert counts[:, 2].tolist() == [2000 * n for n in (6, 50, 4, 30, 2, 10)]
    assert not counts[:, :2].any()


@pytest.mark.parametrize("n_rows", [0, 1, 8192, 100_001])
def test_sums_over_chunks_have_the_same_bits_on_any_threads(n_rows):
    values, results = np.random.default_rng(0).normal(0, 300, n_rows), np.empty(n_rows)
    with ThreadPool(3) as pool:
        total, count = exponentiate(pool.team(3), values, results)
    np.testing.assert_allclose(results, np.exp(values.clip(-700, 700)), rtol=5e-16)
    assert (total, count) == exponentiate(ALONE, values, results)
    assert (total, count) == (pytest.approx(values.sum()), n_rows)


@kernel
def logarithm(x):
    return small_log1p(x)


def test_the_logarithm_is_right_to_the_last_digit():
    values = np.r_[0, np.geomspace(1e-300, 1, 300), np.linspace(0, 1, 300)]
    np.testing.assert_allclose([logarithm(x) for x in values], np.log1p(values), rtol=6e-16)


def test_a_struct_refuses_an_array_with_gaps():
    tallies = Structs([Tally(np.zeros((6, 4), np.int64)[:, ::2], np.int64(1), np.True_)])
    with pytest.raises(TypeError, match="not C-contiguous"):
        numba.typeof(tallies)
