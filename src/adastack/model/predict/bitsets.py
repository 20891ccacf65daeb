"""For each split, the rows of a block that it sends left, as a bitset with one bit a row.

This is a range-encoded bitmap index with two components. A bin is written as a high and a low
digit, and for each value of each digit one bitset holds the rows below it. The rows below any bin
are then `below_high | (up_to_high & below_low)`. So a column with `n` thresholds costs about `2 *
sqrt(n)` vector comparisons, however many splits use it. A categorical split is the union of its
codes' rows.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import helper, inlined
from adastack._jit.simd import fill, load, scratch, store, to_bytes
from adastack.model.ensemble import MISSING_CODE, NUMERIC, Ensemble
from adastack.model.predict.binning import SearchTrees, SortedSplits, bin_block
from adastack.model.predict.matrix import BLOCK, MatrixView

WORDS = BLOCK // 64  # 64-bit words in a bitset
MAX_BINS = 255 * 256  # both digits must fit a byte
_CODE_WORDS = (MISSING_CODE + 1) * WORDS
EVERY_ROW = np.uint64(2**64 - 1)


class BitsetPlan(NamedTuple):
    """Which bitsets to compute for each block.

    A numeric column has, in order, the rows below each low digit, the rows below each high digit,
    and the latter again with the missing values added. A categorical column has one bitset for each
    distinct set of codes that its splits send left.

    Attributes
    ----------
    search : the columns' search trees.
    low_bits : shape (columns,). The width of the low digit.
    bitset_start : shape (columns + 1,). Each column's first bitset.
    first_set : shape (columns + 1,). Each column's first set of codes.
    code_start : shape (sets + 1,). Each set's first entry in `codes`.
    codes : for each set, the codes on its smaller side, which takes fewer unions.
    lists_right : shape (sets,). Whether that side is the right one.
    """

    search: SearchTrees
    low_bits: NDArray[np.int64]
    bitset_start: NDArray[np.int64]
    first_set: NDArray[np.int64]
    code_start: NDArray[np.int64]
    codes: NDArray[np.uint8]
    lists_right: NDArray[np.bool_]


def plan_bitsets(
    ensemble: Ensemble, sorted_splits: SortedSplits
) -> tuple[BitsetPlan, NDArray[np.int64]]:
    """Return the plan, and the bitsets that `rows_going_left` reads for each split.

    The latter have shape (3, splits), in the order of `sorted_splits.nodes`.
    """
    search, nodes, column = sorted_splits.search, sorted_splits.nodes, sorted_splits.node_column
    is_categorical = np.flatnonzero(ensemble.category_set[nodes] != NUMERIC)
    set_column, left, node_set = _distinct_sets(
        ensemble, nodes[is_categorical], column[is_categorical]
    )
    first_set = np.searchsorted(set_column, np.arange(len(search.feature) + 1))
    lists_right = left.sum(axis=1) > left.shape[1] // 2
    owner, listed = np.nonzero(left ^ lists_right[:, None])

    low_bits = np.ceil(np.log2(search.n_bins) / 2).astype(np.int64)
    n_low, n_high = 1 << low_bits, ((search.n_bins - 1) >> low_bits) + 2
    sizes = np.where(search.pivot_start < 0, np.diff(first_set), n_low + 2 * n_high)
    start = np.append(0, sizes.cumsum())

    high, low = np.divmod(sorted_splits.node_bin + 1, n_low[column])
    high += (start[:-1] + n_low)[column]
    with_missing = n_high[column] * ensemble.missing_left[nodes]
    triples = np.stack([high + with_missing, high + 1, start[column] + low])
    # A categorical split names its one bitset three times, so the same formula serves: a | (a & a).
    triples[:, is_categorical] = (start - first_set)[column[is_categorical]] + node_set
    code_start = np.searchsorted(owner, np.arange(len(left) + 1))
    codes = listed.astype(np.uint8)
    return BitsetPlan(search, low_bits, start, first_set, code_start, codes, lists_right), triples


def _distinct_sets(
    ensemble: Ensemble, nodes: NDArray[np.intp], column: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.intp]]:
    """Deduplicate the sets of codes of categorical `nodes`, whose columns are `column`.

    Return each distinct set's column, ascending; whether it sends each bin left; and each node's
    set.
    """
    left = ensemble.goes_left(nodes)
    # Big-endian, so that the keys' order as bytes is the order of their columns.
    keys = np.hstack([column.astype(">u4")[:, None].view(np.uint8), np.packbits(left, axis=1)])
    keys = keys.view(f"V{keys.shape[1]}")[:, 0]
    _, first, node_set = np.unique(keys, return_index=True, return_inverse=True)
    return column[first], left[first], node_set


@inlined
def rows_going_left(bitsets: NDArray[np.uint64], split: Any) -> Any:
    """The bitset of a split, whose record holds three offsets into `bitsets`, in words."""
    within_high = load(bitsets, split.up_to_high, WORDS) & load(bitsets, split.below_low, WORDS)
    return load(bitsets, split.below_high, WORDS) | within_high


@inlined
def fill_bitsets(
    matrix: MatrixView, first: int, n_rows: int, plan: BitsetPlan, bitsets: NDArray[np.uint64]
) -> None:
    """Compute all the bitsets of a block.

    Parameters
    ----------
    matrix, first, n_rows : the block.
    plan : which bitsets to compute.
    bitsets : shape (`plan.bitset_start[-1]`, `WORDS`). The output. Bits past `n_rows` are
        arbitrary.
    """
    bins = scratch(np.uint32, BLOCK)
    low, high = scratch(np.uint8, BLOCK), scratch(np.uint8, BLOCK)
    for column in range(len(plan.low_bits)):
        bin_block(matrix, first, n_rows, plan.search, column, bins)
        numeric = plan.search.pivot_start[column] >= 0
        low_bits = plan.low_bits[column] if numeric else 8
        for row in range(0, n_rows, 64):
            bin_index = load(bins, row, 64)
            store(low, row, to_bytes(bin_index & (1 << low_bits) - 1))
            store(high, row, to_bytes(bin_index >> low_bits))
        of_column = bitsets[plan.bitset_start[column] : plan.bitset_start[column + 1]]
        if numeric:
            _fill_digits(low, high, low_bits, plan.search.n_bins[column] - 1, of_column)
        else:
            _fill_sets(low, plan, plan.first_set[column], of_column)


@helper
def _fill_digits(
    low: NDArray[np.uint8],
    high: NDArray[np.uint8],
    low_bits: int,
    missing_bin: int,
    bitsets: NDArray[np.uint64],
) -> None:
    """Compute a numeric column's bitsets.

    Parameters
    ----------
    low, high : shape (`BLOCK`,). The digits of each row's bin.
    low_bits : the width of the low digit.
    missing_bin : the column's last bin.
    bitsets : shape (the column's bitsets, `WORDS`). The output, in the order of `BitsetPlan`.
    """
    lows, highs = load(low, 0, BLOCK), load(high, 0, BLOCK)
    n_low, n_high = 1 << low_bits, (missing_bin >> low_bits) + 2
    # Storing and reloading converts a vector of booleans into words.
    store(bitsets, 0, (lows == missing_bin % n_low) & (highs == missing_bin >> low_bits))
    missing = load(bitsets, 0, WORDS)
    for digit in range(n_low):
        store(bitsets, digit * WORDS, lows < digit)
    for digit in range(n_high):
        store(bitsets, (n_low + digit) * WORDS, highs < digit)
    for digit in range(n_low, n_low + n_high):
        store(bitsets, (n_high + digit) * WORDS, load(bitsets, digit * WORDS, WORDS) | missing)


@helper
def _fill_sets(
    row_codes: NDArray[np.uint8],
    plan: BitsetPlan,
    first_set: int,
    bitsets: NDArray[np.uint64],
) -> None:
    """Compute a categorical column's bitsets, comparing the rows with each code at most once.

    Parameters
    ----------
    row_codes : shape (`BLOCK`,). Each row's category code.
    plan, first_set : the plan, and the column's first set of codes in it.
    bitsets : shape (the column's sets, `WORDS`). The output.
    """
    rows_of, is_compared = scratch(np.uint64, _CODE_WORDS), scratch(np.uint8, 256)
    store(is_compared, 0, fill(np.uint8(0), 256))
    for number in range(len(bitsets)):
        listed, set_index = fill(np.uint64(0), WORDS), first_set + number
        for position in range(plan.code_start[set_index], plan.code_start[set_index + 1]):
            code = plan.codes[np.uint64(position)]
            if not is_compared[code]:
                store(rows_of, code * WORDS, load(row_codes, 0, BLOCK) == code)
                is_compared[code] = True
            listed = listed | load(rows_of, code * WORDS, WORDS)
        store(
            bitsets, number * WORDS, listed ^ EVERY_ROW if plan.lists_right[set_index] else listed
        )
