"""Kernels that turn the values of a feature into ranks and bins.

Each value becomes an integer sort key of the same order, with its row number in the low bits.
NumPy's vectorized sort of plain integers then does the work of an `argsort` many times faster.

`keys` (n_entries,) always holds one feature's keys. A feature's value in row `r` is at the flat
index `first + r * matrix.row_stride`.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import Records, fixed_kernel, helper, inlined, kernel
from adastack._jit.intrinsics import float_bits
from adastack._jit.structs import struct
from adastack.engine.binning.data import FloatMatrix, read_value, value_of

_MISSING_KEY = np.iinfo(np.int64).max
_ROW_MASK = 2**32 - 1
_TILE = 128

# EXACT keys hold their whole value, LOSSY keys lost its low bits to the row number, and RANKED keys
# are `rank << 32 | row`.
EXACT, LOSSY, RANKED = range(3)


@struct
class SortBuffers(NamedTuple):
    """The input and output of the kernels. Most fields become those of `BinnedData`.

    The number of bins is not known beforehand, so each feature has spare room from `first_bin` on.
    """

    matrix: FloatMatrix
    first_value: NDArray[np.int64]  # (n_features,): where each feature starts in `matrix`
    columns: Records
    quantiles: NDArray[np.float64]  # where to cut between bins
    is_sparse: np.bool_
    bin_start: NDArray[np.uint32]
    bin_is_splittable: NDArray[np.bool_]
    ranks: NDArray[np.uint32]
    order: NDArray[np.uint32]
    binned: NDArray[np.uint8]  # laid out as `ranks` is


@kernel
def transpose(
    source: NDArray, target: NDArray, rows: tuple[int, int], columns: tuple[int, int]
) -> None:
    """Copy the (start, stop) `rows` and `columns` of `source` to `target.T`, in cached tiles."""
    for block_start in range(rows[0], rows[1], _TILE):
        for side in range(columns[0], columns[1], _TILE):
            for column in range(side, min(side + _TILE, columns[1])):
                for row in range(block_start, min(block_start + _TILE, rows[1])):
                    target[uint64(column), uint64(row)] = source[uint64(row), uint64(column)]


@inlined
def _row_bits(n_entries: int) -> int:
    """How many low bits of a key the row number takes."""
    return math.frexp(np.float64(n_entries))[1]


@fixed_kernel
def pack_keys(
    buffers: SortBuffers, feature: int, keys: NDArray[np.int64], counts: NDArray[np.int64]
) -> int:
    """Fill `keys` for a feature, and return their kind. Only RANKED keys are sorted already.

    counts : temporary, for the counting sort; its size limits the range of values.
    """
    matrix, first = buffers.matrix, buffers.first_value[feature]
    if _rank_by_counting(matrix, first, keys, counts):
        return RANKED
    low = (1 << _row_bits(keys.size)) - 1
    # Local arrays, since the loop vectorizes only if it reads no field of a struct.
    single, double, stride, lost_bits = matrix.single, matrix.double, matrix.row_stride, 0
    for row in range(keys.size):
        value = value_of(single, double, first + row * stride) + 0.0  # turns -0 into 0
        bits = float_bits(value)
        lost_bits |= bits & low
        key = bits ^ ((bits >> 63) & _MISSING_KEY) if value == value else _MISSING_KEY
        keys[row] = key & ~low | row
    return LOSSY if lost_bits else EXACT


@helper
def _rank_by_counting(
    matrix: FloatMatrix, first: int, keys: NDArray[np.int64], counts: NDArray[np.int64]
) -> bool:
    """Counting sort, for integers in a narrow range. Return False if the feature is not such."""
    span = min(counts.size, keys.size)
    origin = read_value(matrix, first) - span // 2
    if not (origin == np.floor(origin) and abs(origin) < 1e15):
        return False
    for bucket in range(span):
        counts[bucket] = 0
    for row in range(keys.size):
        value = read_value(matrix, first + row * matrix.row_stride)
        if not (value == np.floor(value) and 0 <= value - origin < span):
            return False
        counts[uint64(int64(value - origin))] += 1
    rank = 0
    for bucket in range(span):  # each count becomes `rank << 32 | next free position`
        rank, counts[bucket] = rank + counts[bucket], rank << 32 | rank
    for row in range(keys.size):
        bucket = int64(read_value(matrix, first + row * matrix.row_stride) - origin)
        entry = counts[uint64(bucket)]
        keys[uint64(entry & _ROW_MASK)] = entry & ~_ROW_MASK | row
        counts[uint64(bucket)] = entry + 1
    return True


@fixed_kernel
def rank_column(buffers: SortBuffers, feature: int, keys: NDArray[np.int64], kind: int) -> bool:
    """Fill in a feature's ranks, order and bins from its sorted keys, of the given `kind`.

    Return False if LOSSY keys are too far from the true order; the caller then sorts the values.
    """
    column = buffers.columns[feature]
    if kind != RANKED and not _unpack_ranks(
        buffers.matrix, buffers.first_value[feature], keys, kind == LOSSY
    ):
        return False
    first_value, stride = buffers.first_value[feature], buffers.matrix.row_stride
    n_present = keys.size
    if n_present and math.isnan(
        read_value(buffers.matrix, first_value + (keys[-1] & _ROW_MASK) * stride)
    ):
        n_present = keys[-1] >> 32
    zero_position = -1
    if buffers.is_sparse:
        while keys[zero_position + 1] & _ROW_MASK != keys.size - 1:
            zero_position += 1
        zero_position += 1
    starts = buffers.bin_start[column.first_bin :]
    column.n_bins = _cut_bins(keys, n_present, buffers.quantiles, zero_position, starts)

    first = uint64(column.first_entry)
    ranks = buffers.ranks
    order = buffers.order
    binned = buffers.binned
    by_position = buffers.is_sparse
    for bin_index in range(column.n_bins + 1):
        start = int64(starts[bin_index])
        stop = int64(starts[bin_index + 1]) if bin_index < column.n_bins else keys.size
        if start == zero_position:
            column.zero_bin = bin_index
        if stop > start and keys[stop - 1] >> 32 != start:
            buffers.bin_is_splittable[column.first_bin + bin_index] = column.has_splittable_bins = (
                True
            )
        for position in range(start, stop):
            key = keys[uint64(position)]
            row, here = uint64(key & _ROW_MASK), first + uint64(position)
            order[here] = row
            entry = here if by_position else first + row
            ranks[entry] = key >> 32
            binned[entry] = bin_index
    return True


@helper
def _unpack_ranks(matrix: FloatMatrix, first: int, keys: NDArray[np.int64], is_lossy: bool) -> bool:
    """Turn sorted keys into RANKED ones. Return False if repairing their order takes too long."""
    shift = _row_bits(keys.size)
    low, stride = (1 << shift) - 1, matrix.row_stride
    moves_left, has_collisions = 8 * keys.size, False
    for position in range(1, keys.size if is_lossy else 0):
        key, at = keys[uint64(position)], position
        # Values that the shortened keys could not tell apart are put in order by insertion.
        while at > 0 and keys[uint64(at - 1)] >> shift == key >> shift:
            before = read_value(matrix, first + (keys[uint64(at - 1)] & low) * stride)
            value = read_value(matrix, first + (key & low) * stride)
            has_collisions |= before != value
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
        if has_collisions and not is_new:
            value = read_value(matrix, first + (key & low) * stride)
            before = read_value(matrix, first + (previous & low) * stride)
            is_new = before < value or (before == before and value != value)
        rank = max(rank, position * is_new)
        keys[position] = rank << 32 | key & low
        previous = key
    return True


@helper
def _end_of_value(keys: NDArray[np.int64], rank: int) -> int:
    """The position after the last RANKED key with this rank, by galloping search."""
    last, step = rank, 1
    while step:
        is_same = last + step < keys.size and keys[uint64(last + step)] >> 32 == rank
        last, step = (last + step, 2 * step) if is_same else (last, step >> 1)
    return last + 1


@helper
def _cut_bins(
    keys: NDArray[np.int64],
    n_present: int,
    quantiles: NDArray[np.float64],
    zero_position: int,
    starts: NDArray[np.uint32],
) -> int:
    """Choose bins: one per distinct value if there are few, else near `quantiles`. Count them.

    A value that spans two quantiles gets a bin to itself, and so does a sparse feature's zero.

    n_present : the number of values that are not missing, which sort first.
    quantiles : (max_bins - 1,), increasing within (0, 1).
    zero_position : that of a sparse feature's zero, or -1.
    starts : filled with each bin's lowest rank, and then with that of missing values.
    """
    n_bins, rank = 0, int64(0)
    while rank < n_present and n_bins <= quantiles.size:
        starts[n_bins] = rank
        n_bins, rank = n_bins + 1, _end_of_value(keys, rank)
    if rank < n_present:
        n_bins, rank = 0, int64(0)
    next_quantile, wants_cut = 0, True
    while rank < n_present:
        stop, spanned = _end_of_value(keys, rank), 0
        while next_quantile < quantiles.size and quantiles[next_quantile] * n_present <= stop:
            next_quantile += 1
            spanned += 1
        needs_own_bin = spanned > 1 or rank == zero_position
        if wants_cut or needs_own_bin:
            starts[n_bins] = rank
            n_bins += 1
        wants_cut = needs_own_bin or spanned > 0
        rank = stop
        if not wants_cut:  # skip to the value in which the next cut falls
            target = (
                int(quantiles[next_quantile] * n_present)
                if next_quantile < quantiles.size
                else n_present
            )
            target = min(target, zero_position) if zero_position >= rank else target
            rank = max(rank, keys[max(target - 1, 0)] >> 32)
    starts[n_bins] = n_present
    return n_bins


@fixed_kernel
def rank_categories(buffers: SortBuffers, feature: int) -> None:
    """Fill in a categorical feature's ranks and bins. Both are the category's code."""
    matrix, first_value = buffers.matrix, buffers.first_value[feature]
    column = buffers.columns[feature]
    n_rows, highest = column.n_entries, -1
    ranks, binned = buffers.ranks[column.first_entry :], buffers.binned[column.first_entry :]
    for row in range(n_rows):
        value = read_value(matrix, first_value + row * matrix.row_stride)
        bin_index = int64(value) if value == value else -1
        ranks[row], highest = bin_index, max(highest, bin_index)  # -1 wraps; clipped below
    column.n_bins = highest + 1
    for bin_index in range(highest + 2):
        buffers.bin_start[column.first_bin + bin_index] = bin_index
    for row in range(n_rows):
        ranks[row] = binned[row] = min(int64(ranks[row]), highest + 1)
