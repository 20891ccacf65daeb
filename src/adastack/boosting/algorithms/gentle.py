"""Gentle AdaBoost (Friedman, Hastie and Tibshirani, "Additive logistic regression", 2000)."""

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.algorithms.base import Round, Verdict, VotingRule
from adastack.boosting.learners import Fitted
from adastack.boosting.rows import Shard, Task
from adastack.boosting.weights import RowWeights


class Gentle(VotingRule):
    """Each learner fits the labels -1 and 1 by weighted least squares, so its steps are bounded.

    Above two classes, each class is boosted against the rest, with weights of its own.
    """

    def start(self) -> None:
        recipe = self.recipe
        labels = range(recipe.n_classes)[-recipe.n_outputs :]
        self.weight_sets = [RowWeights(self.dataset, recipe.max_weight, label) for label in labels]
        self.weights = self.weight_sets[0]

    def play(self, attempt: int) -> Round:
        members, error, say = [], 0.0, self.recipe.learning_rate
        for output, weights in enumerate(self.weight_sets):
            fitted = self.learner.fit(_pose, weights.key, self._signs(output))
            error += weights.share_where((fitted.values > 0) != (self._signs(output) > 0))
            self.absorb(fitted, say, output)
            members.append(fitted)
        has_overflowed = any(weights.has_overflowed for weights in self.weight_sets)
        verdict = Verdict.OVERFLOW if has_overflowed else Verdict.GOOD
        return Round(tuple(members), say, error / len(members), verdict)

    def absorb(self, fitted: Fitted, say: float, output: int = 0) -> None:
        super().absorb(fitted, say, output)
        self.weight_sets[output].multiply_by_leaf(-say * fitted.values * self._signs(output))

    def _signs(self, output: int) -> NDArray[np.float64]:
        """Each class's label in the problem of one output."""
        return np.where(np.arange(self.recipe.n_classes) == self.weight_sets[output].key, 1.0, -1.0)


def _pose(shard: Shard, key: int, signs: NDArray[np.float64]) -> Task:
    weights = shard.arrays[key]
    return Task(weights, (weights * signs.take(shard.y))[None])
