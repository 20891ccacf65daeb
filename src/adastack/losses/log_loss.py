"""The log loss, for any number of classes."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import inlined
from adastack._jit.exponential import clipped_exp, small_log1p
from adastack._jit.parallel import ALONE, Team
from adastack._jit.row_kernel import row_kernel
from adastack._jit.thread_pool import ONE_THREAD, ThreadPool
from adastack.losses.base import Derivatives, Floats, Link, Loss
from adastack.losses.links import log_probabilities, logits_of, probabilities

_MIN_HESSIAN = 1e-12
_SOFTMAX_ROWS = 256  # at a time, so that their exponentials stay in the cache
_MIN_SHARE = 1e-12
_PRIOR_ROWS_PER_CLASS = 0.5  # so that a class that a fold lacks is unlikely, not impossible


@dataclass(frozen=True)
class LogLoss(Loss):
    """The negative log likelihood of the softmax of the raw predictions."""

    n_classes: int

    link: ClassVar[Link] = "logit"
    # A leaf of confidently wrong rows has a hessian near zero, and would step without bound.
    max_step: ClassVar[float] = 4.0

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    def pointwise(self, y: NDArray[Any], raw: Floats) -> Floats:
        if self.n_classes == 2:
            margins = np.where(y, -raw[:, 0], raw[:, 0])
            return np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        return -log_probabilities(raw, self.n_classes)[np.arange(len(y)), y]

    def total(
        self, y: NDArray[Any], raw: Floats, weights: Floats, pool: ThreadPool = ONE_THREAD
    ) -> float:
        if self.n_classes > 2:
            return super().total(y, raw, weights, pool)
        return _binary_total(pool.team_for_rows(len(y)), raw[:, 0], y, weights)[0]

    def gradient(self, y: NDArray[Any], raw: Floats) -> Floats:
        errors = probabilities(raw.copy("K"), self.n_classes)
        errors[np.arange(len(y)), y] -= 1
        return errors[:, -self.n_outputs :]

    def derivatives(
        self, y: NDArray[Any], raw: Floats, weights: Floats, buffers: Floats, team: Team = ALONE
    ) -> Derivatives:
        """The error is the probability given to wrong classes."""
        negative_gradients, hessians = buffers[0], buffers[1]
        differentiate = _binary_derivatives if self.n_classes == 2 else _softmax_derivatives
        (error,) = differentiate(team, negative_gradients, hessians, raw.T, y, weights)
        return Derivatives(negative_gradients, hessians, error)

    def target_summary(self, y: NDArray[Any], weights: Floats) -> Floats:
        return np.bincount(y, weights, self.n_classes).astype(np.float64)

    def baseline(self, summary: Floats) -> Floats:
        return logits_of(np.maximum(summary, _MIN_SHARE)[np.newaxis])[0]

    def prior(self, y: NDArray[Any], weights: Floats) -> Floats:
        return self.baseline(self.target_summary(y, weights) + _PRIOR_ROWS_PER_CLASS)

    def limit_steps(self, values: Floats) -> Floats:
        """Above two classes, Friedman's factor allows for all classes stepping at once."""
        steps = np.minimum(np.maximum(values, -self.max_step), self.max_step)  # quicker than clip
        return steps if self.n_classes == 2 else steps * ((self.n_classes - 1) / self.n_classes)


@row_kernel
def _binary_total(
    logits: Floats, labels: NDArray[np.int32], weights: Floats, start: int, stop: int
) -> tuple[float]:
    """The weighted sum of the log loss of two classes. All arrays have shape (rows,)."""
    total = 0.0
    for row in range(uint64(start), uint64(stop)):
        margin = -logits[row] if labels[row] else logits[row]  # the wrong class's log-odds
        total += (max(margin, 0.0) + small_log1p(clipped_exp(-abs(margin)))) * weights[row]
    return (total,)


@inlined
def _derivatives(is_own_class: bool, probability: float, weight: float) -> tuple[float, float]:
    hessian = max(probability * (1 - probability), _MIN_HESSIAN)
    return (is_own_class - probability) * weight, hessian * weight


@row_kernel
def _binary_derivatives(
    negative_gradients: Floats,
    hessians: Floats,
    logits: Floats,
    labels: NDArray[np.int32],
    weights: Floats,
    start: int,
    stop: int,
) -> tuple[float]:
    """`_softmax_derivatives` for two classes, and so one output."""
    negative_gradients, hessians, logits = negative_gradients[0], hessians[0], logits[0]
    error = 0.0
    for row in range(uint64(start), uint64(stop)):
        odds = clipped_exp(logits[row])
        gradient, hessians[row] = _derivatives(labels[row] > 0, odds / (odds + 1), weights[row])
        negative_gradients[row] = gradient
        error += abs(gradient)
    return (error,)


@row_kernel
def _softmax_derivatives(
    negative_gradients: Floats,
    hessians: Floats,
    logits: Floats,
    labels: NDArray[np.int32],
    weights: Floats,
    first_row: int,
    stop: int,
) -> tuple[float]:
    """Fill in the weighted derivatives. Return the weighted probability of the wrong classes.

    negative_gradients, hessians, logits : (outputs, rows).
    labels, weights : (rows,).
    """
    highest, totals = (
        simd.scratch(np.float64, _SOFTMAX_ROWS),
        simd.scratch(np.float64, _SOFTMAX_ROWS),
    )
    error = 0.0
    for start in range(first_row, stop, _SOFTMAX_ROWS):
        size, own_labels, own_weights = (
            min(_SOFTMAX_ROWS, stop - start),
            labels[start:],
            weights[start:],
        )
        for i in range(size):
            highest[i], totals[i] = -np.inf, 0.0
        for output in range(len(logits)):
            source = logits[output][start:]
            for i in range(size):
                highest[i] = max(highest[i], source[i])
        for output in range(len(logits)):
            source, exponentials = logits[output][start:], negative_gradients[output][start:]
            for i in range(size):
                exponentials[i] = exponential = clipped_exp(source[i] - highest[i])
                totals[i] += exponential
        for i in range(size):
            totals[i] = 1 / totals[i]
        for output in range(len(logits)):
            own, own_hessians = negative_gradients[output][start:], hessians[output][start:]
            for i in range(size):
                is_own = own_labels[i] == output
                own[i], own_hessians[i] = _derivatives(is_own, own[i] * totals[i], own_weights[i])
                error += own[i] * is_own
    return (error,)
