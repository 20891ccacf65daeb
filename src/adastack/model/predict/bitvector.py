"""The bitvector predictor: evaluates a block of rows without branches, for large batches.

Ordinary traversal mispredicts a branch or waits for memory at node after node. Here a split costs a
few SIMD instructions for a whole block: `bitsets` finds the rows that it sends left, `paths` or
`leaf_index` turns those into each row's leaf, and `lookup` adds its value, from `leaf_tables`.
"""

import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel
from adastack._jit.shuffles import plain_loop, to_uint16
from adastack._jit.simd import fill, load, scratch, store
from adastack._utils.arrays import aligned_zeros
from adastack.model.ensemble import Ensemble
from adastack.model.predict.binning import SearchTrees, SortedSplits
from adastack.model.predict.bitsets import (
    BITSET,
    EVERY_ROW,
    LOOKAHEAD,
    MAX_BINS,
    MAX_BITSETS,
    NO_ROW,
    fill_planes,
    packed,
    plan_bitsets,
    run_selects,
    transpose_bits,
)
from adastack.model.predict.float32_search import Float32Trees
from adastack.model.predict.leaf_index import SPARE_BITSETS, TreeTops, write_index_byte
from adastack.model.predict.leaf_tables import INTEGERS, LOOK_UP, PERMUTE, LeafTables, leaf_tables
from adastack.model.predict.lookup import (
    GROUP_INDICES,
    TERM_STRIDE,
    add_lookups,
    add_permuted,
    add_permuted_integers,
)
from adastack.model.predict.matrix import BLOCK, Evaluator, MatrixView
from adastack.model.predict.paths import Paths, follow_paths, is_balanced, lay_out_paths
from adastack.model.predict.traversal import Forest, add_leaves, traverse

_LANES = 64


class BitvectorTrees(NamedTuple):
    """The top of each tree, laid out for the kernel. The trees are in order of their output.

    Attributes
    ----------
    search, float32_trees, plane_start : each column's search trees and first bitset.
    first_boundary : a tree's boundary `i` is the bitset `first_boundary + i`.
    selects : `packed`: those of the `BitsetPlan`, and then each tree's.
    select_start : shape (trees + 1,). Each tree's first select.
    in_pairs : whether the trees' selects are, as `run_selects` means it.
    paths : the balanced trees, which have no selects.
    n_leaves : shape (trees,). The number of leaf indices.
    """

    search: SearchTrees
    float32_trees: Float32Trees | None
    plane_start: NDArray[np.int64]
    first_boundary: int
    selects: NDArray[np.uint64]
    select_start: NDArray[np.int64]
    in_pairs: bool
    paths: Paths
    n_leaves: NDArray[np.int64]


def bitvector_evaluator(ensemble: Ensemble, forest: Forest, grid: float | None = None) -> Evaluator:
    """Return an evaluator whose results equal those of `forest.add`, to the last bit.

    `grid` is that of a `SumsByWeight`, whose sums start at zero and are exact in any order.
    """
    trees = np.argsort(forest.tree_output, kind="stable")
    sizes = np.diff(ensemble.tree_start)[trees]
    tops = TreeTops.of(forest, trees, sizes)
    splits = SortedSplits(ensemble, tops.splits)
    if splits.search.n_bins.max(initial=0) > MAX_BINS:
        return _in_halves(ensemble, grid)
    plan = plan_bitsets(ensemble, splits)
    n_bitsets = plan.n_bitsets + tops.n_leaves.max(initial=0) + SPARE_BITSETS
    if n_bitsets > MAX_BITSETS:
        return _in_halves(ensemble, grid) if len(trees) > 1 else forest.add
    is_cut = 2 * tops.n_leaves - 1 < sizes
    by_path = is_balanced(tops, forest.values.shape[1]) & ~is_cut
    selects, select_stop = tops.selects(plan, ~by_path)
    paths, tops = lay_out_paths(forest, tops, plan, by_path)
    tables = leaf_tables(tops, is_cut, forest.tree_output[trees], forest.values, grid)
    layout = BitvectorTrees(
        splits.search,
        splits.float32_trees(),
        plan.plane_start,
        plan.n_bitsets,
        np.concatenate([packed(*plan.selects.T), selects, np.zeros(LOOKAHEAD, np.uint64)]),
        len(plan.selects) + np.append(0, select_stop),
        plan.in_pairs,
        paths,
        tops.n_leaves,
    )

    of_thread = threading.local()  # new work space for each chunk of rows would cost page faults

    def add(matrix: MatrixView, start: int, stop: int, raw: NDArray[np.float64]) -> None:
        if not hasattr(of_thread, "bitsets"):
            of_thread.bitsets = aligned_zeros(n_bitsets, BITSET, np.uint8)
        _add_trees(matrix, start, stop, layout, tables, forest, of_thread.bitsets, raw)

    return add


