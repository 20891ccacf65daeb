"""Exact path-dependent Shapley values of a sum of trees, in one pass over each tree.

Take a leaf with value `v`. For each feature on its path, let `z` be the share of the training
weight that passes that feature's splits, and `o` be 1 if the row passes them and else 0. The leaf
gives feature `i`

    v * (o_i - z_i) * integral from 0 to 1 of the product over j != i of (z_j * (1 - t) + o_j * t)

The integrand is a polynomial, so Gauss-Legendre quadrature on half as many points as there are
features is exact. The products at those points are built up on the way down a tree, and summed on
the way back, which credits all the leaves under a branch at once. Inner loops run over rows.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import roots_sh_legendre

from adastack._jit.decorators import inlined, kernel
from adastack._jit.thread_pool import ThreadPool
from adastack.model.ensemble import LEAF, Ensemble, Matrix
from adastack.model.predict import Forest, goes_right

_BLOCK = 256  # rows: a path's work space stays in the cache, and Ctrl-C never waits long
_WORK_A_THREAD = 500_000  # rows times nodes


class _Trees(NamedTuple):
    forest: Forest  # its features are counted among those in use
    player: NDArray[np.int64]  # who is credited for each of those
    share: NDArray[np.float64]  # of its parent's weight, for each node
    n_points: NDArray[np.int64]  # for each tree
    points: NDArray[np.float64]  # row n holds the rule with n points
    point_weights: NDArray[np.float64]


class _Path(NamedTuple):
    """The branches from the root to a node, by level. Level 0 stands for no split yet."""

    node: NDArray[np.int64]
    player: NDArray[np.int64]
    earlier: NDArray[np.int64]  # the last level above that has the same player, or 0
    share: NDArray[np.float64]  # z
    passes: NDArray[np.bool_]  # o: (levels, rows)
    products: NDArray[np.float64]  # (levels, points, rows)
    sums: NDArray[np.float64]  # of value times product, over the leaves below


class _Layout(NamedTuple):
    trees: _Trees
    used: NDArray[np.int32]
    n_levels: int
    expected: NDArray[np.float64]


# Kept while the ensemble lives, since laying it out takes longer than explaining a few rows.
_LAYOUTS: WeakKeyDictionary[Ensemble, _Layout] = WeakKeyDictionary()


def shapley_values(
    ensemble: Ensemble, X: Matrix, players: NDArray[np.intp] | None = None, n_threads: int = 1
) -> NDArray[np.float64]:
    """Return an array of shape (rows, players + 1, outputs), with the expected scores last.

    Features that have the same entry in `players` count as one: they are known or unknown together.
    """
    players = np.arange(ensemble.n_features) if players is None else players
    values = np.zeros((X.shape[0], players.max() + 2, ensemble.n_outputs))
    if ensemble not in _LAYOUTS:
        _LAYOUTS[ensemble] = _lay_out(ensemble)
    trees, used, n_levels, values[:, -1] = _LAYOUTS[ensemble]
    if not len(used):
        return values
    credited, player = np.unique(players[used], return_inverse=True)
    trees = trees._replace(player=player.astype(np.int64))
    X = X.tocsr() if sparse.issparse(X) else X

    def fill(rows: slice, path: _Path) -> None:
        block = X[rows][:, used]
        columns = np.array((block.toarray() if sparse.issparse(X) else block).T, float, order="C")
        credits = np.zeros((len(credited), ensemble.n_outputs, columns.shape[1]))
        _credit_block(trees, columns, path, credits)
        values[rows, credited] = credits.transpose(2, 0, 1)

    grain = max(_BLOCK, _WORK_A_THREAD // len(trees.share))
    n_parts = max(1, min(n_threads, len(values) // grain))
    is_abandoned = False

    def fill_part(part: int) -> None:
        path = _new_path(n_levels, trees.points.shape[1])
        for first in range(part * _BLOCK, len(values), n_parts * _BLOCK):
            if not is_abandoned:
                fill(slice(first, first + _BLOCK), path)

    with ThreadPool(n_parts) as workers:
        try:
            workers.run(fill_part, n_parts)
        finally:
            is_abandoned = True  # after Ctrl-C, the other threads must not finish their parts
    return values


def _measure_nodes(ensemble: Ensemble) -> tuple[NDArray[np.float64], ...]:
    """Each node's share of its parent's weight, its share of its root's, and its depth."""
    n_nodes = len(ensemble.feature)
    share, reach, depth = np.ones(n_nodes), np.ones(n_nodes), np.zeros(n_nodes)
    level = ensemble.tree_start[:-1]
    while len(parents := level[ensemble.feature[level] != LEAF]):
        left = ensemble.tree_start[ensemble.node_tree[parents]] + ensemble.left[parents]
        children = np.stack([left, left + 1])
        covers = np.maximum(ensemble.cover[children], np.finfo(np.float64).tiny)
        share[children] = covers / covers.sum(axis=0)
        reach[children] = reach[parents] * share[children]
        depth[children] = depth[parents] + 1
        level = children.ravel()
    return share, reach, depth


def _expected_scores(ensemble: Ensemble, reach: NDArray[np.float64]) -> NDArray[np.float64]:
    leaf_values = ensemble.value * np.where(ensemble.feature == LEAF, reach, 0.0)[:, None]
    by_tree = np.add.reduceat(leaf_values, ensemble.tree_start[:-1]) * ensemble.tree_weight[:, None]
    outputs = ensemble.tree_output[:, None] + np.arange(by_tree.shape[1])
    return np.bincount(outputs.ravel(), by_tree.ravel(), ensemble.n_outputs).astype(np.float64)


