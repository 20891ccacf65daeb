"""Kernels that turn the values of a column into ranks and bins.

Each value becomes an integer key of the same order, with its row number in the low bits, so that
NumPy's vectorised sort of plain integers does the work of an `argsort` many times faster.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import Records, fixed_kernel, helper, inlined, kernel
from adastack._jit.intrinsics import float_bits
from adastack.engine.table import Cells, cell

_MISSING_KEY = np.iinfo(np.int64).max
_ROW_MASK = 2**32 - 1
_TILE = 128

# Keys that hold their values whole; that lost low bits to the row; that are `rank << 32 | row`.
EXACT, LOSSY, RANKED = range(3)


class Ranking(NamedTuple):
    """What the kernels read and fill. Each column has room for its bins at `first_bin`."""

    cells: Cells
    first_cell: NDArray[np.int64]
    columns: Records
    bin_shares: NDArray[np.float64]  # the share of a column that lies below each cut between bins
    is_sparse: bool
    bin_start: NDArray[np.uint32]
    bin_is_mixed: NDArray[np.bool_]
    ranks: NDArray[np.uint32]
    order: NDArray[np.uint32]
    codes: NDArray[np.uint8]  # laid out as `ranks` is


@kernel
def transpose(
    source: NDArray, target: NDArray, rows: tuple[int, int], columns: tuple[int, int]
) -> None:
    """Copy a range of rows and columns of `source` to `target.T`, in tiles that stay in cache."""
    for top in range(rows[0], rows[1], _TILE):
        for side in range(columns[0], columns[1], _TILE):
            for column in range(side, min(side + _TILE, columns[1])):
                for row in range(top, min(top + _TILE, rows[1])):
                    target[uint64(column), uint64(row)] = source[uint64(row), uint64(column)]


@inlined
def _row_bits(n_entries: int) -> int:
    return math.frexp(np.float64(n_entries))[1]


@fixed_kernel
def pack_keys(
    ranking: Ranking, feature: int, keys: NDArray[np.int64], tallies: NDArray[np.int64]
) -> int:
    """Fill `keys`, and say what they are: EXACT, LOSSY or RANKED."""
    cells, first = ranking.cells, ranking.first_cell[feature]
    if _rank_by_counting(cells, first, keys, tallies):
        return RANKED
    low = (1 << _row_bits(keys.size)) - 1
    displaced = 0
    for row in range(keys.size):
        value = cell(cells, first + row * cells.row_stride) + 0.0  # the addition turns -0 into 0
        bits = float_bits(value)
        displaced |= bits & low
        key = bits ^ ((bits >> 63) & _MISSING_KEY) if value == value else _MISSING_KEY
        keys[row] = key & ~low | row
    return LOSSY if displaced else EXACT


@helper
def _rank_by_counting(
    cells: Cells, first: int, keys: NDArray[np.int64], tallies: NDArray[np.int64]
) -> bool:
    """Sort a column of whole numbers that lie close together, as many are, in two passes."""
    span = min(tallies.size, keys.size)
    origin = cell(cells, first) - span // 2
    if not (origin == np.floor(origin) and abs(origin) < 1e15):
        return False
    for slot in range(span):
        tallies[slot] = 0
    for row in range(keys.size):
        value = cell(cells, first + row * cells.row_stride)
        if not (value == np.floor(value) and 0 <= value - origin < span):
            return False
        tallies[uint64(int64(value - origin))] += 1
    rank = 0
    for slot in range(span):
        rank, tallies[slot] = rank + tallies[slot], rank << 32 | rank  # and the next free position
    for row in range(keys.size):
        slot = int64(cell(cells, first + row * cells.row_stride) - origin)
        tally = tallies[uint64(slot)]
        keys[uint64(tally & _ROW_MASK)] = tally & ~_ROW_MASK | row
        tallies[uint64(slot)] = tally + 1
    return True


@fixed_kernel
def rank_column(ranking: Ranking, feature: int, keys: NDArray[np.int64], kind: int) -> bool:
    """Rank and bin a column from its sorted keys. Return False if they are far out of order."""
    column = ranking.columns[feature]
    if kind != RANKED and not _unpack_ranks(
        ranking.cells, ranking.first_cell[feature], keys, kind == LOSSY
    ):
        return False
    first_cell, stride = ranking.first_cell[feature], ranking.cells.row_stride
    n_present = keys.size
    if n_present and math.isnan(cell(ranking.cells, first_cell + (keys[-1] & _ROW_MASK) * stride)):
        n_present = keys[-1] >> 32
    zero_position = -1
    if ranking.is_sparse:
        while keys[zero_position + 1] & _ROW_MASK != keys.size - 1:
            zero_position += 1
        zero_position += 1
    starts = ranking.bin_start[column.first_bin :]
    column.n_bins = _cut_bins(keys, n_present, ranking.bin_shares, zero_position, starts)

    first = uint64(column.first_entry)
    ranks, order, codes, by_position = (
        ranking.ranks,
        ranking.order,
        ranking.codes,
        ranking.is_sparse,
    )
    for code in range(column.n_bins + 1):
        start = int64(starts[code])
        stop = int64(starts[code + 1]) if code < column.n_bins else keys.size
        if start == zero_position:
            column.zero_bin = code
        if stop > start and keys[stop - 1] >> 32 != start:
            ranking.bin_is_mixed[column.first_bin + code] = column.has_mixed_bins = True
        for position in range(start, stop):
            key = keys[uint64(position)]
            row, here = uint64(key & _ROW_MASK), first + uint64(position)
            order[here] = row
            entry = here if by_position else first + row
            ranks[entry] = key >> 32
            codes[entry] = code
    return True


@helper
def _unpack_ranks(cells: Cells, first: int, keys: NDArray[np.int64], is_lossy: bool) -> bool:
    """Make sorted keys RANKED. Return False to give up."""
    shift = _row_bits(keys.size)
    low, stride = (1 << shift) - 1, cells.row_stride
    moves_left, hides_values = 8 * keys.size, False
    for position in range(1, keys.size if is_lossy else 0):
        key, at = keys[uint64(position)], position
        # Values that the shortened keys could not tell apart are put in order by insertion.
        while at > 0 and keys[uint64(at - 1)] >> shift == key >> shift:
            before = cell(cells, first + (keys[uint64(at - 1)] & low) * stride)
            value = cell(cells, first + (key & low) * stride)
            hides_values |= before != value
            if not before > value:
                break
            keys[at], keys[at - 1] = keys[at - 1], key
            at -= 1
        moves_left -= position - at
        if moves_left < 0:
            return False
    rank, previous = 0, keys[0]
    for position in range(keys.size):
        key = keys[position]
        is_new = key >> shift != previous >> shift
        if hides_values and not is_new:
            value = cell(cells, first + (key & low) * stride)
            before = cell(cells, first + (previous & low) * stride)
            is_new = before < value or (before == before and value != value)
        rank = max(rank, position * is_new)
        keys[position] = rank << 32 | key & low
        previous = key
    return True


@helper
def _end_of_value(keys: NDArray[np.int64], rank: int) -> int:
    """The position after the last of a value's rows, found in leaps that double and then halve."""
    last, leap = rank, 1
    while leap:
        is_same = last + leap < keys.size and keys[uint64(last + leap)] >> 32 == rank
        last, leap = (last + leap, 2 * leap) if is_same else (last, leap >> 1)
    return last + 1


