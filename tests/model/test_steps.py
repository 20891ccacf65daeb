from dataclasses import replace

import numpy as np
import pytest
import reference_ensemble as reference
from numpy.testing import assert_allclose
from reference_ensemble import random_ensemble, random_rows

from adastack.model.predict import predict, step_functions


def read_off(function, x):
    if np.isnan(x):
        return function.missing
    return function.values[int(x) if function.edges is None else np.searchsorted(function.edges, x)]


@pytest.mark.parametrize("n_trees", [1, 40, 700])
def test_step_functions_add_up_to_the_raw_predictions(n_trees):
    ensemble = random_ensemble(depth=1, n_trees=n_trees, n_features=3, n_categorical=1, n_outputs=2)
    X = random_rows(ensemble, 60)
    constant, functions = step_functions(ensemble)
    sums = [sum((read_off(each, row[each.feature]) for each in functions), constant) for row in X]
    assert [each.feature for each in functions] == sorted(set(ensemble.feature) - {-1})
    assert_allclose(sums, reference.predict(ensemble, X), atol=1e-12)
    assert_allclose(sums, predict(ensemble, X), atol=1e-12)


def test_a_huge_step_leaves_the_others_exact():
    stumps = random_ensemble(depth=1, n_trees=2, n_features=1, split_chance=1)
    stumps = replace(
        stumps,
        threshold=np.array([0.0, 0, 0, 1, 0, 0]),
        value=np.array([[0], [1e30], [1], [0], [2], [4]]),
        tree_weight=np.ones(2),
    )
    [function] = step_functions(stumps)[1]
    assert function.values[:, 0].tolist() == [1e30, 3, 5]


@pytest.mark.parametrize("shape", [{"depth": 2}, {"depth": 1, "combine": "median"}])
def test_other_ensembles_have_none(shape):
    with pytest.raises(ValueError, match="sum of stumps"):
        step_functions(random_ensemble(**shape))
