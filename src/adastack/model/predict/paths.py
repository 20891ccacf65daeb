"""Finds each row's leaf in a balanced tree from the turns on its path, with few loads and stores.

Here a leaf index spells the path from the root in binary, with a 1 for each turn to the left. A
tree is cut into *tiers* of three depths, and so into *subtrees* of seven splits. Within a subtree,
the bitset of one turn selects among those of the next depth's splits, all in registers. That is
about twice as fast as the boundaries of `leaf_index`, but a tree needs `2 ** depth` table entries.

The first tier is filled up, above the root, with splits that send every row right. So is a subtree
below its leaves.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import inlined
from adastack._jit.shuffles import PERMUTE_ENTRIES, PLANE_ENTRIES, permute_limit, plain_loop
from adastack._jit.simd import fill, load, store
from adastack._utils.arrays import starts_of
from adastack.model.ensemble import LEAF
from adastack.model.predict.bitsets import BITSET, NO_ROW, BitsetPlan
from adastack.model.predict.leaf_index import TreeTops
from adastack.model.predict.traversal import Forest

_MAX_DEPTH = 12
_MAX_ENTRIES_PER_LEAF = 4
_NO_NODE = -1
# Work space, in bitsets: one for each bit of the leaf index, then the rows that reach each subtree.
_INDEX_BITS = 16


class Paths(NamedTuple):
    """The subtrees of the trees that are evaluated by their paths.

    Attributes
    ----------
    subtrees : shape (subtrees, 1 + 7 * operands), tree by tree and tier by tier. First comes
        `8 * p + pairs`. A subtree at the place `p` has its children at `8 * p + 1` to `8 * p + 8`,
        and `pairs` has a bit for each of its three pairs of siblings, unset to skip two leaves.
        Then come the `BitsetPlan.operands` of its splits, depth by depth.
    tiers : shape (trees, 2 + most tiers). A tree's number of tiers, which is 0 if it is not
        evaluated so; its first subtree; and where each of its tiers stops.
    """

    subtrees: NDArray[np.uint16]
    tiers: NDArray[np.int64]


def is_balanced(tops: TreeTops, width: int) -> NDArray[np.bool_]:
    """Whether each tree's table would stay small, and of the same kind, if indexed by paths.

    An entry has `width` values. Wide entries that are read from memory are best kept together.
    """
    n_paths, kinds = 1 << np.minimum(tops.depth, _MAX_DEPTH + 1), (PERMUTE_ENTRIES, PLANE_ENTRIES)
    is_small = (tops.depth <= _MAX_DEPTH) & (n_paths <= _MAX_ENTRIES_PER_LEAF * tops.n_leaves)
    is_small &= (width == 1) | (n_paths <= permute_limit())
    is_same_kind = np.searchsorted(kinds, n_paths) == np.searchsorted(kinds, tops.n_leaves)
    return is_small & is_same_kind & (tops.depth > 0)


def lay_out_paths(
    forest: Forest, tops: TreeTops, plan: BitsetPlan, by_path: NDArray[np.bool_]
) -> tuple[Paths, TreeTops]:
    """Lay out the trees `by_path`, and return `tops` with a leaf for each of their paths."""
    operands = np.full((len(forest.nodes) + 1, plan.operands.shape[1]), NO_ROW, np.uint16)
    operands[tops.splits] = plan.operands
    n_entries = np.where(by_path, 1 << tops.depth * by_path, tops.n_leaves)
    leaves, entry_start = np.empty(n_entries.sum(), np.int64), starts_of(n_entries)
    leaves[(~by_path).repeat(n_entries)] = tops.leaves[(~by_path).repeat(tops.n_leaves)]
    roots = starts_of(tops.n_leaves - 1)  # in `tops.splits`
    is_split = forest.nodes["feature"] != LEAF
    right = np.where(is_split, forest.nodes["left"] + 1, np.arange(len(is_split)))
    children = np.stack([right, right - is_split], axis=1)  # a leaf stands for its own children
    is_split = np.append(is_split, False)  # for `_NO_NODE`

    tiers = np.zeros((len(by_path), 2 + _MAX_DEPTH // 3), np.int64)
    subtrees, n_subtrees = [np.empty((0, 1 + 7 * operands.shape[1]), np.uint16)], 0
    for depth in np.unique(tops.depth[by_path]).tolist():
        trees = np.flatnonzero(by_path & (tops.depth == depth))
        layers = [tops.splits[roots[trees], None]]
        for _ in range(depth):
            layers.append(children.take(layers[-1], axis=0).reshape(len(trees), -1))
        leaves[entry_start[trees, None] + np.arange(1 << depth)] = layers.pop()
        nodes, tier_stops = _subtrees(layers)
        is_kept = is_split[nodes[:, :, 0]]
        is_kept[:, 0] = True
        (tree, place), nodes = is_kept.nonzero(), nodes[is_kept]
        has_split = is_split[nodes] | (not plan.in_pairs)  # too few loads to repay a branch
        pairs = (has_split[:, 1::2] | has_split[:, 2::2]) @ (1 << np.arange(3))
        # Like subtrees follow each other, so that the branches on `pairs` are well predicted.
        order = np.argsort((tree * 8 + tier_stops.searchsorted(place, "right")) * 8 + pairs)
        splits = operands.take(nodes[order], axis=0).reshape(len(order), -1)
        subtrees.append(np.column_stack([(8 * place + pairs)[order].astype(np.uint16), splits]))
        stops = n_subtrees + is_kept.cumsum().reshape(is_kept.shape)[:, tier_stops - 1]
        tiers[trees, 0], tiers[trees, 1] = len(tier_stops), stops[:, 0] - 1
        tiers[trees, 2 : 2 + len(tier_stops)] = stops
        n_subtrees += len(splits)
    return Paths(np.concatenate(subtrees), tiers), tops._replace(leaves=leaves, n_leaves=n_entries)


def _subtrees(layers: list[NDArray[np.int64]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Regroup the nodes at each depth of some trees, of shape (trees, 2 ** depth), by subtree.

    Return the nodes, of shape (trees, places, 7), and the place at which each tier stops.
    """
    n_trees, n_above = len(layers[0]), -len(layers) % 3
    stops = (8 ** np.arange((n_above + len(layers)) // 3)).cumsum()
    nodes = np.full((n_trees, stops[-1], 7), _NO_NODE)
    for depth, layer in enumerate(layers, n_above):
        start, width = stops[depth // 3] // 8, 1 << depth % 3
        filled = min(width, layer.shape[1])
        parts = layer.reshape(n_trees, -1, filled)
        nodes[:, start : start + parts.shape[1], width - 1 : width - 1 + filled] = parts
    return nodes, stops


@inlined
def _select(mask: Any, chosen: Any, other: Any) -> Any:
    return other ^ mask & (chosen ^ other)


@inlined
def _goes_left(
    subtrees: NDArray[np.uint16], subtree: int, split: int, bitsets: NDArray[np.uint8]
) -> Any:
    """The rows that one of a subtree's splits sends left."""
    row = np.uint64(subtree)
    if subtrees.shape[1] == 8:
        return load(bitsets, subtrees[row, np.uint64(1 + split)] * BITSET, BITSET)
    return _select(
        load(bitsets, subtrees[row, np.uint64(1 + 3 * split)] * BITSET, BITSET),
        load(bitsets, subtrees[row, np.uint64(2 + 3 * split)] * BITSET, BITSET),
        load(bitsets, subtrees[row, np.uint64(3 + 3 * split)] * BITSET, BITSET),
    )


@inlined
def _turn(
    subtrees: NDArray[np.uint16], subtree: int, right: int, above: Any, bitsets: NDArray[np.uint8]
) -> Any:
    """The rows that turn left at the split `right` or, if they did so `above`, at its sibling."""
    if not subtrees[np.uint64(subtree), 0] >> (right >> 1) & 1:
        return fill(np.uint8(0), BITSET)
    return _select(
        above,
        _goes_left(subtrees, subtree, right + 1, bitsets),
        _goes_left(subtrees, subtree, right, bitsets),
    )


@inlined
def follow_paths(paths: Paths, tree: int, bitsets: NDArray[np.uint8], first: int) -> None:
    """Write each bit of the rows' leaf indices in a tree, the lowest to the bitset `first`.

    Fewer than `SPARE_BITSETS` after that one are overwritten.
    """
    subtrees, empty = paths.subtrees, fill(np.uint8(0), BITSET)
    n_tiers, subtree, reached = paths.tiers[tree, 0], paths.tiers[tree, 1], first + _INDEX_BITS
    store(bitsets, reached * BITSET, empty ^ 255)
    for tier in range(n_tiers):
        high = middle = low = empty
        while subtree < paths.tiers[tree, 2 + tier]:
            plain_loop()
            place = np.int64(subtrees[np.uint64(subtree), 0]) >> 3
            rows = load(bitsets, (reached + place) * BITSET, BITSET)
            top = _goes_left(subtrees, subtree, np.int64(0), bitsets)
            second = _turn(subtrees, subtree, np.int64(1), top, bitsets)
            third = _select(
                top,
                _turn(subtrees, subtree, np.int64(5), second, bitsets),
                _turn(subtrees, subtree, np.int64(3), second, bitsets),
            )
            high, middle, low = high | rows & top, middle | rows & second, low | rows & third
            if tier + 1 < n_tiers:
                for pair in range(4):
                    both = rows & (top if pair & 2 else top ^ 255)
                    both = both & (second if pair & 1 else second ^ 255)
                    child = (reached + 8 * place + 1 + 2 * pair) * BITSET
                    store(bitsets, child, both & (third ^ 255))
                    store(bitsets, child + BITSET, both & third)
            subtree += 1
        bit = (first + 3 * (n_tiers - 1 - tier)) * BITSET
        store(bitsets, bit, low)
        store(bitsets, bit + BITSET, middle)
        store(bitsets, bit + 2 * BITSET, high)
    for bit in range(3 * n_tiers, 8 if n_tiers < 3 else _INDEX_BITS):
        plain_loop()
        store(bitsets, (first + bit) * BITSET, empty)
