"""All that the fits of one Auto estimator share. It goes to each worker of a cluster once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.auto.features import Features
from adastack.auto.losses import Scores, logits_of
from adastack.boosting.rows import build_table
from adastack.columns import Matrix
from adastack.engine.table import MAX_BINS, Table
from adastack.engine.workers import Workers
from adastack.stacking.data import Data
from adastack.stacking.folds import Fold, count_tests

_PRIOR_ROWS_A_CLASS = 0.5  # so that a class that a fold lacks is unlikely, not impossible


@dataclass(frozen=True, eq=False)
class Study:
    """Rows, folds and features.

    Each of `folds` has a matrix and a table, which are the same objects unless the features differ
    by fold. If the folds leave rows that no model learns from, as a time series' do, `final` is one
    more fold, of all the rows, for the models that are kept.
    """

    y: NDArray[Any]
    weights: NDArray[np.float64]
    n_classes: int
    folds: list[Fold]
    final: Fold | None
    parts: NDArray[np.intp]  # see `folds.tested_parts`
    n_categories: NDArray[np.int64]
    matrices: list[Matrix]
    tables: list[Table]
    seed: int

    @classmethod
    def prepare(
        cls,
        data: Data,
        features: Features,
        folds: list[Fold],
        final: Fold | None,
        parts: NDArray[np.intp],
        seed: int,
        workers: Workers,
    ) -> "Study":
        every = [*folds, final] if final else folds
        distinct = every if features.differ_by_fold else every[:1]
        n_categories, n_copies = features.n_categories, len(every) // len(distinct)
        matrices = [features.matrix(data, fold.train, seed) for fold in distinct]
        tables = [build_table(X, n_categories, MAX_BINS, workers) for X in matrices]
        return cls(
            y=data.y.astype(np.int32) if data.n_classes else data.y,
            weights=np.ones(data.n_rows) if data.sample_weight is None else data.sample_weight,
            n_classes=data.n_classes,
            folds=folds,
            final=final,
            parts=parts,
            n_categories=n_categories,
            matrices=matrices * n_copies,
            tables=tables * n_copies,
            seed=seed,
        )

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_features(self) -> int:
        return len(self.n_categories)

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def kept_folds(self) -> list[int]:
        """The numbers of the folds whose models predict new rows."""
        return [len(self.folds)] if self.final else list(range(len(self.folds)))

    def fold(self, number: int) -> Fold:
        return self.final if self.final and number == len(self.folds) else self.folds[number]

    def without_matrices(self) -> "Study":
        """Boosting reads the tables alone."""
        return replace(self, matrices=[])

    def prior(self, number: int) -> NDArray[np.float64]:
        """The scores that a fold's training rows give before any feature is seen."""
        rows = self.fold(number).train
        y, weights = self.y[rows], self.weights[rows]
        if not self.n_classes:
            return np.array([np.average(y, weights=weights)])
        counts = np.bincount(y, weights, self.n_classes) + _PRIOR_ROWS_A_CLASS
        return logits_of(counts[np.newaxis])[0].astype(np.float64)

    def gather(self, blocks: list[Scores]) -> Scores:
        """Scores for all rows from those of each fold's test rows. Repeats are averaged."""
        scores = np.zeros((self.n_rows, self.n_outputs))
        for fold, block in zip(self.folds, blocks, strict=True):
            scores[fold.test] += block
        return scores / self._n_tests

    @cached_property
    def priors(self) -> Scores:
        """Each tested row's prior, from the folds that test it."""
        return self.gather([self.prior(number) for number in range(len(self.folds))])

    @cached_property
    def _n_tests(self) -> NDArray[np.intp]:
        return np.maximum(count_tests(self.folds, self.n_rows), 1)[:, np.newaxis]

    def __sizeof__(self) -> int:
        # joblib's Dask back end sends an argument once, not once a task, if it is over a kilobyte.
        return 1024 + self.y.nbytes * (1 + self.n_features)
