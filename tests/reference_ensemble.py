"""A slow, obvious reader of an `Ensemble`, and ensembles and rows to test with."""

from dataclasses import replace

import numpy as np

from adastack.model.ensemble import LEAF, NUMERIC, Ensemble


def goes_left(ensemble, node, x):
    x = float(x)
    if ensemble.category_set[node] == NUMERIC:
        return ensemble.missing_left[node] if np.isnan(x) else x <= ensemble.threshold[node]
    if not 0 <= x < 255:
        return ensemble.missing_left[node]
    byte, bit = divmod(int(x), 8)
    return bool(ensemble.category_sets[ensemble.category_set[node], byte] >> bit & 1)


def leaf(ensemble, tree, row):
    root = node = ensemble.tree_start[tree]
    while ensemble.feature[node] != LEAF:
        step = 0 if goes_left(ensemble, node, row[ensemble.feature[node]]) else 1
        node = root + ensemble.left[node] + step
    return node - root


def apply(ensemble, X):
    leaves = [[leaf(ensemble, tree, row) for tree in range(ensemble.n_trees)] for row in X]
    return np.array(leaves, dtype=int).reshape(len(X), ensemble.n_trees)


def median(values, weights):
    return min(value for value in values if weights[values <= value].sum() >= weights.sum() / 2)


def predict(ensemble, X):
    raw = np.tile(ensemble.baseline, (len(X), 1))
    for row, leaves in zip(raw, apply(ensemble, X), strict=True):
        values = ensemble.value[ensemble.tree_start[:-1] + leaves]
        if ensemble.combine == "median":
            row[0] = median(values[:, 0], ensemble.tree_weight)
            continue
        for tree, value in enumerate(values):
            first = ensemble.tree_output[tree]
            row[first : first + len(value)] += ensemble.tree_weight[tree] * value
    return raw


def random_ensemble(
    seed=0,
    *,
    n_trees=10,
    depth=3,
    n_features=5,
    n_categorical=0,
    n_outputs=1,
    tree_per_output=False,
    combine="sum",
    split_chance=0.85,
    quantized=False,
):
    """Lopsided trees with consistent covers. The first `n_categorical` columns hold categories."""
    rng = np.random.default_rng(seed)
    left, cover, tree_start = [], [], [0]
    for _ in range(n_trees):
        nodes = [(0, 1.0)]
        for node_depth, share in nodes:  # grows while it is read
            splits = node_depth < depth and rng.random() < split_chance
            left.append(len(nodes) if splits else LEAF)
            cover.append(share)
            if splits:
                part = rng.uniform(0.1, 0.9)
                nodes += [(node_depth + 1, share * part), (node_depth + 1, share * (1 - part))]
        tree_start.append(len(left))
    left, cover, n_nodes = np.array(left, np.int32), np.array(cover), len(left)
    feature = np.where(left == LEAF, LEAF, rng.integers(n_features, size=n_nodes))
    is_categorical = (feature != LEAF) & (feature < n_categorical)
    # Round numbers recur and are exact in float32; the others fall between two float32 values.
    threshold = rng.normal(size=n_nodes)
    threshold = np.where(rng.random(n_nodes) < 0.3, np.round(threshold * 2) / 2, threshold)
    threshold[rng.random(n_nodes) < 0.03] = np.inf
    value = rng.normal(size=(n_nodes, 1 if tree_per_output else n_outputs))
    value = np.round(value * 128) / 128 if quantized else value
    trees_a_round = n_outputs if tree_per_output else 1
    return Ensemble(
        n_features=n_features,
        combine=combine,
        baseline=rng.normal(size=n_outputs) * (combine == "sum"),
        tree_start=np.array(tree_start, np.int64),
        tree_round=np.arange(n_trees, dtype=np.int32) // trees_a_round,
        tree_output=np.arange(n_trees, dtype=np.int32) % trees_a_round,
        tree_weight=rng.choice([0.3, 0.7], n_trees) if quantized else rng.uniform(0.1, 2, n_trees),
        feature=feature.astype(np.int32),
        left=left,
        threshold=threshold,
        midpoint=threshold.copy(),
        missing_left=(rng.random(n_nodes) < 0.5) & np.isfinite(threshold),
        category_set=np.where(is_categorical, np.cumsum(is_categorical) - 1, NUMERIC).astype(
            np.int32
        ),
        category_sets=rng.integers(256, size=(is_categorical.sum(), 32), dtype=np.uint8),
        value=value,
        fitted=value[:, :1].copy(),
        cover=cover,
        n_samples=np.ceil(cover * 1000).astype(np.int64),
        impurity=cover.copy(),
    )


