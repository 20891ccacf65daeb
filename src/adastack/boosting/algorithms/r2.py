"""AdaBoost.R2 (Drucker, "Improving regressors using boosting techniques", 1997)."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.decorators import helper, inlined, kernel
from adastack._jit.exponential import clipped_exp
from adastack._jit.intrinsics import bits_float, float_bits
from adastack._jit.parallel import Team, for_each_task
from adastack._jit.row_kernel import row_kernel
from adastack.boosting.algorithms.base import Algorithm, Iteration, Status
from adastack.boosting.algorithms.row_weights import RowWeights
from adastack.boosting.data.sampling import multiply_weights
from adastack.boosting.data.shard import LearnerTargets, Shard
from adastack.boosting.learners.base import FittedLearner
from adastack.losses.links import MAX_EXPONENT

_ROUNDING = 1e-15  # a residual this small beside the targets comes from rounding a mean
_LOSS_NAMES = ["linear", "square", "exponential"]
_LINEAR, _SQUARE, _EXPONENTIAL = range(3)
_BLOCK_ROWS = 16_384


class AdaBoostR2(Algorithm):
    """Rows that a learner fits well lose weight. The ensemble predicts a weighted median."""

    regressor_name = "R2"
    loss_names: ClassVar[Mapping[str, float | None]] = dict.fromkeys(_LOSS_NAMES)
    combination = "median"
    has_row_weights = weights_learners = resamples = True

    def start(self) -> None:
        self.row_weights = RowWeights(self.dataset, self.params.max_weight)
        self._negligible = _ROUNDING * self.dataset.largest(_largest_target)

    def fit_iteration(self, attempt: int) -> Iteration:
        fitted = self.learner.fit(_weighted_targets, self.row_weights.key)
        error = self._compute_losses(fitted)
        if error <= 0:
            self._update_medians(fitted, 1.0)
            return Iteration((fitted,), 1.0, 0.0, Status.PERFECT_FIT)
        if error >= 0.5:
            return Iteration((fitted,), 0.0, error, Status.NO_BETTER_THAN_CHANCE)
        estimator_weight = self.params.learning_rate * math.log((1 - error) / error)
        self._reweight(fitted, estimator_weight)
        status = Status.OVERFLOW if self.row_weights.has_overflowed else Status.OK
        return Iteration((fitted,), estimator_weight, error, status)

    def update(self, fitted: FittedLearner, estimator_weight: float, output: int = 0) -> None:
        self._compute_losses(fitted)
        self._reweight(fitted, estimator_weight)

    def _compute_losses(self, fitted: FittedLearner) -> float:
        """Give each row its loss, from 0 to 1, and return their weighted sum."""
        worst = self.dataset.largest(_store_residuals, fitted.values[:, 0])
        worst = worst if worst > self._negligible else math.inf
        key, kind = self.row_weights.key, _LOSS_NAMES.index(self.params.loss_name)
        return float(self.dataset.total(_store_losses, key, worst, kind))

    def _reweight(self, fitted: FittedLearner, estimator_weight: float) -> None:
        self._update_medians(fitted, estimator_weight)
        self.row_weights.multiply(_shrink_well_fitted, estimator_weight)

    def _update_medians(self, fitted: FittedLearner, estimator_weight: float) -> None:
        if self.keeps_raw:
            self.dataset.apply(update_medians, fitted.values[:, 0], estimator_weight)


def _largest_target(shard: Shard) -> float:
    return float(np.abs(shard.y[shard.sample_weight > 0]).max(initial=0.0))


def _weighted_targets(shard: Shard, key: int) -> LearnerTargets:
    weights = shard.state[key]
    return LearnerTargets(weights, multiply_weights(shard.team(), weights, shard.y)[np.newaxis])


def _store_residuals(shard: Shard, values: NDArray[np.float64]) -> float:
    shard.state["losses"] = residuals = np.empty(len(shard.y))
    largest = np.zeros(1 + len(residuals) // _BLOCK_ROWS)
    rows = shard.leaves(), shard.y, shard.sample_weight
    _fill_residuals(shard.team(), residuals, largest, values.copy(), *rows)
    return max(largest.tolist())


def _store_losses(shard: Shard, key: int, worst: float, kind: int) -> float:
    return _to_losses(shard.team(), shard.state["losses"], shard.state[key], worst, kind)[0]


def _shrink_well_fitted(
    shard: Shard, weights: NDArray[np.float64], estimator_weight: float
) -> float:
    return _shrink_weights(shard.team(), weights, shard.state.pop("losses"), estimator_weight)[0]


def update_medians(shard: Shard, values: NDArray[np.float64], estimator_weight: float) -> None:
    """Keep each held-out row's predictions in order, and their median as its raw prediction."""
    rows = shard.held_out
    history, count = shard.state.get("history", (np.empty((len(rows), 0, 2)), 0))
    if count == history.shape[1]:
        history = np.concatenate([history, np.empty((len(rows), count + 8, 2))], axis=1)
    newest = values[shard.leaves()[rows]]
    _insert_into_medians(history, count, newest, estimator_weight)
    shard.state["history"], shard.raw[0, rows] = (history, count + 1), newest


