"""A sum of stumps as one step function per feature, whose cost does not grow with the rounds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack._jit.simd import scratch
from adastack._utils.arrays import starts_of
from adastack.model.ensemble import LEAF, MISSING_CODE, NUMERIC, Ensemble
from adastack.model.predict.ranks import Ranking, Scales, rank_block
from adastack.model.predict.rows import BLOCK, Rows
from adastack.model.predict.totals import GROUP, GROUP_PICKS, add_picks, value_table


class StepFunction(NamedTuple):
    """What the stumps on one feature add to the scores.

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


class Steps:
    """An ensemble of stumps, collapsed.

    Attributes
    ----------
    constant : what the trees without a split add. The baseline is not in it.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        values = ensemble.leaf_scores()
        roots = ensemble.tree_start[:-1]
        splits = ensemble.feature[roots] != LEAF
        self.constant = values[roots[~splits]].sum(axis=0)
        self._ranking = ranking = Ranking(ensemble, roots[splits])
        n_ranks = ranking.scales.n_ranks
        self.n_functions = len(n_ranks)
        self._starts = starts_of(n_ranks)
        steps = np.zeros((n_ranks.sum(), ensemble.n_outputs))
        nodes = ranking.nodes
        sides = values[nodes + 1], values[nodes + 2]
        missing = np.where(ensemble.missing_left[nodes, None], *sides)
        np.add.at(steps, (self._starts + n_ranks - 1)[ranking.node_scale], missing)
        sets = ensemble.category_set[nodes]
        _sum_thresholds(ranking.node_scale, ranking.node_rank, sets, *sides, self._starts, steps)
        for stump in np.flatnonzero(sets != NUMERIC):
            start = self._starts[ranking.node_scale[stump]]
            left = ensemble.left_codes(sets[stump])[:, None]
            steps[start : start + MISSING_CODE] += np.where(left, sides[0][stump], sides[1][stump])
        self._table = value_table(steps)

    def functions(self) -> list[StepFunction]:
        """The step function of each feature in use, in order of feature."""
        ranking, functions = self._ranking, []
        scales = ranking.scales
        for scale, start in enumerate(self._starts):
            steps = self._table[start : start + scales.n_ranks[scale], : len(self.constant)].copy()
            edges = ranking.edges[ranking.edge_start[scale] : ranking.edge_start[scale + 1]].copy()
            numeric = scales.pivot_start[scale] >= 0
            feature = int(scales.feature[scale])
            functions.append(
                StepFunction(feature, edges if numeric else None, steps[:-1], steps[-1])
            )
        return functions

    def add(self, rows: Rows, start: int, stop: int, totals: NDArray[np.float64]) -> None:
        """Add the step functions' values, without the constant, to `totals[:, start:stop]`."""
        _add_steps(rows, start, stop, self._ranking.scales, self._starts, self._table, totals)


@kernel
def _sum_thresholds(
    scale: NDArray[np.int64],
    rank: NDArray[np.int64],
    category_set: NDArray[np.int32],
    left: NDArray[np.float64],
    right: NDArray[np.float64],
    starts: NDArray[np.int64],
    steps: NDArray[np.float64],
) -> None:
    """A step is the right values of the stumps below it plus the left values of those above.

    Summing each from its own end subtracts nothing, so no step carries another's rounding.
    """
    n_stumps = len(scale)
    for output in range(steps.shape[1]):
        total = 0.0
        for stump in range(n_stumps - 1, -1, -1):
            if stump + 1 < n_stumps and scale[stump + 1] != scale[stump]:
                total = 0.0
            total += left[stump, output]
            if category_set[stump] == NUMERIC:
                steps[starts[scale[stump]] + rank[stump], output] = total
        total = 0.0
        for stump in range(n_stumps):
            total += right[stump, output]
            ends_scale = stump + 1 == n_stumps or scale[stump + 1] != scale[stump]
            if category_set[stump] == NUMERIC and (ends_scale or rank[stump + 1] != rank[stump]):
                steps[starts[scale[stump]] + rank[stump] + 1, output] += total
            if ends_scale:
                total = 0.0


@kernel
def _add_steps(
    rows: Rows,
    start: int,
    stop: int,
    scales: Scales,
    starts: NDArray[np.int64],
    table: NDArray[np.float64],
    totals: NDArray[np.float64],
) -> None:
    ranks = scratch(np.uint32, GROUP_PICKS)
    for first in range(start, stop, BLOCK):
        n_rows = min(BLOCK, stop - first)
        for group in range(0, len(starts), GROUP):
            members = starts[group : group + GROUP]
            for member in range(len(members)):
                rank_block(rows, first, n_rows, scales, group + member, ranks[member * BLOCK :])
            add_picks(table, members, ranks, totals, np.int64(0), first, n_rows)
