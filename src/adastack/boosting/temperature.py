"""Finds the one number that turns scores into log-odds, by minimising a log loss."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_MAX_STEPS = 40


class LogLoss:
    """The weighted log loss of `softmax(scale * scores)`, as a function of the scale.

    `scores` has shape (outputs, rows). A share `smoothing` of each label is replaced by the
    probabilities at the scale `prior`, so that rows which are all right do not call for infinity.
    """

    def __init__(
        self,
        scores: NDArray[np.float64],
        labels: NDArray[np.int32],
        weights: NDArray[np.float64],
        smoothing: float,
        prior: float = 0.0,
    ) -> None:
        if len(scores) == 1:
            scores = np.concatenate([np.zeros_like(scores), scores])
        self._gaps, self._weights = scores - scores.max(axis=0), weights
        own = self._gaps[labels, np.arange(len(labels))]
        shares = np.exp(prior * self._gaps)
        smoothed = (shares * self._gaps).sum(axis=0) / shares.sum(axis=0)
        expected = (1 - smoothing) * own + smoothing * smoothed
        self._expected = (weights * expected).sum()

    def __call__(self, scale: float) -> NDArray[np.float64]:
        """The loss, and its first and second derivatives."""
        terms = np.exp(scale * self._gaps)
        total = terms.sum(axis=0)
        mean = (terms := terms * self._gaps).sum(axis=0) / total
        variance = (terms * self._gaps).sum(axis=0) / total - mean * mean
        sums = (np.array([np.log(total), mean, variance]) * self._weights).sum(axis=1)
        return sums - (scale * self._expected, self._expected, 0.0)


def best_scale(
    loss_at: Callable[[float], NDArray[np.float64]], start: float, lowest: float
) -> tuple[float, float]:
    """The scale from `lowest` up at which a `LogLoss` is least, and that loss.

    The loss is convex, so Newton's method, held inside a bracket, finds it in a few steps.
    """
    scale, low, high = max(start, lowest), lowest, np.inf
    for _ in range(_MAX_STEPS):
        loss, slope, curvature = loss_at(scale).tolist()
        if slope == 0 or (slope > 0 and scale == lowest):
            break
        low, high = (low, scale) if slope > 0 else (scale, high)
        step = -slope / max(curvature, 1e-300)
        if abs(step) < 0.02 * scale:
            return max(scale + step, lowest), loss + slope * step / 2
        scale = min(scale + step, 8 * scale)
        if not low < scale < high:
            scale = max(lowest, high / 4) if low == lowest else (low * high) ** 0.5
    return scale, loss
