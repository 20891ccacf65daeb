"""A slow, obvious reference for trees: it tries every split of every node."""

from itertools import combinations

import numpy as np


def random_column(random, n_rows):
    """Numbers of one of the kinds that trouble a tree learner."""
    normal = random.normal(size=n_rows)
    column = [
        lambda: normal,
        lambda: normal,
        lambda: normal.round(1),
        lambda: random.integers(0, 3, n_rows).astype(float),
        lambda: np.full(n_rows, 7.0),
        lambda: normal * (random.random(n_rows) < 0.3),
        lambda: 1.7e18 + 256.0 * random.integers(0, 1000, n_rows),
        lambda: normal * 1e300,
        lambda: normal * 1e-315,
        lambda: np.where(normal > 0, 0.0, -0.0) + (normal > 1),
    ][random.integers(10)]()
    return np.where(random.random(n_rows) < random.choice([0, 0, 0, 0.2, 0.2, 1]), np.nan, column)


def random_weights(random, n_rows):
    weights = [
        lambda: np.ones(n_rows),
        lambda: random.random(n_rows),
        lambda: random.integers(0, 4, n_rows).astype(float),
        lambda: 10.0 ** random.uniform(-9, 0, n_rows),
    ][random.integers(4)]()
    weights[random.integers(n_rows)] = 1.0
    return weights / weights.sum()


def gain(goes_left, targets, weights, l2=0.0):
    """The drop in weighted squared error. `goes_left` may have a row for each of many splits."""
    negative_gradients = targets * weights[:, None]
    explained = 0.0
    for side in (goes_left, ~goes_left):
        explained = explained + ((side @ negative_gradients) ** 2).sum(axis=-1) / (
            side @ weights + l2
        )
    return explained - (negative_gradients.sum(axis=0) ** 2).sum() / (weights.sum() + l2)


def every_split(column, is_categorical, edges=None):
    """A boolean matrix with a row for each way to split a column."""
    missing = np.isnan(column)
    values = np.unique(column[~missing])
    if is_categorical:
        subsets = (c for size in range(len(values) + 1) for c in combinations(values, size))
        sides = [np.isin(column, subset) for subset in subsets]
    else:
        sides = [column <= value for value in (values if edges is None else [*edges, np.inf])]
    sides = np.array(sides, bool).reshape(-1, len(column))
    return np.concatenate([sides, sides | missing]) if missing.any() else sides


def best_gain(X, targets, weights, is_categorical, min_leaf=1, l2=0.0, edges=None):
    """The largest gain of any allowed split, or None if there is none."""
    gains = []
    for feature, column in enumerate(X.T):
        sides = every_split(column, is_categorical[feature], edges and edges[feature])
        sizes = sides.sum(axis=1)
        gains.extend(
            gain(sides[np.minimum(sizes, len(X) - sizes) >= min_leaf], targets, weights, l2)
        )
    return max(gains, default=None)


def goes_left(node, column, is_categorical):
    missing = np.isnan(column)
    if is_categorical:
        members = np.unpackbits(node["categories"], bitorder="little")
        return np.where(
            missing, node["missing_left"], members[np.nan_to_num(column).astype(int)] > 0
        )
    return np.where(missing, node["missing_left"], column <= node["threshold"])


def apply_tree(tree, X, is_categorical):
    """Each row's leaf, by the tree's thresholds."""
    leaves = np.zeros(len(X), int)
    for index, node in enumerate(tree.nodes):
        if (feature := node["feature"]) >= 0:
            rows = leaves == index
            leaves[rows] = node["left"] + ~goes_left(
                node, X[rows, feature], is_categorical[feature]
            )
    return leaves


def check_tree(tree, leaves, X, targets, weights, params, is_categorical, edges=None):
    """Assert that every node of an engine tree is right, and that `leaves` follows its splits."""
    # Fisher's ordering finds the best subset of categories for one output with no constraint.
    is_simple = params.min_samples_leaf == 1 and not params.l2
    is_exhaustive = not is_categorical.any() or (
        is_simple and max(params.n_classes - 1, params.n_values) == 1
    )
    rows_of = {0: np.arange(len(X))}
    for index, node in enumerate(tree.nodes):
        rows = rows_of[index]
        active = rows[weights[rows] > 0]
        own, own_weights = targets[active], weights[active]
        assert node["n_samples"] == len(active) >= (params.min_samples_leaf if index else 1)
        np.testing.assert_allclose(node["weight"], own_weights.sum(), rtol=1e-9, atol=1e-15)
        tolerance = 1e-9 * (own_weights @ own**2).sum() + 1e-14
        mean = own_weights @ own / (own_weights.sum() + params.l2)
        np.testing.assert_allclose(tree.values[index], mean, atol=1e-9 + 1e-15 / own_weights.sum())
        best = None
        if node["depth"] < params.max_depth and len(active) >= params.min_samples_split:
            limits = params.min_samples_leaf, params.l2, edges
            best = best_gain(X[active], own, own_weights, is_categorical, *limits)
        if node["feature"] < 0:
            assert best is None or best <= tolerance or not is_exhaustive
            assert (leaves[rows] == index).all()
            continue
        left = goes_left(node, X[rows, node["feature"]], is_categorical[node["feature"]])
        rows_of[node["left"]], rows_of[node["left"] + 1] = rows[left], rows[~left]
        achieved = gain(left[weights[rows] > 0], own, own_weights, params.l2)
        assert best - tolerance <= achieved or not is_exhaustive
        assert achieved <= best + tolerance
