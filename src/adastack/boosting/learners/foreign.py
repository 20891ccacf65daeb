"""Any scikit-learn estimator as the learner."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import _safe_indexing  # public and documented, despite its name

from adastack._utils.sample_weight import weight_keyword
from adastack.boosting.data.sampling import RandomStream, cumulative_ranges, sample_rows
from adastack.boosting.data.shard import LearnerTargets, ShardFunction
from adastack.boosting.learners.base import LeafUpdate
from adastack.boosting.params import BoostingParams
from adastack.boosting.traits import AlgorithmTraits


@dataclass
class FittedEstimator:
    """A `FittedLearner` in which every row is a leaf of its own, until the next one is fitted."""

    estimator: Any
    values: NDArray[np.float64]


class ForeignLearner:
    """Fits clones of `params.estimator`. `parts` holds the shard's rows: X, and perhaps X_val."""

    def __init__(
        self,
        parts: list[Any],
        classes: NDArray[Any] | None,
        shard: Any,
        params: BoostingParams,
        random: RandomStream,
        total_weight: float,
    ) -> None:
        self.parts, self.classes, self.shard = parts, classes, shard
        self.params, self.random, self.total_weight = params, random, total_weight
        self._keyword = weight_keyword(params.estimator)
        names = params.estimator.get_params() if hasattr(params.estimator, "get_params") else ()
        self._seed_names = sorted(name for name in names if name.split("__")[-1] == "random_state")
        self._training_rows = np.setdiff1d(np.arange(len(shard.y)), shard.held_out)
        self._latest: FittedEstimator | None = None

    def fit(
        self,
        make_targets: ShardFunction,
        *arguments: Any,
        equal_classes: bool = False,
        leaf_update: LeafUpdate | None = None,
    ) -> FittedEstimator:
        assert leaf_update is None
        estimator, shard = clone(self.params.estimator), self.shard
        if self._seed_names:
            estimator.set_params(**{name: self.random.seed() for name in self._seed_names})
        targets, rows = make_targets(shard, *arguments), self._training_rows[:0]
        while not len(rows):  # a small subsample can be empty
            seed = self.random.seed() if self.params.subsample < 1 else 0
            draws = self.random.draws()
            sampled = sample_rows(shard, targets, self.params, seed, draws, equal_classes)
            rows = self._rows_of(targets, sampled, draws)
        X, is_drawn = self.parts[0], len(sampled.counts) > 0
        X = X if len(rows) == X.shape[0] and not is_drawn else _safe_indexing(X, rows)
        weights = {}
        if self._keyword and self.params.sampling != "resample":
            each = sampled.weights[rows] / (sampled.counts[rows] if is_drawn else 1)
            weights[self._keyword] = each * self.total_weight
        with config_context(enable_metadata_routing=False):  # we route the weights ourselves
            estimator.fit(X, self._y(targets)[rows], **weights)
        return self.adopt(estimator)

    def skip(self) -> None:
        for _ in range(len(self._seed_names) + (self.params.subsample < 1)):
            self.random.seed()
        self.random.draws()

    def adopt(self, estimator: Any) -> FittedEstimator:
        """Make a fitted estimator the shard's latest learner."""
        if self._latest is not None:
            self._latest.values = np.empty((0, 0))
        algorithm = self.params.algorithm
        values = [learner_values(estimator, X, algorithm, self.classes) for X in self.parts]
        self._latest = FittedEstimator(estimator, np.concatenate(values))
        self.shard.given_leaves = np.arange(len(self.shard.y), dtype=np.int32)
        return self._latest

    def _rows_of(
        self, targets: LearnerTargets, sampled: LearnerTargets, draws: Any
    ) -> NDArray[np.intp]:
        if self.params.sampling == "resample":  # in the order drawn, which some learners notice
            return cumulative_ranges(targets.weights).searchsorted(draws, "right")
        if self.params.sampling == "balanced":
            return np.repeat(np.arange(len(sampled.counts)), sampled.counts)
        return np.flatnonzero(sampled.weights) if self.params.subsample < 1 else self._training_rows

    def _y(self, targets: LearnerTargets) -> NDArray[Any]:
        if self.classes is not None and targets.negative_gradients is None:
            return self.classes[self.shard.y]
        if self.params.algorithm.combination == "median":  # each learner predicts y itself
            return self.shard.y
        limit = self.params.loss.max_step if self.params.loss else np.inf
        return targets.values()[0].clip(-limit, limit)


def learner_values(
    estimator: Any, X: Any, algorithm: type[AlgorithmTraits], classes: Any
) -> NDArray[np.float64]:
    """An estimator's outputs as a tree's leaves would give them: class shares, or one value."""
    name = type(estimator).__name__
    if not algorithm.fits_classes:
        values = np.array(estimator.predict(X), np.float64).reshape(-1, 1)
    elif algorithm.votes:
        values = (np.asarray(estimator.predict(X)).reshape(-1, 1) == classes).astype(np.float64)
        if not values.any(axis=1).all():
            raise ValueError(f"{name} predicted a label that is not in y. Is it a classifier?")
    else:
        known = estimator.predict_proba(X)
        values = np.zeros((len(known), len(classes)))
        values[:, classes.searchsorted(estimator.classes_)] = known  # a sample can miss a class
    if not np.isfinite(values).all():
        raise ValueError(f"{name} predicted NaN or infinity.")
    return values
