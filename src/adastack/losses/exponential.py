"""The exponential loss, which AdaBoost minimises (Friedman, Hastie and Tibshirani, 2000)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from adastack._jit.parallel import ALONE, Team
from adastack.losses.base import Derivatives, Floats, Link, Loss
from adastack.losses.links import MAX_EXPONENT
from adastack.losses.log_loss import LogLoss


@dataclass(frozen=True)
class ExponentialLoss(Loss):
    """`exp(-margin)`, for two classes. Its minimum is at half the log-odds."""

    link: ClassVar[Link] = "logit"
    logit_scale: ClassVar[float] = 2.0

    def pointwise(self, y: NDArray[Any], raw: Floats) -> Floats:
        return np.exp(np.minimum((1 - 2 * y) * raw[:, 0], MAX_EXPONENT / 2))

    def gradient(self, y: NDArray[Any], raw: Floats) -> Floats:
        return ((1 - 2 * y) * self.pointwise(y, raw))[:, np.newaxis]

    def derivatives(
        self, y: NDArray[Any], raw: Floats, weights: Floats, buffers: Floats, team: Team = ALONE
    ) -> Derivatives:
        """The error is the loss itself, which is also the hessian."""
        negative_gradients, hessians = buffers[:, 0]
        np.multiply(self.pointwise(y, raw), weights, out=hessians)
        np.multiply(hessians, 2 * y - 1, out=negative_gradients)
        return Derivatives(buffers[0], buffers[1], float(hessians.sum()))

    def target_summary(self, y: NDArray[Any], weights: Floats) -> Floats:
        return LogLoss(2).target_summary(y, weights)

    def baseline(self, summary: Floats) -> Floats:
        return LogLoss(2).baseline(summary) / self.logit_scale
