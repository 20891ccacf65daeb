"""Splits on many levels: noise earns nothing, and signal is still found."""

import numpy as np
import pytest
from engine_cases import assert_same_tree, fit_on_shards, fit_tree, load
from reference_trees import apply_tree, random_weights

from adastack._jit.thread_pool import ThreadPool
from adastack.engine import MemorySource, TreeParams, bin_by_edges, bin_sorted, find_edges, tasks

WORKERS = ThreadPool(1)
LAST_IS_CATEGORICAL = np.array([False, True])


def grow(codes, y, weights=None, numbers=None, **params):
    """A tree on a numeric feature, constant by default, and a categorical one."""
    X = np.column_stack([np.zeros(len(y)) if numbers is None else numbers, codes])
    n_classes = 0 if y.dtype == float else int(y.max()) + 1
    weights = np.ones(len(y)) if weights is None else weights
    data = bin_sorted(X, LAST_IS_CATEGORICAL, WORKERS)
    y = y.astype(int) if n_classes else y[:, None]
    return fit_tree(data, TreeParams(n_classes, **params), y, weights / weights.sum())


def noise(random, kind, n_rows):
    normal = random.normal(size=n_rows)
    return {"normal": normal, "classes": normal > 0, "rare class": normal > 2}[kind]


def weights_of(random, kind, n_rows):
    uneven = random.lognormal(size=n_rows)
    drawn = random.multinomial(n_rows, uneven / uneven.sum()).astype(float)
    return {"even": None, "uneven": uneven, "bootstrap": drawn}[kind]


@pytest.mark.parametrize("weights", ["even", "uneven", "bootstrap"])
@pytest.mark.parametrize("target", ["normal", "classes", "rare class"])
@pytest.mark.parametrize(("n_levels", "missing"), [(8, 0), (9, 0), (40, 0), (250, 0), (250, 0.8)])
def test_noise_in_levels_gains_no_more_than_noise_in_numbers(n_levels, missing, target, weights):
    random, n_wins = np.random.default_rng(n_levels), 0
    for _ in range(20):
        codes = np.where(
            random.random(1000) < missing, np.nan, random.integers(n_levels, size=1000)
        )
        y, numbers = noise(random, target, 1000), random.random(1000)
        tree, _ = grow(codes, y, weights_of(random, weights, 1000), numbers)
        n_wins += tree.nodes["feature"][0]
    assert n_wins <= (15 if n_levels == 8 else 12)  # eight are not shrunk, and win half the time


@pytest.mark.parametrize("is_class", [False, True])
@pytest.mark.parametrize(("n_levels", "n_each"), [(2, 1), (5, 1), (9, 2), (100, 3), (100, 30)])
def test_a_lookup_is_learned_beside_noise(n_levels, n_each, is_class):
    random = np.random.default_rng(0)
    codes = np.arange(n_levels).repeat(n_each)
    y = random.permutation(n_levels)[codes] % 2
    tree, leaves = grow(codes, y if is_class else y * 1.0, numbers=random.random(len(y)))
    np.testing.assert_allclose(tree.values[leaves, -1], y, atol=1e-12)


def test_levels_of_one_row_are_split_when_nothing_else_can_be():
    y = np.random.default_rng(0).integers(2, size=200)
    tree, leaves = grow(np.arange(200), y)
    np.testing.assert_array_equal(tree.values[leaves, 1], y)


@pytest.mark.parametrize(("n_rare", "base_rate"), [(3, 0), (30, 0.1)])
def test_a_rare_level_that_decides_the_class_is_split_off_alone(n_rare, base_rate):
    random = np.random.default_rng(0)
    codes = np.r_[np.zeros(n_rare), random.integers(1, 250, 5000)]
    y = (codes == 0) | (random.random(len(codes)) < base_rate)
    _, leaves = grow(codes, y, numbers=random.random(len(y)))
    np.testing.assert_array_equal(leaves == leaves[0], codes == 0)


def test_levels_beside_many_missing_values():
    random = np.random.default_rng(0)
    codes = np.where(random.random(20_000) < 0.9, np.nan, random.integers(200, size=20_000))
    errors = random.normal(size=len(codes))
    _, leaves = grow(codes, np.isnan(codes) + errors, numbers=random.random(len(codes)))
    np.testing.assert_array_equal(leaves == leaves[np.isnan(codes)][0], np.isnan(codes))
    is_odd = codes % 2 == 1
    _, leaves = grow(codes, 3 * is_odd + errors, numbers=random.random(len(codes)))
    np.testing.assert_array_equal(leaves == leaves[is_odd][0], is_odd)


