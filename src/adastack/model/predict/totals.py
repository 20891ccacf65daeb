"""Adds rows of a table of values to the scores of a block of rows.

Scores are held as `totals`, of shape (outputs, rows). A table is one value wide, or as wide as the
outputs and padded to whole vectors. Values are always added one at a time in the order given, so
that a score does not depend on the route that its row took.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import helper, inlined
from adastack._jit.simd import load, look_up, permute, scratch, store
from adastack._utils.arrays import aligned_zeros
from adastack.model.predict.rows import BLOCK

GROUP = 32  # trees or step functions that are added in one pass over the totals
GROUP_PICKS = GROUP * BLOCK
LANES = 8
_WIDE_BLOCK = BLOCK * LANES


def value_table(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A copy of `values` in the layout that `add_picks` reads."""
    n_entries, width = values.shape
    padded = width if width == 1 else width + -width % LANES
    table = aligned_zeros(n_entries + LANES, padded, np.float64)  # a vector may start at any entry
    table.fill(0)
    table[:n_entries, :width] = values
    return table


@helper
def add_picks(
    table: NDArray[np.float64],
    starts: NDArray[np.int64],
    picks: NDArray[Any],
    totals: NDArray[np.float64],
    output: int,
    first: int,
    n_rows: int,
) -> None:
    """For each member and row, add `table[starts[member] + picks[member * BLOCK + row]]`."""
    if table.shape[1] == 1:
        _add_to_one_output(table, starts, picks, totals[output], first, n_rows)
    else:
        _add_to_all_outputs(table, starts, picks, totals, first, n_rows)


@inlined
def add_small_picks(
    table: NDArray[np.float64],
    starts: NDArray[np.int64],
    picks: NDArray[np.uint8],
    totals: NDArray[np.float64],
    first: int,
) -> None:
    """`add_picks` for a whole block and one output, where every pick is below `LANES`."""
    for row in range(0, BLOCK, 2 * LANES):  # two sums at once, as each waits for its last addition
        low, high = load(totals, first + row, LANES), load(totals, first + row + LANES, LANES)
        for member in range(len(starts)):
            entries, position = load(table, starts[member], LANES), member * BLOCK + row
            low = low + permute(entries, load(picks, position, LANES))
            high = high + permute(entries, load(picks, position + LANES, LANES))
        store(totals, first + row, low)
        store(totals, first + row + LANES, high)


@inlined
def _add_to_one_output(
    table: NDArray[np.float64],
    starts: NDArray[np.int64],
    picks: NDArray[Any],
    totals: NDArray[np.float64],
    first: int,
    n_rows: int,
) -> None:
    """The lanes are rows."""
    n_whole = n_rows - n_rows % LANES
    for row in range(0, n_whole, LANES):
        total = load(totals, first + row, LANES)
        for member in range(len(starts)):
            total = total + look_up(table, starts[member], picks, member * BLOCK + row, LANES)
        store(totals, first + row, total)
    for row in range(n_whole, n_rows):
        for member in range(len(starts)):
            totals[first + row] += table[starts[member] + picks[member * BLOCK + row], 0]


@inlined
def _add_to_all_outputs(
    table: NDArray[np.float64],
    starts: NDArray[np.int64],
    picks: NDArray[Any],
    totals: NDArray[np.float64],
    first: int,
    n_rows: int,
) -> None:
    """The lanes are outputs."""
    by_row = scratch(np.float64, _WIDE_BLOCK)
    width = table.shape[1]
    for output in range(0, width, LANES):
        n_lanes = min(LANES, len(totals) - output)
        for lane in range(LANES):
            for row in range(n_rows):
                by_row[row * LANES + lane] = (
                    totals[output + lane, first + row] if lane < n_lanes else 0
                )
        for row in range(n_rows):
            total = load(by_row, row * LANES, LANES)
            for member in range(len(starts)):
                entry = starts[member] + picks[member * BLOCK + row]
                total = total + load(table, entry * width + output, LANES)
            store(by_row, row * LANES, total)
        for lane in range(n_lanes):
            for row in range(n_rows):
                totals[output + lane, first + row] = by_row[row * LANES + lane]
