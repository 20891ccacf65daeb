"""The callback that scores the validation rows after each round, and stops early."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from adastack.boosting.algorithms import Algorithm, Iteration, Status
from adastack.boosting.data.shard import Shard
from adastack.boosting.loop import BoostingResult
from adastack.validation.early_stopping import STOP_REASON, EarlyStopping
from adastack.validation.scorers import precomputed_model


class ValidationMonitor:
    """Feeds `stopping` the negative of the algorithm's mean loss, or what `score` gives.

    `values` has that loss, or that score, by round, and `name` is its key in `history_`.
    """

    def __init__(
        self,
        stopping: EarlyStopping,
        score: Callable[[Algorithm], float] | None = None,
        may_stop: bool = True,
    ) -> None:
        self.stopping, self._score, self._may_stop = stopping, score, may_stop
        self.name, self._sign = ("validation_score", 1) if score else ("validation_loss", -1)
        self.values: list[float] = []
        self._total_weight = 0.0
        self._intercept_steps: list[float] = []  # the rows keep no trace of the best round

    def __call__(self, algorithm: Algorithm, iteration: Iteration) -> str | None:
        self._intercept_steps.append(algorithm.intercept_step())
        self.values.append(float((self._score or self._loss)(algorithm)))
        has_stalled = self.stopping.update(len(self.values), self._sign * self.values[-1])
        return STOP_REASON if has_stalled and self._may_stop else None

    def _loss(self, algorithm: Algorithm) -> float:
        self._total_weight = self._total_weight or algorithm.dataset.total(_held_out_weight)
        if not self._total_weight:
            raise ValueError("No validation row has a weight above zero.")
        return algorithm.validation_loss() / self._total_weight

    def keep_best(self, result: BoostingResult, n_earlier: int = 0) -> BoostingResult:
        """Return the result up to the best round, but with all the rounds of an earlier fit."""
        if not self._may_stop:
            return result
        scores, best_round = self.stopping.scores, self.stopping.best_round
        if scores and not best_round:
            raise ValueError(
                f"Early stopping has nothing to go by: the validation score is {scores[0]} in "
                "every round. Check that the scoring is defined on the held-out rows."
            )
        n_kept = max(best_round, n_earlier)
        if not scores or n_kept == len(result.iterations):
            return result
        reason = STOP_REASON if result.stop_reason == Status.OK.value else result.stop_reason
        return BoostingResult(
            result.iterations[:n_kept], result.baseline, reason, self._intercept_steps[n_kept - 1]
        )


def scorer_on(
    scoring: Any, shard: Shard, X: Any, classes: NDArray[Any] | None
) -> Callable[[Algorithm], float]:
    """Score the ensemble so far with a scikit-learn scorer. `X` holds the held-out rows."""
    from sklearn.metrics import get_scorer

    default = "r2" if classes is None else "accuracy"
    scorer, y = get_scorer(scoring or default), shard.y[shard.held_out]
    y, weights = y if classes is None else classes[y], shard.held_out_weight
    options = {"sample_weight": weights} if weights.min() < weights.max() else {}

    def score(algorithm: Algorithm) -> float:
        raw = shard.held_out_raw()
        raw = raw if classes is None else raw * algorithm.validation_scale()
        return float(
            scorer(precomputed_model(raw, classes, algorithm.params.link), X, y, **options)
        )

    return score


def has_validation_rows(algorithm: Algorithm) -> bool:
    return bool(algorithm.dataset.largest(_has_held_out))


def _has_held_out(shard: Shard) -> float:
    return float(len(shard.held_out) > 0)


def _held_out_weight(shard: Shard) -> float:
    return float(shard.held_out_weight.sum())
