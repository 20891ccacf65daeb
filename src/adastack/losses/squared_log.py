"""The squared log error."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from adastack._jit.parallel import ALONE, Team
from adastack.losses.base import Derivatives, Floats, Link, Loss

_TINY_MEAN = 1e-9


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

    def derivatives(
        self, y: Floats, raw: Floats, weights: Floats, buffers: Floats, team: Team = ALONE
    ) -> Derivatives:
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
