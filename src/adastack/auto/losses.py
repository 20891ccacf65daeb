"""Two losses that only Auto needs."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

import numpy as np
from scipy.special import expit

from adastack.losses import Derivatives, HuberLoss, Loss
from adastack.losses.base import Floats, Link
from adastack.losses.quantiles import weighted_quantiles
from adastack.validation.metrics import quantiles_of

_TINY_MEAN = 1e-9
_NORMAL = NormalDist()


@dataclass(frozen=True)
class SquaredLogError(Loss):
    """Half the squared difference of `log(1 + y)` and `log(1 + exp(raw))`, by Gauss-Newton."""

    link: ClassVar[Link] = "log"
    max_step: ClassVar[float] = 2.0

    def check_target(self, y: Floats, weights: Floats | None) -> None:
        is_outside = y < 0 if weights is None else (y < 0) & (weights > 0)
        if is_outside.any():
            row = is_outside.argmax()
            raise ValueError(
                f"The squared log error needs targets of 0 or more, but row {row} has {y[row]:g}."
            )

    def pointwise(self, y: Floats, raw: Floats) -> Floats:
        return self._residuals(y, raw) ** 2 / 2

    def gradient(self, y: Floats, raw: Floats) -> Floats:
        return -self._residuals(y, raw)[:, np.newaxis] * expit(raw)

    def derivatives(self, y: Floats, raw: Floats, weights: Floats, buffers: Floats) -> Derivatives:
        residuals, slopes = weights * self._residuals(y, raw), expit(raw.T)
        return Derivatives(residuals * slopes, weights * slopes**2, float(np.abs(residuals).sum()))

    def target_summary(self, y: Floats, weights: Floats) -> Floats:
        return np.array([(np.log1p(y) * weights).sum()])

    def baseline(self, summary: Floats) -> Floats:
        return np.log(np.maximum(np.expm1(summary), _TINY_MEAN))

    def dispersion(self, mean_loss: float) -> float:
        return 2 * mean_loss

    def limit_steps(self, values: Floats) -> Floats:
        return np.clip(values, -self.max_step, self.max_step)

    def _residuals(self, y: Floats, raw: Floats) -> Floats:
        return np.log1p(y) - np.logaddexp(0.0, raw[:, 0])


@dataclass(frozen=True)
class WithoutLineSearch(Loss):
    """A quantile or Huber loss whose leaves keep the values that the tree was grown with.

    Those obey monotonic constraints, which a leaf's own quantile may not. The pinball loss has no
    curvature, so its gradient is divided by the residuals' density at the quantile (Fisher
    scoring), taken as that of a normal distribution with the same median absolute deviation.
    """

    inner: Loss

    @property
    def n_outputs(self) -> int:
        return self.inner.n_outputs

    def pointwise(self, y: Floats, raw: Floats) -> Floats:
        return self.inner.pointwise(y, raw)

    def gradient(self, y: Floats, raw: Floats) -> Floats:
        return self.inner.gradient(y, raw)

    def target_summary(self, y: Floats, weights: Floats) -> Floats:
        return self.inner.target_summary(y, weights)

    def derivatives(self, y: Floats, raw: Floats, weights: Floats, buffers: Floats) -> Derivatives:
        derivatives = self.inner.for_round(y, raw, weights).derivatives(y, raw, weights, buffers)
        if not isinstance(self.inner, HuberLoss):
            for output, quantile in enumerate(quantiles_of(self.inner)):
                density = _NORMAL.pdf(_NORMAL.inv_cdf(quantile))
                deviation = _deviation(y - raw[:, output], weights)
                derivatives.negative_gradients[output] *= deviation / density
        return derivatives


def _deviation(residuals: Floats, weights: Floats) -> float:
    """A robust standard deviation. Where most residuals are equal, the mean absolute one."""
    sizes = np.abs(residuals - weighted_quantiles(residuals, weights, 0.5))
    (median,) = weighted_quantiles(sizes, weights, 0.5)
    return float(median / _NORMAL.inv_cdf(0.75) or np.average(sizes, weights=weights))
