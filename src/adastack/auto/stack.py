"""`AutoStackClassifier` and `AutoStackRegressor`."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from adastack.auto.base import SHARED_PARAMETERS, Auto, Setup
from adastack.auto.losses import Scores, logits_of
from adastack.auto.members import Member, default_members
from adastack.auto.portfolio import candidates
from adastack.auto.queue import Queue
from adastack.auto.search import Booster, merge, search
from adastack.auto.study import Study
from adastack.boosting.predicting import EnsembleClassifier, EnsembleRegressor


class FoldModel(NamedTuple):
    model: Any
    prior: NDArray[np.float64]

    def gains(self, X: Any, n_classes: int) -> Scores:
        if not n_classes:
            return self.model.predict(X)[:, np.newaxis] - self.prior
        shares = np.full((X.shape[0], n_classes), 0.01)
        shares[:, self.model.classes_] += self.model.predict_proba(X)
        return logits_of(shares) - self.prior


class Tried(NamedTuple):
    name: str
    gains: Scores
    seconds: float
    models: list[FoldModel]


def _fit(study: Study, member: Member, number: int) -> tuple[FoldModel, Scores]:
    (train, test), X = study.fold(number), study.matrices[number]
    model = clone(member.estimator).fit(X[train], study.y[train], study.weights[train])
    fitted = FoldModel(model, study.prior(number))
    return fitted, fitted.gains(X[test], study.n_classes)


class _AutoStack(Auto):
    _allowed = SHARED_PARAMETERS

    def __init__(
        self,
        *,
        extra_estimators: Any = None,
        time_limit: float | None = None,
        scoring: Any = None,
        cv: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.extra_estimators = extra_estimators
        self.time_limit = time_limit
        self.scoring = scoring
        self.cv = cv
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _try_models(self, setup: Setup, queue: Queue) -> list[Any]:
        study = setup.study
        models: list[Any] = search(study, candidates(study, False, None), queue)
        for member in default_members(study):
            started = time.time()
            fits = list(queue.run(_fit, [(study, member, k) for k in range(len(study.folds))]))
            gains = study.gather([fit[1] for fit in fits])
            models.append(Tried(member.name, gains, time.time() - started, [f[0] for f in fits]))
        return models

    def _keep(self, setup: Setup, models: Sequence[Any], weights: NDArray[np.float64]) -> None:
        boosters = [model for model in models if isinstance(model, Booster)]
        self.used_features_ = used = setup.features.used
        n_features = len(self.schema_.features)
        self.boosters_ = merge(setup.study, boosters, weights[: len(boosters)], used, n_features)
        self.members_ = [
            (float(weight), model.models)
            for model, weight in zip(models, weights, strict=True)
            if weight and not isinstance(model, Booster)
        ]

    def _scores(self, X: Any) -> NDArray[np.float64]:
        self._require_fit()
        matrix = self._encode(X)
        scores = self.boosters_.predict(matrix)
        n_classes = len(getattr(self, "classes_", ()))
        for weight, models in self.members_:
            for model in models:
                scores += model.gains(matrix[:, self.used_features_], n_classes) * (
                    weight / len(models)
                )
        return scores

    def __sklearn_is_fitted__(self) -> bool:
        return "members_" in vars(self)


class AutoStackClassifier(_AutoStack, EnsembleClassifier):
    """A stack of diverse models that needs no tuning."""


class AutoStackRegressor(_AutoStack, EnsembleRegressor):
    """A stack of diverse models that needs no tuning."""
