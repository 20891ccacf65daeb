"""Losses of the residual, `y - raw` (Friedman, "Greedy function approximation", 2001)."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adastack._jit.parallel import ALONE, Team
from adastack._jit.row_kernel import row_kernel
from adastack._jit.thread_pool import ONE_THREAD, ThreadPool
from adastack.losses.base import Derivatives, Floats, Loss
from adastack.losses.quantiles import weighted_quantile, weighted_quantiles

# The lowest and the highest negative gradient, and that of a residual of 0 if the loss has a kink
# there. With a kink, every other residual gets a limit. With none (NaN), it is clipped to them.
GradientLimits: TypeAlias = tuple[float, float, float]
_UNLIMITED = (-math.inf, math.inf, math.nan)


class ResidualLoss(Loss):
    """A loss whose trees fit the negative gradient by least squares, so every hessian is 1."""

    @abstractmethod
    def _gradient_limits(self) -> GradientLimits:
        """Return what makes a residual its negative gradient."""

    def gradient(self, y: Floats, raw: Floats) -> Floats:
        y, raw = (np.require(each, np.float64, ["C", "W"]) for each in (y, raw))
        buffers = np.empty((1, 1, len(y)))
        return -self.derivatives(y, raw, np.ones(len(y)), buffers).negative_gradients.T

    def derivatives(
        self, y: Floats, raw: Floats, weights: Floats, buffers: Floats, team: Team = ALONE
    ) -> Derivatives:
        """The error is the absolute residual."""
        limits = self._gradient_limits()
        (error,) = _negative_gradients(team, buffers[0, 0], y, raw[:, 0], weights, limits)
        return Derivatives(buffers[0], weights[np.newaxis], error)


@dataclass(frozen=True)
class SquaredError(ResidualLoss):
    """Half the squared residual, whose minimum is at the mean."""

    def pointwise(self, y: Floats, raw: Floats) -> Floats:
        return np.square(y - raw[:, 0]) / 2

    def validation_metric(self) -> tuple[Loss, float]:
        return self, 2.0

    def total(
        self, y: Floats, raw: Floats, weights: Floats, pool: ThreadPool = ONE_THREAD
    ) -> float:
        return _squared_distance(pool.team_for_rows(len(y)), y, raw[:, 0], weights)[0] / 2

    def gradient(self, y: Floats, raw: Floats) -> Floats:
        return raw - y[:, np.newaxis]

    def _gradient_limits(self) -> GradientLimits:
        return _UNLIMITED

    def target_summary(self, y: Floats, weights: Floats) -> Floats:
        return np.array([(y * weights).sum()])

    def dispersion(self, mean_loss: float) -> float:
        return 2 * mean_loss


class _PinballLoss(Loss):
    """What the losses of one quantile and of several share."""

    needs_leaf_update: ClassVar[bool] = True

    def prior(self, y: Floats, weights: Floats) -> Floats:
        return self.target_summary(y, weights)

    def dispersion(self, mean_loss: float) -> float:
        return mean_loss


@dataclass(frozen=True)
class QuantileLoss(_PinballLoss, ResidualLoss):
    """The pinball loss, whose minimum is at a quantile. At 0.5 it is half the absolute error.

    A residual of exactly 0 has the gradient 0 or, with `zero_is_positive`, that of a positive one,
    as in scikit-learn.
    """

    quantile: float = 0.5
    zero_is_positive: bool = False

    def pointwise(self, y: Floats, raw: Floats) -> Floats:
        residuals = y - raw[:, 0]
        return residuals * (self.quantile - (residuals < 0))

    def _gradient_limits(self) -> GradientLimits:
        quantile = float(self.quantile)
        return quantile - 1, quantile, quantile * self.zero_is_positive

    def target_summary(self, y: Floats, weights: Floats) -> Floats:
        return weighted_quantiles(y, weights, self.quantile)

    def leaf_values(
        self,
        y: Floats,
        raw: Floats,
        weights: Floats,
        leaves: NDArray[np.int32],
        n_nodes: int,
        output: int = 0,
        team: Team = ALONE,
    ) -> Floats:
        residuals = _residuals(team, y, raw)
        return weighted_quantiles(residuals, weights, self.quantile, leaves, n_nodes, team)


@dataclass(frozen=True)
class AbsoluteError(QuantileLoss):
    """The absolute residual: twice the pinball loss of the median."""

    def pointwise(self, y: Floats, raw: Floats) -> Floats:
        return np.abs(y - raw[:, 0])

    def _gradient_limits(self) -> GradientLimits:
        return -1.0, 1.0, float(self.zero_is_positive)


@dataclass(frozen=True)
class MultiQuantileLoss(_PinballLoss):
    """The mean of the pinball losses of several ascending quantiles, with an output for each."""

    quantiles: tuple[float, ...]
    zero_is_positive: bool = False

    @property
    def n_outputs(self) -> int:
        return len(self.quantiles)

    def _parts(self, raw: Floats) -> Iterator[tuple[QuantileLoss, Floats]]:
        """Each output's loss and raw predictions."""
        losses = (QuantileLoss(each, self.zero_is_positive) for each in self.quantiles)
        return zip(losses, raw.T[:, :, np.newaxis], strict=True)

    def pointwise(self, y: Floats, raw: Floats) -> Floats:
        return np.mean([loss.pointwise(y, own) for loss, own in self._parts(raw)], axis=0)

    def gradient(self, y: Floats, raw: Floats) -> Floats:
        return np.hstack([loss.gradient(y, own) for loss, own in self._parts(raw)]) / self.n_outputs

    def derivatives(
        self, y: Floats, raw: Floats, weights: Floats, buffers: Floats, team: Team = ALONE
    ) -> Derivatives:
        """Each output gets those of its own loss. The error is the mean of theirs."""
        errors = [
            loss.derivatives(y, own, weights, buffers[:, output : output + 1], team).error
            for output, (loss, own) in enumerate(self._parts(raw))
        ]
        buffers[1] = weights
        return Derivatives(buffers[0], buffers[1], float(np.mean(errors)))

    def target_summary(self, y: Floats, weights: Floats) -> Floats:
        return np.concatenate([weighted_quantiles(y, weights, each) for each in self.quantiles])

    def leaf_values(
        self,
        y: Floats,
        raw: Floats,
        weights: Floats,
        leaves: NDArray[np.int32],
        n_nodes: int,
        output: int = 0,
        team: Team = ALONE,
    ) -> Floats:
        loss = QuantileLoss(self.quantiles[output])
        own = raw[:, output : output + 1]
        return loss.leaf_values(y, own, weights, leaves, n_nodes, team=team)


