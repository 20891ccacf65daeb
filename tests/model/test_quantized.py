from dataclasses import replace

import numpy as np
import pytest
import reference_ensemble as reference
from numpy.testing import assert_allclose, assert_array_equal
from reference_ensemble import random_ensemble, random_rows

from adastack import AutoBoostRegressor
from adastack.model.predict.matrix import view_of
from adastack.model.predict.predictor import Predictor
from adastack.model.predict.quantized import SumsByWeight


def assert_evaluators_agree(ensemble):
    X, predictor = random_rows(ensemble, 200), Predictor(ensemble)
    found, expected = np.full((2, ensemble.n_outputs, len(X)), 0.1)
    predictor._bitvector(view_of(X), 3, len(X), found)
    predictor._traversal(view_of(X), 3, len(X), expected)
    assert_array_equal(found, expected)
    slow = reference.predict(ensemble, X[3:9]) - ensemble.baseline + 0.1
    assert_allclose(found.T[3:9], slow, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("largest", [0, 1023, 1024, 1025, 2**15, 2**20])
@pytest.mark.parametrize("sign", [-1, 1])
def test_sums_on_both_sides_of_what_int16_holds(largest, sign):
    ensemble = random_ensemble(n_trees=64, quantized=True)
    value = np.full_like(ensemble.value, sign * largest)
    value[0] = 1  # at a split, where it counts for nothing
    value[-1] = sign
    assert_evaluators_agree(replace(ensemble, value=value, tree_weight=np.full(64, 0.3)))


@pytest.mark.parametrize("factor", [1, 2.0**-30, 2.0**-60, 2.0**-1060])
def test_values_on_very_different_grids(factor):
    ensemble = random_ensemble(n_trees=100, depth=8, split_chance=0.9, n_outputs=2, quantized=True)
    ensemble.value[ensemble.node_tree >= 40] *= factor
    assert (SumsByWeight.of(ensemble) is None) == (factor < 1e-300)
    if factor > 1e-300:
        assert (SumsByWeight.of(ensemble).grid is None) == (factor < 2.0**-40)
    assert_evaluators_agree(ensemble)


def test_other_trees_are_not_regrouped():
    quantized = random_ensemble(n_trees=100, quantized=True)
    assert SumsByWeight.of(replace(quantized, value=quantized.value + 0.1)) is None
    assert SumsByWeight.of(replace(quantized, tree_weight=np.arange(100.0))) is None


def test_the_trees_of_an_auto_model_have_exact_sums():
    X = np.random.default_rng(0).normal(size=(150, 3))
    model = AutoBoostRegressor(cv=2, random_state=0).fit(X, X[:, 0] * np.sin(X[:, 1]))
    assert SumsByWeight.of(model.ensemble_).grid
