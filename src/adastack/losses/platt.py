"""Platt scaling: the scale, and perhaps the offset, that turn raw predictions into logits.

A scale alone can only flatten probabilities towards equal odds, but those of a weak model belong
near the base rates. The offset is a multiple of the base rates' logits, so there are two numbers
to fit however many classes there are.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import fixed_kernel, helper

_LANES = 8
_MAX_STEPS = 40
_TOLERANCE = 0.01  # a step that would gain less than this share of `least_gain` is not taken


class Evaluation(NamedTuple):
    """The loss at a point, with its derivatives by the scale and by the multiple."""

    loss: float
    scale_gradient: float
    multiple_gradient: float
    scale_hessian: float
    mixed_hessian: float
    multiple_hessian: float

    def newton_step(self, least_for_scale: float) -> tuple[float, float, float]:
        """Return the steps of the scale and of the multiple, and the gain that they promise."""
        if not self.multiple_hessian > 0:
            return 0.0, 0.0, 0.0
        slope = self.mixed_hessian / self.multiple_hessian
        # Where the raw predictions hardly vary, the scale is little more than another offset.
        curvature = max(
            self.scale_hessian - slope * self.mixed_hessian, 1e-9 * self.scale_hessian, 1e-300
        )
        first = (slope * self.multiple_gradient - self.scale_gradient) / curvature
        first = max(first, least_for_scale)
        second = -self.multiple_gradient / self.multiple_hessian - slope * first
        return first, second, -(self.scale_gradient * first + self.multiple_gradient * second) / 2


class PlattLoss:
    """The weighted log loss of the logits `scale * raw + multiple * base`.

    Parameters
    ----------
    raw : (rows, outputs).
    base : (outputs,). The logits of the base rates.
    y, weights : (rows,).
    smoothing : (rows,). This share of each label is replaced by the probabilities at `prior`, so
        that perfectly classified rows do not call for an infinite scale.
    prior : a scale and a multiple.
    """

    def __init__(
        self,
        raw: NDArray[np.float64],
        base: NDArray[np.float64],
        y: NDArray[np.int32],
        weights: NDArray[np.float64],
        smoothing: NDArray[np.float64] | float,
        prior: tuple[float, float],
    ) -> None:
        first = int(len(base) == 1)  # of two classes, the first has the logit 0
        n_classes, n_rows = first + len(base), len(y)
        width = n_rows + -n_rows % _LANES  # rows of no weight fill up the last vector
        self._raw, self._base = np.zeros((n_classes, width)), np.zeros(n_classes)
        self._raw[first:, :n_rows], self._base[first:] = raw.T, base
        self._raw -= self._raw.max(axis=0)
        self._base -= self._base.max()
        self._powers, self._totals = np.empty_like(self._raw), np.empty(width)
        self._weights, of_prior = np.zeros((2, width))
        self._weights[:n_rows], of_prior[:n_rows] = weights, weights * smoothing
        of_label, labels = weights - of_prior[:n_rows], y.astype(np.intp)
        raw_sum, base_sum = self._moments(*prior, of_prior)[:2]
        own_raw = self._raw.take(labels * width + np.arange(n_rows))
        self._raw_sum = raw_sum + _dot(of_label, own_raw)
        self._base_sum = base_sum + _dot(of_label, self._base.take(labels))

    @classmethod
    def of_scale(
        cls,
        raw: NDArray[np.float64],
        y: NDArray[np.int32],
        weights: NDArray[np.float64],
        smoothing: float,
    ) -> Self:
        """For a scale alone (temperature scaling), with labels smoothed towards equal odds."""
        return cls(raw, np.zeros(raw.shape[1]), y, weights, smoothing, (0.0, 0.0))

    def at_scale(self, scale: float, multiple: float = 0.0) -> NDArray[np.float64]:
        """Return the loss, and its gradient and hessian by the scale. They add up over shards."""
        self._latest = scale, (at := self._evaluate(scale, multiple))
        return np.array([at.loss, at.scale_gradient, at.scale_hessian])

    def fit_scale(self, start: float, lowest: float, multiple: float = 0.0) -> tuple[float, float]:
        """Return the best scale from `lowest` up at a fixed `multiple`, and its loss."""
        return fit_scale(partial(self.at_scale, multiple=multiple), start, lowest)

    def fit_both(self, lowest: float, least_gain: float) -> tuple[float, float] | None:
        """Go on from `fit_scale` by Newton's method, and return the scale and the multiple.

        Return None if the first step promises too little (a score test), or leads away from the
        base rates, which would trust the raw predictions even more than the scale alone does.
        """
        (scale, best), multiple = self._latest, 0.0
        scale_step, step, gain = best.newton_step(lowest - scale)
        if gain < least_gain / 2 or step <= 0:
            return None
        for _ in range(_MAX_STEPS):
            step = max(step, -multiple)
            trial = self._evaluate(scale + scale_step, multiple + step)
            if trial.loss <= best.loss:
                scale, multiple, best = scale + scale_step, multiple + step, trial
                scale_step, step, gain = best.newton_step(lowest - scale)
            else:
                scale_step, step, gain = scale_step / 2, step / 2, gain / 2
            if gain < _TOLERANCE * least_gain:
                break
        return scale, multiple

    def _evaluate(self, scale: float, multiple: float) -> Evaluation:
        raw_sum, base_sum, *hessians = self._moments(scale, multiple, self._weights)
        loss = _dot(self._weights, np.log(self._totals))
        loss -= scale * self._raw_sum + multiple * self._base_sum
        return Evaluation(loss, raw_sum - self._raw_sum, base_sum - self._base_sum, *hessians)

    def _moments(
        self, scale: float, multiple: float, weights: NDArray[np.float64]
    ) -> tuple[float, ...]:
        np.exp(np.multiply(self._raw, scale, out=self._powers), out=self._powers)
        odds = np.exp(multiple * self._base) + 1e-300
        return _sum_moments(self._raw, self._powers, self._base, odds, weights, self._totals)


def fit_scale(
    loss_at: Callable[[float], NDArray[np.float64]], start: float, lowest: float
) -> tuple[float, float]:
    """Return the scale from `lowest` up that minimises a `PlattLoss.at_scale`, and that loss.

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


