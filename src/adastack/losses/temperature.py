"""Temperature scaling: the one factor that turns a classifier's raw predictions into logits."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from adastack.losses.base import Floats

_MAX_STEPS = 40


class ScaledLogLoss:
    """The weighted log loss of `softmax(scale * raw)`, as a function of the scale.

    Parameters
    ----------
    raw : ndarray of shape (outputs, rows)
    labels, weights : ndarray of shape (rows,)
    smoothing : float
        Label smoothing: this share of each label is spread evenly over the classes, so that
        perfectly classified rows do not call for an infinite scale.
    """

    def __init__(
        self, raw: Floats, labels: NDArray[np.int32], weights: Floats, smoothing: float
    ) -> None:
        if len(raw) == 1:
            raw = np.concatenate([np.zeros_like(raw), raw])
        self._shifted, self._weights = raw - raw.max(axis=0), weights
        of_label = self._shifted[labels, np.arange(len(labels))]
        smoothed = (1 - smoothing) * of_label + smoothing * self._shifted.mean(axis=0)
        self._expected = (weights * smoothed).sum()

    def __call__(self, scale: float) -> Floats:
        """Return the loss, its gradient and its hessian."""
        terms = np.exp(scale * self._shifted)
        total = terms.sum(axis=0)
        mean = (terms := terms * self._shifted).sum(axis=0) / total
        variance = (terms * self._shifted).sum(axis=0) / total - mean * mean
        sums = (np.array([np.log(total), mean, variance]) * self._weights).sum(axis=1)
        return sums - (scale * self._expected, self._expected, 0.0)


def fit_scale(
    loss_at: Callable[[float], Floats], start: float, lowest: float
) -> tuple[float, float]:
    """Return the scale from `lowest` up that minimises a `ScaledLogLoss`, and that loss.

    The loss is convex, so Newton's method, held inside a bracket, finds it in a few steps.
    """
    scale, low, high = max(start, lowest), lowest, np.inf
    for _ in range(_MAX_STEPS):
        loss, gradient, hessian = loss_at(scale).tolist()
        if gradient == 0 or (gradient > 0 and scale == lowest):
            break
        low, high = (low, scale) if gradient > 0 else (scale, high)
        step = -gradient / max(hessian, 1e-300)
        if abs(step) < 0.02 * scale:
            return max(scale + step, lowest), loss + gradient * step / 2
        scale = min(scale + step, 8 * scale)
        if not low < scale < high:
            scale = max(lowest, high / 4) if low == lowest else (low * high) ** 0.5
    return scale, loss
