"""Temperature scaling: the one factor that turns a classifier's raw predictions into logits."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from adastack.losses.base import Floats

_MAX_STEPS = 40


class ScaledLogLoss:
    """The weighted log loss of `softmax(offset + scale * raw)`, as a function of the scale.

    Parameters
    ----------
    raw : ndarray of shape (outputs, rows)
    labels, weights : ndarray of shape (rows,)
    smoothing : float, or ndarray of shape (rows,)
        Label smoothing: this share of each label is replaced by the probabilities at
        `prior_scale`, so that perfectly classified rows do not call for an infinite scale.
    prior_scale : float
    offset : ndarray of shape (outputs,), optional
    """

    def __init__(
        self,
        raw: Floats,
        labels: NDArray[np.int32],
        weights: Floats,
        smoothing: float | Floats,
        prior_scale: float = 0.0,
        offset: Floats | None = None,
    ) -> None:
        if len(raw) == 1:
            raw = np.concatenate([np.zeros_like(raw), raw])
            offset = None if offset is None else np.append(0.0, offset)
        self._shifted, self._weights = raw - raw.max(axis=0), weights
        self._odds = None if offset is None else np.exp(offset - offset.max())[:, np.newaxis]
        shares = self._exponentials(prior_scale)

        def expected(values: Floats) -> float:
            of_label = np.broadcast_to(values, raw.shape)[labels, np.arange(len(labels))]
            of_prior = (shares * values).sum(axis=0) / shares.sum(axis=0)
            return (weights * ((1 - smoothing) * of_label + smoothing * of_prior)).sum()

        self._expected = expected(self._shifted)
        self._constant = 0.0 if self._odds is None else expected(np.log(self._odds))

    def _exponentials(self, scale: float) -> Floats:
        terms = np.exp(scale * self._shifted)
        return terms if self._odds is None else terms * self._odds

    def __call__(self, scale: float) -> Floats:
        """Return the loss, its gradient and its hessian."""
        terms = self._exponentials(scale)
        total = terms.sum(axis=0)
        mean = (terms := terms * self._shifted).sum(axis=0) / total
        variance = (terms * self._shifted).sum(axis=0) / total - mean * mean
        sums = (np.array([np.log(total), mean, variance]) * self._weights).sum(axis=1)
        return sums - (scale * self._expected + self._constant, self._expected, 0.0)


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
