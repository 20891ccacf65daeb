"""Adds values from a lookup table to the raw predictions of a block of rows.

A *term* is a tree or a step function. Each owns a run of the table's entries, and gives each row an
index into that run. Terms are added one at a time in the order given, so that rounding does not
depend on the size of a batch or on the evaluator.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import helper, inlined
from adastack._jit.simd import load, look_up, permute, scratch, store
from adastack._utils.arrays import aligned_zeros
from adastack.model.predict.matrix import BLOCK

GROUP = 32  # terms that are added in one pass over the raw predictions
GROUP_INDICES = GROUP * BLOCK
LANES = 8  # float64 values in a SIMD vector
_WIDE_BLOCK = BLOCK * LANES


def value_table(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Copy `values`, of shape (entries, 1 or outputs), aligned and padded for vector loads."""
    n_entries, width = values.shape
    padded = width if width == 1 else width + -width % LANES
    table = aligned_zeros(n_entries + LANES, padded, np.float64)  # a vector may start at any entry
    table.fill(0)
    table[:n_entries, :width] = values
    return table


@helper
def add_lookups(
    table: NDArray[np.float64],
    starts: NDArray[np.int64],
    indices: NDArray[Any],
    raw: NDArray[np.float64],
    output: int,
    first: int,
    n_rows: int,
) -> None:
    """For each term and row, add `table[starts[term] + indices[term * BLOCK + row]]` to `raw`.

    Parameters
    ----------
    table : a `value_table`, one value wide or with a value for every output.
    starts : shape (terms,). Each term's first entry in `table`.
    indices : shape (terms * `BLOCK`,). Each row's leaf index or bin in each term.
    raw : shape (outputs, all rows). The raw predictions, updated in place.
    output : the output that a table one value wide adds to.
    first, n_rows : the block.
    """
    if table.shape[1] == 1:
        _add_to_one_output(table, starts, indices, raw[output], first, n_rows)
    else:
        _add_to_all_outputs(table, starts, indices, raw, first, n_rows)


@inlined
def add_small_lookups(
    table: NDArray[np.float64],
    starts: NDArray[np.int64],
    indices: NDArray[np.uint8],
    raw: NDArray[np.float64],
    first: int,
) -> None:
    """As `add_lookups`, for a full block and one output's `raw`, with every index below `LANES`.

    A term's entries then fit one register, and a permute replaces the slower gather from memory.
    """
    for row in range(0, BLOCK, 2 * LANES):  # two independent sums hide the latency of addition
        low, high = load(raw, first + row, LANES), load(raw, first + row + LANES, LANES)
        for term in range(len(starts)):
            entries, position = load(table, starts[term], LANES), term * BLOCK + row
            low = low + permute(entries, load(indices, position, LANES))
            high = high + permute(entries, load(indices, position + LANES, LANES))
        store(raw, first + row, low)
        store(raw, first + row + LANES, high)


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
            total = total + look_up(table, starts[term], indices, term * BLOCK + row, LANES)
        store(raw, first + row, total)
    for row in range(n_whole, n_rows):
        for term in range(len(starts)):
            raw[first + row] += table[starts[term] + indices[term * BLOCK + row], 0]


@inlined
def _add_to_all_outputs(
    table: NDArray[np.float64],
    starts: NDArray[np.int64],
    indices: NDArray[Any],
    raw: NDArray[np.float64],
    first: int,
    n_rows: int,
) -> None:
    """`add_lookups` vectorized over outputs, on a transposed copy of the block's `raw`."""
    by_row = scratch(np.float64, _WIDE_BLOCK)
    width = table.shape[1]
    for output in range(0, width, LANES):
        n_lanes = min(LANES, len(raw) - output)
        for lane in range(LANES):
            for row in range(n_rows):
                by_row[row * LANES + lane] = (
                    raw[output + lane, first + row] if lane < n_lanes else 0
                )
        for row in range(n_rows):
            total = load(by_row, row * LANES, LANES)
            for term in range(len(starts)):
                entry = starts[term] + indices[term * BLOCK + row]
                total = total + load(table, entry * width + output, LANES)
            store(by_row, row * LANES, total)
        for lane in range(n_lanes):
            for row in range(n_rows):
                raw[output + lane, first + row] = by_row[row * LANES + lane]
