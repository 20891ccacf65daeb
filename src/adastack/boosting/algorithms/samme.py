"""SAMME and SAMME.R (Zhu, Zou, Rosset and Hastie, "Multi-class AdaBoost", 2009)."""

import math

import numpy as np

from adastack.boosting.algorithms.base import Round, Verdict, VotingRule
from adastack.boosting.learners import Fitted, TreeLearner
from adastack.boosting.weights import RowWeights, RunningWeights

_ROUNDING = 1e-13  # an error this close to chance is chance


class Samme(VotingRule):
    """Each learner votes for one class. Its say grows as its weighted error falls."""

    may_redraw = True

    def start(self) -> None:
        recipe, learner = self.recipe, self.learner
        can_run = not recipe.draws_rows and recipe.max_weight is None
        if can_run and isinstance(learner, TreeLearner):
            self.weights: RowWeights = RunningWeights(learner)
        else:
            self.weights = RowWeights(self.dataset, recipe.max_weight)

    def play(self, attempt: int) -> Round:
        # Once boosting has made up for a class's rarity, a learner that favours that class all the
        # same is no better than chance however often it is drawn. So only the first try is even.
        fitted = self.weights.fit_classes(self.learner, is_even=attempt == 0)
        error, n_classes = self.weights.wrong_share(fitted), self.recipe.n_classes
        if error <= 0:
            super().absorb(fitted, 1.0)
            return Round((fitted,), 1.0, 0.0, Verdict.PERFECT)
        if error >= 1 - 1 / n_classes - _ROUNDING:
            return Round((fitted,), 0.0, error, Verdict.USELESS)
        say = self.recipe.learning_rate * (math.log((1 - error) / error) + math.log(n_classes - 1))
        self.absorb(fitted, say, error=error)
        verdict = Verdict.OVERFLOW if self.weights.has_overflowed else Verdict.GOOD
        return Round((fitted,), say, error, verdict)

    def absorb(
        self, fitted: Fitted, say: float, output: int = 0, error: float | None = None
    ) -> None:
        super().absorb(fitted, say)
        self.weights.boost_wrong(fitted, say, error)


class SammeReal(VotingRule):
    """Each learner adds the logarithms of its class shares. All have the same say."""

    def start(self) -> None:
        self.weights = RowWeights(self.dataset, self.recipe.max_weight)

    def play(self, attempt: int) -> Round:
        fitted = self.weights.fit_classes(self.learner)
        error = self.weights.wrong_share(fitted)
        self.absorb(fitted, 1.0)
        if error <= 0:
            return Round((fitted,), 1.0, 0.0, Verdict.PERFECT)
        verdict = Verdict.OVERFLOW if self.weights.has_overflowed else Verdict.GOOD
        return Round((fitted,), 1.0, error, verdict)

    def absorb(self, fitted: Fitted, say: float, output: int = 0) -> None:
        super().absorb(fitted, say)
        scores, n_classes = self.scores_of(fitted), self.recipe.n_classes
        if n_classes == 2:
            scores = scores * np.array([-0.5, 0.5])
        self.weights.multiply_by_leaf(scores * (-self.recipe.learning_rate / (n_classes - 1)))
