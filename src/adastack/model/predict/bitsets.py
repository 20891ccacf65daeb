"""For each split, the rows of a block that it sends left, as a bitset with one bit a row.

A column's bins are transposed into bit planes, a bitset for each binary digit. Every other bitset
comes from three earlier ones by a bitwise *select*, `(mask & chosen) | (~mask & other)`. So one
list of selects, planned once, runs on every block without a branch.

Numbers use a range-encoded bitmap index with two components. A bin is written as a high and a low
digit, and for each value of each digit one bitset holds the rows below it. One more select then
gives the rows below any bin, so a column with `n` thresholds keeps about `3 * sqrt(n)` bitsets.
A set of categories takes a select for each run of four codes that it divides.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import helper, inlined
from adastack._jit.intrinsics import prefetch
from adastack._jit.shuffles import plain_loop, store_transposed
from adastack._jit.simd import load, scratch, store, to_bytes
from adastack._utils.arrays import starts_of
from adastack.model.ensemble import Ensemble
from adastack.model.predict.binning import SearchTrees, SortedSplits, bin_block, starts_run
from adastack.model.predict.float32_search import Float32Trees
from adastack.model.predict.matrix import BLOCK, MatrixView, rows_at_once

BITSET = BLOCK // 8  # bytes. Bit `k` of byte `j` is row `k * BITSET + j`, which transposes quickly
NO_ROW, EVERY_ROW = 0, 1  # the numbers of two constant bitsets
MAX_BITSETS = MAX_BINS = 1 << 16
LOOKAHEAD = 24
# The splits' own bitsets are planned only if trees share them, and if they fit the CPU's caches.
_MIN_MEAN_USES, _MAX_CONDITIONS = 2, 1 << 15
_INTERLEAVED_SETS = 16
_COLUMN_RUN = 16  # columns that share a cache line in C order, and so are binned together
_RUN_DIGITS = _COLUMN_RUN * 2 * BLOCK

# Shape (selects, 4): the bitset written, and its mask, chosen and other operand.
Selects = NDArray[np.int64]


class BitsetPlan(NamedTuple):
    """The bitsets that a block needs before any tree is evaluated.

    Attributes
    ----------
    plane_start : shape (columns,). The bitset of the lowest bit of each column's bins.
    selects : what computes the other bitsets from the bit planes.
    n_bitsets : how many there are in all. Above `MAX_BITSETS`, the plan is of no use.
    operands : the rows that each split sends left. Either its planned bitset, of shape (splits, 1),
        or the mask, chosen and other operand of a select that gives it, of shape (splits, 3).
    """

    plane_start: NDArray[np.int64]
    selects: Selects
    n_bitsets: int
    operands: NDArray[np.uint16]

    @property
    def in_pairs(self) -> bool:
        """Whether each split needs a select of its own first."""
        return self.operands.shape[1] > 1


class _ColumnIndex:
    """The selects that index one column, as if its bit planes came right after the constants."""

    def __init__(self, n_bits: int) -> None:
        self.planes = list(range(2, 2 + n_bits))
        self.n_bitsets = n_bits
        self._selects: list[tuple[int, int, int, int]] = []

    def select(self, mask: int, chosen: int, other: int) -> int:
        """Add a select, and return the number of its result."""
        self._selects.append((2 + self.n_bitsets, mask, chosen, other))
        self.n_bitsets += 1
        return self._selects[-1][0]

    def below(self, planes: list[int]) -> list[int]:
        """The rows whose digit is below 0, 1, 2 and so on, up to `2 ** len(planes)`."""
        bounds = [NO_ROW, EVERY_ROW]
        for plane in reversed(planes):  # each bit halves the ranges
            for at in range(len(bounds) - 1, 0, -1):
                bounds.insert(at, self.select(plane, bounds[at - 1], bounds[at]))
        return bounds

    def selects_at(self, starts: NDArray[np.int64]) -> Selects:
        """The selects of several columns, interleaved so that none waits for the one before it."""
        return _moved(np.array(self._selects)[:, None], starts[:, None]).reshape(-1, 4)


class _NumberIndex(_ColumnIndex):
    """The rows below each low digit and each high digit. A missing value has every bit set."""

    def __init__(self, n_bits: int) -> None:
        super().__init__(n_bits)
        self._low_bits = (n_bits + 1) // 2
        low = self.below(self.planes[: self._low_bits])
        high = self.below(self.planes[self._low_bits :])
        present = self.select(low[-2], EVERY_ROW, high[-2])
        with_missing = [self.select(present, rows, EVERY_ROW) for rows in high]
        self._low, self._high = np.array(low), np.array([high, with_missing])

    def operands(self, bound: NDArray[np.int64], with_missing: NDArray[np.int64]) -> Any:
        """The selects that give the rows below some bins, of shape (bounds, 3)."""
        high, low = bound >> self._low_bits, bound & (1 << self._low_bits) - 1
        up_to_high, below_high = self._high[with_missing, high + 1], self._high[with_missing, high]
        return np.stack([self._low[low], up_to_high, below_high], axis=1)


class _CategoryIndex(_ColumnIndex):
    """The rows in each `run` of four codes, and those whose place in it is in each `subset`."""

    def __init__(self) -> None:
        super().__init__(8)
        subset, run = [NO_ROW, EVERY_ROW], [EVERY_ROW]
        for plane in self.planes[:2]:
            subset = [a if a == b else self.select(plane, a, b) for a in subset for b in subset]
        for plane in reversed(self.planes[2:]):
            sides = [side for rows in run for side in ((NO_ROW, rows), (rows, NO_ROW))]
            run = [self.select(plane, *side) for side in sides]
        self.subset, self.run = np.array(subset), np.array(run)


_number_index, _category_index = cache(_NumberIndex), cache(_CategoryIndex)


def _moved(bitsets: NDArray[np.int64], start: NDArray[np.int64]) -> NDArray[np.int64]:
    """The numbers of a `_ColumnIndex`'s bitsets, for a column whose bit planes are at `start`."""
    return np.where(bitsets > EVERY_ROW, bitsets + (start - 2), bitsets)


