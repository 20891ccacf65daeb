"""The user's own loss, given by a function for its gradients and hessians."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adastack._jit.parallel import ALONE, Team
from adastack._jit.thread_pool import ONE_THREAD, ThreadPool
from adastack.losses.base import Derivatives, Floats, Loss
from adastack.losses.log_loss import LogLoss

_MIN_HESSIAN = 1e-100  # for rows where the loss is flat, since a tree needs some weight
_MAX_DOUBLINGS = 64
# The three-point Gauss-Legendre rule on [0, 1].
_QUADRATURE = ((0.5 - 0.15**0.5, 5 / 18), (0.5, 8 / 18), (0.5 + 0.15**0.5, 5 / 18))


@dataclass(frozen=True)
class CustomLoss(Loss):
    """A loss known by `function(y, raw_predictions) -> (gradients, hessians)`.

    The function gives no value of the loss, and early stopping needs one. So `pointwise`
    integrates the gradient from `origin`, which gives the loss less its value there.
    """

    function: Callable[..., Any]
    n_classes: int = 0
    origin: tuple[float, ...] = (0.0,)

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    def starting_at(self, baseline: Floats) -> Self:
        return replace(self, origin=tuple(baseline.tolist()))

    def pointwise(self, y: NDArray[Any], raw: Floats) -> Floats:
        path = raw - self.origin
        slope = sum(share * self.gradient(y, self.origin + at * path) for at, share in _QUADRATURE)
        return (slope * path).sum(axis=1)

    def total(
        self, y: NDArray[Any], raw: Floats, weights: Floats, pool: ThreadPool = ONE_THREAD
    ) -> float:
        """The user's function gets all rows at once, on the caller's thread."""
        return float((self.pointwise(y, raw) * weights).sum())

    def gradient(self, y: NDArray[Any], raw: Floats) -> Floats:
        return self._evaluate(y, raw)[0]

    def derivatives(
        self, y: NDArray[Any], raw: Floats, weights: Floats, buffers: Floats, team: Team = ALONE
    ) -> Derivatives:
        """The error is the absolute gradient."""
        gradients, hessians = self._evaluate(y, raw)
        if ((hessians <= 0) & ((hessians < 0) | (gradients != 0))).any():
            raise ValueError(
                "The loss function must return hessians above 0, since a leaf steps by its "
                "gradients over its hessians. Raise them to a floor, or return ones."
            )
        np.multiply(gradients.T, -weights, out=buffers[0])
        np.multiply(np.maximum(hessians.T, _MIN_HESSIAN), weights, out=buffers[1])
        return Derivatives(buffers[0], buffers[1], float(np.abs(buffers[0]).sum()))

    def _evaluate(self, y: NDArray[Any], raw: Floats) -> tuple[Floats, Floats]:
        """Call the function on copies, which it may change, and check what it returns."""
        given = raw[:, 0] if self.n_outputs == 1 else raw
        returned = self.function(y.copy(), given.copy())
        if not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise TypeError("The loss function must return a pair: (gradients, hessians).")
        gradients, hessians = (np.asarray(each, np.float64) for each in returned)
        for name, values in (("gradients", gradients), ("hessians", hessians)):
            if values.shape != given.shape:
                raise ValueError(
                    f"The loss function returned {name} of shape {values.shape}, but the raw "
                    f"predictions have shape {given.shape}."
                )
            if not np.isfinite(values).all():
                raise ValueError(f"The loss function returned NaN or infinity among its {name}.")
        return gradients.reshape(raw.shape), hessians.reshape(raw.shape)

    def target_summary(self, y: NDArray[Any], weights: Floats, constant: float = 0.0) -> Floats:
        """The class shares or, for regression, the total gradient at a constant raw prediction."""
        if self.n_classes:
            return LogLoss(self.n_classes).target_summary(y, weights)
        return np.array([(self.gradient(y, np.full((len(y), 1), constant))[:, 0] * weights).sum()])

    def fit_baseline(self, summarize: Callable[..., Floats]) -> Floats:
        """The classes' log-odds, or the constant at which the total gradient is 0, if any."""
        if self.n_classes:
            return LogLoss(self.n_classes).baseline(summarize())
        from scipy.optimize import brentq

        def slope(constant: float) -> float:
            return float(summarize(constant)[0])

        downhill = -np.sign(slope(0.0))
        near, far = 0.0, float(downhill)
        for _ in range(_MAX_DOUBLINGS if downhill else 0):
            if slope(far) * downhill >= 0:
                return np.array([brentq(slope, near, far, xtol=1e-300, disp=False)])
            near, far = far, 2 * far
        return np.zeros(1)
