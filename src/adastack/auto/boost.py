"""`AutoBoostClassifier` and `AutoBoostRegressor`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.auto.base import SHARED_PARAMETERS, Auto, Setup
from adastack.auto.portfolio import candidates
from adastack.auto.queue import Queue
from adastack.auto.search import Booster, merge, search
from adastack.boosting.predicting import EnsembleClassifier, EnsembleRegressor
from adastack.parameters import BOOLEAN


class _AutoBoost(Auto):
    _allowed = SHARED_PARAMETERS | {"additive": BOOLEAN}

    def __init__(
        self,
        *,
        additive: bool = False,
        time_limit: float | None = None,
        scoring: Any = None,
        cv: Any = None,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.additive = additive
        self.time_limit = time_limit
        self.scoring = scoring
        self.cv = cv
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _try_models(self, setup: Setup, queue: Queue) -> list[Booster]:
        return search(setup.study, candidates(setup.study, self.additive, setup.monotonic), queue)

    def _keep(self, setup: Setup, models: Sequence[Booster], weights: NDArray[np.float64]) -> None:
        used, n_features = setup.features.used, len(self.schema_.features)
        self.ensemble_ = merge(setup.study, list(models), weights, used, n_features)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the fall in impurity, with that of the features made from it."""
        self._require_fit()
        shares = np.bincount(self.schema_.sources, self.ensemble_.importances())
        return shares / (shares.sum() or 1.0)


class AutoBoostClassifier(_AutoBoost, EnsembleClassifier):
    """Boosted trees that need no tuning."""


class AutoBoostRegressor(_AutoBoost, EnsembleRegressor):
    """Boosted trees that need no tuning."""
