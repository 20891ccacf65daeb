"""Scores, and what they cost. A score is a predicted value, log-odds, or a logit for each class."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.scores import probabilities
from adastack.model.members.member import logits_of

Scores: TypeAlias = NDArray[Any]  # (rows, outputs)
Vector: TypeAlias = NDArray[np.float64]

_PRIOR_ROWS_A_CLASS = 0.5  # so that a class that a fold lacks is unlikely, not impossible


class ClassLoss(NamedTuple):
    """The log loss."""

    n_classes: int

    def prior(self, y: NDArray[Any], weights: Vector) -> Vector:
        """The scores that the target gives before any feature is seen."""
        counts = np.bincount(y, weights, self.n_classes) + _PRIOR_ROWS_A_CLASS
        return logits_of(counts[np.newaxis])[0]

    def of_rows(self, scores: Scores, y: NDArray[Any]) -> Vector:
        if self.n_classes == 2:
            margins = np.where(y, -scores[:, 0], scores[:, 0])
            return np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        shifted = scores - scores.max(axis=1, keepdims=True)
        return np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(y)), y]

    def slopes(self, scores: Scores, y: NDArray[Any]) -> Scores:
        errors = probabilities(scores.copy("K"), self.n_classes)
        errors[np.arange(len(y)), y] -= 1
        return errors[:, -scores.shape[1] :]

    def unit(self, mean_loss: float) -> float:
        """The amount of this loss that is worth one unit of log likelihood."""
        return 1.0


class ValueLoss(NamedTuple):
    """The absolute error to the `power` 1 or 2. The methods are those of `ClassLoss`."""

    power: int

    def prior(self, y: NDArray[Any], weights: Vector) -> Vector:
        if self.power == 1:
            return np.quantile(y, [0.5], weights=weights, method="inverted_cdf")
        return np.array([np.average(y, weights=weights)])

    def of_rows(self, scores: Scores, y: NDArray[Any]) -> Vector:
        return np.abs(scores[:, 0] - y) ** self.power

    def slopes(self, scores: Scores, y: NDArray[Any]) -> Scores:
        errors = scores - y[:, np.newaxis]
        return np.sign(errors) if self.power == 1 else 2 * errors

    def unit(self, mean_loss: float) -> float:
        return self.power * mean_loss


Loss: TypeAlias = ClassLoss | ValueLoss