def random_rows(ensemble, n_rows, seed=0, *, missing=0.1, dtype=np.float64):
    """Rows for an ensemble, many of them on a threshold or right beside one."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, ensemble.n_features)).astype(dtype)
    for feature, column in enumerate(X.T):
        nodes = ensemble.feature == feature
        edges = ensemble.threshold[nodes & np.isfinite(ensemble.threshold)].astype(dtype)
        if (ensemble.category_set[nodes] != NUMERIC).any():
            column[:] = rng.integers(255, size=n_rows)
        elif len(edges):
            near = [edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)]
            chosen = rng.random(n_rows) < 0.4
            column[chosen] = rng.choice(np.concatenate(near), chosen.sum())
    X[rng.random(X.shape) < missing] = np.nan
    return X


def from_sklearn(estimators, weights, combine="sum"):
    """The ensemble of fitted scikit-learn trees, whose leaves add what the tree alone predicts."""
    trees = zip(estimators, weights, strict=True)
    return Ensemble.concatenate([_one_tree(tree.tree_, weight, combine) for tree, weight in trees])


def _one_tree(tree, weight, combine):
    order, left = [0], []
    for node in order:  # grows while it is read
        splits = tree.children_left[node] >= 0
        left.append(len(order) if splits else LEAF)
        if splits:
            order += [tree.children_left[node], tree.children_right[node]]
    return Ensemble(
        n_features=tree.n_features,
        combine=combine,
        baseline=np.zeros(tree.value.shape[2]),
        tree_start=np.array([0, len(order)], np.int64),
        tree_round=np.zeros(1, np.int32),
        tree_output=np.zeros(1, np.int32),
        tree_weight=np.array([weight], float),
        feature=np.maximum(tree.feature[order], LEAF).astype(np.int32),
        left=np.array(left, np.int32),
        threshold=tree.threshold[order],
        midpoint=tree.threshold[order],
        missing_left=tree.missing_go_to_left[order].astype(bool),
        category_set=np.full(len(order), NUMERIC, np.int32),
        category_sets=np.zeros((0, 32), np.uint8),
        value=tree.value[order, 0],
        fitted=tree.value[order, 0],
        cover=tree.weighted_n_node_samples[order] / tree.weighted_n_node_samples[0],
        n_samples=tree.n_node_samples[order].astype(np.int64),
        impurity=tree.impurity[order],
    )


def search_tree(n_leaves, n_outputs=1, shape="random"):
    """A tree on one feature, in which `x` from 0 to `n_leaves - 1` has a leaf of its own.

    Its `shape` is "random", "balanced" or "lopsided".
    """
    rng = np.random.default_rng(n_leaves)
    spans, left, threshold = [(0, n_leaves)], [], []
    for low, high in spans:  # grows while it is read
        is_split = high - low > 1
        middle = (low + high) // 2 if shape == "balanced" else low + 1
        middle = rng.integers(low + 1, high) if is_split and shape == "random" else middle
        left.append(len(spans) if is_split else LEAF)
        threshold.append(middle - 0.5)
        spans += [(low, middle), (middle, high)] * int(is_split)
    lone_leaf = random_ensemble(n_trees=1, depth=0, n_features=1, n_outputs=n_outputs)
    statistics = "midpoint", "missing_left", "fitted", "cover", "n_samples", "impurity"
    return replace(
        lone_leaf,
        tree_start=np.array([0, len(left)]),
        feature=np.minimum(left, 0).astype(np.int32),
        left=np.array(left, np.int32),
        threshold=np.array(threshold),
        category_set=np.full(len(left), NUMERIC, np.int32),
        value=rng.normal(size=(len(left), n_outputs)),
        **{name: getattr(lone_leaf, name).repeat(len(left), axis=0) for name in statistics},
    )
