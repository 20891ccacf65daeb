"""Random tables for the tree engine, and the ways to grow a tree on them."""

import numpy as np
from reference_trees import random_column, random_weights
from scipy import sparse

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
)
from adastack.engine.binning.sorting import bin_sparse


def load(source, y, weights, shards=None):
    """Choose the scales on `source`, and load the rows into it or into (shard, rows) pairs."""
    shards = shards or [(source, slice(None))]
    if source.params.n_classes:
        scale = source.choose_class_scale(1.0)
        for shard, rows in shards:
            shard.load_classes(weights[rows], scale)
        return
    negative_gradients = np.ascontiguousarray(y.T * weights)
    scales = source.choose_gradient_scales(gradient_totals(weights, negative_gradients))
    for shard, rows in shards:
        shard.load_gradients(weights[rows], negative_gradients[:, rows].copy(), scales)


def fit_tree(data, params, y, weights, n_threads=1, seed=0):
    """Two threads take the loop in Python, as a cluster does, and others the compiled one."""
    with ThreadPool(n_threads) as workers:
        source = MemorySource(data, params, y, workers)
        load(source, y, weights)
        tree = RowSource.grow(source, seed) if n_threads == 2 else source.grow(seed)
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


class LocalShards(DistributedSource):
    def __init__(self, data, params, n_rows, shards):
        super().__init__(data, params, n_rows)
        self.shards = shards

    def reduce_root(self):
        return list(map(sum, zip(*(shard.build_root() for shard in self.shards), strict=True)))

    def reduce_histograms(self, snapshot):
        return [sum(shard.build_histograms(snapshot)[0] for shard in self.shards)]

    def broadcast_splits(self, step, snapshot):
        for shard in self.shards:
            shard.partition(step, snapshot)


def fit_on_shards(X, is_categorical, edges, params, y, weights, n_levels=10):
    workers, n_categories = ThreadPool(1), is_categorical * n_levels
    groups = np.array_split(np.arange(len(X)), min(3, len(X)))
    empty, *binned = (bin_by_edges(X[rows], edges, n_categories, workers) for rows in [[], *groups])
    shards = [
        ShardSource(own, params, y[rows], workers, len(X))
        for own, rows in zip(binned, groups, strict=True)
    ]
    source = LocalShards(empty, params, len(X), shards)
    load(source, y, weights, list(zip(shards, groups, strict=True)))
    return source.grow(0), np.concatenate([shard.leaves() for shard in shards])
