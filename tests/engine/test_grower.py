"""Every kind of data and tree, against a search of all splits."""

import os

import numpy as np
import pytest
from reference_trees import check_tree, random_column, random_weights
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from adastack._jit.thread_pool import ThreadPool
from adastack.engine import (
    DistributedSource,
    MemorySource,
    RowSource,
    ShardSource,
    TreeParams,
    bin_by_edges,
    bin_sorted,
    find_edges,
    gradient_totals,
    memory,
    state,
)
from adastack.engine.binning.sorting import bin_sparse

N_TABLES = int(os.environ.get("ADASTACK_TEST_TABLES", "150"))


def load(source, y, weights, shards=None):
    """Choose the scales on `source`, and load the rows into it or into (shard, rows) pairs."""
    shards = shards or [(source, slice(None))]
    if source.params.n_classes:
        scale = source.choose_class_scale(1.0)
        for shard, rows in shards:
            shard.load_classes(weights[rows], scale)
        return
    negative_gradients = np.ascontiguousarray(y.T * weights)
    hessian, _, absolute, square = gradient_totals(weights, negative_gradients)
    scales = source.choose_gradient_scales(hessian, absolute, square)
    for shard, rows in shards:
        shard.load_gradients(weights[rows], negative_gradients[:, rows].copy(), scales)


def fit_tree(data, params, y, weights, n_threads=1, seed=0):
    """One thread takes the compiled loop over depths, and several take the one in Python."""
    with ThreadPool(n_threads) as workers:
        source = MemorySource(data, params, y, workers)
        load(source, y, weights)
        tree = source.grow(seed) if n_threads == 1 else RowSource.grow(source, seed)
        return tree, source.leaves()


def assert_same_tree(one, other):
    for name in ("feature", "threshold", "missing_left", "n_samples"):
        np.testing.assert_array_equal(one.nodes[name], other.nodes[name])
    assert one.value_bytes == other.value_bytes


def random_case(seed):
    random = np.random.default_rng(seed)
    n_rows, kind = random.choice([1, 2, 7, 60, 300, 700]), ["sorted", "sparse", "binned"][seed % 3]
    X = np.column_stack([random_column(random, n_rows) for _ in range(random.integers(1, 5))])
    is_categorical = (random.random(X.shape[1]) < 0.2) & (kind != "sparse")
    for feature in np.flatnonzero(is_categorical):
        X[:, feature] = random.choice([0, 1, 2, 4, 9, np.nan], n_rows)
    if random.random() < 0.3:
        with np.errstate(over="ignore"):
            X = X.astype(np.float32).clip(-3e38, 3e38)
    X = np.asarray(X, order=random.choice(["C", "F"]))
    n_classes = int(random.choice([0, 0, 2, 2, 3, 7]))
    params = TreeParams(
        n_classes=n_classes,
        n_values=1 if n_classes else int(random.choice([1, 1, 3])),
        max_depth=int(random.choice([1, 2, 4, 50 if n_rows < 100 else 3])),
        min_samples_leaf=int(random.choice([1, 1, 1, 5])),
        min_samples_split=int(random.choice([2, 2, 12])),
        l2=0.0 if n_classes else random.choice([0, 0, 0.01]),
    )
    signal = np.argsort(np.argsort(X[:, 0])) / n_rows * random.choice([0, 1, 9])
    y = signal[:, None] + random.normal(size=(n_rows, params.n_values))
    y = y[:, 0].astype(int) % n_classes if n_classes else y.round(random.choice([0, 9]))
    return kind, X, is_categorical, params, y, random_weights(random, n_rows)


def bin_data(kind, X, is_categorical):
    workers = ThreadPool(1)
    if kind == "sorted":
        return bin_sorted(X, is_categorical, workers), None
    if kind == "sparse":
        return bin_sparse(sparse.csr_matrix(X), None, workers), None
    edges = find_edges(X, is_categorical, 16, workers)
    return bin_by_edges(X, edges, is_categorical * 10, workers), edges


@pytest.mark.parametrize("seed", range(N_TABLES))
def test_every_node_takes_the_best_split(seed, monkeypatch):
    kind, X, is_categorical, params, y, weights = random_case(seed)
    if seed % 2:  # too few slots for the histograms of a deep tree
        monkeypatch.setattr(state, "_HISTOGRAM_POOL_BYTES", 0)
    data, edges = bin_data(kind, X, is_categorical)
    tree, leaves = fit_tree(data, params, y, weights)
    targets = np.eye(params.n_classes)[y] if params.n_classes else y
    check_tree(tree, leaves, X.astype(float), targets, weights, params, is_categorical, edges)


@pytest.mark.parametrize("seed", range(0, N_TABLES, 4))
def test_threads_change_nothing(seed, monkeypatch):
    monkeypatch.setattr(memory, "_WORK_PER_THREAD", 1)
    monkeypatch.setattr(memory, "_ROWS_PER_THREAD", 1)
    kind, X, is_categorical, params, y, weights = random_case(seed)
    data, _ = bin_data(kind, X, is_categorical)
    (one, leaves), (three, same) = (fit_tree(data, params, y, weights, n) for n in (1, 3))
    assert_same_tree(one, three)
    np.testing.assert_array_equal(leaves, same)


