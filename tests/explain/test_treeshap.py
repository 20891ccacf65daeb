from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference_ensemble import goes_left, random_ensemble, random_rows
from scipy import sparse

from adastack.explain.treeshap import shapley_values
from adastack.model.ensemble import LEAF
from adastack.model.predict import predict


def expected_scores(ensemble, row, known):
    """The scores when only the features `known` are: other splits send the row both ways."""
    leaf_scores = ensemble.leaf_scores()

    def below(root, node):
        if ensemble.feature[node] == LEAF:
            return leaf_scores[node]
        left = root + ensemble.left[node]
        if ensemble.feature[node] in known:
            return below(root, left + (not goes_left(ensemble, node, row[ensemble.feature[node]])))
        sides = (ensemble.cover[side] * below(root, side) for side in (left, left + 1))
        return sum(sides) / ensemble.cover[node]

    return ensemble.baseline + sum(below(root, root) for root in ensemble.tree_start[:-1])


def brute_force(ensemble, row, players):
    n = max(players) + 1
    worth = {
        frozenset(team): expected_scores(ensemble, row, np.flatnonzero(np.isin(players, team)))
        for size in range(n + 1)
        for team in combinations(range(n), size)
    }
    values = [
        sum(
            (worth[team | {player}] - worth[team]) / (n * comb(n - 1, len(team)))
            for team in worth
            if player not in team
        )
        for player in range(n)
    ]
    return np.array([*values, worth[frozenset()]])


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10_000),
    depth=st.integers(0, 6),
    n_features=st.integers(1, 5),
    n_categorical=st.integers(0, 2),
    n_outputs=st.sampled_from([1, 3]),
    tree_per_output=st.booleans(),
)
def test_equals_brute_force(seed, n_features, **shape):
    ensemble = random_ensemble(seed, n_trees=3, n_features=n_features, **shape)
    X = random_rows(ensemble, 3, seed)
    expected = [brute_force(ensemble, row, np.arange(n_features)) for row in X]
    assert_allclose(shapley_values(ensemble, X), expected, atol=1e-12)
    output = seed % ensemble.n_outputs
    alone = shapley_values(ensemble, X, output=output)
    assert_allclose(alone, np.array(expected)[:, :, [output]], atol=1e-12)


def test_features_of_one_player_are_known_together():
    ensemble, players = random_ensemble(1, n_trees=3, depth=5), np.array([0, 1, 2, 0, 0])
    X = random_rows(ensemble, 4)
    expected = [brute_force(ensemble, row, players) for row in X]
    assert_allclose(shapley_values(ensemble, X, players), expected, atol=1e-12)


def test_deep_trees_add_up_on_any_number_of_threads():
    ensemble = random_ensemble(2, n_trees=6, depth=30, n_features=40, split_chance=0.62)
    X = random_rows(ensemble, 1_100, dtype=np.float32)
    values = shapley_values(ensemble, X)
    assert len(ensemble.feature) > 2_000
    assert_allclose(values.sum(axis=1), predict(ensemble, X), atol=1e-10)
    assert_array_equal(shapley_values(ensemble, X, n_threads=3), values)


def test_a_branch_without_weight_stays_finite():
    ensemble = random_ensemble(3, depth=5, n_features=2)
    ensemble = replace(ensemble, cover=np.where(ensemble.cover < 0.2, 0.0, ensemble.cover))
    X = random_rows(ensemble, 50)
    assert_allclose(shapley_values(ensemble, X).sum(axis=1), predict(ensemble, X), atol=1e-10)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_rows(kind):
    ensemble = random_ensemble(4)
    X = random_rows(ensemble, 300, missing=0).clip(0)
    assert_array_equal(shapley_values(ensemble, kind(X)), shapley_values(ensemble, X))


def test_no_trees():
    ensemble = random_ensemble().take([])
    values = shapley_values(ensemble, np.zeros((2, 5)))
    assert_array_equal(values[0, :, 0], [0, 0, 0, 0, 0, *ensemble.baseline])
