"""For each tree of the bitvector predictor, how a leaf index leads to a value, and the tables."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.shuffles import PLANE_ENTRIES, permute_limit
from adastack._utils.arrays import starts_of
from adastack.model.predict.binning import starts_run
from adastack.model.predict.leaf_index import TreeTops
from adastack.model.predict.lookup import GROUP, permute_table, value_table

# The methods: `add_permuted_integers`, `add_permuted`, `add_lookups`, or traversal below the top.
INTEGERS, PERMUTE, LOOK_UP, TRAVERSE = range(4)
_CACHED_ENTRIES = 2048  # the tables of a group of `LOOK_UP` should fit the CPU's first cache


class LeafTables(NamedTuple):
    """The trees in *groups*, which share an output and a method, and are added at once.

    Attributes
    ----------
    groups : shape (groups, 4). Each one's start, stop, output and method. A tree that is traversed
        is alone.
    units : shape (groups,). What the entries of a group of `INTEGERS` are multiples of.
    entry_start : shape (trees,). Each tree's first entry in the table of its method.
    integers, floats, values, nodes : the table of each method, by leaf index. The first two are a
        `permute_table`, and the third is a `value_table`.
    """

    groups: NDArray[np.int64]
    units: NDArray[np.float64]
    entry_start: NDArray[np.int64]
    integers: NDArray[np.uint8]
    floats: NDArray[np.uint8]
    values: NDArray[np.float64]
    nodes: NDArray[np.uint32]


def leaf_tables(
    tops: TreeTops,
    is_cut: NDArray[np.bool_],
    outputs: NDArray[np.int64],
    values: NDArray[np.float64],
    grid: float | None,
) -> LeafTables:
    """Choose each tree's method, and lay out its leaves for it.

    Parameters
    ----------
    tops : the trees.
    is_cut : shape (trees,). Whether a tree has nodes below its top.
    outputs : shape (trees,). The first output that each tree adds to.
    values : `Forest.values`.
    grid : `SumsByWeight.grid`, if the sums are exact.
    """
    sizes = tops.n_leaves
    method = np.where(is_cut, TRAVERSE, np.where(sizes <= permute_limit(), PERMUTE, LOOK_UP))
    is_first = starts_run(outputs) | starts_run(method) | is_cut
    is_first[::GROUP] = True
    if values.shape[1] == 1:  # with more outputs, a group has too high a cost of its own
        is_first |= starts_run((sizes * (method == LOOK_UP)).cumsum() // _CACHED_ENTRIES)
    first, group = np.flatnonzero(is_first), is_first.cumsum() - 1
    units, entries = np.ones(len(first)), values.take(tops.leaves, axis=0)
    if grid and permute_limit() == PLANE_ENTRIES:
        units, fits_int16 = _units(entries, sizes, first, grid)
        method[fits_int16[group] & (method == PERMUTE)] = INTEGERS

    entry_start, uses = np.empty_like(sizes), [method == each for each in range(4)]
    for trees in uses:
        entry_start[trees] = starts_of(sizes[trees])
    integers, floats, others = (entries.compress(trees.repeat(sizes), axis=0) for trees in uses[:3])
    integers /= units[group[uses[INTEGERS]]].repeat(sizes[uses[INTEGERS]])[:, None]
    stop = np.append(first, len(sizes))[1:]
    return LeafTables(
        np.stack([first, stop, outputs[first], method[first]], axis=1),
        units,
        entry_start,
        permute_table(integers.astype(np.int16), sizes[uses[INTEGERS]]),
        permute_table(floats, sizes[uses[PERMUTE]]),
        value_table(others),
        tops.leaves[is_cut.repeat(sizes)].astype(np.uint32),
    )


def _units(
    entries: NDArray[np.float64], sizes: NDArray[np.int64], first: NDArray[np.intp], grid: float
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The largest power of two that divides each group's entries, and whether its sums fit int16.

    `sizes` has each tree's number of entries, and `first` each group's first tree.
    """
    multiples = np.abs(entries.ravel() / grid).astype(np.int64)
    starts = starts_of(sizes) * entries.shape[1]
    bits = np.bitwise_or.reduceat(multiples, starts[first])
    lowest_bit = np.maximum(bits & -bits, 1)
    largest_sum = np.add.reduceat(np.maximum.reduceat(multiples, starts), first)
    return grid * lowest_bit, largest_sum // lowest_bit <= np.iinfo(np.int16).max
