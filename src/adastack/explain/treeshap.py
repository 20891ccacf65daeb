"""Path-dependent TreeSHAP: exact Shapley values of a sum of trees, in one pass over each tree.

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
_WORK_PER_THREAD = 500_000  # rows times nodes


class _ShapTrees(NamedTuple):
    forest: Forest  # its features are counted among those in use
    player: NDArray[np.int64]  # the Shapley player that each of those features belongs to
    share: NDArray[np.float64]  # of its parent's weight, for each node
    n_points: NDArray[np.int64]  # of the quadrature, for each tree
    points: NDArray[np.float64]  # row n holds the quadrature rule with n points
    point_weights: NDArray[np.float64]


class _Path(NamedTuple):
    """The branches from the root to a node, indexed by depth. Depth 0 stands for no split yet."""

    node: NDArray[np.int64]
    player: NDArray[np.int64]
    earlier: NDArray[np.int64]  # the last depth above that has the same player, or 0
    share: NDArray[np.float64]  # z
    passes: NDArray[np.bool_]  # o: (path length, rows)
    products: NDArray[np.float64]  # (path length, points, rows)
    sums: NDArray[np.float64]  # of value times product, over the leaves below


class _ShapLayout(NamedTuple):
    trees: _ShapTrees
    used: NDArray[np.int32]
    path_length: int
    expected: NDArray[np.float64]


# Kept while the ensemble lives, since laying it out takes longer than explaining a few rows.
_LAYOUTS: WeakKeyDictionary[Ensemble, _ShapLayout] = WeakKeyDictionary()


def shapley_values(
    ensemble: Ensemble,
    X: Matrix,
    players: NDArray[np.intp] | None = None,
    n_threads: int = 1,
    output: int | None = None,
) -> NDArray[np.float64]:
    """Return an array of shape (rows, players + 1, outputs), with the expected values last.

    Features that have the same entry in `players` count as one: they are known or unknown together.
    Given an `output`, only that one is computed.
    """
    players = np.arange(ensemble.n_features) if players is None else players
    trees, used, path_length, expected = _layout_of(ensemble)
    if output is not None:
        expected = expected[[output]]
    values = np.zeros((X.shape[0], players.max() + 2, len(expected)))
    values[:, -1] = expected
    if not len(used):
        return values
    used_players, player = np.unique(players[used], return_inverse=True)
    trees = trees._replace(player=player.astype(np.int64))
    X = X.tocsr() if sparse.issparse(X) else X

    def fill(rows: slice, path: _Path) -> None:
        block = X[rows][:, used]
        columns = np.array((block.toarray() if sparse.issparse(X) else block).T, float, order="C")
        phi = np.zeros((len(used_players), len(expected), columns.shape[1]))
        _explain_block(trees, columns, path, int(output or 0), phi)
        values[rows, used_players] = phi.transpose(2, 0, 1)

    grain = max(_BLOCK, _WORK_PER_THREAD // len(trees.share))
    n_parts = max(1, min(n_threads, len(values) // grain))
    is_abandoned = False

    def fill_part(part: int) -> None:
        path = _new_path(path_length, trees.points.shape[1])
        for first in range(part * _BLOCK, len(values), n_parts * _BLOCK):
            if not is_abandoned:
                fill(slice(first, first + _BLOCK), path)

    with ThreadPool(n_parts) as workers:
        try:
            workers.run(fill_part, n_parts)
        finally:
            is_abandoned = True  # after Ctrl-C, the other threads must not finish their parts
    return values


def used_features(ensemble: Ensemble) -> NDArray[np.int32]:
    """Return the features that some tree splits on, ascending. All others have no effect."""
    return _layout_of(ensemble).used


def _layout_of(ensemble: Ensemble) -> _ShapLayout:
    if ensemble not in _LAYOUTS:
        _LAYOUTS[ensemble] = _lay_out(ensemble)
    return _LAYOUTS[ensemble]


def _measure_nodes(ensemble: Ensemble) -> tuple[NDArray[np.float64], ...]:
    """Each node's share of its parent's weight, its share of its root's, and its depth."""
    n_nodes = len(ensemble.feature)
    share, root_share, node_depth = np.ones(n_nodes), np.ones(n_nodes), np.zeros(n_nodes)
    layer = ensemble.tree_start[:-1]
    while len(parents := layer[ensemble.feature[layer] != LEAF]):
        left = ensemble.tree_start[ensemble.node_tree[parents]] + ensemble.left[parents]
        children = np.stack([left, left + 1])
        covers = np.maximum(ensemble.cover[children], np.finfo(np.float64).tiny)
        share[children] = covers / covers.sum(axis=0)
        root_share[children] = root_share[parents] * share[children]
        node_depth[children] = node_depth[parents] + 1
        layer = children.ravel()
    return share, root_share, node_depth


def _expected_values(ensemble: Ensemble, root_share: NDArray[np.float64]) -> NDArray[np.float64]:
    leaf_values = ensemble.value * np.where(ensemble.feature == LEAF, root_share, 0.0)[:, None]
    by_tree = np.add.reduceat(leaf_values, ensemble.tree_start[:-1]) * ensemble.tree_weight[:, None]
    outputs = ensemble.tree_output[:, None] + np.arange(by_tree.shape[1])
    return np.bincount(outputs.ravel(), by_tree.ravel(), ensemble.n_outputs).astype(np.float64)


