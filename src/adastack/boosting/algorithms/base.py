"""What all rules share."""

from abc import ABC, abstractmethod
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.kernels import add_by_leaf
from adastack.boosting.learners import Fitted, Learner
from adastack.boosting.params import BoostingParams
from adastack.boosting.rows import Dataset, Shard
from adastack.boosting.scores import learner_scores, plain_scale
from adastack.boosting.temperature import LogLoss, best_scale


class Verdict(Enum):
    """How a round ended. The values are those of `stop_reason_`."""

    GOOD = "n_estimators"
    PERFECT = "perfect_fit"
    USELESS = "no_better_than_chance"
    OVERFLOW = "weights_overflowed"


class Round(NamedTuple):
    members: tuple[Any, ...]  # one fitted learner, or one for each class
    say: float
    error: float
    verdict: Verdict = Verdict.GOOD


class Algorithm(ABC):
    """The arithmetic of one algorithm, on rows whose sample weights total 1.

    `baseline` continues an earlier fit. With `is_watched`, the shards keep the ensemble's scores
    even if the rule has no use for them.
    """

    needs_scores = False
    may_redraw = False  # whether a useless round is tried again, when chance has a part in it

    def __init__(
        self,
        dataset: Dataset,
        recipe: BoostingParams,
        learner: Learner,
        is_watched: bool = False,
        baseline: NDArray[np.float64] | None = None,
    ) -> None:
        self.dataset, self.recipe, self.learner = dataset, recipe, learner
        self.baseline = self.first_guess() if baseline is None else baseline
        self.keeps_scores = is_watched or self.needs_scores
        if self.keeps_scores:
            dataset.apply(_start_scores, self.baseline)
        self.start()

    def first_guess(self) -> NDArray[np.float64]:
        return np.zeros(self.recipe.n_outputs)

    @abstractmethod
    def start(self) -> None:
        """Set up what the rule keeps about each row."""

    @abstractmethod
    def play(self, attempt: int) -> Round:
        """Fit and judge a round's learners and, unless they are useless, absorb them."""

    @abstractmethod
    def held_out_loss(self) -> float:
        """The loss of the ensemble so far on the held-out rows, summed with their weights."""

    def absorb(self, fitted: Fitted, say: float, output: int = 0) -> None:
        """Bring the rows up to date with a learner, whose leaves the shards hold."""
        if self.keeps_scores:
            self.dataset.apply(_add_scores, output, say * self.scores_of(fitted))

    def scores_of(self, fitted: Fitted) -> NDArray[np.float64]:
        return learner_scores(self.recipe.algorithm, self.recipe.n_classes, fitted.values)

    def held_out_scale(self) -> float:
        """The factor from a classifier's scores so far to log-odds."""
        return 1.0

    def held_out_scores(self, shard: Shard) -> NDArray[np.float64]:
        """The ensemble's scores so far on a local shard's held-out rows: (rows, outputs)."""
        return shard.scores.take(shard.held_out, axis=1).T


class VotingRule(Algorithm):
    """A rule whose scores rank the classes, but need a scale to be log-odds."""

    _scale = 0.0

    def held_out_loss(self) -> float:
        return self._fit_scale()[1]

    def held_out_scale(self) -> float:
        return self._fit_scale()[0]

    def _fit_scale(self) -> tuple[float, float]:
        smoothing = 1 / (2 + self.dataset.total(_count_held_out))
        self.dataset.apply(_prepare_loss, smoothing)
        plain = plain_scale(self.recipe.algorithm, self.recipe.n_classes)
        self._scale, loss = best_scale(
            lambda scale: self.dataset.total(_loss_at, scale), self._scale or plain, plain * 1e-6
        )
        return self._scale, loss


def class_weights(shard: Shard, n_classes: int) -> NDArray[np.float64]:
    return np.bincount(shard.y, shard.sample_weight, n_classes).astype(np.float64)


def _start_scores(shard: Shard, baseline: NDArray[np.float64]) -> None:
    shard.scores = np.repeat(baseline[:, None], len(shard.y), axis=1)


def _add_scores(shard: Shard, output: int, steps: NDArray[np.float64]) -> None:
    add_by_leaf(shard.scores, output, shard.leaves(), np.ascontiguousarray(steps))


def _count_held_out(shard: Shard) -> int:
    return len(shard.held_out)


def _prepare_loss(shard: Shard, smoothing: float) -> None:
    scores, labels = shard.scores.take(shard.held_out, axis=1), shard.y[shard.held_out]
    shard.arrays["loss"] = LogLoss(scores, labels, shard.held_out_weight, smoothing)


def _loss_at(shard: Shard, scale: float) -> NDArray[np.float64]:
    return shard.arrays["loss"](scale)