class LocalShards(DistributedSource):
    def __init__(self, data, params, n_rows, shards):
        super().__init__(data, params, n_rows)
        self.shards = shards

    def reduce_root(self):
        return list(map(sum, zip(*(shard.build_root() for shard in self.shards), strict=True)))

    def reduce_histograms(self, snapshot):
        return [sum(shard.build_histograms(snapshot)[0] for shard in self.shards)]

    def broadcast_splits(self, depth, snapshot):
        for shard in self.shards:
            shard.partition(depth, snapshot)


@pytest.mark.parametrize("seed", range(2, N_TABLES, 3))
def test_histograms_summed_over_shards_give_the_same_tree(seed):
    _, X, is_categorical, params, y, weights = random_case(seed)
    data, edges = bin_data("binned", X, is_categorical)
    expected, leaves = fit_tree(data, params, y, weights)

    workers, n_categories = ThreadPool(1), is_categorical * 10
    groups = np.array_split(np.arange(len(X)), min(3, len(X)))
    empty, *binned = (bin_by_edges(X[rows], edges, n_categories, workers) for rows in [[], *groups])
    shards = [
        ShardSource(own, params, y[rows], workers, len(X))
        for own, rows in zip(binned, groups, strict=True)
    ]
    source = LocalShards(empty, params, len(X), shards)
    load(source, y, weights, list(zip(shards, groups, strict=True)))
    assert_same_tree(source.grow(0), expected)
    np.testing.assert_array_equal(np.concatenate([shard.leaves() for shard in shards]), leaves)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_large_bins_are_refined_exactly(n_classes):
    random = np.random.default_rng(n_classes)
    X = random.normal(size=(60_000, 3)).astype(np.float32)
    y, weights = random.integers(n_classes, size=len(X)), random.random(len(X))
    weights /= weights.sum()
    data, _ = bin_data("sorted", X, np.zeros(3, bool))
    tree, leaves = fit_tree(data, TreeParams(n_classes, max_depth=2), y, weights)
    theirs = DecisionTreeClassifier(max_depth=2).fit(X, y, weights)
    np.testing.assert_allclose(tree.values[leaves], theirs.predict_proba(X), atol=1e-9)


def test_a_split_that_gains_nothing_is_taken():
    X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    y = np.array([0, 1, 1, 0])
    data, _ = bin_data("sorted", X, np.zeros(2, bool))
    for params, target in (
        (TreeParams(2, max_depth=2), y),
        (TreeParams(max_depth=2), y[:, None] * 1.0),
    ):
        tree, leaves = fit_tree(data, params, target, np.full(4, 0.25))
        np.testing.assert_array_equal(tree.values[leaves, -1], y)


def test_a_stump_that_builds_only_its_sampled_features_is_the_root_of_a_deeper_tree():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 8)), random.normal(size=(300, 1))
    data, _ = bin_data("sorted", X, np.zeros(8, bool))
    for seed in range(10):
        stump, deeper = (
            fit_tree(data, TreeParams(max_depth=depth, max_features=2), y, np.ones(300), seed=seed)[
                0
            ]
            for depth in (1, 2)
        )
        assert stump.nodes[0]["threshold"] == deeper.nodes[0]["threshold"] != 0


def test_random_choices_follow_the_seed_alone():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 6)), random.integers(2, size=300)
    data, _ = bin_data("sorted", X, np.zeros(6, bool))
    params, weights = TreeParams(2, max_features=1, random_thresholds=True), np.full(300, 1 / 300)
    roots = [fit_tree(data, params, y, weights, seed=seed % 40)[0].nodes[0] for seed in range(41)]
    assert roots[0]["threshold"] == roots[40]["threshold"]
    assert {root["feature"] for root in roots} == set(range(6))
    assert len({root["threshold"] for root in roots}) > 25


def test_random_strength_picks_at_random_among_the_nearly_best_splits():
    X = np.column_stack([np.arange(200.0), np.random.default_rng(0).random(200)])
    y, weights = (X[:, :1] >= 100).astype(float), np.full(200, 1 / 200)
    with ThreadPool(1) as workers:
        edges = find_edges(X, np.zeros(2, bool), 255, workers)
        data = bin_by_edges(X, edges, np.zeros(2, np.int64), workers)
    params = TreeParams(random_thresholds=True, random_strength=1.0)
    roots = [fit_tree(data, params, y, weights, seed=seed)[0].nodes[0] for seed in range(50)]
    thresholds = {float(root["threshold"]) for root in roots}
    assert all(root["feature"] == 0 for root in roots)
    # A cut with k < 100 rows on one side gains k / (200 - k) of the best, and a half at k = 67.
    assert len(thresholds) > 20
    assert 66 < min(thresholds) < 90
    assert 110 < max(thresholds) < 133
