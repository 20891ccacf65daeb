"""Early stopping: the watcher that keeps the best round."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from adastack.boosting.algorithms import Algorithm, Round, Verdict
from adastack.boosting.loop import Outcome
from adastack.boosting.rows import Shard
from adastack.boosting.scores import probabilities

REASON = "early_stopping"


class EarlyStopping:
    """Stops once `patience` rounds have not raised the held-out score by more than `tolerance`.

    The score is the negative of the rule's mean loss, unless `score` gives another.
    """

    def __init__(
        self, patience: int, tolerance: float, score: Callable[[Algorithm], float] | None = None
    ) -> None:
        self.scores: list[float] = []
        self.best_round = 0  # counted from 1
        self._patience, self._tolerance, self._score = patience, tolerance, score
        self._mark, self._marked_round, self._weight = -np.inf, 0, 0.0

    def __call__(self, rule: Algorithm, played: Round) -> str | None:
        if self._score is None:
            self._weight = self._weight or float(rule.dataset.total(_held_out_weight))
            if not self._weight:
                raise ValueError("No validation row has a weight above zero.")
            score = -rule.held_out_loss() / self._weight
        else:
            score = self._score(rule)
        self.scores.append(score)
        n_rounds = len(self.scores)
        if score > (self.scores[self.best_round - 1] if self.best_round else -np.inf):
            self.best_round = n_rounds
        # The tolerance is relative, so that the unit of a regression target does not matter.
        if score - self._tolerance * abs(score) > self._mark:
            self._mark, self._marked_round = score, n_rounds
        return REASON if n_rounds - self._marked_round >= self._patience else None

    def best_of(self, outcome: Outcome, n_earlier: int = 0) -> Outcome:
        """The outcome up to the best round, but with all those of an earlier fit."""
        if self.scores and not self.best_round:
            raise ValueError(
                f"Early stopping has nothing to go by: the validation score is {self.scores[0]} in "
                "every round. Check that the scoring is defined on the held-out rows."
            )
        n_kept = max(self.best_round, n_earlier)
        if not self.scores or n_kept == len(outcome.rounds):
            return outcome
        reason = REASON if outcome.stop_reason == Verdict.GOOD.value else outcome.stop_reason
        return Outcome(outcome.rounds[:n_kept], outcome.baseline, reason)


def _held_out_weight(shard: Shard) -> float:
    return float(shard.held_out_weight.sum())


def scorer_on(
    scoring: Any, shard: Shard, X: Any, classes: NDArray[Any] | None, is_weighted: bool
) -> Callable[[Algorithm], float]:
    """Score the ensemble so far with a scikit-learn scorer. `X` holds the held-out rows."""
    from sklearn.metrics import get_scorer

    default = "r2" if classes is None else "accuracy"
    scorer, y = get_scorer(scoring or default), shard.y[shard.held_out]
    weights = {"sample_weight": shard.held_out_weight} if is_weighted else {}

    def score(rule: Algorithm) -> float:
        scores = rule.held_out_scores(shard)
        if classes is None:
            return float(scorer(known_model(scores, None), X, y, **weights))
        known = known_model(scores * rule.held_out_scale(), classes)
        return float(scorer(known, X, classes[y], **weights))

    return score


def known_model(scores: NDArray[np.float64], classes: NDArray[Any] | None) -> BaseEstimator:
    """An estimator for a scorer to call, which answers with these values or logits."""
    return _KnownValues(scores) if classes is None else _KnownClasses(scores, classes)


class _KnownValues(RegressorMixin, BaseEstimator):
    """Stands in for the ensemble before a scorer, with predictions that are already made."""

    def __init__(self, scores: NDArray[np.float64]) -> None:
        self.scores = scores

    def predict(self, X: Any) -> NDArray[np.float64]:
        return self.scores[:, 0]


class _KnownClasses(ClassifierMixin, BaseEstimator):
    def __init__(self, logits: NDArray[np.float64], classes: NDArray[Any]) -> None:
        self.logits, self.classes = logits, classes
        self.classes_ = classes

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        return self.logits[:, 0] if len(self.classes_) == 2 else self.logits

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return probabilities(self.logits.copy(), len(self.classes_))

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
