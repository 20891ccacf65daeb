"""Whether a batch is traversed, or goes to the bitvector predictor.

The latter is far quicker on many rows, but has costs up front. Each is paid once traversal has lost
about as much time, as in the ski rental problem. Times are rough nanoseconds: only their ratios
matter, and both evaluators give the same results.
"""

import math

from adastack.model.ensemble import Ensemble

_TRAVERSAL_STEP = 2.0
_BLOCK, _BLOCK_PER_NODE = 5_000.0, 1.3  # the same however few rows a block holds
_LAYOUT, _LAYOUT_PER_NODE = 400_000.0, 40.0

# Loading the bitvector kernel takes a process a while, and compiling it takes seconds. One that
# scores a small table and exits is spared both. It is small by the time lost and by its rows.
_SMALL_TABLE_TIME, _SMALL_TABLE_ROWS = 50e6, 10_000


class EvaluatorChoice:
    """Keeps account of the time that traversing one ensemble has lost."""

    _small_table_left = 1.0  # the share that this process has not yet used

    def __init__(self, ensemble: Ensemble) -> None:
        n_nodes, n_trees = len(ensemble.feature), ensemble.n_trees
        depth = math.log2(n_nodes / n_trees) if n_trees else 0.0
        self._row_time = _TRAVERSAL_STEP * n_trees * depth
        self._block_time = _BLOCK + _BLOCK_PER_NODE * n_nodes
        self._layout_time_left = _LAYOUT + _LAYOUT_PER_NODE * n_nodes

    def takes_bitvector(self, n_rows: int) -> bool:
        """Decide for the next batch."""
        lost = n_rows * self._row_time - self._block_time
        if lost <= 0:
            return False
        self._layout_time_left -= lost
        EvaluatorChoice._small_table_left -= lost / _SMALL_TABLE_TIME + n_rows / _SMALL_TABLE_ROWS
        return max(self._layout_time_left, EvaluatorChoice._small_table_left) <= 0
