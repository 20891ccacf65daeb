"""All that the fits of one Auto estimator share. A cluster is sent it once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from adastack._jit.thread_pool import ThreadPool
from adastack.auto.preparation.features import Features
from adastack.auto.preparation.objective import Objective
from adastack.columns import Matrix
from adastack.engine import MAX_BINS, BinnedData, bin_matrix
from adastack.losses import Loss, SquaredError, TweedieLoss, regression_values
from adastack.validation.data import Data
from adastack.validation.splitters.folds import mean_over_folds
from adastack.validation.splitters.plan import FoldPlan

RawPredictions: TypeAlias = NDArray[Any]  # (rows, outputs): values, log-odds or logits
Vector: TypeAlias = NDArray[np.float64]

_MOST_BINS_IN_ALL = 30_000  # on a wide table, scanning the bins costs more than filling them
_FEWEST_BINS = 32
_BINS_IN_ALL_IF_DEEP, _ROWS_A_BIN_IF_DEEP = 800, 60


@dataclass(frozen=True, eq=False)
class CVDataset:
    """The target, the folds, and each fold's features.

    Attributes
    ----------
    y : class codes, or values that are standardised, so that no setting depends on their unit.
    raw_offset, raw_scale : turn raw predictions of `y` into those of the user's target.
    row_weights : the user's, with a mean of 1.
    weights : the same or, for a relative error, divided by the target.
    n_categories : the number of levels of each feature, or 0 for a number.
    binned : the boosters' features, by the fold's number, and under None for a refit. All folds
        have the same object, unless target encodings make them differ.
    matrices : the same before binning, if a stack's members, `max_bins` or `binned_for` need them.
    """

    y: NDArray[Any]
    raw_offset: float
    raw_scale: float
    row_weights: Vector
    weights: Vector
    n_classes: int
    objective: Objective
    plan: FoldPlan
    n_categories: NDArray[np.int64]
    binned: dict[int | None, BinnedData]
    matrices: dict[int | None, Matrix]
    seed: int

    @classmethod
    def prepare(
        cls,
        data: Data,
        features: Features,
        plan: FoldPlan,
        objective: Objective,
        seed: int,
        workers: ThreadPool,
        with_matrices: bool,
    ) -> Self:
        n_categories = features.n_categories
        with_matrices |= bins_for_deep_trees(data.n_rows, len(n_categories)) is not None
        numbers = [*range(plan.n_folds), None]
        pairs = features.for_each(
            [plan.fold(number) for number in numbers],
            lambda X: (bin_features(X, n_categories, workers), X if with_matrices else None),
        )
        by_fold = dict(zip(numbers, pairs, strict=True))
        weights = np.ones(data.n_rows) if data.sample_weight is None else data.sample_weight
        dataset = cls(
            y=data.y.astype(np.int32) if data.n_classes else data.y,
            raw_offset=0.0,
            raw_scale=1.0,
            row_weights=weights,
            weights=weights,
            n_classes=data.n_classes,
            objective=objective,
            plan=plan,
            n_categories=n_categories,
            binned={number: binned for number, (binned, _) in by_fold.items()},
            matrices={number: X for number, (_, X) in by_fold.items() if X is not None},
            seed=seed,
        )
        return dataset if data.n_classes else dataset.with_target(data.y, objective)

    def with_target(self, y: Vector, objective: Objective) -> Self:
        """Return the same rows, with a regressor's target in the user's unit."""
        weights = self.row_weights
        y = np.where(weights > 0, y, y[weights.argmax()])  # a row of no weight may hold any value
        if objective.is_relative and y.any():
            sizes = np.abs(y)
            least = sizes[sizes > 0].min()
            weights = weights * (least / np.maximum(sizes, least))
            weights /= weights[weights > 0].mean()
        y, offset, scale = _standardise(y, weights, objective.loss)
        return replace(
            self, y=y, raw_offset=offset, raw_scale=scale, weights=weights, objective=objective
        )

    @property
    def loss(self) -> Loss:
        """What models are compared by."""
        return self.objective.validation_loss

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_features(self) -> int:
        return len(self.n_categories)

    @property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.weights))

    @property
    def n_outputs(self) -> int:
        return self.loss.n_outputs

    @cached_property
    def rows_an_event(self) -> float:
        """Under a log link, the rows for each target above 0, and otherwise 1.

        Where claims are rare, it is their number that limits what can be learned, not the rows'.
        """
        if not isinstance(self.loss, TweedieLoss):
            return 1.0
        return float(self.weights.sum() / self.weights[self.y > 0].sum())

    @property
    def loss_unit(self) -> float:
        """What a loss of `y` is multiplied by to be that of the user's target."""
        if isinstance(self.loss, TweedieLoss):
            return math.exp(self.raw_offset * (2 - self.loss.power))
        return self.raw_scale * (self.raw_scale if self.loss == SquaredError() else 1.0)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a fit depends on. `matrices` stand for `binned`, so it needs them."""
        assert self.matrices
        target = self.y, self.weights, self.n_classes, self.objective
        features = self.n_categories, self.matrices
        return str(joblib.hash((target, features, self.plan, self.seed), "sha1"))

    def binned_for(
        self, number: int | None, max_bins: int | None, workers: ThreadPool
    ) -> BinnedData:
        """Return a fold's features in the usual bins or, given `max_bins`, in fewer."""
        if max_bins is None:
            return self.binned[number]
        return bin_matrix(self.matrices[number], self.n_categories, max_bins, workers)

    def fold_data(self, number: int | None) -> Data:
        """Return all the rows, with the features of a fold or, for None, of the refit."""
        classes = np.arange(self.n_classes) if self.n_classes else None
        weights = self.weights if self.is_weighted else None
        return Data(self.matrices[number], self.y, classes, weights)

    def baseline(self, number: int | None) -> Vector:
        """Return the best constant raw prediction for a fold's training rows."""
        rows = self.plan.fold(number).train
        return self.loss.prior(self.y[rows], self.weights[rows])

    @cached_property
    def oof_baselines(self) -> RawPredictions:
        """Each tested row's baseline, from the folds that test it."""
        return self.out_of_fold([self.baseline(number) for number in range(self.plan.n_folds)])

    def out_of_fold(self, blocks: Sequence[RawPredictions]) -> RawPredictions:
        """Join the raw predictions for each fold's test rows. Untested rows get NaN."""
        return mean_over_folds(self.plan.folds, blocks, self.n_rows, np.float64)

    def unstandardise(self, raw: RawPredictions) -> RawPredictions:
        """Return raw predictions in the unit of the user's target."""
        return self.raw_offset + self.raw_scale * raw

    def standardise(self, raw: RawPredictions) -> RawPredictions:
        return (raw - self.raw_offset) / self.raw_scale

    @property
    def counted(self) -> NDArray[np.intp]:
        """The rows that are tested and have some weight."""
        return np.flatnonzero(self.plan.is_tested & (self.weights > 0))

    def sample(self, rows: NDArray[np.intp], most: int) -> NDArray[np.intp]:
        """Return the rows or, if there are more than `most`, a seeded sample of them."""
        if len(rows) <= most:
            return rows
        return np.sort(np.random.default_rng(self.seed).choice(rows, most, replace=False))

    def mean_shift(self, raw: RawPredictions, rows: NDArray[np.intp]) -> float:
        """Return what to add to the raw predictions of `rows`, so that they total as `y` does."""
        weights = self.weights[rows]
        mean = np.average(self.y[rows], weights=weights)
        if self.loss.link == "log":
            predicted = np.average(regression_values(raw, "log"), weights=weights)
            return float(np.log(mean / predicted)) if mean else 0.0
        bounds = self.standardise(np.array(self.objective.bounds))

        def excess(shift: float) -> float:
            return np.average(np.clip(raw[:, 0] + shift, *bounds), weights=weights) - mean

        unclipped = float(mean - np.average(raw[:, 0], weights=weights))
        low, high = mean - raw.max(), mean - raw.min()
        is_clipped = raw.min() + unclipped < bounds[0] or raw.max() + unclipped > bounds[1]
        return (
            brentq(excess, low, high)
            if is_clipped and excess(low) < 0 < excess(high)
            else unclipped
        )