def _dot(weights: NDArray[np.float64], values: NDArray[np.float64]) -> float:
    """Not by BLAS, whose threads would compete with those of a fit, and change the last digits."""
    return float(np.einsum("i,i", weights, values))


@fixed_kernel
def _sum_moments(
    raw: NDArray[np.float64],
    powers: NDArray[np.float64],
    base: NDArray[np.float64],
    odds: NDArray[np.float64],
    weights: NDArray[np.float64],
    totals: NDArray[np.float64],
) -> tuple[float, ...]:
    """Sum, over the rows, the moments of `raw` and `base` under each row's probabilities.

    Return the means of the two, the variance of `raw`, the covariance and the variance of `base`.

    raw, powers : (classes, rows). Probabilities are in proportion to `powers` times `odds`.
    base, odds : (classes,).
    weights : (rows,). The number of rows is a multiple of `_LANES`.
    totals : (rows,). The output: each row's sum of those products.
    """
    zeros = simd.fill(0.0, _LANES)
    raw_sum = base_sum = raw_variance = covariance = base_variance = zeros
    for row in range(0, weights.size, _LANES):
        total = of_raw = of_base = raw_square = product = base_square = zeros
        for label in range(base.size):
            at, own_base = label * weights.size + row, base[label]
            term, own = simd.load(powers, at, _LANES) * odds[label], simd.load(raw, at, _LANES)
            raw_term, base_term = term * own, term * own_base
            total, of_raw, of_base = total + term, of_raw + raw_term, of_base + base_term
            raw_square = raw_square + raw_term * own
            product = product + raw_term * own_base
            base_square = base_square + base_term * own_base
        simd.store(totals, row, total)
        inverse = simd.fill(1.0, _LANES) / total
        weight = simd.load(weights, row, _LANES) * inverse
        raw_sum, base_sum = raw_sum + weight * of_raw, base_sum + weight * of_base
        raw_variance = raw_variance + weight * (raw_square - of_raw * inverse * of_raw)
        covariance = covariance + weight * (product - of_raw * inverse * of_base)
        base_variance = base_variance + weight * (base_square - of_base * inverse * of_base)
    return _sum(raw_sum), _sum(base_sum), _sum(raw_variance), _sum(covariance), _sum(base_variance)


@helper
def _sum(vector: simd.Vector) -> float:
    lanes, total = simd.scratch(np.float64, _LANES), 0.0
    simd.store(lanes, 0, vector)
    for lane in range(_LANES):
        total += lanes[lane]
    return total