def _lay_out(ensemble: Ensemble) -> _Layout:
    share, reach, depth = _measure_nodes(ensemble)
    used = np.unique(ensemble.feature[ensemble.feature != LEAF])
    forest = Forest.of(ensemble)
    splits = ensemble.feature != LEAF
    forest.nodes["feature"][splits] = used.searchsorted(ensemble.feature[splits])
    most_features = np.minimum(np.maximum.reduceat(depth, forest.roots), len(used))
    n_points = (most_features.astype(np.int64) + 1) // 2
    most_points = n_points.max(initial=0)
    points, weights = np.zeros((2, most_points + 1, most_points))
    for n in np.unique(n_points[n_points > 0]):
        points[n, :n], weights[n, :n] = roots_sh_legendre(n)
    trees = _Trees(forest, np.arange(len(used)), share, n_points, points, weights)
    expected = ensemble.baseline + _expected_scores(ensemble, reach)
    return _Layout(trees, used, int(depth.max(initial=0)) + 1, expected)


def _new_path(n_levels: int, n_points: int) -> _Path:
    node, player, earlier = np.zeros((3, n_levels), np.int64)
    products, sums = np.ones((2, n_levels, n_points, _BLOCK))
    passes = np.ones((n_levels, _BLOCK), np.bool_)
    return _Path(node, player, earlier, np.ones(n_levels), passes, products, sums)


@kernel
def _credit_block(
    trees: _Trees, columns: NDArray[np.float64], path: _Path, credits: NDArray[np.float64]
) -> None:
    """Add to `credits[player, output, row]`, visiting each tree depth first."""
    forest, nodes = trees.forest, trees.forest.nodes
    for tree in range(len(forest.roots)):
        n_points = trees.n_points[tree]
        for lane in range(forest.values.shape[1] if n_points else 0):
            level, is_new = 0, True
            path.node[0] = forest.roots[tree]
            while is_new or level:
                node = path.node[level]
                if is_new and nodes[node].feature != LEAF:
                    level += 1
                    path.node[level] = nodes[node].left
                else:
                    output = credits[path.player[level], forest.tree_output[tree] + lane]
                    _ascend(trees, n_points, lane, path, level, output)
                    is_new = node == nodes[path.node[level - 1]].left
                    if not is_new:
                        level -= 1
                        continue
                    path.node[level] = node + 1
                _descend(trees, n_points, columns, path, level)


@inlined
def _descend(
    trees: _Trees, n_points: int, columns: NDArray[np.float64], path: _Path, level: int
) -> None:
    """Take the branch to `path.node[level]`. Its feature's factor replaces any earlier one."""
    node, split = path.node[level], trees.forest.nodes[path.node[level - 1]]
    player, earlier = trees.player[split.feature], level - 1
    while earlier and path.player[earlier] != player:
        earlier -= 1
    path.player[level], path.earlier[level] = player, earlier
    branch_share, old_share = trees.share[node], path.share[earlier]
    share = path.share[level] = old_share * branch_share

    column, passes, passed = columns[split.feature], path.passes[level], path.passes[earlier]
    if node == split.left:
        for row in range(len(column)):
            passes[row] = passed[row] > goes_right(split, column[row], trees.forest.category_sets)
    else:  # `passes` still holds the left branch's
        for row in range(len(column)):
            passes[row] ^= passed[row]

    for point in range(n_points):
        t = trees.points[n_points, point]
        old = _factor(old_share, t)
        if_passes, if_fails_here = _factor(share, t) / old, share * (1 - t) / old
        above, products = path.products[level - 1, point], path.products[level, point]
        for row in range(len(column)):
            if_fails = if_fails_here if passed[row] else branch_share
            products[row] = above[row] * (if_passes if passes[row] else if_fails)


@inlined
def _ascend(
    trees: _Trees, n_points: int, lane: int, path: _Path, level: int, credits: NDArray[np.float64]
) -> None:
    """Credit the branch's feature for the leaves below it, less what an earlier branch will."""
    nodes, node, earlier = trees.forest.nodes, path.node[level], path.earlier[level]
    is_leaf, is_left = nodes[node].feature == LEAF, node == nodes[path.node[level - 1]].left
    value = trees.forest.values[node, lane] if is_leaf else 1.0
    share, old_share = path.share[level], path.share[earlier]
    passes, passed = path.passes[level], path.passes[earlier]
    for point in range(n_points):
        t, weight = trees.points[n_points, point], trees.point_weights[n_points, point]
        old = (1 - old_share) / _factor(old_share, t)
        if_passes = weight * ((1 - share) / _factor(share, t) - old)
        if_fails_here = weight * (-1 / (1 - t) - old)
        below = path.products[level, point] if is_leaf else path.sums[level, point]
        above = path.sums[level - 1, point]
        for row in range(len(credits)):
            total = value * below[row]
            if_fails = if_fails_here if passed[row] else 0.0
            credits[row] += total * (if_passes if passes[row] else if_fails)
            above[row] = total if is_left else above[row] + total


@inlined
def _factor(share: float, t: float) -> float:
    """A feature's factor in the product, for a row that passes its splits."""
    return share * (1 - t) + t