def plan_bitsets(ensemble: Ensemble, splits: SortedSplits) -> BitsetPlan:
    """Plan the bitsets of some splits. `operands` is in the order in which they were given."""
    search = splits.search
    n_bits = np.where(search.pivot_start < 0, 0, np.frexp(search.n_bins - 1)[1])  # 0 for categories
    sizes, selects, groups = np.empty(len(n_bits), np.int64), [], []
    for bits in set(n_bits.tolist()):
        index = _number_index(bits) if bits else _category_index()
        sizes[n_bits == bits] = index.n_bitsets
        groups.append((n_bits == bits, index))
    start, n_bitsets = 2 + starts_of(sizes), 2 + int(sizes.sum())

    # A condition is a threshold with a side for missing values. Several splits may share one.
    on_sets = np.flatnonzero((n_bits == 0)[splits.node_column])
    edge = splits.edge_start[splits.node_column] + splits.node_bin
    condition = 2 * edge + ensemble.missing_left[splits.nodes]
    uses = np.bincount(condition, minlength=2 * len(splits.edges))
    uses[condition[on_sets]] = 0
    used = np.flatnonzero(uses)
    column = np.repeat(np.arange(len(n_bits)), np.diff(splits.edge_start))[used >> 1]
    operands = np.empty((len(uses), 3), np.int64)
    for in_group, index in groups:
        selects.append(index.selects_at(start[in_group]))
        if isinstance(index, _NumberIndex):
            chosen, columns = used[in_group[column]], column[in_group[column]]
            bound = (chosen >> 1) - splits.edge_start[columns] + 1
            operands[chosen] = _moved(index.operands(bound, chosen & 1), start[columns, None])
    if len(used) <= min(_MAX_CONDITIONS, len(condition) // _MIN_MEAN_USES):
        results = n_bitsets + np.arange(len(used))
        selects.append(np.column_stack([results, operands[used]]))
        operands, n_bitsets = operands[:, :1], n_bitsets + len(used)
        operands[used, 0] = results

    if len(on_sets):
        plane_start = start[splits.node_column[on_sets]]
        sets, plane_start, node_set = _distinct_sets(ensemble, splits.nodes[on_sets], plane_start)
        selects.append(_set_selects(sets, plane_start, n_bitsets))
        condition[on_sets] = len(operands) + node_set
        copies = np.tile([0, EVERY_ROW, NO_ROW], (len(sets), 1))
        copies[:, 0] = n_bitsets + np.arange(len(sets))
        operands = np.vstack([operands, copies[:, : operands.shape[1]]])
        n_bitsets += len(sets)
    as_given = np.empty_like(condition)
    as_given[splits.order] = condition
    operands = operands.astype(np.uint16).take(as_given, axis=0)
    return BitsetPlan(start, np.concatenate(selects), n_bitsets, operands)


def _distinct_sets(
    ensemble: Ensemble, nodes: NDArray[np.intp], plane_start: NDArray[np.int64]
) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.intp]]:
    """Deduplicate the sets of codes that `nodes` send left, whose columns are at `plane_start`.

    Return the distinct sets, with the side of missing values in their last bit; the `plane_start`
    of each; and each node's set.
    """
    sets = ensemble.category_sets.take(ensemble.category_set[nodes], axis=0)
    sets[:, -1] = sets[:, -1] & 0x7F | ensemble.missing_left[nodes].view(np.uint8) << 7
    words = [plane_start.view(np.uint64), *sets.view(np.uint64).T]
    # A hash sorts much faster than the bytes. If two collide, a set is merely computed twice.
    hashes = np.zeros(len(nodes), np.uint64)
    for word in words:
        hashes = (hashes ^ hashes >> np.uint64(32) ^ word) * np.uint64(0x9E3779B97F4A7C15)
    order = np.argsort(hashes)
    is_new = np.logical_or.reduce([starts_run(word[order]) for word in words])
    node_set = np.empty_like(order)
    node_set[order] = is_new.cumsum() - 1
    return sets[order[is_new]], plane_start[order[is_new]], node_set


