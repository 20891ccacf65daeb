"""The GradientBoosting classes' callbacks: scikit-learn's scores, stopping rule and log."""

import math
import time
from typing import Any

import numpy as np

from adastack.boosting.algorithms import Iteration
from adastack.boosting.algorithms.friedman import FriedmanBoosting
from adastack.boosting.data.shard import Shard
from adastack.losses import LogLoss, Loss, SquaredError, TweedieLoss
from adastack.validation.early_stopping import STOP_REASON


def reporting_factor(loss: Loss) -> float:
    """A loss that is half a deviance is reported in full, but for that of over two classes."""
    return 2.0 if isinstance(loss, SquaredError | TweedieLoss) or loss == LogLoss(2) else 1.0


class TrainingScores:
    """Records the mean loss in and out of each round's bag, after any of an `earlier` model."""

    def __init__(self, algorithm: FriedmanBoosting, earlier: Any = None) -> None:
        self._factor = reporting_factor(algorithm.loss)
        self._is_bagged = algorithm.params.bag_fraction < 1
        self.has_out_of_bag = self._is_bagged or hasattr(earlier, "oob_scores_")
        self.in_bag: list[float] = [] if earlier is None else earlier.train_score_.tolist()
        zeros = np.zeros(len(self.in_bag))
        self.out_of_bag: list[float] = getattr(earlier, "oob_scores_", zeros).tolist()
        self.improvements: list[float] = getattr(earlier, "oob_improvement_", zeros).tolist()

    def __call__(self, algorithm: Any, iteration: Iteration) -> None:
        inside, outside = algorithm.mean_losses()
        self.in_bag.append(float(self._factor * inside))
        if self.has_out_of_bag:
            outside *= self._factor
            previous = self.out_of_bag[-1] if self.out_of_bag else 0.0
            previous = previous or self._factor * algorithm.first_out_of_bag_loss
            self.improvements.append(previous - outside if self._is_bagged else 0.0)
            self.out_of_bag.append(outside)


class ValidationHistory:
    """Stops when the validation loss beats none of the last `patience` by more than `tolerance`.

    With no `patience` it only records the losses.
    """

    def __init__(self, shard: Shard, patience: int | None, tolerance: float) -> None:
        total = shard.held_out_weight.sum()
        if not total:
            raise ValueError("No validation row has a weight above zero.")
        self._shard, self._patience, self._tolerance = shard, patience, tolerance
        self._y, self._weights = shard.y[shard.held_out], shard.held_out_weight / total
        self.losses: list[float] = []

    def __call__(self, algorithm: Any, iteration: Iteration) -> str | None:
        shard = self._shard
        loss = algorithm.loss.total(self._y, shard.held_out_raw(), self._weights, shard.pool)
        self.losses.append(float(reporting_factor(algorithm.loss) * loss))
        if self._patience is None:
            return None
        *recent, latest = self.losses[-self._patience - 1 :]
        worst = max(recent) if len(recent) == self._patience else math.inf
        return None if latest + self._tolerance < worst else STOP_REASON


class VerboseLog:
    """Prints a line for each round or, at verbosity 1, for rounds 1 to 10, 20, 30 and so on."""

    def __init__(self, scores: TrainingScores, verbosity: int, is_bagged: bool) -> None:
        self._scores, self._verbosity, self._is_bagged = scores, verbosity, is_bagged
        self._n_earlier, self._start = len(scores.in_bag), time.perf_counter()
        self._print("Iter", "Train Loss", "OOB Improve", "Remaining Time")

    def __call__(self, algorithm: Any, iteration: Iteration) -> None:
        scores = self._scores
        n_rounds = len(scores.in_bag)
        n_new = n_rounds - self._n_earlier
        if self._verbosity == 1 and n_new % 10 ** (len(str(n_new)) - 1):
            return
        left = (algorithm.params.n_rounds - n_rounds) * (time.perf_counter() - self._start) / n_new
        self._print(
            str(n_rounds),
            f"{scores.in_bag[-1]:.4f}",
            f"{scores.improvements[-1]:.4f}" if self._is_bagged else "",
            f"{left / 60:.2f}m" if left > 60 else f"{left:.2f}s",
        )

    def _print(self, number: str, loss: str, improvement: str, time_left: str) -> None:
        cells = [loss, improvement, time_left] if self._is_bagged else [loss, time_left]
        print(number.rjust(10), *(cell.rjust(16) for cell in cells))
