"""Finds each row's leaf in a tree with one select on bitsets for each split, however deep it lies.

A tree's leaves are numbered from left to right, and a row's *leaf index* is the number of its leaf.
Each split is the *boundary* between two neighbouring leaves, and the bitset of boundary `i` holds
the rows whose leaf index is at least `i`. If a split's leaves lie between the boundaries `low` and
`high`, its own boundary has the bit of `high` in the rows that it sends left, and else that of
`low`. Bit `b` of the leaf index is then the parity of the boundaries at the multiples of `2 ** b`.

In a tree of thousands of leaves, few rows reach a small subtree, and traversing it is quicker. So
only the tree's *top* is numbered, in which such a subtree counts as a leaf.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel, inlined
from adastack._jit.shuffles import plain_loop, store_transposed
from adastack._jit.simd import fill, load, store
from adastack.model.ensemble import LEAF
from adastack.model.predict.bitsets import BITSET, EVERY_ROW, NO_ROW, BitsetPlan, packed
from adastack.model.predict.traversal import Forest

SPARE_BITSETS = 8 * 256 + 1
_MAX_TOP_SPLITS = 4095
_SMALL_SUBTREE = 1024  # one with at most one in so many of its tree's leaves
_OUTSIDE, _TOP_LEAF, _TOP_SPLIT = range(3)


class TreeTops(NamedTuple):
    """The splits and leaves in the top of each tree, tree by tree.

    Attributes
    ----------
    splits : their nodes, parents before children.
    boundaries : shape (3, splits). Each split's own boundary, its `high` and its `low`. `high` is 0
        where it would be past the last leaf.
    leaves : their nodes, by leaf index.
    n_leaves, depth : shape (trees,).
    """

    splits: NDArray[np.int64]
    boundaries: NDArray[np.int64]
    leaves: NDArray[np.int64]
    n_leaves: NDArray[np.int64]
    depth: NDArray[np.int64]

    @classmethod
    def of(cls, forest: Forest, trees: NDArray[np.intp], sizes: NDArray[np.int64]) -> "TreeTops":
        """The tops of all of a forest's `trees`, in that order. They have `sizes` nodes."""
        most = len(forest.nodes) // 2
        shapes = most, (3, most), most + len(trees), len(trees), len(trees)
        tops = cls._make(np.empty(shape, np.int64) for shape in shapes)
        work = np.empty((4, sizes.max(initial=0)), np.int64)
        n_splits = _number_leaves(forest.nodes, forest.roots[trees], sizes, work, tops)
        splits, boundaries, leaves, n_leaves, depth = tops
        leaves = leaves[: n_splits + len(trees)]
        return cls(splits[:n_splits], boundaries[:, :n_splits], leaves, n_leaves, depth)

    def selects(
        self, plan: BitsetPlan, is_chosen: NDArray[np.bool_]
    ) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        """The `packed` selects that fill the chosen trees' boundaries, and where each tree's end.

        Boundary `i` is the bitset `plan.n_bitsets + i`, in one tree after another.
        """
        splits = is_chosen.repeat(self.n_leaves - 1)
        operands, boundaries = (
            plan.operands.compress(splits, 0),
            self.boundaries.compress(splits, 1),
        )
        own, high, low = boundaries.astype(np.uint16) + np.uint16(plan.n_bitsets)
        high[high == plan.n_bitsets], low[low == plan.n_bitsets] = NO_ROW, EVERY_ROW
        selects = packed(own, operands[:, 0], high, low)
        if plan.in_pairs:
            selects = np.column_stack([packed(own, *operands.T), selects]).ravel()
        return selects, (1 + plan.in_pairs) * ((self.n_leaves - 1) * is_chosen).cumsum()


