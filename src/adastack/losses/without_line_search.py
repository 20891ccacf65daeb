"""Newton steps for the losses that would otherwise need a line search in each leaf."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from adastack._jit.parallel import ALONE, Team
from adastack.losses.base import Derivatives, Floats, Loss
from adastack.losses.quantiles import weighted_quantile
from adastack.losses.regression import HuberLoss, quantiles_of

_NORMAL = NormalDist()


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

    def derivatives(
        self, y: Floats, raw: Floats, weights: Floats, buffers: Floats, team: Team = ALONE
    ) -> Derivatives:
        inner = self.inner.for_round(y, raw, weights, team)
        derivatives = inner.derivatives(y, raw, weights, buffers, team)
        if not isinstance(self.inner, HuberLoss):
            for output, quantile in enumerate(quantiles_of(self.inner)):
                density = _NORMAL.pdf(_NORMAL.inv_cdf(quantile))
                deviation = _deviation(y - raw[:, output], weights, team)
                derivatives.negative_gradients[output] *= deviation / density
        return derivatives


def _deviation(residuals: Floats, weights: Floats, team: Team) -> float:
    """A robust standard deviation. Where most residuals are equal, the mean absolute one."""
    sizes = np.abs(residuals - weighted_quantile(residuals, weights, 0.5, team))
    median = weighted_quantile(sizes, weights, 0.5, team)
    return float(median / _NORMAL.inv_cdf(0.75) or np.average(sizes, weights=weights))
