"""Adds values from a lookup table to the raw predictions of a block of rows.

A *term* is a tree or a step function. Each owns a run of the table's entries, and gives each row an
index into that run. Terms are added one at a time in the order given, so that rounding does not
depend on the size of a batch or on the evaluator.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel, helper, inlined
from adastack._jit.shuffles import (
    PERMUTE_ENTRIES,
    PLANE_ENTRIES,
    PLANE_LANES,
    add_from_planes,
    permute,
    permute_int16,
    plain_loop,
)
from adastack._jit.simd import fill, load, look_up, scratch, store
from adastack._utils.arrays import aligned_zeros
from adastack.model.predict.matrix import BLOCK

GROUP = 32  # terms that are added in one pass over the raw predictions
TERM_STRIDE = BLOCK + 64  # between their indices; a power of two would cause cache conflicts
GROUP_INDICES = GROUP * TERM_STRIDE
LANES = 8  # float64 values in a SIMD vector
_WIDE_ROWS = 32
_WIDE_CELLS = _WIDE_ROWS * LANES


def value_table(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Copy `values`, of shape (entries, 1 or outputs), aligned and padded for vector loads."""
    n_entries, width = values.shape
    padded = width if width == 1 else width + -width % LANES
    table = aligned_zeros(n_entries, padded, np.float64)
    table[:, :width] = values
    return table


@helper
def add_lookups(
    table: NDArray[np.float64],
    starts: NDArray[np.int64],
    indices: NDArray[Any],
    raw: NDArray[np.float64],
    first: int,
    n_rows: int,
) -> None:
    """For each term and row, add the entry of `table` that the row's index picks to `raw`.

    Parameters
    ----------
    table : a `value_table`, with a value for each of those outputs.
    starts : shape (terms,). Each term's first entry in `table`.
    indices : shape (terms * `TERM_STRIDE`,). Each row's leaf index or bin in each term.
    raw : shape (the terms' outputs, all rows). The raw predictions, updated in place.
    first, n_rows : the block.
    """
    if table.shape[1] == 1:
        _add_to_one_output(table, starts, indices, raw[0], first, n_rows)
    else:
        _add_to_all_outputs(table, starts, indices, raw, first, n_rows)