def bin_features(X: Matrix, n_categories: NDArray[np.int64], workers: ThreadPool) -> BinnedData:
    return bin_matrix(X, n_categories, bins_for(len(n_categories)), workers)


def bins_for(n_features: int) -> int:
    return int(np.clip(_MOST_BINS_IN_ALL // n_features, _FEWEST_BINS, MAX_BINS))


def bins_for_deep_trees(n_rows: int, n_features: int) -> int | None:
    """Return fewer bins than usual, or None if too few would be saved.

    A deep tree on a small table has nodes of a few rows, so its time goes to scanning empty bins.
    """
    n_bins = max(_FEWEST_BINS, _BINS_IN_ALL_IF_DEEP // n_features, n_rows // _ROWS_A_BIN_IF_DEEP)
    return n_bins if 2 * n_bins <= bins_for(n_features) else None


def _standardise(y: Vector, weights: Vector, loss: Loss) -> tuple[Vector, float, float]:
    """Return the target with mean 0 and variance 1 or, for a log link, with mean 1.

    Then come the offset and the scale of its raw predictions.
    """
    size = float(np.abs(y).max()) or 1.0  # divided out first, so that squares stay finite
    mean = float(np.average(y / size, weights=weights))
    if isinstance(loss, TweedieLoss):
        return y / size / mean, float(np.log(mean * size)), 1.0
    if loss.link == "log":  # the squared log error depends on the unit
        return y, 0.0, 1.0
    centred = y / size - mean
    deviation = float(np.average(centred**2, weights=weights)) ** 0.5 or 1.0
    return centred / deviation, mean * size, deviation * size
