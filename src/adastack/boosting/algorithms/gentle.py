"""Gentle AdaBoost (Friedman, Hastie and Tibshirani, "Additive logistic regression", 2000)."""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.row_kernel import row_kernel
from adastack.boosting.algorithms.base import Algorithm, Iteration, Status
from adastack.boosting.algorithms.row_weights import RowWeights
from adastack.boosting.data.shard import LearnerTargets, Shard
from adastack.boosting.learners.base import FittedLearner


class GentleBoost(Algorithm):
    """Each learner fits the labels -1 and 1 by weighted least squares, so its steps are bounded.

    Above two classes, each class is boosted against the rest, with row weights of its own.
    """

    classifier_name = "gentle"
    has_row_weights = has_learner_per_output = True

    @classmethod
    def default_scale(cls, n_classes: int) -> float:
        return 2.0  # the exponential loss is least at half the log-odds

    def start(self) -> None:
        params = self.params
        labels = range(params.n_classes)[-params.n_outputs :]
        self._weights = [RowWeights(self.dataset, params.max_weight, label) for label in labels]
        self.row_weights = self._weights[0]

    def fit_iteration(self, attempt: int) -> Iteration:
        learners, error, rate = [], 0.0, self.params.learning_rate
        for output, weights in enumerate(self._weights):
            fitted = self.learner.fit(_signed_labels, weights.key)
            error += weights.share_where((fitted.values > 0) != (self._signs(output) > 0))
            self.update(fitted, rate, output)
            learners.append(fitted)
        has_overflowed = any(weights.has_overflowed for weights in self._weights)
        status = Status.OVERFLOW if has_overflowed else Status.OK
        return Iteration(tuple(learners), rate, error / len(learners), status)

    def update(self, fitted: FittedLearner, estimator_weight: float, output: int = 0) -> None:
        super().update(fitted, estimator_weight, output)
        exponents = -estimator_weight * fitted.values * self._signs(output)
        self._weights[output].multiply_by_leaf(exponents)

    def _signs(self, output: int) -> NDArray[np.float64]:
        """Each class's label in the one-against-the-rest problem of an output."""
        return np.where(np.arange(self.params.n_classes) == self._weights[output].key, 1.0, -1.0)


def _signed_labels(shard: Shard, key: int) -> LearnerTargets:
    weights, products = shard.state[key], np.empty((1, len(shard.y)))
    _signed_weights(shard.team(), products[0], weights, shard.y, key)
    return LearnerTargets(weights, products)


@row_kernel
def _signed_weights(
    products: NDArray[np.float64],
    weights: NDArray[np.float64],
    labels: NDArray[np.int32],
    label: int,
    start: int,
    stop: int,
) -> None:
    """Fill in each row's weight, negated unless the row has that `label`."""
    for row in range(uint64(start), uint64(stop)):
        products[row] = weights[row] if labels[row] == label else -weights[row]
