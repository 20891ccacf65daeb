"""Extra trees and random forests, grown by the engine."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ThreadPool
from adastack._utils.threads import thread_count
from adastack.auto.members.estimators import target_columns
from adastack.auto.preparation.dataset import bin_features
from adastack.boosting.algorithms import Algorithm, Iteration
from adastack.boosting.assembly import assemble
from adastack.boosting.data.shard import LearnerTargets, Shard
from adastack.boosting.loop import boost, start
from adastack.boosting.params import BoostingParams
from adastack.engine import TreeParams
from adastack.model.members import ForestModel

_MAX_DEPTH = 40
_SUBSAMPLE = 0.632  # the share of the rows that a bootstrap sample holds


@dataclass(frozen=True)
class Forest:
    """The mean of deep regression trees. On class indicators, their criterion is Gini's.

    Extra trees see all rows and draw their thresholds. Otherwise each sees a sample of the rows.
    """

    n_estimators: int
    max_features: int
    min_samples_leaf: int
    is_extra: bool
    random_state: int

    def fit(
        self, X: NDArray[np.float64], y: NDArray[Any], weights: NDArray[np.float64], n_classes: int
    ) -> ForestModel:
        targets, n_categories = target_columns(y, n_classes).T, np.zeros(X.shape[1], np.int64)
        tree = TreeParams(
            n_values=len(targets),
            max_depth=_MAX_DEPTH,
            min_samples_leaf=self.min_samples_leaf,
            max_features=min(self.max_features, X.shape[1]),
            random_thresholds=self.is_extra,
        )
        subsample = 1.0 if self.is_extra else _SUBSAMPLE
        params = BoostingParams(
            _Bagging, n_classes, self.n_estimators, 1, tree, subsample=subsample
        )
        with ThreadPool(thread_count(None)) as pool:
            binned = bin_features(X.astype(np.float32), n_categories, pool)
            shard = Shard(binned, y, weights, pool)
            bagging = start(shard, params, np.random.RandomState(self.random_state))
            weighted = np.multiply(targets, shard.sample_weight, order="C")
            shard.state["targets"] = LearnerTargets(shard.sample_weight, weighted)
            return ForestModel(assemble(boost(bagging), params, n_categories > 0))


class _Bagging(Algorithm):
    """Every round fits the same targets."""

    combination = "mean"

    def fit_iteration(self, attempt: int) -> Iteration:
        return Iteration((self.learner.fit(_targets),), 1.0, np.nan)


def _targets(shard: Shard) -> LearnerTargets:
    return shard.state["targets"]
