"""All that the fits of one Auto estimator share. A cluster is sent it once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ThreadPool
from adastack.auto.features import Features
from adastack.auto.folds import Plan
from adastack.auto.losses import Loss, Scores, Vector
from adastack.columns import Matrix
from adastack.engine import MAX_BINS, BinnedData, bin_matrix
from adastack.validation.data import Data
from adastack.validation.folds import count_tests

_MOST_BINS_IN_ALL = 30_000  # on a wide table, scanning the bins costs more than filling them
_FEWEST_BINS = 16


@dataclass(frozen=True, eq=False)
class Study:
    """Rows, folds and binned features.

    A regression target is held as `(y - centre) / unit`, so that no setting depends on its scale.
    Each fold has a table for boosters and, in a stack, a matrix for the other members. All folds
    have the same objects unless the features differ by fold.
    """

    y: NDArray[Any]
    centre: float
    unit: float
    weights: Vector
    n_classes: int
    loss: Loss
    plan: Plan
    n_categories: NDArray[np.int64]
    tables: list[BinnedData]
    matrices: list[Matrix]
    seed: int

    @classmethod
    def prepare(
        cls,
        data: Data,
        features: Features,
        plan: Plan,
        loss: Loss,
        seed: int,
        workers: ThreadPool,
        with_matrices: bool,
    ) -> "Study":
        n_categories = features.n_categories
        n_bins = int(np.clip(_MOST_BINS_IN_ALL // len(n_categories), _FEWEST_BINS, MAX_BINS))
        pairs = features.for_each(
            [plan.fold(number) for number in range(plan.whole + (plan.refits or with_matrices))],
            lambda X: (bin_matrix(X, n_categories, n_bins, workers), X if with_matrices else None),
        )
        weights = np.ones(data.n_rows) if data.sample_weight is None else data.sample_weight
        y, centre, unit = data.y.astype(np.int32) if data.n_classes else data.y, 0.0, 1.0
        if not data.n_classes:  # a row of no weight may hold any value, and must not set the scale
            y, centre, unit = _standardise(np.where(weights > 0, y, y[weights.argmax()]), weights)
        return cls(
            y=y,
            centre=centre,
            unit=unit,
            weights=weights,
            n_classes=data.n_classes,
            loss=loss,
            plan=plan,
            n_categories=n_categories,
            tables=[table for table, _ in pairs],
            matrices=[matrix for _, matrix in pairs if matrix is not None],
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
        return self.n_classes if self.n_classes > 2 else 1

    def data(self, number: int) -> Data:
        """All the rows with a fold's features, as stacking's jobs take them."""
        classes = np.arange(self.n_classes) if self.n_classes else None
        weights = self.weights if self.is_weighted else None
        return Data(self.matrices[number], self.y, classes, weights)

    def prior(self, number: int) -> Vector:
        """The scores that a fold's training rows give before any feature is seen."""
        rows = self.plan.fold(number).train
        return self.loss.prior(self.y[rows], self.weights[rows])

    @cached_property
    def priors(self) -> Scores:
        """Each tested row's prior, from the folds that test it."""
        return self.gather([self.prior(number) for number in range(len(self.plan.folds))])

    def gather(self, blocks: list[Scores]) -> Scores:
        """Scores for all rows from those of each fold's test rows. Repeats are averaged."""
        scores = np.zeros((self.n_rows, self.n_outputs))
        for fold, block in zip(self.plan.folds, blocks, strict=True):
            scores[fold.test] += block
        return scores / np.maximum(count_tests(self.plan.folds, self.n_rows), 1)[:, np.newaxis]

    def restore(self, scores: Scores) -> Scores:
        """Scores in the user's units."""
        return self.centre + self.unit * scores


def _standardise(y: Vector, weights: Vector) -> tuple[Vector, float, float]:
    size = float(np.abs(y).max()) or 1.0  # divided out first, so that squares stay finite
    mean = float(np.average(y / size, weights=weights))
    gaps = y / size - mean
    deviation = float(np.average(gaps**2, weights=weights)) ** 0.5 or 1.0
    return gaps / deviation, mean * size, deviation * size