@helper
def _cut_bins(
    keys: NDArray[np.int64],
    n_present: int,
    shares: NDArray[np.float64],
    zero_position: int,
    starts: NDArray[np.uint32],
) -> int:
    """Cut bins of whole values: one for each if there are few, else near `shares`. Count them.

    A value that spans two cuts gets a bin to itself, and so does a sparse column's zero.
    """
    n_bins, rank = 0, int64(0)
    while rank < n_present and n_bins <= shares.size:
        starts[n_bins] = rank
        n_bins, rank = n_bins + 1, _end_of_value(keys, rank)
    if rank < n_present:
        n_bins, rank = 0, int64(0)
    next_share, wants_cut = 0, True
    while rank < n_present:
        stop, spanned = _end_of_value(keys, rank), 0
        while next_share < shares.size and shares[next_share] * n_present <= stop:
            next_share += 1
            spanned += 1
        alone = spanned > 1 or rank == zero_position
        if wants_cut or alone:
            starts[n_bins] = rank
            n_bins += 1
        wants_cut = alone or spanned > 0
        rank = stop
        if not wants_cut:  # leap to the value in which the next cut falls
            target = int(shares[next_share] * n_present) if next_share < shares.size else n_present
            target = min(target, zero_position) if zero_position >= rank else target
            rank = max(rank, keys[max(target - 1, 0)] >> 32)
    starts[n_bins] = n_present
    return n_bins


@fixed_kernel
def rank_categories(ranking: Ranking, feature: int) -> None:
    """A category's code is its bin and its rank."""
    cells, first_cell = ranking.cells, ranking.first_cell[feature]
    column = ranking.columns[feature]
    n_rows, highest = column.n_entries, -1
    ranks, codes = ranking.ranks[column.first_entry :], ranking.codes[column.first_entry :]
    for row in range(n_rows):
        value = cell(cells, first_cell + row * cells.row_stride)
        code = int64(value) if value == value else -1
        ranks[row], highest = code, max(highest, code)  # so a missing value's is huge for now
    column.n_bins = highest + 1
    for code in range(highest + 2):
        ranking.bin_start[column.first_bin + code] = code
    for row in range(n_rows):
        ranks[row] = codes[row] = min(int64(ranks[row]), highest + 1)
