"""Makes an ensemble smaller, at a bounded cost: it quantizes leaf values, and prunes what is equal.

Each tree's values are rounded to a grid after one random offset (dithering). The errors of the
trees are then independent and have mean zero, so many small values still add up to what they did,
where plain rounding would lose them all. One offset for the whole tree keeps the order of its
leaves, and so any monotonic constraint. Splits whose sides round to the same value are pruned.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack.model.ensemble import LEAF, NUMERIC, Ensemble

_STATISTIC_BITS = 6  # significant bits of a leaf's cover and a split's impurity decrease
_FINEST_STEP = 2.0**-40  # as a share of the largest value; a finer grid would save nothing


def compress(trees: Ensemble, tolerance: float, seed: int) -> Ensemble:
    """Return trees whose raw predictions differ by at most `tolerance`, in root mean square.

    Every tree must have a weight above zero.
    """
    if not trees.n_trees:
        return trees
    # A dithered value's error has a variance of at most a quarter of the step squared.
    steps = 2 * tolerance / trees.n_trees**0.5 / trees.tree_weight
    steps = np.maximum(steps, _FINEST_STEP * (np.abs(trees.value).max() or 1.0))
    steps = np.exp2(np.floor(np.log2(steps)))[trees.node_tree, np.newaxis]  # so values end in zeros
    offsets = np.random.default_rng(seed).random((trees.n_trees, trees.value.shape[1]))
    value = np.floor(trees.value / steps + offsets[trees.node_tree]) * steps
    cover, weighted_impurity = _few_bits(trees.cover), np.zeros(len(value))
    is_split = trees.feature != LEAF
    weighted_impurity[is_split] = _few_bits(trees.impurity_decrease())
    left = trees.tree_start[trees.node_tree] + trees.left
    is_kept = np.ones(len(value), bool)
    _prune_equal_leaves(left, is_split, is_kept, value, cover, weighted_impurity)
    impurity = np.divide(weighted_impurity, cover, out=np.zeros_like(cover), where=cover > 0)
    value[is_split] = 0
    rounded = replace(trees, value=value, fitted=value, cover=cover, impurity=impurity)
    return _without_constant_trees(_pruned(rounded, left, is_split, is_kept))


def _few_bits(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    fractions, exponents = np.frexp(numbers)
    return np.ldexp(np.round(fractions * 2**_STATISTIC_BITS), exponents - _STATISTIC_BITS)


@kernel
def _prune_equal_leaves(
    left: NDArray[np.int64],
    is_split: NDArray[np.bool_],
    is_kept: NDArray[np.bool_],
    value: NDArray[np.float64],
    cover: NDArray[np.float64],
    weighted_impurity: NDArray[np.float64],
) -> None:
    """From the leaves up, merge sibling leaves of equal value, and total each split's statistics.

    left : (nodes,), each split's left child, counted over all trees. The right one follows it.
    is_split, is_kept : (nodes,). A merge makes the parent no split, and drops its leaves.
    value : (nodes, outputs). A new leaf gets its children's.
    cover : (nodes,). A split gets the sum of its children's.
    weighted_impurity : (nodes,), each split's impurity decrease; overwritten with its subtree's.
    """
    for node in range(left.size - 1, -1, -1):
        if not is_split[node]:
            continue
        first, second = left[node], left[node] + 1
        cover[node] = cover[first] + cover[second]
        weighted_impurity[node] += weighted_impurity[first] + weighted_impurity[second]
        are_equal_leaves = not (is_split[first] or is_split[second])
        for output in range(value.shape[1]):
            are_equal_leaves &= value[first, output] == value[second, output]
            value[node, output] = value[first, output]
        if are_equal_leaves:
            is_split[node] = is_kept[first] = is_kept[second] = False
            weighted_impurity[node] = 0.0


def _pruned(
    trees: Ensemble,
    left: NDArray[np.int64],
    is_split: NDArray[np.bool_],
    is_kept: NDArray[np.bool_],
) -> Ensemble:
    """The nodes that are kept, still breadth first. Those that no longer split become leaves."""
    places = np.append(0, np.cumsum(is_kept))
    tree_start = places[trees.tree_start]
    of_splits = {
        "feature": (trees.feature, LEAF),
        "left": ((places[left] - tree_start[trees.node_tree]).astype(np.int32), LEAF),
        "threshold": (trees.threshold, 0.0),
        "midpoint": (trees.midpoint, 0.0),
        "missing_left": (trees.missing_left, False),
        "category_set": (trees.category_set, NUMERIC),
    }
    nodes = {name: np.where(is_split, *choices) for name, choices in of_splits.items()}
    for name in ("value", "fitted", "cover", "n_samples", "impurity"):
        nodes[name] = getattr(trees, name)
    kept: dict[str, Any] = {name: values[is_kept] for name, values in nodes.items()}
    return replace(trees, tree_start=tree_start, **kept)


def _without_constant_trees(trees: Ensemble) -> Ensemble:
    """The baseline takes over what a tree of one leaf adds."""
    is_constant = np.diff(trees.tree_start) == 1
    added = trees.take(is_constant).leaf_scores().sum(axis=0)
    return replace(trees.take(~is_constant), baseline=trees.baseline + added)
