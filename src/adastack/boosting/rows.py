"""The training rows, as rules and learners reach them.

A rule never touches rows itself. It hands a *step*, a plain function of a `Shard`, to a `Dataset`,
which runs it wherever the rows are. In one process the only shard is its own dataset; on a cluster
there is a shard for each partition. Steps and their arguments must therefore pickle.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ThreadPool
from adastack.engine import (
    ONCE_EACH,
    BinnedData,
    MemorySource,
    RowSource,
    TreeParams,
)

Step = Callable[..., Any]
NO_ROWS = np.empty(0, np.intp)


class Dataset(Protocol):
    n_rows: int  # without those held out

    def apply(self, step: Step, *arguments: Any) -> None:
        """Run a step on every shard, now or before any later step."""

    def total(self, step: Step, *arguments: Any) -> Any:
        """Run a step on every shard, and add up the numbers or arrays that it returns."""

    def largest(self, step: Step, *arguments: Any) -> float:
        """Run a step on every shard, and return the largest result."""

    def open_source(self, shape: TreeParams) -> RowSource:
        """Prepare every shard's `source` for trees of this shape, and return them as one."""


class Task(NamedTuple):
    """What a learner is to fit: the shard's classes or, given `pulls`, values."""

    weights: NDArray[np.float64]
    pulls: NDArray[np.float64] | None = None  # (outputs, rows): weight times target
    counts: NDArray[np.int32] = ONCE_EACH  # after resampling: how often each row was drawn


class Shard:
    """Rows in one process, and all that a fit keeps about each of them.

    Parameters
    ----------
    table : the rows for built-in trees, or None with another learner. Fits can share a table.
    y : class codes (int32) or target values.
    sample_weight : not changed.
    held_out : rows that no learner sees, but that are scored, as a validation set or a fold.
    first_row : the number of rows in the shards before this one.
    """

    source: MemorySource
    task: Task  # of the latest learner
    scores: NDArray[np.float64]  # (outputs, rows): the ensemble so far

    def __init__(
        self,
        table: BinnedData | None,
        y: NDArray[Any],
        sample_weight: NDArray[np.float64] | None,
        workers: ThreadPool,
        held_out: NDArray[np.intp] = NO_ROWS,
        first_row: int = 0,
    ) -> None:
        self.table, self.workers, self.first_row = table, workers, first_row
        self.y = np.require(y, requirements=["C", "W"])  # other kinds would compile again
        self.sample_weight = np.ones(len(y)) if sample_weight is None else sample_weight.copy()
        self.held_out, self.held_out_weight = held_out, self.sample_weight[held_out]
        self.sample_weight[held_out] = 0
        self.n_rows = len(y) - len(held_out)
        self.arrays: dict[Any, Any] = {}  # whatever else a rule keeps
        self.given_leaves: NDArray[np.int32] | None = None

    def total(self, step: Step, *arguments: Any) -> Any:
        return step(self, *arguments)

    apply = largest = total

    def open_source(self, shape: TreeParams) -> MemorySource:
        assert self.table is not None
        self.source = MemorySource(self.table, shape, self.y, self.workers)
        return self.source

    def leaves(self) -> NDArray[np.int32]:
        """Which of the latest learner's outputs is each row's."""
        return self.source.leaves() if self.given_leaves is None else self.given_leaves


def count_categories(schema: Any) -> NDArray[np.int64]:
    """`n_categories` for a schema. A column of categories with no level still counts as one."""
    sizes = [max(len(c.categories), c.kind == "category") for c in schema.columns]
    return np.array(sizes, np.int64)
