"""The Tweedie family on a log link: counts, claim costs, and amounts that are always positive."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from adastack._jit.exponential import clipped_exp
from adastack._jit.parallel import ALONE, Team
from adastack._jit.row_kernel import row_kernel
from adastack.losses.base import Derivatives, Floats, Link, Loss
from adastack.losses.links import MAX_EXPONENT

_PRIOR_ROWS = 0.5
_MAX_LOG = MAX_EXPONENT - 100  # so that products with the target stay finite


@dataclass(frozen=True)
class TweedieLoss(Loss):
    """Half the Tweedie deviance of the mean `exp(raw)`.

    The variance grows as the mean to the `power`. At 1 that is Poisson's loss, and at 2 Gamma's.
    Between them it is a compound of the two: a sum of a Poisson number of Gamma amounts.
    """

    power: float = 1.5

    link: ClassVar[Link] = "log"
    # A leaf whose predictions are far too low, or whose targets are, would overshoot by far.
    max_step: ClassVar[float] = 2.0

    @property
    def _name(self) -> str:
        return {1.0: "Poisson", 2.0: "Gamma"}.get(self.power, "Tweedie")

    def check_target(self, y: Floats, weights: Floats | None) -> None:
        super().check_target(y, weights)
        if not (y if weights is None else y[weights > 0]).any():
            raise ValueError(f"The {self._name} loss needs a target above 0, but all are 0.")

    def rows_out_of_range(self, y: Floats, weights: Floats | None) -> NDArray[np.intp]:
        is_outside = y <= 0 if self.power == 2 else y < 0
        return np.flatnonzero(is_outside if weights is None else is_outside & (weights > 0))

    def range_error(self, row: int, value: float, n_rows: int) -> ValueError:
        wanted = "above 0" if self.power == 2 else "of 0 or more"
        return ValueError(
            f"The {self._name} loss needs targets {wanted}, but row {row} has {value:g} "
            f"({n_rows:,} such row(s) in all)."
        )

    def pointwise(self, y: Floats, raw: Floats) -> Floats:
        y, log_mean, power = np.maximum(y, 0), raw[:, 0], self.power
        observed, expected = self._terms(y, log_mean)
        if power == 1:
            return xlogy(y, y) - y * log_mean - y + expected
        if power == 2:  # a row of no weight may hold 0
            return log_mean - np.log(np.where(y > 0, y, 1.0)) + observed - 1
        saturated = y ** (2 - power) / ((1 - power) * (2 - power))
        return saturated - observed / (1 - power) + expected / (2 - power)

    def validation_metric(self) -> tuple[Loss, float]:
        return self, 2.0

    def gradient(self, y: Floats, raw: Floats) -> Floats:
        observed, expected = self._terms(y, raw[:, 0])
        return (expected - observed)[:, np.newaxis]

    def derivatives(
        self, y: Floats, raw: Floats, weights: Floats, buffers: Floats, team: Team = ALONE
    ) -> Derivatives:
        """The error is the absolute residual."""
        arguments = *buffers[:, 0], y, raw[:, 0], weights, float(self.power)
        return Derivatives(buffers[0], buffers[1], *_tweedie_derivatives(team, *arguments))

    def _terms(self, y: Floats, log_mean: Floats) -> tuple[Floats, Floats]:
        """`y * mean ** (1 - power)` and `mean ** (2 - power)`, whose difference is the gradient."""
        observed = y if self.power == 1 else y * _exp((1 - self.power) * log_mean)
        return observed, np.ones(len(y)) if self.power == 2 else _exp((2 - self.power) * log_mean)

    def target_summary(self, y: Floats, weights: Floats) -> Floats:
        return np.array([(y * weights).sum()])

    def baseline(self, summary: Floats) -> Floats:
        if not summary[0] > 0:
            raise ValueError("A log link needs a target above 0 among the training rows.")
        return np.log(summary)

    def prior(self, y: Floats, weights: Floats) -> Floats:
        """For a target of mean about 1. A fold with nothing but zeros gets a small mean."""
        total = self.target_summary(y, weights)
        return np.log((total if total[0] > 0 else total + _PRIOR_ROWS) / weights.sum())

    def dispersion(self, mean_loss: float) -> float:
        return 2 * mean_loss

    def limit_steps(self, values: Floats) -> Floats:
        return np.minimum(np.maximum(values, -self.max_step), self.max_step)


def _exp(exponents: Floats) -> Floats:
    return np.exp(np.minimum(exponents, _MAX_LOG))


@row_kernel
def _tweedie_derivatives(
    negative_gradients: Floats,
    hessians: Floats,
    y: Floats,
    log_means: Floats,
    weights: Floats,
    power: float,
    start: int,
    stop: int,
) -> tuple[float]:
    """Fill in the weighted derivatives. Return the weighted sum of absolute residuals.

    All arrays have shape (rows,).
    """
    error = 0.0
    for row in range(np.uint64(start), np.uint64(stop)):
        mean = clipped_exp(min(log_means[row], _MAX_LOG))
        factor = 1.0 if power == 1 else clipped_exp(min((1 - power) * log_means[row], _MAX_LOG))
        observed, expected = y[row] * factor, mean * factor  # as in `TweedieLoss._terms`
        negative_gradients[row] = (observed - expected) * weights[row]
        hessians[row] = ((power - 1) * observed + (2 - power) * expected) * weights[row]
        error += abs(y[row] - mean) * weights[row]
    return (error,)
