"""The bitvector predictor at each size where its layout changes."""

from dataclasses import replace

import numpy as np
import pytest
import reference_ensemble as reference
from numpy.testing import assert_allclose, assert_array_equal
from reference_ensemble import random_ensemble, random_rows, search_tree

from adastack._jit.shuffles import permute_limit
from adastack.model.ensemble import Ensemble
from adastack.model.predict import Forest, bitvector, leaf_tables, paths
from adastack.model.predict.choice import EvaluatorChoice
from adastack.model.predict.matrix import BLOCK, view_of


def assert_equals_traversal(ensemble, X):
    forest = Forest.of(ensemble)
    found, expected = np.zeros((2, ensemble.n_outputs, len(X)))
    bitvector.bitvector_evaluator(ensemble, forest)(view_of(X), 0, len(X), found)
    forest.add(view_of(X), 0, len(X), expected)
    assert_array_equal(found, expected)
    assert_allclose(found.T[:5] + ensemble.baseline, reference.predict(ensemble, X[:5]), atol=1e-12)


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("most_permuted", [0, 16, 128])
@pytest.mark.parametrize("shape", ["random", "balanced"])
def test_every_leaf_of_trees_of_every_size(n_outputs, most_permuted, shape, monkeypatch):
    monkeypatch.setattr(leaf_tables, "permute_limit", lambda: min(most_permuted, permute_limit()))
    sizes = [1, 2, 7, 8, 9, 16, 17, 64, 65, 128, 129, 256, 257, 512, 513, 2047, 2048, 5000, 3]
    ensemble = Ensemble.concatenate([search_tree(size, n_outputs, shape) for size in sizes])
    assert_equals_traversal(ensemble, np.append(np.arange(5000.0), np.nan)[:, None])


@pytest.mark.parametrize("depth", [2, 4, 5, 7, 9, 10])
@pytest.mark.parametrize("copies", [1, 3])  # shared splits get bitsets of their own
def test_balanced_trees_with_subtrees_left_out(depth, copies, monkeypatch):
    monkeypatch.setattr(paths, "_MAX_ENTRIES_PER_LEAF", 1000)
    ensemble = random_ensemble(n_trees=9, depth=depth, n_categorical=2, split_chance=0.85)
    ensemble = ensemble.take(np.arange(9 * copies) % 9)
    assert_equals_traversal(ensemble, random_rows(ensemble, 1100))


@pytest.mark.parametrize("n_edges", [5, 31, 32, 64, 100, 1023, 1024, 1500])
@pytest.mark.parametrize("kind", ["any", "between float32", "close", "huge", "tiny"])
def test_values_that_float32_cannot_tell_from_a_threshold(n_edges, kind):
    edges = np.sort(np.random.default_rng(0).normal(size=n_edges))
    if kind == "between float32":  # the last float64 that rounds down, as in scikit-learn's trees
        low = edges.astype(np.float32)
        edges = (low + np.nextafter(low, np.inf).astype(float)) / 2
        edges = np.where(edges.astype(np.float32) > low, np.nextafter(edges, -np.inf), edges)
    edges = {"close": 1e9 + edges, "huge": 1e39 * edges, "tiny": 1e-44 * edges}.get(kind, edges)
    tree = search_tree(n_edges + 1, shape="balanced")
    tree = replace(tree, threshold=edges.take(tree.threshold.astype(int), mode="clip"))
    between = np.append((edges[1:] + edges[:-1]) / 2, [-1e300, np.nan, 1e30])
    for x in between, edges, np.nextafter(edges, np.inf), np.append(between, edges[3] * (1 - 1e-9)):
        assert_equals_traversal(tree, x[:, None])


def test_a_tree_that_is_one_long_chain():
    assert_equals_traversal(search_tree(4200, shape="lopsided"), np.arange(0.0, 4200, 3)[:, None])


@pytest.mark.parametrize("n_edges", [1, 2, 3, 4, 6, 7, 254, 255, 256, 510, 511, 512])
@pytest.mark.parametrize("missing_left", [False, True])
def test_missing_values_at_each_width_of_bin(n_edges, missing_left):
    tree = search_tree(n_edges + 1)
    tree = replace(tree, missing_left=np.full(len(tree.left), missing_left))
    assert_equals_traversal(tree, np.append(np.nan, np.arange(n_edges + 1))[:, None])


@pytest.mark.parametrize("n_rows", [1, 63, 64, 65, BLOCK - 1, BLOCK, BLOCK + 1])
@pytest.mark.parametrize("order", "CF")
def test_the_last_block_may_have_any_size(n_rows, order):
    ensemble = random_ensemble(n_trees=40, depth=6, n_features=35, n_categorical=2)
    assert_equals_traversal(ensemble, random_rows(ensemble, n_rows).copy(order))


@pytest.mark.parametrize("share_left", [0, 0.02, 0.98, 1])
def test_sets_of_few_or_of_most_categories(share_left):
    ensemble = random_ensemble(n_trees=30, n_features=2, n_categorical=2)
    goes_left = np.random.default_rng(0).random((len(ensemble.category_sets), 256)) < share_left
    ensemble = replace(ensemble, category_sets=np.packbits(goes_left, axis=1))
    assert_equals_traversal(ensemble, random_rows(ensemble, 900))


def test_splits_that_many_trees_share():
    ensemble = random_ensemble(n_trees=12, depth=4, n_categorical=1).take(np.arange(40) % 12)
    assert_equals_traversal(ensemble, random_rows(ensemble, 500))


def test_more_bitsets_than_two_bytes_can_number():
    """In the two trees together, and in each alone."""
    shape = {"n_features": 3000, "n_categorical": 3000, "split_chance": 1}
    for depth in 8, 10:
        ensemble = random_ensemble(n_trees=2, depth=depth, **shape)
        assert_equals_traversal(ensemble, np.random.default_rng(0).uniform(0, 255, (20, 3000)))


def test_traversal_serves_until_it_has_lost_what_the_bitvector_costs(monkeypatch):
    monkeypatch.setattr(EvaluatorChoice, "_small_table_left", 1.0)
    ensemble = random_ensemble(n_trees=200, depth=6)
    choice = EvaluatorChoice(ensemble)
    assert not choice.takes_bitvector(2_000)  # a small table, in a new process
    assert choice.takes_bitvector(20_000)
    assert not choice.takes_bitvector(1)
    assert EvaluatorChoice(ensemble).takes_bitvector(2_000)
    choice = EvaluatorChoice(ensemble)
    taken = [choice.takes_bitvector(50) for _ in range(30)]
    assert (taken[0], taken[-1]) == (False, True)