def _in_halves(ensemble: Ensemble, grid: float | None) -> Evaluator:
    """Evaluate the trees in two halves, when two bytes cannot number all bins or all bitsets."""
    middle = ensemble.n_trees // 2
    halves = ensemble.take(slice(middle)), ensemble.take(slice(middle, None))
    evaluators = [bitvector_evaluator(half, Forest.of(half), grid) for half in halves]

    def add(matrix: MatrixView, start: int, stop: int, raw: NDArray[np.float64]) -> None:
        for evaluator in evaluators:
            evaluator(matrix, start, stop, raw)

    return add


@fixed_kernel
def _add_trees(
    matrix: MatrixView,
    start: int,
    stop: int,
    layout: BitvectorTrees,
    tables: LeafTables,
    forest: Forest,
    bitsets: NDArray[np.uint8],
    raw: NDArray[np.float64],
) -> None:
    """Add all trees' leaf values to the raw predictions of some rows, block by block.

    Parameters
    ----------
    matrix, start, stop : the rows.
    layout, tables : the splits and the leaves in the top of the trees.
    forest : the whole trees, for what lies below it.
    bitsets : shape (bitsets, `BITSET`). Work space.
    raw : shape (outputs, all rows). Updated in place.
    """
    index_bytes, indices = scratch(np.uint8, GROUP_INDICES), scratch(np.uint16, GROUP_INDICES)
    current, width = scratch(np.uint32, BLOCK), forest.values.shape[1]
    selects, select_start, spare = layout.selects, layout.select_start, layout.first_boundary
    store(bitsets, NO_ROW * BITSET, fill(np.uint8(0), BITSET))
    store(bitsets, EVERY_ROW * BITSET, fill(np.uint8(255), BITSET))
    for first in range(start, stop, BLOCK):
        n_rows = min(BLOCK, stop - first)
        fill_planes(
            matrix, first, n_rows, layout.search, layout.float32_trees, layout.plane_start, bitsets
        )
        run_selects(selects, np.int64(0), select_start[0], np.bool_(False), bitsets)
        for number in range(len(tables.groups)):
            group = tables.groups[number]
            first_tree, stop_tree, output, method = group[0], group[1], group[2], group[3]
            starts, sizes = tables.entry_start[first_tree:stop_tree], layout.n_leaves[first_tree:]
            for term in range(len(starts)):
                tree, at = first_tree + term, term * TERM_STRIDE
                by_path = layout.paths.tiers[tree, 0] > 0
                if by_path:
                    follow_paths(layout.paths, tree, bitsets, spare)
                else:
                    stop_select = select_start[tree + 1]
                    run_selects(selects, select_start[tree], stop_select, layout.in_pairs, bitsets)
                unit, kept = np.int64(256 if sizes[term] > 256 else 1), 0  # the high byte is first
                while unit:
                    if by_path:
                        transpose_bits(bitsets, (spare + 8 * (unit >> 8)) * BITSET, index_bytes, at)
                    else:
                        write_index_byte(bitsets, spare, sizes[term], unit, index_bytes, at)
                    for row in range(at, at + (n_rows if method >= LOOK_UP else 0), _LANES):
                        plain_loop()
                        index = to_uint16(load(index_bytes, row, _LANES)) * unit
                        store(indices, row, index + (load(indices, row, _LANES) & kept))
                    kept = 0xFFFF
                    unit >>= 8
            targets = raw[output : output + width]
            if method == INTEGERS:
                add_permuted_integers(
                    tables.integers,
                    tables.units[number],
                    starts,
                    sizes,
                    index_bytes,
                    targets,
                    first,
                    n_rows,
                )
            elif method == PERMUTE:
                add_permuted(tables.floats, starts, sizes, index_bytes, targets, first, n_rows)
            elif method == LOOK_UP:
                add_lookups(tables.values, starts, indices, targets, first, n_rows)
            else:
                for row in range(n_rows):
                    plain_loop()
                    current[row] = tables.nodes[np.uint64(starts[0] + indices[row])]
                traverse(matrix, first, n_rows, forest, len(starts), current)
                add_leaves(forest.values, current, np.int64(0), raw, output, first, n_rows)
