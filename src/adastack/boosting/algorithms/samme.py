"""SAMME and SAMME.R (Zhu, Zou, Rosset and Hastie, "Multi-class AdaBoost", 2009)."""

import math

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.algorithms.base import Algorithm, Iteration, Status
from adastack.boosting.algorithms.row_weights import IncrementalRowWeights, RowWeights
from adastack.boosting.learners.base import FittedLearner
from adastack.boosting.learners.tree import TreeLearner

_ROUNDING = 1e-13  # an error this close to chance is chance
_SMOOTHING = 0.05
_EPSILON = float(np.finfo(np.float64).eps)


class _MeanOfClassifiers(Algorithm):
    """The raw prediction is a weighted mean of a score for each class, from each learner."""

    combination = "mean"
    fits_classes = has_row_weights = True

    @classmethod
    def class_scores(cls, shares: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
        """Return the scores for rows of class shares. Each row's total 0."""
        raise NotImplementedError

    @classmethod
    def raw_outputs(cls, values: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
        if n_classes == 1:
            return np.zeros_like(values)
        scores = cls.class_scores(values, n_classes)
        return scores[:, 1:] - scores[:, :1] if n_classes == 2 else scores

    @classmethod
    def default_scale(cls, n_classes: int) -> float:
        return 1 / max(1, n_classes - 1)

    def start(self) -> None:
        self.row_weights = RowWeights(self.dataset, self.params.max_weight)


class Samme(_MeanOfClassifiers):
    """Each learner votes for one class. Its weight grows as its weighted error falls."""

    classifier_name = "SAMME"
    votes = weights_learners = may_retry = True

    @classmethod
    def class_scores(cls, shares: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
        is_vote = shares.argmax(axis=1)[:, None] == np.arange(n_classes)
        return np.where(is_vote, 1.0, -1 / (n_classes - 1))

    def start(self) -> None:
        self._chance_error = 1 - 1 / self.params.n_classes - _ROUNDING
        self._log_other_classes = math.log(max(1, self.params.n_classes - 1))
        is_plain = not self.params.draws_rows and self.params.max_weight is None
        if is_plain and isinstance(self.learner, TreeLearner):
            self.row_weights = IncrementalRowWeights(self.learner)
        else:
            super().start()

    def fit_iteration(self, attempt: int) -> Iteration:
        # Once boosting has made up for a class's rarity, a learner that favours that class all the
        # same is no better than chance however often it is drawn. So a retry keeps class weights.
        fitted = self.row_weights.fit_classifier(self.learner, equal_classes=attempt == 0)
        error = self.row_weights.error_of(fitted)
        if error <= 0:
            super().update(fitted, 1.0)
            return Iteration((fitted,), 1.0, 0.0, Status.PERFECT_FIT)
        if error >= self._chance_error:
            return Iteration((fitted,), 0.0, error, Status.NO_BETTER_THAN_CHANCE)
        log_odds = math.log((1 - error) / error) + self._log_other_classes
        estimator_weight = self.params.learning_rate * log_odds
        self.update(fitted, estimator_weight, 0, error)
        if self.row_weights.has_overflowed:
            return Iteration((fitted,), estimator_weight, error, Status.OVERFLOW)
        return Iteration((fitted,), estimator_weight, error)

    def update(
        self,
        fitted: FittedLearner,
        estimator_weight: float,
        output: int = 0,
        error: float | None = None,
    ) -> None:
        if self.keeps_raw:
            super().update(fitted, estimator_weight)
        self.row_weights.boost_misclassified(fitted, estimator_weight, error)


class SammeReal(_MeanOfClassifiers):
    """Each learner adds the logarithms of its class shares. All have the same weight."""

    classifier_name = "SAMME.R"

    @classmethod
    def class_scores(cls, shares: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
        # With many classes most leaves lack some, whose logarithms would outweigh all else.
        smoothed = shares + _SMOOTHING / n_classes if n_classes > 2 else shares
        logs = np.log(np.maximum(smoothed, _EPSILON))
        return (n_classes - 1) * (logs - logs.mean(axis=1, keepdims=True))

    def fit_iteration(self, attempt: int) -> Iteration:
        fitted = self.row_weights.fit_classifier(self.learner)
        error = self.row_weights.error_of(fitted)
        self.update(fitted, 1.0)
        if error <= 0:
            return Iteration((fitted,), 1.0, 0.0, Status.PERFECT_FIT)
        status = Status.OVERFLOW if self.row_weights.has_overflowed else Status.OK
        return Iteration((fitted,), 1.0, error, status)

    def update(self, fitted: FittedLearner, estimator_weight: float, output: int = 0) -> None:
        super().update(fitted, estimator_weight)
        n_classes = self.params.n_classes
        scores = self.raw_outputs(fitted.values, n_classes)
        if n_classes == 2:
            scores = scores * np.array([-0.5, 0.5])
        self.row_weights.multiply_by_leaf(scores * (-self.params.learning_rate / (n_classes - 1)))
