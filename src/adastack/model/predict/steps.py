"""A sum of stumps as one step function per feature, whose cost does not grow with the rounds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack._jit.simd import scratch
from adastack._utils.arrays import starts_of
from adastack.model.ensemble import LEAF, MISSING_CODE, NUMERIC, Ensemble
from adastack.model.predict.binning import SearchTrees, SortedSplits, bin_block
from adastack.model.predict.lookup import (
    GROUP,
    GROUP_INDICES,
    TERM_STRIDE,
    add_lookups,
    value_table,
)
from adastack.model.predict.matrix import MatrixView, rows_at_once


class StepFunction(NamedTuple):
    """What the stumps on one feature add to the raw predictions.

    Attributes
    ----------
    feature : the column.
    edges : the ascending thresholds, or None for categories. The last may be infinite.
    values : shape (steps, outputs). Step `i` holds the numbers above `edges[i - 1]` and at most
        `edges[i]`, or the category with code `i`.
    missing : shape (outputs,). What a missing value adds.
    """

    feature: int
    edges: NDArray[np.float64] | None
    values: NDArray[np.float64]
    missing: NDArray[np.float64]


class CollapsedStumps:
    """An ensemble of stumps, summed into a table with one entry for each bin of each feature.

    Attributes
    ----------
    constant : what the trees without a split add. The baseline is not in it.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        values = ensemble.leaf_scores()
        roots = ensemble.tree_start[:-1]
        splits = ensemble.feature[roots] != LEAF
        self.constant = values[roots[~splits]].sum(axis=0)
        # The order of equal stumps sets the rounding of their sum.
        self._sorted_splits = sorted_splits = SortedSplits(ensemble, roots[splits], stable=True)
        n_bins = sorted_splits.search.n_bins
        self.n_functions = len(n_bins)
        self._starts = starts_of(n_bins)
        steps = np.zeros((n_bins.sum(), ensemble.n_outputs))
        nodes = sorted_splits.nodes
        sides = values[nodes + 1], values[nodes + 2]
        missing = np.where(ensemble.missing_left[nodes, None], *sides)
        np.add.at(steps, (self._starts + n_bins - 1)[sorted_splits.node_column], missing)
        sets = ensemble.category_set[nodes]
        _sum_thresholds(
            sorted_splits.node_column, sorted_splits.node_bin, sets, *sides, self._starts, steps
        )
        for stump in np.flatnonzero(sets != NUMERIC):
            start = self._starts[sorted_splits.node_column[stump]]
            left = ensemble.left_codes(sets[stump])[:, None]
            steps[start : start + MISSING_CODE] += np.where(left, sides[0][stump], sides[1][stump])
        self._table = value_table(steps)

    def functions(self) -> list[StepFunction]:
        """The step function of each feature in use, in order of feature."""
        sorted_splits, functions = self._sorted_splits, []
        search = sorted_splits.search
        for column, start in enumerate(self._starts):
            steps = self._table[start : start + search.n_bins[column], : len(self.constant)].copy()
            edges = sorted_splits.edges[
                sorted_splits.edge_start[column] : sorted_splits.edge_start[column + 1]
            ].copy()
            numeric = search.pivot_start[column] >= 0
            feature = int(search.feature[column])
            functions.append(
                StepFunction(feature, edges if numeric else None, steps[:-1], steps[-1])
            )
        return functions

    def add(self, matrix: MatrixView, start: int, stop: int, raw: NDArray[np.float64]) -> None:
        """The `Evaluator`: add the step functions, without `constant`, to `raw[:, start:stop]`."""
        _add_steps(matrix, start, stop, self._sorted_splits.search, self._starts, self._table, raw)


@kernel
def _sum_thresholds(
    column: NDArray[np.int64],
    bin_index: NDArray[np.int64],
    category_set: NDArray[np.int32],
    left: NDArray[np.float64],
    right: NDArray[np.float64],
    starts: NDArray[np.int64],
    steps: NDArray[np.float64],
) -> None:
    """Sum the numeric stumps into their columns' steps, by a suffix sum and a prefix sum.

    A bin's value is the left values of the stumps above it plus the right values of those below.
    Nothing is subtracted, so a huge leaf value causes no cancellation error in other bins.

    Parameters
    ----------
    column, bin_index : shape (stumps,). `SortedSplits.node_column` and `node_bin`.
    category_set : shape (stumps,). As in `Ensemble`. Categorical stumps are left out.
    left, right : shape (stumps, outputs). The leaf values.
    starts : shape (columns,). Each column's first entry in `steps`.
    steps : shape (bins of all columns, outputs). The output, zero on entry.
    """
    n_stumps = len(column)
    for output in range(steps.shape[1]):
        total = 0.0
        for stump in range(n_stumps - 1, -1, -1):
            if stump + 1 < n_stumps and column[stump + 1] != column[stump]:
                total = 0.0
            total += left[stump, output]
            if category_set[stump] == NUMERIC:
                steps[starts[column[stump]] + bin_index[stump], output] = total
        total = 0.0
        for stump in range(n_stumps):
            total += right[stump, output]
            ends_column = stump + 1 == n_stumps or column[stump + 1] != column[stump]
            if category_set[stump] == NUMERIC and (
                ends_column or bin_index[stump + 1] != bin_index[stump]
            ):
                steps[starts[column[stump]] + bin_index[stump] + 1, output] += total
            if ends_column:
                total = 0.0


@kernel
def _add_steps(
    matrix: MatrixView,
    start: int,
    stop: int,
    search: SearchTrees,
    starts: NDArray[np.int64],
    table: NDArray[np.float64],
    raw: NDArray[np.float64],
) -> None:
    """Bin some rows, block by block, and add their bins' values to the raw predictions.

    Parameters
    ----------
    matrix, start, stop : the rows.
    search : the columns' search trees.
    starts : shape (columns,). Each column's first entry in `table`.
    table : the `value_table` of the steps.
    raw : shape (outputs, all rows). Updated in place.
    """
    bins = scratch(np.uint32, GROUP_INDICES)
    for first in range(start, stop, rows_at_once(matrix)):
        n_rows = min(rows_at_once(matrix), stop - first)
        for group in range(0, len(starts), GROUP):
            terms = starts[group : group + GROUP]
            for term in range(len(terms)):
                column, last_bin = group + term, search.n_bins[group + term] - 1
                own = bins[term * TERM_STRIDE :]
                bin_block(matrix, first, n_rows, search, None, column, last_bin, own)
            add_lookups(table, terms, bins, raw, first, n_rows)