def test_two_levels_are_split_as_a_number_is():
    random = np.random.default_rng(0)
    X = np.column_stack([random.random(300), random.integers(2, size=300)])
    y, weights = random.normal(size=(300, 1)) + 0.3 * X[:, 1:], random_weights(random, 300)
    predictions = []
    for is_categorical in (LAST_IS_CATEGORICAL, np.zeros(2, bool)):
        data = bin_sorted(X, is_categorical, WORKERS)
        tree, leaves = fit_tree(data, TreeParams(max_depth=4), y, weights)
        assert (tree.nodes["feature"] == 1).any()
        predictions.append(tree.values[leaves])
    np.testing.assert_array_equal(*predictions)


def test_up_to_eight_levels_integer_weights_are_repeated_rows():
    random = np.random.default_rng(0)
    codes, numbers, y = random.integers(8, size=200), *random.normal(size=(2, 200))
    counts = random.integers(1, 5, 200)
    weighted, leaves = grow(codes, y, counts * 1.0, numbers, max_depth=3)
    rows = np.arange(200).repeat(counts)
    repeated, same = grow(codes[rows], y[rows], None, numbers[rows], max_depth=3)
    np.testing.assert_allclose(weighted.values[leaves][rows], repeated.values[same])


@pytest.mark.parametrize("seed", range(24))
def test_leaves_hold_their_rows_true_means_whatever_the_threads_and_shards(seed, monkeypatch):
    random, n_classes = np.random.default_rng(seed), [0, 0, 2, 5][seed % 4]
    codes = np.where(random.random(500) < seed % 3 * 0.3, np.nan, random.zipf(1.3, 500) % 100)
    X, weights = np.column_stack([random.random(500), codes]), random_weights(random, 500)
    y = (np.nan_to_num(codes) % 3)[:, None] + random.normal(size=(500, 1 + 2 * (seed % 4 == 1)))
    params = TreeParams(n_classes, y.shape[1], max_depth=4, min_samples_leaf=1 + seed % 5)
    y = y[:, 0].astype(int) % n_classes if n_classes else y
    edges = find_edges(X, LAST_IS_CATEGORICAL, 16, WORKERS)
    data = bin_by_edges(X, edges, LAST_IS_CATEGORICAL * 100, WORKERS)
    tree, leaves = fit_tree(data, params, y, weights)
    np.testing.assert_array_equal(leaves, apply_tree(tree, X, LAST_IS_CATEGORICAL))
    targets = np.eye(n_classes)[y] if n_classes else y
    for leaf in np.flatnonzero(tree.nodes["feature"] < 0):
        own = weights * (leaves == leaf)
        assert tree.nodes["n_samples"][leaf] == np.count_nonzero(own) >= params.min_samples_leaf
        np.testing.assert_allclose(tree.values[leaf], own @ targets / own.sum(), atol=1e-6)

    monkeypatch.setattr(tasks, "_WORK_PER_THREAD", 1)
    assert_same_tree(tree, fit_tree(data, params, y, weights, n_threads=2)[0])
    assert_same_tree(tree, fit_on_shards(X, LAST_IS_CATEGORICAL, edges, params, y, weights, 100)[0])


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_the_effective_row_weight_is_the_sandwich_estimate(n_classes):
    random = np.random.default_rng(0)
    X = np.column_stack([random.random(400), random.integers(20, size=400)])
    y = random.integers(n_classes, size=400) if n_classes else 3 + random.normal(size=(400, 2))
    weights = random.dirichlet(np.ones(400))
    data = bin_sorted(X, LAST_IS_CATEGORICAL, WORKERS)
    source = MemorySource(data, TreeParams(n_classes, 2), y, WORKERS)
    load(source, y, weights)
    if n_classes:  # one round of SAMME, which updates the sums instead of computing them again
        scale = source.choose_class_scale(1.0, will_reweight=True)
        source.load_classes(weights, scale)
        is_wrong = source.grow(0).nodes["majority_class"][source.leaves()] != y
        source.reweight_rows(weights / scale, source.rescale_classes(3.0, 0.5), 3.0)
        weights = weights * np.where(is_wrong, 3.0, 1.0) * 0.5
    source.grow(0)
    targets = np.eye(n_classes)[y] if n_classes else y
    errors = ((targets - weights @ targets / weights.sum()) ** 2).sum(axis=1)
    expected = (weights**2 @ errors) / (weights @ errors)
    assert source._tree.settings["row_weight"].item() == pytest.approx(expected, rel=1e-3)
