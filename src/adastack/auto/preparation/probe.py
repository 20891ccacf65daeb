"""A quick booster on a sample of the rows, which tells whether some features are worth having."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ONE_THREAD
from adastack.auto.preparation.target_encoding import InnerFolds
from adastack.boosting.algorithms import Algorithm, GradientBoosting, Iteration
from adastack.boosting.assembly import assemble
from adastack.boosting.data.shard import Shard
from adastack.boosting.loop import boost, start
from adastack.boosting.params import BoostingParams
from adastack.engine import TreeParams, bin_matrix
from adastack.losses import LogLoss, Loss, SquaredError
from adastack.validation.data import Data
from adastack.validation.early_stopping import STOP_REASON
from adastack.validation.splitters.k_fold import k_folds

_N_FOLDS = 3
MOST_ROWS = 20_000  # on each side of a fold
_ENOUGH_TESTED = 3_000  # rows, after which no further fold is fitted
_N_ROUNDS, _LEARNING_RATE, _MAX_DEPTH, _N_BINS = 40, 0.25, 5, 128
_CHECKPOINT_ROUNDS = 4
_LEAST_GAIN = 0.01  # of the loss


class ProbeFold(NamedTuple):
    """`rows` samples the training rows and then the test rows. Encoders use all of `inner`."""

    inner: InnerFolds
    rows: NDArray[np.intp]
    n_train: int


class ProbeResult(NamedTuple):
    """Each tested row's weighted loss and, by fold, the features' shares of impurity decrease."""

    losses: NDArray[np.float64]
    importances: Sequence[NDArray[np.float64]]

    def beats(self, other: "ProbeResult", z_score: float) -> bool:
        """Whether the loss is lower by enough to matter, and by so many paired standard errors."""
        gains = other.losses - self.losses
        standard_error = gains.std() / len(gains) ** 0.5
        least = max(z_score * standard_error, _LEAST_GAIN * other.losses.mean())
        return bool(gains.mean() > least)


class Probe:
    """Cross-validates a small booster. Groups and copies stay whole, and time runs forward."""

    def __init__(self, data: Data, seed: int) -> None:
        random, self._random = np.random.default_rng(seed), np.random.RandomState(seed)
        self._weights = np.ones(data.n_rows) if data.sample_weight is None else data.sample_weight
        self._n_classes = data.n_classes
        self._loss: Loss = LogLoss(data.n_classes) if data.n_classes else SquaredError()
        self._y: NDArray[Any] = data.y.astype(np.int32) if data.n_classes else _winsorised(data)
        self.folds: list[ProbeFold] = []
        for fold in reversed(k_folds(data, _N_FOLDS, random)):  # the latest first
            train, test = (
                np.sort(random.permutation(rows[data.has_weight[rows]])[:MOST_ROWS])
                for rows in fold
            )
            inner = InnerFolds.of(data, fold.train, seed)
            self.folds.append(ProbeFold(inner, np.append(train, test), len(train)))
            if sum(len(each.rows) - each.n_train for each in self.folds) >= _ENOUGH_TESTED:
                break

    def run(self, matrices: list[NDArray[Any]], n_categories: NDArray[np.int64]) -> ProbeResult:
        """`matrices` has the features of each fold's `rows`: numbers, after `n_categories` ends."""
        fits = [self._fit(*pair, n_categories) for pair in zip(self.folds, matrices, strict=True)]
        losses, importances = zip(*fits, strict=True)
        return ProbeResult(np.concatenate(losses), importances)

    def _fit(
        self, fold: ProbeFold, matrix: NDArray[Any], n_categories: NDArray[np.int64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        n_categories = np.pad(n_categories, (0, matrix.shape[1] - len(n_categories)))
        y, weights = self._y[fold.rows], self._weights[fold.rows]
        train, test = slice(fold.n_train), np.arange(fold.n_train, len(y))
        tree = TreeParams(
            n_values=self._loss.n_outputs,
            max_depth=_MAX_DEPTH,
            min_samples_leaf=10,
            l2=1.0,
            max_features=math.ceil(len(n_categories) / 2),
            random_thresholds=True,
            random_strength=1.0,
        )
        params = BoostingParams(
            GradientBoosting, self._n_classes, _N_ROUNDS, _LEARNING_RATE, tree, loss=self._loss
        )
        n_bins = max(_N_BINS, int(n_categories.max()))
        binned = bin_matrix(matrix, n_categories, n_bins, ONE_THREAD)
        shard = Shard(binned, y, weights, ONE_THREAD, test)
        baseline = self._loss.prior(y[train], weights[train])
        algorithm = start(shard, params, self._random, baseline=baseline)
        stopping = _EarlyStopping(
            lambda: weights[test] * self._loss.pointwise(y[test], shard.held_out_raw())
        )
        result = boost(algorithm, [stopping])
        ensemble = assemble(result, params, n_categories > 0)
        # Gains per unit of hessian, since it is the late trees that reveal interactions.
        per_hessian = replace(ensemble, tree_weight=1 / ensemble.cover[ensemble.tree_start[:-1]])
        return stopping.best_losses(), per_hessian.impurity_decrease_shares()


class _EarlyStopping:
    """A callback that keeps the best held-out losses. Overfitting would drown a feature's gain."""

    def __init__(self, losses: Callable[[], NDArray[np.float64]]) -> None:
        self._losses, self._n_rounds = losses, 0
        self._history = [losses()]

    def __call__(self, algorithm: Algorithm, latest: Iteration) -> str | None:
        self._n_rounds += 1
        if self._n_rounds % _CHECKPOINT_ROUNDS:
            return None
        self._history.append(self._losses())
        is_past_best = np.sum(self._history, axis=1).argmin() < len(self._history) - 2
        return STOP_REASON if is_past_best else None

    def best_losses(self) -> NDArray[np.float64]:
        return min(self._history, key=np.sum)


def _winsorised(data: Data) -> NDArray[np.float64]:
    """The target from -1 to 1, with its extremes clipped so that a few rows do not decide."""
    low, high = np.quantile(data.y[data.has_weight] / 2, [0.002, 0.998])
    return np.clip((data.y / 2 - low) / ((high - low) or 1.0), 0, 1) * 2 - 1
