from dataclasses import replace

import numpy as np
import pytest
import reference_ensemble as reference
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_ensemble import search_tree

from adastack.model.ensemble import Ensemble
from adastack.model.predict import apply, predict
from adastack.model.predict.median import weighted_median


def rows(n_rows):
    return np.arange(float(n_rows))[:, None]


def trees_that_predict(predictions, weights):
    """An ensemble whose tree `t` predicts `predictions[x, t]`."""
    tree = search_tree(len(predictions))
    values = np.zeros((len(weights), *tree.value.shape))
    values[:, apply(tree, rows(len(predictions)))[:, 0], 0] = predictions.T
    trees = Ensemble.concatenate([replace(tree, value=value) for value in values])
    return replace(trees, combine="median", baseline=np.zeros(1), tree_weight=weights)


@settings(derandomize=True, deadline=None, database=None)
@given(weights=st.lists(st.integers(0, 3), min_size=1, max_size=9), n_rows=st.integers(1, 70))
def test_sorting_and_bisection_find_the_defined_median(weights, n_rows):
    weights = np.array(weights, float)
    predictions = np.random.default_rng(n_rows).integers(-3, 4, (n_rows, len(weights))) / 2
    expected = [reference.median(row, weights) for row in predictions]
    assert weighted_median(predictions, weights).tolist() == expected
    assert (
        predict(trees_that_predict(predictions, weights), rows(n_rows))[:, 0].tolist() == expected
    )


@pytest.mark.parametrize("n_rows", [1, 2, 40, 3000])  # ranks of 5 to 17 bits
def test_ranks_of_any_width_give_the_median(n_rows):
    rng = np.random.default_rng(0)
    predictions, weights = rng.normal(size=(n_rows, 23)), rng.random(23)
    medians = predict(trees_that_predict(predictions, weights), rows(n_rows))
    assert medians[:, 0].tolist() == weighted_median(predictions, weights).tolist()


@pytest.mark.parametrize("excess", [-1e-6, -1e-14, 0, 1e-14, 1e-6])
@pytest.mark.parametrize("scale", [2.0**-1000, 1, 2.0**1000])
def test_weights_too_close_to_half_for_integers_are_added_as_floats(excess, scale):
    weights = scale * np.array([1 + excess, 2, 3])
    ensemble = trees_that_predict(np.array([[1.0, 2.0, 3.0]]), weights)
    assert predict(ensemble, rows(1)).item() == (2 if excess >= 0 else 3)