def _set_selects(sets: NDArray[np.uint8], plane_start: NDArray[np.int64], first: int) -> Selects:
    """The selects that put the rows of each set in a bitset, numbered from `first`.

    A set starts as every row or none, whichever is nearer. Each run that differs then amends it.
    """
    index = _category_index()
    subsets = np.stack([sets & 15, sets >> 4], axis=2).reshape(len(sets), -1)
    is_full = np.count_nonzero(subsets == 15, axis=1) > np.count_nonzero(subsets == 0, axis=1)
    differs = subsets != (15 * is_full.view(np.uint8))[:, None]
    differs[:, 0] |= ~differs.any(axis=1)  # so that every set is written
    owner, run = np.divmod(np.flatnonzero(differs), differs.shape[1])
    step = np.arange(len(owner)) - np.flatnonzero(starts_run(owner))[owner]
    mask = _moved(index.run[run], plane_start[owner])
    chosen = _moved(index.subset[subsets[owner, run]], plane_start[owner])
    other = np.where(step, first + owner, np.where(is_full, EVERY_ROW, NO_ROW)[owner])
    # Each of a set's selects waits for the one before it, so those of several sets take turns.
    order = np.argsort(owner // _INTERLEAVED_SETS * differs.shape[1] + step)
    return np.stack([first + owner, mask, chosen, other], axis=1).take(order, axis=0)


def packed(*fields: NDArray[Any]) -> NDArray[np.uint64]:
    """The four columns of some selects as one word each, since loads limit `run_selects`."""
    return np.stack(fields, axis=1, dtype="<u2", casting="unsafe").view("<u8")[:, 0].astype("u8")


@inlined
def _offset(select: np.uint64, field: int) -> Any:
    """The first byte of the bitset in one field of a `packed` select."""
    return (np.int64(select) >> 16 * field & 0xFFFF) * BITSET


@inlined
def _selected(bitsets: NDArray[np.uint8], mask: Any, select: np.uint64) -> Any:
    """The result of a `packed` select, given the bitset of its mask."""
    chosen = load(bitsets, _offset(select, np.int64(2)), BITSET)
    other = load(bitsets, _offset(select, np.int64(3)), BITSET)
    return other ^ mask & (chosen ^ other)


@inlined
def _mask(selects: NDArray[np.uint64], number: int, bitsets: NDArray[np.uint8]) -> Any:
    """The bitset of a select's mask. That of a later select is prefetched meanwhile."""
    later_mask = _offset(selects[np.uint64(number + LOOKAHEAD)], np.int64(1))
    prefetch(bitsets, np.uint64(later_mask))
    prefetch(bitsets, np.uint64(later_mask + BITSET // 2))
    return load(bitsets, _offset(selects[np.uint64(number)], np.int64(1)), BITSET)


@inlined
def run_selects(
    selects: NDArray[np.uint64], start: int, stop: int, in_pairs: bool, bitsets: NDArray[np.uint8]
) -> None:
    """Run `selects[start:stop]`, which are `packed`, on `bitsets` of `BITSET` bytes each.

    If they are `in_pairs`, the result of the first is not stored, but is the mask of the second.
    Masks are scattered over more memory than the CPU's first cache holds, so they are prefetched.
    For that, `LOOKAHEAD` more selects must follow.
    """
    if in_pairs:
        for pair in range((stop - start) >> 1):
            plain_loop()
            number = start + 2 * pair
            mask = _selected(bitsets, _mask(selects, number, bitsets), selects[np.uint64(number)])
            select = selects[np.uint64(number + 1)]
            store(bitsets, _offset(select, np.int64(0)), _selected(bitsets, mask, select))
        return
    for number in range(start, stop):
        plain_loop()
        mask, select = _mask(selects, number, bitsets), selects[np.uint64(number)]
        store(bitsets, _offset(select, np.int64(0)), _selected(bitsets, mask, select))


@helper
def transpose_bits(
    source: NDArray[np.uint8], start: int, target: NDArray[np.uint8], position: int
) -> None:
    """Turn the `BLOCK` bytes of `source` from `start` on into eight bit planes, or the reverse."""
    store_transposed(
        target,
        position,
        load(source, start, BITSET),
        load(source, start + BITSET, BITSET),
        load(source, start + 2 * BITSET, BITSET),
        load(source, start + 3 * BITSET, BITSET),
        load(source, start + 4 * BITSET, BITSET),
        load(source, start + 5 * BITSET, BITSET),
        load(source, start + 6 * BITSET, BITSET),
        load(source, start + 7 * BITSET, BITSET),
    )


@inlined
def fill_planes(
    matrix: MatrixView,
    first: int,
    n_rows: int,
    search: SearchTrees,
    float32_trees: Float32Trees | None,
    plane_start: NDArray[np.int64],
    bitsets: NDArray[np.uint8],
) -> None:
    """Bin a block, and transpose each column's bins into bit planes.

    Planes are written eight at a time. Those that a column does not need fall on later bitsets,
    which are written afterwards.

    Parameters
    ----------
    matrix, first, n_rows : the block.
    search, float32_trees, plane_start : each column's search trees and first bitset.
    bitsets : the output, `BITSET` bytes each. Bits of rows past `n_rows` are arbitrary.
    """
    bins, digits = scratch(np.uint32, BLOCK), scratch(np.uint8, _RUN_DIGITS)
    n_columns, step = len(plane_start), rows_at_once(matrix)
    run_length, missing_bin = 1 if step == BLOCK else _COLUMN_RUN, np.int64(MAX_BINS - 1)
    for run in range(0, n_columns, run_length):
        run_stop = min(run + run_length, n_columns)
        for part in range(0, n_rows, step):
            n_read = min(step, n_rows - part)
            for column in range(run, run_stop):
                bin_block(
                    matrix, first + part, n_read, search, float32_trees, column, missing_bin, bins
                )
                at = (column - run) * 2 * BLOCK + part
                for row in range(0, n_read, 64):
                    plain_loop()
                    store(digits, at + row, to_bytes(load(bins, row, 64)))
                    store(digits, at + BLOCK + row, to_bytes(load(bins, row, 64) >> 8))
        for column in range(run, run_stop):
            for byte in range(2 if search.n_bins[column] > 256 else 1):
                at = ((column - run) * 2 + byte) * BLOCK
                transpose_bits(digits, at, bitsets, (plane_start[column] + 8 * byte) * BITSET)
