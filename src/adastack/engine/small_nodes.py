"""Histograms of small nodes, made one feature at a time as the search asks for them.

In a node of ten rows nearly all of a feature's 255 bins are empty, and clearing, subtracting and
scanning them would take far longer than reading the rows. So a small node has no slot in the pool.
For each sampled feature its rows are sorted by bin, and searched as if each had a bin of its own.
The split is the one that the full histogram would give.
"""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import helper, inlined
from adastack.engine.binning.data import BinnedData
from adastack.engine.histograms import add_four
from adastack.engine.state import MOST_SMALL_NODE_ROWS, Workspace

_POSITION_BITS = 8


@helper
def sum_by_bin(
    data: BinnedData,
    quantized: NDArray[np.int64],
    row_ids: NDArray[np.uint32],
    feature: int,
    n_stats: int,
    bins: NDArray[np.int64],
) -> None:
    """Fill `bins` (MAX_EDGES * n_stats,) with one feature's plain histogram of some rows.

    quantized : (n_rows * n_stats,), the statistics of a regression tree's rows.
    """
    binned, width = data.binned[feature:], uint64(data.columns.size)
    for at in range(0, (data.columns[feature].n_bins + 1) * n_stats, 4):
        simd.store(bins, at, simd.fill(int64(0), 4))
    for stat in range(0, n_stats, 4):
        for i in range(row_ids.size):
            stats = simd.load(quantized, row_ids[i] * n_stats + stat, 4)
            add_four(bins, binned[row_ids[i] * width] * n_stats + stat, stats)


@inlined
def sort_by_bin(
    data: BinnedData,
    quantized: NDArray[np.int64],
    row_ids: NDArray[np.uint32],
    feature: int,
    n_stats: int,
    work: Workspace,
) -> int:
    """Fill `work.node_bins` with a histogram that has a bin for each row, in the feature's order.

    Return the number of those bins, or 0 if all rows share a value. One more holds the missing
    values. `work.first_edges[e]` is set to the feature's lowest edge with `e` rows to its left.

    It is a rank sort: a row's place is the number of lower keys, which one comparison of vectors
    counts, with no branch to mispredict.
    """
    binned, width = data.binned[feature:], uint64(data.columns.size)
    keys, bins, first_edges = work.sort_keys, work.node_bins, work.first_edges
    simd.store(keys, 0, simd.fill(np.uint16(0xFFFF), MOST_SMALL_NODE_ROWS))
    for i in range(row_ids.size):
        keys[i] = binned[row_ids[i] * width] << _POSITION_BITS | i
    all_keys, missing = simd.load(keys, 0, MOST_SMALL_NODE_ROWS), data.columns[feature].n_bins
    if simd.count(all_keys ^ keys[0] < 1 << _POSITION_BITS) >= row_ids.size:
        return 0
    for i in range(row_ids.size):
        place, source = simd.count(all_keys < keys[i]), row_ids[i] * n_stats
        first_edges[uint64(place + 1)] = (keys[i] >> _POSITION_BITS) + 1
        simd.store(bins, place * n_stats, simd.load(quantized, source, 4))
        for stat in range(4, n_stats, 4):
            simd.store(bins, place * n_stats + stat, simd.load(quantized, source + stat, 4))
    n_present = simd.count(all_keys < missing << _POSITION_BITS)
    first_edges[n_present + 1] = missing + 1
    for stat in range(0, n_stats, 4):
        total = simd.fill(int64(0), 4)
        for place in range(n_present, row_ids.size):
            total = total + simd.load(bins, place * n_stats + stat, 4)
        simd.store(bins, n_present * n_stats + stat, total)
    return n_present