def permute_table(values: NDArray[Any], sizes: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Lay out the bytes of `values`, of shape (entries, outputs), as terms of `sizes` entries.

    A term has all its entries for one output, then for the next. They are stored as byte planes,
    unless they are at most `PERMUTE_ENTRIES` floats.
    """
    table = np.zeros(values.nbytes + PLANE_ENTRIES, np.uint8)  # loads reach past a term's end
    _copy_entries(values.view(np.uint8), values.itemsize, sizes, table)
    return table


@fixed_kernel
def _copy_entries(
    values: NDArray[np.uint8], itemsize: int, sizes: NDArray[np.int64], table: NDArray[np.uint8]
) -> None:
    """The kernel of `permute_table`, on the bytes of its `values`."""
    start = 0
    for size in sizes:
        step, byte_step = (8, 1) if itemsize == 8 and size <= PERMUTE_ENTRIES else (1, size)
        for column in range(values.shape[1]):
            byte = column & itemsize - 1
            at = start * values.shape[1] + (column - byte) * size + byte * byte_step
            for entry in range(size):
                plain_loop()
                table[np.uint64(at + entry * step)] = values[np.uint64(start + entry), column]
        start += size


@inlined
def add_permuted(
    table: NDArray[np.uint8],
    starts: NDArray[np.int64],
    sizes: NDArray[np.int64],
    indices: NDArray[np.uint8],
    raw: NDArray[np.float64],
    first: int,
    n_rows: int,
) -> None:
    """As `add_lookups`, for terms so small that their entries fit the CPU's registers.

    `table` is a `permute_table` of floats, and `sizes` has each term's number of entries, which is
    at most `permute_limit()`.
    """
    totals = scratch(np.float64, BLOCK)
    for output in range(len(raw)):
        for row in range(n_rows):
            totals[row] = raw[output, np.uint64(first + row)]
        for term in range(len(starts)):
            start = 8 * (starts[term] * len(raw) + output * sizes[term])
            picks = indices[term * TERM_STRIDE :]
            if sizes[term] > PERMUTE_ENTRIES:
                add_from_planes(totals, n_rows, table, start, sizes[term], picks)
                continue
            entries = load(table, start, PLANE_ENTRIES)
            for run in range(0, n_rows, PLANE_LANES):
                plain_loop()
                for step in range(0, PLANE_LANES, LANES):
                    row = run + step
                    values = permute(entries, load(picks, row, LANES))
                    store(totals, row, load(totals, row, LANES) + values)
        for row in range(n_rows):
            raw[output, np.uint64(first + row)] = totals[row]


@inlined
def add_permuted_integers(
    table: NDArray[np.uint8],
    unit: float,
    starts: NDArray[np.int64],
    sizes: NDArray[np.int64],
    indices: NDArray[np.uint8],
    raw: NDArray[np.float64],
    first: int,
    n_rows: int,
) -> None:
    """As `add_permuted`, for entries that are int16 multiples of `unit`, as their sum must be."""
    totals = scratch(np.int16, BLOCK)
    for output in range(len(raw)):
        for row in range(0, n_rows, PLANE_LANES):
            plain_loop()
            store(totals, row, fill(np.int16(0), PLANE_LANES))
        for term in range(len(starts)):
            start = 2 * (starts[term] * len(raw) + output * sizes[term])
            low = load(table, start, PLANE_ENTRIES)
            high = load(table, start + sizes[term], PLANE_ENTRIES)
            for row in range(0, n_rows, PLANE_LANES):
                picks = load(indices, term * TERM_STRIDE + row, PLANE_LANES)
                store(totals, row, load(totals, row, PLANE_LANES) + permute_int16(low, high, picks))
        for row in range(n_rows):
            raw[output, np.uint64(first + row)] += unit * totals[row]


@inlined
def _add_to_one_output(
    table: NDArray[np.float64],
    starts: NDArray[np.int64],
    indices: NDArray[Any],
    raw: NDArray[np.float64],
    first: int,
    n_rows: int,
) -> None:
    """`add_lookups` vectorized over rows. `raw` is that of one output."""
    n_whole = n_rows - n_rows % LANES
    for row in range(0, n_whole, LANES):
        total = load(raw, first + row, LANES)
        for term in range(len(starts)):
            total = total + look_up(table, starts[term], indices, term * TERM_STRIDE + row, LANES)
        store(raw, first + row, total)
    for row in range(n_whole, n_rows):
        plain_loop()
        for term in range(len(starts)):
            plain_loop()
            raw[first + row] += table[starts[term] + indices[term * TERM_STRIDE + row], 0]


@inlined
def _add_to_all_outputs(
    table: NDArray[np.float64],
    starts: NDArray[np.int64],
    indices: NDArray[Any],
    raw: NDArray[np.float64],
    first: int,
    n_rows: int,
) -> None:
    """`add_lookups` vectorized over outputs, on a transposed copy of a few rows of `raw`."""
    by_row, width = scratch(np.float64, _WIDE_CELLS), table.shape[1]
    for output in range(0, width, LANES):
        n_lanes = min(LANES, len(raw) - output)
        store(by_row, 0, fill(0.0, _WIDE_CELLS))
        for part in range(0, n_rows, _WIDE_ROWS):
            n_part = min(_WIDE_ROWS, n_rows - part)
            for lane in range(n_lanes):
                for row in range(n_part):
                    plain_loop()
                    by_row[np.uint64(row * LANES + lane)] = raw[
                        np.uint64(output + lane), np.uint64(first + part + row)
                    ]
            for row in range(0, n_part, 2):  # two independent sums hide the latency of addition
                other = min(row + 1, n_part - 1)
                total = load(by_row, row * LANES, LANES)
                other_total = load(by_row, other * LANES, LANES)
                for term in range(len(starts)):
                    at, start = term * TERM_STRIDE + part, starts[term] * width + output
                    total = total + load(table, start + indices[np.uint64(at + row)] * width, LANES)
                    entry = start + indices[np.uint64(at + other)] * width
                    other_total = other_total + load(table, entry, LANES)
                store(by_row, row * LANES, total)
                store(by_row, other * LANES, other_total)
            for lane in range(n_lanes):
                for row in range(n_part):
                    plain_loop()
                    raw[np.uint64(output + lane), np.uint64(first + part + row)] = by_row[
                        np.uint64(row * LANES + lane)
                    ]