def _lay_out(ensemble: Ensemble) -> _ShapLayout:
    share, root_share, node_depth = _measure_nodes(ensemble)
    used = np.unique(ensemble.feature[ensemble.feature != LEAF])
    forest = Forest.of(ensemble)
    splits = ensemble.feature != LEAF
    forest.nodes["feature"][splits] = used.searchsorted(ensemble.feature[splits])
    most_features = np.minimum(np.maximum.reduceat(node_depth, forest.roots), len(used))
    n_points = (most_features.astype(np.int64) + 1) // 2
    most_points = n_points.max(initial=0)
    points, weights = np.zeros((2, most_points + 1, most_points))
    for n in np.unique(n_points[n_points > 0]):
        points[n, :n], weights[n, :n] = roots_sh_legendre(n)
    trees = _ShapTrees(forest, np.arange(len(used)), share, n_points, points, weights)
    expected = ensemble.baseline + _expected_values(ensemble, root_share)
    return _ShapLayout(trees, used, int(node_depth.max(initial=0)) + 1, expected)


def _new_path(path_length: int, n_points: int) -> _Path:
    node, player, earlier = np.zeros((3, path_length), np.int64)
    products, sums = np.ones((2, path_length, n_points, _BLOCK))
    passes = np.ones((path_length, _BLOCK), np.bool_)
    return _Path(node, player, earlier, np.ones(path_length), passes, products, sums)


@kernel
def _explain_block(
    trees: _ShapTrees,
    columns: NDArray[np.float64],
    path: _Path,
    first_output: int,
    phi: NDArray[np.float64],
) -> None:
    """Add a block of rows' Shapley values to `phi`, visiting each tree depth first.

    Parameters
    ----------
    trees : the ensemble's layout.
    columns : shape (features in use, rows), with at most `_BLOCK` rows.
    path : work space, from `_new_path`.
    first_output : the first of the consecutive outputs that `phi` has room for.
    phi : shape (players in use, outputs, rows). Updated in place.
    """
    forest, nodes = trees.forest, trees.forest.nodes
    for tree in range(len(forest.roots)):
        n_points = trees.n_points[tree]
        for offset in range(forest.values.shape[1] if n_points else 0):
            output = forest.tree_output[tree] + offset - first_output
            if not 0 <= output < phi.shape[1]:
                continue
            depth, is_new = 0, True
            path.node[0] = forest.roots[tree]
            while is_new or depth:
                node = path.node[depth]
                if is_new and nodes[node].feature != LEAF:
                    depth += 1
                    path.node[depth] = nodes[node].left
                else:
                    _ascend(trees, n_points, offset, path, depth, phi[path.player[depth], output])
                    is_new = node == nodes[path.node[depth - 1]].left
                    if not is_new:
                        depth -= 1
                        continue
                    path.node[depth] = node + 1
                _descend(trees, n_points, columns, path, depth)


@inlined
def _descend(
    trees: _ShapTrees, n_points: int, columns: NDArray[np.float64], path: _Path, depth: int
) -> None:
    """Extend the path by the branch to `path.node[depth]`, and update the products.

    If its player split earlier on the path, the new factor replaces that one. `n_points` is the
    size of the tree's quadrature rule; the other arguments are those of `_explain_block`.
    """
    node, split = path.node[depth], trees.forest.nodes[path.node[depth - 1]]
    player, earlier = trees.player[split.feature], depth - 1
    while earlier and path.player[earlier] != player:
        earlier -= 1
    path.player[depth], path.earlier[depth] = player, earlier
    branch_share, old_share = trees.share[node], path.share[earlier]
    share = path.share[depth] = old_share * branch_share

    column, passes, passed = columns[split.feature], path.passes[depth], path.passes[earlier]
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
        above, products = path.products[depth - 1, point], path.products[depth, point]
        for row in range(len(column)):
            if_fails = if_fails_here if passed[row] else branch_share
            products[row] = above[row] * (if_passes if passes[row] else if_fails)


@inlined
def _ascend(
    trees: _ShapTrees, n_points: int, offset: int, path: _Path, depth: int, phi: NDArray[np.float64]
) -> None:
    """Leave the branch at `depth`, and credit its player for the leaves below it.

    What an earlier branch of the same player will credit is subtracted. `offset` is the column of
    the leaf values, and `phi`, of shape (rows,), is that of the branch's player and of that output.
    """
    nodes, node, earlier = trees.forest.nodes, path.node[depth], path.earlier[depth]
    is_leaf, is_left = nodes[node].feature == LEAF, node == nodes[path.node[depth - 1]].left
    value = trees.forest.values[node, offset] if is_leaf else 1.0
    share, old_share = path.share[depth], path.share[earlier]
    passes, passed = path.passes[depth], path.passes[earlier]
    for point in range(n_points):
        t, weight = trees.points[n_points, point], trees.point_weights[n_points, point]
        old = (1 - old_share) / _factor(old_share, t)
        if_passes = weight * ((1 - share) / _factor(share, t) - old)
        if_fails_here = weight * (-1 / (1 - t) - old)
        below = path.products[depth, point] if is_leaf else path.sums[depth, point]
        above = path.sums[depth - 1, point]
        for row in range(len(phi)):
            total = value * below[row]
            if_fails = if_fails_here if passed[row] else 0.0
            phi[row] += total * (if_passes if passes[row] else if_fails)
            above[row] = total if is_left else above[row] + total


@inlined
def _factor(share: float, t: float) -> float:
    """A feature's factor in the product, for a row that passes its splits."""
    return share * (1 - t) + t