@fixed_kernel
def _number_leaves(
    nodes: NDArray[Any],
    roots: NDArray[np.int64],
    sizes: NDArray[np.int64],
    work: NDArray[np.int64],
    tops: TreeTops,
) -> int:
    """Choose the top of each tree and number its leaves. Return the number of splits in all.

    Parameters
    ----------
    nodes : `Forest.nodes`.
    roots, sizes : shape (trees,). Each tree's first node, and its number of nodes.
    work : shape (4, most nodes in a tree). Work space.
    tops : the output, with room for all the nodes.
    """
    n_below, role, lowest = work[0], work[1], work[2]  # leaves below a node, and their first index
    height, n_splits = work[3], 0
    for tree in range(len(roots)):
        root, first_split = roots[tree], n_splits
        for node in range(sizes[tree] - 1, -1, -1):
            plain_loop()
            left, is_leaf = nodes[root + node].left - root, nodes[root + node].feature == LEAF
            n_below[node] = 1 if is_leaf else n_below[left] + n_below[left + 1]
            role[node], height[node] = _OUTSIDE, 0
        role[0], lowest[0], small = _TOP_LEAF, 0, max(1, n_below[0] // _SMALL_SUBTREE)
        for node in range(sizes[tree]):
            plain_loop()
            if role[node] and n_below[node] > small and n_splits - first_split < _MAX_TOP_SPLITS:
                left = nodes[root + node].left - root
                role[node], role[left], role[left + 1] = _TOP_SPLIT, _TOP_LEAF, _TOP_LEAF
                tops.splits[n_splits] = root + node
                n_splits += 1
            else:
                n_below[node] = 1
        for split in range(n_splits - 1, first_split - 1, -1):
            plain_loop()
            node, left = tops.splits[split] - root, nodes[tops.splits[split]].left - root
            n_below[node] = n_below[left] + n_below[left + 1]
            height[node] = 1 + max(height[left], height[left + 1])
        tops.n_leaves[tree], tops.depth[tree] = n_below[0], height[0]
        for split in range(first_split, n_splits):
            plain_loop()
            node, left = tops.splits[split] - root, nodes[tops.splits[split]].left - root
            low, high = lowest[node], lowest[node] + n_below[node]
            lowest[left], lowest[left + 1] = low, low + n_below[left]
            tops.boundaries[0, split], tops.boundaries[2, split] = lowest[left + 1], low
            tops.boundaries[1, split] = high if high < n_below[0] else 0
        for node in range(sizes[tree]):
            plain_loop()
            if role[node] == _TOP_LEAF:
                tops.leaves[first_split + tree + lowest[node]] = root + node
    return n_splits


@inlined
def write_index_byte(
    bitsets: NDArray[np.uint8],
    first: int,
    n_leaves: int,
    unit: int,
    indices: NDArray[np.uint8],
    position: int,
) -> None:
    """Write one byte of each row's leaf index, from the bitsets of a tree's boundaries.

    Parameters
    ----------
    bitsets, first, n_leaves : boundary `i` is the bitset `first + i`, for `0 < i < n_leaves`.
        Up to `SPARE_BITSETS` more after those are overwritten.
    unit : what the byte's lowest bit counts: 1 for the low byte, 256 for the high one.
    indices, position : the output is the `BLOCK` bytes from `position` on.
    """
    empty, step = fill(np.uint8(0), BITSET), unit * BITSET
    n_read = n_leaves if unit == 1 else (n_leaves + 255) >> 8
    for past_end in range(8):  # so that the loop below can read eight boundaries at a time
        store(bitsets, first * BITSET + (n_read + past_end) * step, empty)
    # First the Gray code, in which a boundary flips just one bit: the lowest that its number has.
    bit0 = bit1 = bit2 = bit3 = bit4 = bit5 = bit6 = bit7 = empty
    for last in range(8, n_read + 8, 8):
        at = first * BITSET + last * step
        for odd in range(1, 8, 2):
            bit0 = bit0 ^ load(bitsets, at - odd * step, BITSET)
        bit1 = bit1 ^ load(bitsets, at - 6 * step, BITSET) ^ load(bitsets, at - 2 * step, BITSET)
        bit2 = bit2 ^ load(bitsets, at - 4 * step, BITSET)
        eighth = load(bitsets, at, BITSET)
        if last & 8:
            bit3 = bit3 ^ eighth
        elif last & 16:
            bit4 = bit4 ^ eighth
        elif last & 32:
            bit5 = bit5 ^ eighth
        elif last & 64:
            bit6 = bit6 ^ eighth
        else:
            bit7 = bit7 ^ eighth
    bit6 = bit6 ^ bit7
    bit5 = bit5 ^ bit6
    bit4 = bit4 ^ bit5
    bit3 = bit3 ^ bit4
    bit2 = bit2 ^ bit3
    bit1 = bit1 ^ bit2
    store_transposed(indices, position, bit0 ^ bit1, bit1, bit2, bit3, bit4, bit5, bit6, bit7)
