"""Histograms of small nodes, made one feature at a time as the search asks for them.

In a node of ten rows nearly all of a feature's 255 bins are empty, and clearing, subtracting and
scanning them would take far longer than reading the rows. So a small node has no slot in the pool.
For each sampled feature its rows are sorted by bin, and searched as if each had a bin of its own.
The split is the one that the full histogram would give.
"""

import numpy as np
from numba import int64, uint64

from adastack._jit import simd
from adastack._jit.decorators import helper, inlined
from adastack.engine.binning.data import BinnedData
from adastack.engine.histograms import buffer_of
from adastack.engine.packing import unpack
from adastack.engine.state import ACTIVE, MOST_SMALL_NODE_ROWS, RowState, TreeState, Workspace

_POSITION_BITS = 8
_NO_ROW = 0xFFFF  # a key above every row's


@helper
def gather_rows(rows: RowState, tree: TreeState, work: Workspace, node_id: int) -> int:
    """Put a small node's active rows in `work.row_ids` and `work.row_stats`. Count them."""
    settings, count = tree.settings[0], 0
    indices = rows.indices[buffer_of(tree.nodes[node_id].depth)]
    for block in range(len(rows.ranges)):
        span = rows.ranges[block, node_id, ACTIVE]
        for position in range(span[0], span[1]):
            row = work.row_ids[count] = indices[position]
            words = rows.quantized[row * settings.n_words :]
            unpack(settings, words, int64(1), work.row_stats[count * tree.scales.size :])
            count += 1
    return count


@inlined
def sum_by_bin(data: BinnedData, work: Workspace, n_rows: int, feature: int, n_stats: int) -> None:
    """Fill `work.node_bins` with a feature's plain histogram of the `n_rows` gathered rows."""
    binned, width = data.binned[feature:], uint64(data.columns.size)
    bins, row_ids, row_stats = work.node_bins, work.row_ids[:n_rows], work.row_stats
    for at in range(0, (data.columns[feature].n_bins + 1) * n_stats, 4):
        simd.store(bins, at, simd.fill(int64(0), 4))
    for stat in range(0, n_stats, 4):
        for i in range(row_ids.size):
            stats = simd.load(row_stats, i * n_stats + stat, 4)
            simd.add_to(bins, binned[row_ids[i] * width] * n_stats + stat, stats)


@inlined
def sort_by_bin(data: BinnedData, work: Workspace, n_rows: int, feature: int, n_stats: int) -> int:
    """Fill `work.node_bins` with a histogram that has a bin for each row, in the feature's order.

    Return the number of those bins, or 0 if all rows share a value. One more holds the missing
    values. `work.first_edges[e]` is set to the feature's lowest edge with `e` rows to its left.

    It is a rank sort: a row's place is the number of lower keys, which one comparison of vectors
    counts, with no branch to mispredict.
    """
    binned, width = data.binned[feature:], uint64(data.columns.size)
    keys, bins, first_edges = work.sort_keys, work.node_bins, work.first_edges
    row_ids, row_stats = work.row_ids[:n_rows], work.row_stats
    simd.store(keys, 0, simd.fill(np.uint16(_NO_ROW), MOST_SMALL_NODE_ROWS))
    for i in range(row_ids.size):
        keys[i] = binned[row_ids[i] * width] << _POSITION_BITS | i
    all_keys, missing = simd.load(keys, 0, MOST_SMALL_NODE_ROWS), data.columns[feature].n_bins
    is_in_first_bin = all_keys ^ keys[0] < 1 << _POSITION_BITS
    if simd.count(is_in_first_bin & (all_keys < _NO_ROW)) == row_ids.size:
        return 0
    for i in range(row_ids.size):
        place, source = simd.count(all_keys < keys[i]), i * n_stats
        first_edges[uint64(place + 1)] = (keys[i] >> _POSITION_BITS) + 1
        simd.store(bins, place * n_stats, simd.load(row_stats, source, 4))
        for stat in range(4, n_stats, 4):
            simd.store(bins, place * n_stats + stat, simd.load(row_stats, source + stat, 4))
    n_present = simd.count(all_keys < missing << _POSITION_BITS)
    first_edges[n_present + 1] = missing + 1
    for stat in range(0, n_stats, 4):
        total = simd.fill(int64(0), 4)
        for place in range(n_present, row_ids.size):
            total = total + simd.load(bins, place * n_stats + stat, 4)
        simd.store(bins, n_present * n_stats + stat, total)
    return n_present
