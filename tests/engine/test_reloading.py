"""A source keeps some work from one tree to the next, which must never show."""

import numpy as np

from adastack._jit.thread_pool import ThreadPool
from adastack.engine import MemorySource, TreeParams, bin_matrix, gradient_totals


def grow(source, weights, y):
    negative_gradients = (weights * y)[None, :]
    scales = source.choose_gradient_scales(gradient_totals(weights, negative_gradients))
    source.load_gradients(weights, negative_gradients, scales)
    tree = source.grow(seed=0)
    return tree.values[source.leaves()]


def test_a_tree_does_not_depend_on_which_rows_were_active_before():
    random, params = np.random.default_rng(0), TreeParams(max_depth=3)
    X, workers = random.normal(size=(300, 4)), ThreadPool(1)
    data = bin_matrix(X, np.zeros(4, int), None, workers)
    reused = MemorySource(data, params, None, workers)
    for n_active in (300, 300, 200, 200, 300, 299, 300):
        weights, y = (random.permutation(300) < n_active).astype(float), random.normal(size=300)
        fresh = MemorySource(data, params, None, workers)
        assert np.array_equal(grow(reused, weights, y), grow(fresh, weights, y))