@dataclass(frozen=True)
class HuberLoss(ResidualLoss):
    """Squared error for residuals up to `delta`, and absolute error beyond.

    Before each round, `delta` is set to this `quantile` of the absolute residuals.
    """

    quantile: float = 0.9
    delta: float = 0.0

    needs_leaf_update: ClassVar[bool] = True

    def pointwise(self, y: Floats, raw: Floats) -> Floats:
        residuals = y - raw[:, 0]
        clipped = residuals.clip(*self._gradient_limits()[:2])
        return clipped * (residuals - clipped / 2)

    def validation_metric(self) -> tuple[Loss, float]:
        """That of the median, since losses with different `delta` cannot be compared."""
        return QuantileLoss(), 1.0

    def _gradient_limits(self) -> GradientLimits:
        # Where most residuals are zero, so is delta, and clipping would leave nothing to learn.
        return (-self.delta, self.delta, math.nan) if self.delta else _UNLIMITED

    def target_summary(self, y: Floats, weights: Floats) -> Floats:
        return weighted_quantiles(y, weights, 0.5)

    def prior(self, y: Floats, weights: Floats) -> Floats:
        return self.target_summary(y, weights)

    def for_round(self, y: Floats, raw: Floats, weights: Floats, team: Team = ALONE) -> Self:
        sizes = _residuals(team, y, raw, is_absolute=True)
        return replace(self, delta=weighted_quantile(sizes, weights, self.quantile, team))

    def leaf_values(
        self,
        y: Floats,
        raw: Floats,
        weights: Floats,
        leaves: NDArray[np.int32],
        n_nodes: int,
        output: int = 0,
        team: Team = ALONE,
    ) -> Floats:
        """One step of Huber's M-estimate from each leaf's median."""
        residuals = _residuals(team, y, raw)
        return weighted_quantiles(residuals, weights, 0.5, leaves, n_nodes, team, self.delta)


def _residuals(team: Team, y: Floats, raw: Floats, is_absolute: bool = False) -> Floats:
    residuals = np.empty(len(y))
    _subtract(team, residuals, y, raw[:, 0], is_absolute)
    return residuals


@row_kernel
def _subtract(
    residuals: Floats, y: Floats, predictions: Floats, is_absolute: bool, start: int, stop: int
) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        residual = y[row] - predictions[row]
        residuals[row] = abs(residual) if is_absolute else residual


@row_kernel
def _negative_gradients(
    negative_gradients: Floats,
    y: Floats,
    predictions: Floats,
    weights: Floats,
    limits: GradientLimits,
    start: int,
    stop: int,
) -> tuple[float]:
    """Fill in the weighted negative gradients. Return the weighted sum of absolute residuals.

    All arrays have shape (rows,).
    """
    (lowest, highest, at_kink), total = limits, 0.0
    for row in range(np.uint64(start), np.uint64(stop)):
        residual = y[row] - predictions[row]
        limit = highest if residual > 0 else lowest
        if math.isnan(at_kink):
            gradient = limit if abs(residual) > highest else residual
        else:
            gradient = limit if residual else at_kink
        negative_gradients[row] = gradient * weights[row]
        total += abs(residual * weights[row])
    return (total,)


@row_kernel
def _squared_distance(
    y: Floats, predictions: Floats, weights: Floats, start: int, stop: int
) -> tuple[float]:
    """Return the sum of `(y - predictions) ** 2 * weights`, all of shape (rows,)."""
    total = 0.0
    for row in range(np.uint64(start), np.uint64(stop)):
        total += (y[row] - predictions[row]) ** 2 * weights[row]
    return (total,)


def quantiles_of(loss: Loss | None) -> tuple[float, ...]:
    """The quantiles that a loss is least at: none, for most."""
    if isinstance(loss, MultiQuantileLoss):
        return loss.quantiles
    return (loss.quantile,) if isinstance(loss, QuantileLoss) else ()
