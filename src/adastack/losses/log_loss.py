"""The log loss, for any number of classes."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack.losses.base import Derivatives, Floats, Link, Loss
from adastack.losses.links import MAX_EXPONENT, log_probabilities, logits_of, probabilities
from adastack.losses.sums import absolute_sum, weighted_sum

_MIN_HESSIAN = 1e-12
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

    def total(self, y: NDArray[Any], raw: Floats, weights: Floats) -> float:
        if self.n_classes > 2:
            return super().total(y, raw, weights)
        tails = np.empty(len(y))
        hinges = _split_softplus(tails, raw[:, 0], y, weights)
        np.log1p(np.exp(tails, out=tails), out=tails)
        return hinges + weighted_sum(tails, weights)

    def gradient(self, y: NDArray[Any], raw: Floats) -> Floats:
        errors = probabilities(raw.copy("K"), self.n_classes)
        errors[np.arange(len(y)), y] -= 1
        return errors[:, -self.n_outputs :]

    def derivatives(
        self, y: NDArray[Any], raw: Floats, weights: Floats, buffers: Floats
    ) -> Derivatives:
        """The error is the probability given to wrong classes."""
        logits, exponentials, hessians = raw.T, buffers[0], buffers[1]
        if self.n_classes == 2:
            np.exp(np.minimum(logits, MAX_EXPONENT, out=exponentials), out=exponentials)
            _binary_derivatives(exponentials, hessians, y, weights)
            return Derivatives(exponentials, hessians, absolute_sum(exponentials[0]))
        np.subtract(logits, logits.max(axis=0), out=exponentials)
        np.exp(exponentials, out=exponentials)  # NumPy's is vectorised, and Numba's is not
        totals = exponentials.sum(axis=0)
        _derivatives(exponentials, hessians, totals, y, weights)
        return Derivatives(exponentials, hessians, float(totals.sum()))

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


@partial(kernel, fastmath={"reassoc"})
def _split_softplus(
    tails: Floats, logits: Floats, labels: NDArray[np.int32], weights: Floats
) -> float:
    """The loss is `max(m, 0) + log1p(exp(-|m|))`, where m is the wrong class's log-odds.

    Return the weighted sum of the first term, and set `tails` to `-|m|`. All have shape (rows,).
    """
    total = 0.0
    for row in range(labels.size):
        total += max(-logits[row] if labels[row] else logits[row], 0.0) * weights[row]
        tails[row] = -abs(logits[row])
    return total


@kernel
def _binary_derivatives(
    values: Floats, hessians: Floats, labels: NDArray[np.int32], weights: Floats
) -> None:
    """`_derivatives` for two classes, in one pass: `values`, of shape (1, rows), holds the odds."""
    own, hessian = values[0], hessians[0]
    for row in range(labels.size):
        probability = own[row] * (1 / (own[row] + 1))
        own[row] = (labels[row] - probability) * weights[row]
        hessian[row] = max(probability * (1 - probability), _MIN_HESSIAN) * weights[row]


@kernel
def _derivatives(
    values: Floats, hessians: Floats, totals: Floats, labels: NDArray[np.int32], weights: Floats
) -> None:
    """Compute the weighted gradients and hessians in place, without temporaries.

    Parameters
    ----------
    values : (outputs, rows). The exponentials of the logits; on return, the negative gradients.
    hessians : (outputs, rows). Output.
    totals : (rows,). The softmax's denominators; on return, the weighted probability of the wrong
        classes.
    labels, weights : (rows,).
    """
    for row in range(labels.size):
        totals[row] = 1 / totals[row]
    for output in range(values.shape[0]):
        own, hessian = values[output], hessians[output]
        for row in range(labels.size):
            probability = own[row] * totals[row]
            own[row] = ((labels[row] == output) - probability) * weights[row]
            hessian[row] = max(probability * (1 - probability), _MIN_HESSIAN) * weights[row]
    for row in range(labels.size):
        totals[row] = abs(values[uint64(labels[row]), row])
