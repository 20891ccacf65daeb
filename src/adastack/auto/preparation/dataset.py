"""All that the fits of one Auto estimator share. A cluster is sent it once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ThreadPool
from adastack.auto.preparation.features import Features
from adastack.columns import Matrix
from adastack.engine import MAX_BINS, BinnedData, bin_matrix
from adastack.losses import Loss
from adastack.validation.data import Data
from adastack.validation.splitters.folds import mean_over_folds
from adastack.validation.splitters.plan import FoldPlan

RawPredictions: TypeAlias = NDArray[Any]  # (rows, outputs): values, log-odds or logits
Vector: TypeAlias = NDArray[np.float64]

_MOST_BINS_IN_ALL = 30_000  # on a wide table, scanning the bins costs more than filling them
_FEWEST_BINS = 16


@dataclass(frozen=True, eq=False)
class CVDataset:
    """The target, the folds, and each fold's features.

    Attributes
    ----------
    y : class codes, or values standardised by `target_mean` and `target_scale`, so that no setting
        depends on their unit.
    n_categories : the number of levels of each feature, or 0 for a number.
    binned : the boosters' features, by the fold's number, and under None for a refit. All folds
        have the same object, unless target encodings make them differ.
    matrices : the same before binning, for a stack's other members. Empty in AutoBoost.
    """

    y: NDArray[Any]
    target_mean: float
    target_scale: float
    weights: Vector
    n_classes: int
    loss: Loss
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
        loss: Loss,
        seed: int,
        workers: ThreadPool,
        with_matrices: bool,
    ) -> Self:
        n_categories = features.n_categories
        n_bins = int(np.clip(_MOST_BINS_IN_ALL // len(n_categories), _FEWEST_BINS, MAX_BINS))
        numbers = [*range(plan.n_folds), *[None] * (plan.needs_refit or with_matrices)]
        pairs = features.for_each(
            [plan.fold(number) for number in numbers],
            lambda X: (bin_matrix(X, n_categories, n_bins, workers), X if with_matrices else None),
        )
        by_fold = dict(zip(numbers, pairs, strict=True))
        weights = np.ones(data.n_rows) if data.sample_weight is None else data.sample_weight
        y, mean, scale = data.y.astype(np.int32) if data.n_classes else data.y, 0.0, 1.0
        if not data.n_classes:  # a row of no weight may hold any value, and must not set the scale
            y, mean, scale = _standardise(np.where(weights > 0, y, y[weights.argmax()]), weights)
        return cls(
            y=y,
            target_mean=mean,
            target_scale=scale,
            weights=weights,
            n_classes=data.n_classes,
            loss=loss,
            plan=plan,
            n_categories=n_categories,
            binned={number: binned for number, (binned, _) in by_fold.items()},
            matrices={number: X for number, (_, X) in by_fold.items() if X is not None},
            seed=seed,
        )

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
        return self.target_mean + self.target_scale * raw


def _standardise(y: Vector, weights: Vector) -> tuple[Vector, float, float]:
    size = float(np.abs(y).max()) or 1.0  # divided out first, so that squares stay finite
    mean = float(np.average(y / size, weights=weights))
    centred = y / size - mean
    deviation = float(np.average(centred**2, weights=weights)) ** 0.5 or 1.0
    return centred / deviation, mean * size, deviation * size