@kernel
def _fill_residuals(
    team: Team,
    residuals: NDArray[np.float64],
    largest: NDArray[np.float64],
    values: NDArray[np.float64],
    leaves: NDArray[np.int32],
    y: NDArray[np.float64],
    sample_weight: NDArray[np.float64],
) -> None:
    """Give each row the distance of `values[leaves[row]]` from its target, or 0 if weightless.

    largest : (blocks,), filled with the largest in each block of _BLOCK_ROWS rows.
    """
    arguments = residuals, largest, values, leaves, y, sample_weight
    for_each_task(team, largest.size, _residuals_of_block, arguments)


@helper
def _residuals_of_block(
    residuals: NDArray[np.float64],
    largest: NDArray[np.float64],
    values: NDArray[np.float64],
    leaves: NDArray[np.int32],
    y: NDArray[np.float64],
    sample_weight: NDArray[np.float64],
    block: int,
) -> None:
    start, stop = uint64(block * _BLOCK_ROWS), uint64(min(y.size, (block + 1) * _BLOCK_ROWS))
    for row in range(start, stop):
        residual = abs(values[uint64(leaves[row])] - y[row])
        residuals[row] = residual if sample_weight[row] > 0 else 0.0
    highest = 0  # floats of one sign are ordered as their bits, whose maximum vectorizes
    for row in range(start, stop):
        highest = max(highest, float_bits(residuals[row]))
    largest[block] = bits_float(highest)


@row_kernel
def _to_losses(
    losses: NDArray[np.float64],
    weights: NDArray[np.float64],
    worst: float,
    kind: int,
    start: int,
    stop: int,
) -> tuple[float]:
    """Turn residuals of up to `worst` into `losses` of that `kind`. Return their weighted sum."""
    total = 0.0
    for row in range(uint64(start), uint64(stop)):
        losses[row] = loss = _loss_of(losses[row] / worst, kind)
        total += weights[row] * loss
    return (total,)


@inlined
def _loss_of(share: float, kind: int) -> float:
    if kind == _EXPONENTIAL:
        return 1 - clipped_exp(-share)
    return share * share if kind == _SQUARE else share


@row_kernel
def _shrink_weights(
    weights: NDArray[np.float64],
    losses: NDArray[np.float64],
    estimator_weight: float,
    start: int,
    stop: int,
) -> tuple[float]:
    """Multiply each weight by `exp((loss - 1) * estimator_weight)`. Return their sum."""
    total = 0.0
    for row in range(uint64(start), uint64(stop)):
        exponent = (losses[row] - 1) * estimator_weight
        weight = weights[row] * clipped_exp(exponent) if exponent > -MAX_EXPONENT else 0.0
        weights[row] = weight
        total += weight
    return (total,)


@kernel
def _insert_into_medians(
    history: NDArray[np.float64], count: int, values: NDArray[np.float64], weight: float
) -> None:
    """One step of an insertion sort for each row, then a binary search for its weighted median.

    Parameters
    ----------
    history : (rows, room, 2). `history[row, :count]` holds the row's predictions in order, each
        with the cumulative weight up to and at it.
    count : the learners so far.
    values : (rows,). The new learner's predictions; on return, the medians.
    weight : the new learner's weight.
    """
    for row in range(values.size):
        own, at = history[row], count
        while at and own[uint64(at - 1), 0] > values[row]:
            own[uint64(at), 0] = own[uint64(at - 1), 0]
            own[uint64(at), 1] = own[uint64(at - 1), 1] + weight
            at -= 1
        own[at, 0], own[at, 1] = values[row], weight + (own[at - 1, 1] if at else 0.0)
        low, high = 0, count
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if 2 * own[middle, 1] >= own[count, 1] else (middle + 1, high)
        values[row] = own[low, 0]
