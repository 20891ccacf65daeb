"""The rows of a block that each split sends left, as sets of one bit a row.

A rank is written as two digits. With the rows below each value of each digit at hand, the rows
below any rank are `below_high | (up_to_high & below_low)`. So a column costs about twice the root
of its number of thresholds in comparisons, however many splits use it. A split on categories is the
union of its codes' rows.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import helper, inlined
from adastack._jit.simd import fill, load, scratch, store, to_bytes
from adastack.model.ensemble import MISSING_CODE, NUMERIC, Ensemble
from adastack.model.predict.ranks import Ranking, Scales, rank_block
from adastack.model.predict.rows import BLOCK, Rows

WORDS = BLOCK // 64
MAX_RANKS = 255 * 256  # both digits must fit a byte
_CODE_WORDS = (MISSING_CODE + 1) * WORDS
EVERY_ROW = np.uint64(2**64 - 1)


class Bitsets(NamedTuple):
    """Which bitsets a block needs. Each `*_start` array ends with the number of items.

    A scale of numbers owns the rows below each low digit, those below each high digit, and the
    latter again with the missing values added. A scale of categories owns one bitset for each
    distinct set of codes, which lists the codes of its smaller side.
    """

    scales: Scales
    low_bits: NDArray[np.int64]
    bitset_start: NDArray[np.int64]
    first_set: NDArray[np.int64]
    code_start: NDArray[np.int64]
    codes: NDArray[np.uint8]
    lists_right: NDArray[np.bool_]


def plan_bitsets(ensemble: Ensemble, ranking: Ranking) -> tuple[Bitsets, NDArray[np.int64]]:
    """Return the plan, and for each of `ranking.nodes` the three bitsets that `sent_left` reads."""
    scales, nodes, scale = ranking.scales, ranking.nodes, ranking.node_scale
    on_sets = np.flatnonzero(ensemble.category_set[nodes] != NUMERIC)
    set_scale, left, node_set = _distinct_sets(ensemble, nodes[on_sets], scale[on_sets])
    first_set = np.searchsorted(set_scale, np.arange(len(scales.feature) + 1))
    lists_right = left.sum(axis=1) > left.shape[1] // 2
    owner, listed = np.nonzero(left ^ lists_right[:, None])

    low_bits = np.ceil(np.log2(scales.n_ranks) / 2).astype(np.int64)
    n_low, n_high = 1 << low_bits, ((scales.n_ranks - 1) >> low_bits) + 2
    sizes = np.where(scales.pivot_start < 0, np.diff(first_set), n_low + 2 * n_high)
    start = np.append(0, sizes.cumsum())

    high, low = np.divmod(ranking.node_rank + 1, n_low[scale])
    high += (start[:-1] + n_low)[scale]
    with_missing = n_high[scale] * ensemble.missing_left[nodes]
    triples = np.stack([high + with_missing, high + 1, start[scale] + low])
    # A split on categories names its one bitset three times.
    triples[:, on_sets] = (start - first_set)[scale[on_sets]] + node_set
    code_start = np.searchsorted(owner, np.arange(len(left) + 1))
    codes = listed.astype(np.uint8)
    return Bitsets(scales, low_bits, start, first_set, code_start, codes, lists_right), triples


def _distinct_sets(
    ensemble: Ensemble, nodes: NDArray[np.intp], scale: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.intp]]:
    """Each distinct set's scale and its ranks that go left, in order of scale; each node's set."""
    left = ensemble.goes_left(nodes)
    # Big-endian, so that the keys' order as bytes is the order of their scales.
    keys = np.hstack([scale.astype(">u4")[:, None].view(np.uint8), np.packbits(left, axis=1)])
    keys = keys.view(f"V{keys.shape[1]}")[:, 0]
    _, first, node_set = np.unique(keys, return_index=True, return_inverse=True)
    return scale[first], left[first], node_set


@inlined
def sent_left(bitsets: NDArray[np.uint64], split: Any) -> Any:
    """The rows that a split sends left. It holds its three bitsets' positions in words."""
    within_high = load(bitsets, split.up_to_high, WORDS) & load(bitsets, split.below_low, WORDS)
    return load(bitsets, split.below_high, WORDS) | within_high


@inlined
def fill_bitsets(
    rows: Rows, first: int, n_rows: int, plan: Bitsets, bitsets: NDArray[np.uint64]
) -> None:
    """Write a block's bitsets. The bits past `n_rows` are arbitrary."""
    ranks = scratch(np.uint32, BLOCK)
    low, high = scratch(np.uint8, BLOCK), scratch(np.uint8, BLOCK)
    for scale in range(len(plan.low_bits)):
        rank_block(rows, first, n_rows, plan.scales, scale, ranks)
        numeric = plan.scales.pivot_start[scale] >= 0
        low_bits = plan.low_bits[scale] if numeric else 8
        for row in range(0, n_rows, 64):
            rank = load(ranks, row, 64)
            store(low, row, to_bytes(rank & (1 << low_bits) - 1))
            store(high, row, to_bytes(rank >> low_bits))
        owned = bitsets[plan.bitset_start[scale] : plan.bitset_start[scale + 1]]
        if numeric:
            _fill_digits(low, high, low_bits, plan.scales.n_ranks[scale] - 1, owned)
        else:
            _fill_sets(low, plan, plan.first_set[scale], owned)


@helper
def _fill_digits(
    low: NDArray[np.uint8],
    high: NDArray[np.uint8],
    low_bits: int,
    missing_rank: int,
    bitsets: NDArray[np.uint64],
) -> None:
    lows, highs = load(low, 0, BLOCK), load(high, 0, BLOCK)
    n_low, n_high = 1 << low_bits, (missing_rank >> low_bits) + 2
    # Through memory, which turns the mask into words.
    store(bitsets, 0, (lows == missing_rank % n_low) & (highs == missing_rank >> low_bits))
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
    plan: Bitsets,
    first_set: int,
    bitsets: NDArray[np.uint64],
) -> None:
    rows_of, known = scratch(np.uint64, _CODE_WORDS), scratch(np.uint8, 256)
    store(known, 0, fill(np.uint8(0), 256))
    for number in range(len(bitsets)):
        listed, this = fill(np.uint64(0), WORDS), first_set + number
        for position in range(plan.code_start[this], plan.code_start[this + 1]):
            code = plan.codes[np.uint64(position)]
            if not known[code]:
                store(rows_of, code * WORDS, load(row_codes, 0, BLOCK) == code)
                known[code] = True
            listed = listed | load(rows_of, code * WORDS, WORDS)
        store(bitsets, number * WORDS, listed ^ EVERY_ROW if plan.lists_right[this] else listed)
