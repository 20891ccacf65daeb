"""What all algorithms share."""

from abc import ABC, abstractmethod
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.row_kernel import row_kernel
from adastack.boosting.data.shard import Dataset, Shard
from adastack.boosting.learners.base import FittedLearner, Learner
from adastack.boosting.params import BoostingParams
from adastack.boosting.traits import AlgorithmTraits
from adastack.losses import Loss, PlattLoss, SquaredError, fit_scale


class Status(Enum):
    """How a round ended. The values are those of `stop_reason_`, if it is the last."""

    OK = "n_estimators"
    PERFECT_FIT = "perfect_fit"
    NO_BETTER_THAN_CHANCE = "no_better_than_chance"
    OVERFLOW = "weights_overflowed"


class Iteration(NamedTuple):
    """One round of boosting."""

    learners: tuple[Any, ...]  # one fitted learner, or one for each class
    estimator_weight: float
    error: float
    status: Status = Status.OK


class Algorithm(AlgorithmTraits, ABC):
    """The arithmetic of one algorithm, on rows whose sample weights total 1.

    `baseline` continues an earlier fit. With `is_validated`, the shards keep the ensemble's raw
    predictions even if the algorithm has no use for them.
    """

    may_retry = False  # whether a round that is no better than chance is tried again, if random

    def __init__(
        self,
        dataset: Dataset,
        params: BoostingParams,
        learner: Learner,
        is_validated: bool = False,
        baseline: NDArray[np.float64] | None = None,
    ) -> None:
        self.dataset, self.params, self.learner = dataset, params, learner
        self.loss: Loss = params.loss or SquaredError()
        self.baseline = self.fit_baseline() if baseline is None else baseline
        self.loss = self.loss.starting_at(self.baseline)
        self.keeps_raw = is_validated or not self.has_row_weights
        self._scale = 0.0
        if self.keeps_raw:
            dataset.apply(_start_raw, self.baseline)
        self.start()

    def fit_baseline(self) -> NDArray[np.float64]:
        """Return the raw prediction before the first round."""
        return np.zeros(self.params.n_outputs)

    def start(self) -> None:
        """Set up what the algorithm keeps about each row."""

    def begin_round(self) -> None:
        """Do what comes before a round's learners, also when a warm start replays the round."""

    @abstractmethod
    def fit_iteration(self, attempt: int) -> Iteration:
        """Fit a round's learners and, unless they are no better than chance, `update` by them."""

    def update(self, fitted: FittedLearner, estimator_weight: float, output: int = 0) -> None:
        """Update the rows' raw predictions, and any row weights, by the latest learner."""
        if self.keeps_raw:
            steps = estimator_weight * self.raw_outputs(fitted.values, self.params.n_classes)
            self.dataset.apply(_add_steps, output, steps)

    def intercept_step(self) -> float:
        """Return what a model that ends with the rounds so far should add to its baseline."""
        return 0.0

    def validation_loss(self) -> float:
        """Return the loss of the ensemble so far on the held-out rows, summed by their weights.

        That is the algorithm's own loss. If it has none, it is the squared error, or the log loss
        at the best scale.
        """
        if self.params.n_classes and not self.params.loss:
            return self._fit_scale()[1]
        return float(self.dataset.total(_validation_loss, self.loss))

    def validation_scale(self) -> float:
        """Return the factor from a classifier's raw predictions so far to logits."""
        return 1.0 if self.is_calibrated else self._fit_scale()[0]

    def _fit_scale(self) -> tuple[float, float]:
        self.dataset.apply(_prepare_scaled_loss, 1 / (2 + self.dataset.total(_count_held_out)))
        default = self.default_scale(self.params.n_classes)
        self._scale, loss = fit_scale(
            lambda scale: self.dataset.total(_scaled_loss, scale),
            self._scale or default,
            default * 1e-6,
        )
        return self._scale, loss


def _start_raw(shard: Shard, baseline: NDArray[np.float64]) -> None:
    shard.raw = np.repeat(baseline[:, None], len(shard.y), axis=1)


def _add_steps(shard: Shard, output: int, steps: NDArray[np.float64]) -> None:
    _add_by_leaf(shard.team(), shard.raw[output:], shard.leaves(), steps)


def _validation_loss(shard: Shard, loss: Loss) -> float:
    if "held-out y" not in shard.state:
        shard.state["held-out y"] = shard.y[shard.held_out]
    metric, factor = loss.validation_metric()
    rows = shard.state["held-out y"], shard.held_out_raw(), shard.held_out_weight
    return factor * metric.total(*rows, shard.pool)


def _count_held_out(shard: Shard) -> int:
    return len(shard.held_out)


def _prepare_scaled_loss(shard: Shard, smoothing: float) -> None:
    raw, labels = shard.held_out_raw(), shard.y[shard.held_out]
    shard.state["scaled loss"] = PlattLoss.of_scale(raw, labels, shard.held_out_weight, smoothing)


def _scaled_loss(shard: Shard, scale: float) -> NDArray[np.float64]:
    return shard.state["scaled loss"].at_scale(scale)


@row_kernel
def _add_by_leaf(
    raw: NDArray[np.float64],
    leaves: NDArray[np.int32],
    steps: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    """Add `steps[leaves[row]]`, a row of (nodes, k), to `raw[:k, row]`."""
    leaves = leaves[start:stop]
    for output in range(steps.shape[1]):
        own = raw[output][start:]
        for row in range(leaves.size):
            own[row] += steps[uint64(leaves[row]), output]
