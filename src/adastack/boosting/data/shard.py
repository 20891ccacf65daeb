"""The training rows, as algorithms and learners reach them.

An algorithm never touches rows itself. It hands a plain function of a `Shard` to a `Dataset`, which
runs it wherever the rows are: map and reduce. In one process the only shard is its own dataset; on
a cluster there is a shard for each partition. The functions and their arguments must pickle.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.parallel import Team
from adastack._jit.row_kernel import row_kernel
from adastack._jit.thread_pool import ThreadPool
from adastack.engine import ONCE_EACH, BinnedData, MemorySource, RowSource, TreeParams

ShardFunction = Callable[..., Any]
NO_ROWS = np.empty(0, np.intp)


class Dataset(Protocol):
    n_rows: int  # without those held out

    def apply(self, function: ShardFunction, *arguments: Any) -> None:
        """Run a function on every shard, now or before any later one."""

    def total(self, function: ShardFunction, *arguments: Any) -> Any:
        """Run a function on every shard, and add up the numbers or arrays that it returns."""

    def largest(self, function: ShardFunction, *arguments: Any) -> float:
        """Run a function on every shard, and return the largest result."""

    def open_source(self, tree_params: TreeParams) -> RowSource:
        """Prepare every shard's `source` for such trees, and return them as one."""


class LearnerTargets(NamedTuple):
    """What a learner is to fit.

    A classifier fits the shard's classes with these `weights`. A regressor fits
    `negative_gradients / weights` by weighted least squares, which is a Newton step when the
    weights are hessians.
    """

    weights: NDArray[np.float64]
    negative_gradients: NDArray[np.float64] | None = None  # (outputs, rows)
    counts: NDArray[np.int32] = ONCE_EACH  # after resampling: how often each row was drawn

    def values(self) -> NDArray[np.float64]:
        """A regressor's target, of shape (outputs, rows). It is 0 where a row has no weight."""
        assert self.negative_gradients is not None
        return self.negative_gradients / (self.weights + 1e-300)


class Shard:
    """Rows in one process, and all that a fit keeps about each of them.

    Parameters
    ----------
    binned : the rows for built-in trees, or None with another learner. Fits can share it.
    y : class codes (int32) or target values.
    sample_weight : not changed.
    pool : the threads that may work on these rows.
    held_out : rows that no learner sees, but that are predicted, as a validation set or a fold.
    first_row : the number of rows in the shards before this one.
    """

    source: MemorySource
    training_order: Any = slice(None)  # the rows that are not held out, as bags are drawn from them
    targets: LearnerTargets  # of the latest learner, after sampling
    raw: NDArray[np.float64]  # (outputs, rows): the raw predictions of the ensemble so far

    def __init__(
        self,
        binned: BinnedData | None,
        y: NDArray[Any],
        sample_weight: NDArray[np.float64] | None,
        pool: ThreadPool,
        held_out: NDArray[np.intp] = NO_ROWS,
        first_row: int = 0,
    ) -> None:
        self.binned, self.pool, self.first_row = binned, pool, first_row
        self.y = np.require(y, requirements=["C", "W"])  # other kinds would compile again
        self.sample_weight = np.ones(len(y)) if sample_weight is None else sample_weight.copy()
        self.held_out, self.held_out_weight = held_out, self.sample_weight[held_out]
        self.sample_weight[held_out] = 0
        self.n_rows = len(y) - len(held_out)
        self.team: Callable[[], Team] = partial(pool.team_for_rows, len(y))
        self.state: dict[Any, Any] = {}  # whatever else an algorithm keeps
        self.given_leaves: NDArray[np.int32] | None = None  # of a learner that was not grown here

    def total(self, function: ShardFunction, *arguments: Any) -> Any:
        return function(self, *arguments)

    apply = largest = total

    def open_source(self, tree_params: TreeParams) -> MemorySource:
        assert self.binned is not None
        self.source = MemorySource(self.binned, tree_params, self.y, self.pool, self.n_rows)
        return self.source

    def leaves(self) -> NDArray[np.int32]:
        """Each row's leaf in the latest learner."""
        return self.source.leaves() if self.given_leaves is None else self.given_leaves

    def held_out_raw(self) -> NDArray[np.float64]:
        """A copy of the held-out rows' raw predictions, of shape (rows, outputs)."""
        taken = np.empty((len(self.raw), len(self.held_out)))
        _take_columns(self.team(), taken, self.raw, self.held_out)
        return taken.T


@row_kernel
def _take_columns(
    taken: NDArray[np.float64],
    source: NDArray[np.float64],
    columns: NDArray[np.intp],
    start: int,
    stop: int,
) -> None:
    for output in range(len(taken)):
        for at in range(uint64(start), uint64(stop)):
            taken[output, at] = source[output, columns[at]]
