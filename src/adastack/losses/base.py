"""The interface of a loss.

A *raw prediction* is a model's output before the link function: a value, the log-odds of the
second of two classes, or a logit for each of more. `raw` always has shape (rows, outputs), in any
memory layout. `y` holds values, or class codes.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import chain
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adastack._jit.parallel import ALONE, Team
from adastack._jit.thread_pool import ONE_THREAD, ThreadPool

Floats: TypeAlias = NDArray[np.float64]
Link: TypeAlias = Literal["identity", "log", "logit"]
_CHUNK_ROWS = 32_768


class Derivatives(NamedTuple):
    """What one round of gradient boosting fits. Both arrays include the sample weights."""

    negative_gradients: Floats  # (outputs, rows)
    hessians: Floats  # (outputs, rows)
    error: float  # the weighted sum that `estimator_errors_` reports


class Loss(ABC):
    """A loss of raw predictions. Instances are immutable, and equal if their parameters are."""

    link: ClassVar[Link] = "identity"
    """The function from a prediction to its raw prediction."""

    logit_scale: ClassVar[float] = 1.0
    """For a loss of classes, the factor from raw predictions to logits."""

    needs_leaf_update: ClassVar[bool] = False
    """Whether leaves come from `leaf_values` in place of a Newton step. That takes a quantile, so
    it needs all rows in one process."""

    max_step: ClassVar[float] = math.inf
    """The largest Newton step that a leaf may take."""

    @property
    def n_outputs(self) -> int:
        return 1

    def check_target(self, y: NDArray[Any], weights: Floats | None) -> None:
        """Refuse a target outside the loss's range, naming the first such row with weight."""
        if len(rows := self.rows_out_of_range(y, weights)):
            raise self.range_error(int(rows[0]), y[rows[0]], len(rows))

    def rows_out_of_range(self, y: NDArray[Any], weights: Floats | None) -> NDArray[np.intp]:
        """Return the rows with weight whose target the loss is not defined for."""
        return np.empty(0, np.intp)

    def range_error(self, row: int, value: float, n_rows: int) -> ValueError:
        """Return the error for `n_rows` such rows, of which the first holds `value`."""
        raise NotImplementedError

    @abstractmethod
    def pointwise(self, y: NDArray[Any], raw: Floats) -> Floats:
        """Return the loss of each row."""

    def total(
        self, y: NDArray[Any], raw: Floats, weights: Floats, pool: ThreadPool = ONE_THREAD
    ) -> float:
        """Return the weighted sum of `pointwise`.

        Threads share out chunks of rows that fit the cache. The chunks do not depend on the
        threads, so neither do the last digits of the sum.
        """

        def totals(first: int, stop: int) -> list[float]:
            chunks = (slice(at * _CHUNK_ROWS, (at + 1) * _CHUNK_ROWS) for at in range(first, stop))
            return [(self.pointwise(y[rows], raw[rows]) * weights[rows]).sum() for rows in chunks]

        return float(sum(chain(*pool.split(totals, -(-len(y) // _CHUNK_ROWS)))))

    @abstractmethod
    def gradient(self, y: NDArray[Any], raw: Floats) -> Floats:
        """Return the derivative of `pointwise` by `raw`, in the shape of `raw`."""

    @abstractmethod
    def derivatives(
        self, y: NDArray[Any], raw: Floats, weights: Floats, buffers: Floats, team: Team = ALONE
    ) -> Derivatives:
        """Return a round's weighted gradients and hessians, using `team` if the loss can.

        The result may use `buffers`, of shape (2, outputs, rows), so that no round allocates.
        """

    @abstractmethod
    def target_summary(self, y: NDArray[Any], weights: Floats) -> Floats:
        """Return what `baseline` needs to know of some rows.

        The weights of all rows total 1. Unless the loss `needs_leaf_update`, the summaries of
        several partitions add up to that of all rows.
        """

    def baseline(self, summary: Floats) -> Floats:
        """Return the constant raw prediction with the least loss, of shape (outputs,)."""
        return summary

    def fit_baseline(self, summarize: Callable[..., Floats]) -> Floats:
        """Return the baseline, given a function that adds up `target_summary` over all rows."""
        return self.baseline(summarize())

    def starting_at(self, baseline: Floats) -> Self:
        """Return the loss to use in a fit that starts from `baseline`."""
        return self

    def prior(self, y: NDArray[Any], weights: Floats) -> Floats:
        """Return the baseline for rows that are all at hand, with a weight of about 1 a row."""
        return self.baseline(self.target_summary(y, weights) / weights.sum())

    def validation_metric(self) -> tuple["Loss", float]:
        """Return the loss that early stopping reports, and the factor that it is reported with."""
        return self, 1.0

    def validation_loss(self, y: NDArray[Any], raw: Floats) -> Floats:
        """Return each row's loss as early stopping reports it."""
        loss, factor = self.validation_metric()
        return factor * loss.pointwise(y, raw)

    def dispersion(self, mean_loss: float) -> float:
        """Return the amount of this loss that is worth one unit of log likelihood."""
        return 1.0

    def for_round(self, y: NDArray[Any], raw: Floats, weights: Floats, team: Team = ALONE) -> Self:
        """Return the loss to use next, if a loss that `needs_leaf_update` adapts to the rows."""
        return self

    def leaf_values(
        self,
        y: NDArray[Any],
        raw: Floats,
        weights: Floats,
        leaves: NDArray[np.int32],
        n_nodes: int,
        output: int = 0,
        team: Team = ALONE,
    ) -> Floats:
        """Return one output's step of least loss for each node among `leaves`: a line search."""
        raise NotImplementedError

    def limit_steps(self, values: Floats) -> Floats:
        """Return what leaves with these values add to the raw predictions."""
        return values
