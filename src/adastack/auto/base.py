"""What the four Auto estimators share: the steps of `fit`, and the fitted attributes."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from adastack.auto import folds as default_folds
from adastack.auto.blend import blend
from adastack.auto.features import Features
from adastack.auto.judging import Judge
from adastack.auto.losses import predictions_of
from adastack.auto.queue import Queue
from adastack.auto.study import Study
from adastack.boosting.options import monotonic_directions
from adastack.boosting.predicting import EnsembleModel
from adastack.boosting.sampling import MAX_SEED
from adastack.columns import encode_labels, encode_values, learn_schema
from adastack.engine.workers import Workers
from adastack.parameters import (
    CALLABLE,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    VERBOSE,
    Allowed,
    ParameterError,
    check_parameters,
    instance,
    integer,
    real,
)
from adastack.progress import progress
from adastack.stacking.data import Data
from adastack.stacking.folds import Fold, make_folds
from adastack.stacking.leaderboard import Leaderboard
from adastack.threads import thread_count

MOST_ROWS_TO_CROSS_VALIDATE = 100_000
_FITTING_SHARE = 0.9  # of a time limit; the rest is for blending and merging
_CELLS_A_SECOND = 100_000  # about what five folds of one candidate get through

SHARED_PARAMETERS = {
    "time_limit": NONE | real(0, math.inf, "()"),
    "scoring": NONE | instance("a str", str) | CALLABLE,
    "cv": NONE
    | integer(2)
    | Allowed(
        "a splitter or an iterable of index pairs",
        lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__")),
    ),
    "n_jobs": N_JOBS,
    "random_state": RANDOM_STATE,
    "verbose": VERBOSE,
}


class Setup(NamedTuple):
    """A fit, ready for its models to be tried. `data` holds X as the user gave it."""

    data: Data
    features: Features
    study: Study
    monotonic: tuple[int, ...] | None  # for each feature in use


class Auto(EnsembleModel):
    _allowed: ClassVar[Mapping[str, Allowed]]
    time_limit: float | None
    scoring: Any
    cv: Any
    categorical_features: Any
    random_state: Any
    verbose: int

    def _try_models(self, setup: Setup, queue: Queue) -> Sequence[Any]:
        """Run the folds. Each result has a `name`, out-of-fold `gains` and `seconds`."""
        raise NotImplementedError

    def _keep(self, setup: Setup, models: Sequence[Any], weights: NDArray[np.float64]) -> None:
        """Set the attributes that predict."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Try the models on every fold, and keep the best blend of them.

        Parameters
        ----------
        X : array, sparse matrix, or pandas, Polars or Arrow frame
            It may hold missing values, strings, categories and dates.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
        groups : array-like of shape (n_samples,), optional
            No group is then on both sides of a fold, so `cv_score_` is that on new groups.

        Returns
        -------
        self
        """
        started = time.time()
        check_parameters(self, self._allowed)
        setup = self._set_up(X, y, sample_weight, groups)
        study, judge = setup.study, Judge(self.scoring, setup.data, sample_weight is not None)
        deadline = started + _FITTING_SHARE * (self.time_limit or math.inf)
        with progress("Fitting folds", None, show=bool(self.verbose)) as step:
            models = self._try_models(setup, Queue(self.n_jobs, deadline, step))
        weights, scores = blend(
            study, [model.gains for model in models], None if judge.is_loss else judge
        )
        tested = np.flatnonzero(study.parts >= 0)
        rows = [
            {
                "model": model.name,
                "score": judge((study.priors + model.gains)[tested], tested),
                "weight": float(weight),
                "seconds": model.seconds,
            }
            for model, weight in zip(models, weights, strict=True)
        ]
        self.leaderboard_ = Leaderboard(sorted(rows, key=lambda row: -row["score"]))
        self.cv_score_ = judge(scores[tested], tested)
        self.oof_predictions_ = predictions_of(scores, study.n_classes)
        self.n_folds_ = len(study.folds)
        if setup.data.classes is not None:
            self.classes_, self.probability_scale_ = setup.data.classes, 1.0
        self._describe_input(setup.features.schema)
        self._keep(setup, models, weights)
        return self

    def _set_up(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Setup:
        schema, matrix = learn_schema(X, self.categorical_features)
        data = self._checked(X, matrix, y, sample_weight, groups)
        directions = monotonic_directions(getattr(self, "monotonic_cst", None), schema)
        if directions is not None and data.n_classes > 2:
            raise ParameterError("monotonic_cst has no meaning with more than two classes.")
        ordered = np.flatnonzero(directions or ()).tolist()
        features = Features.learn(schema, matrix, data, getattr(self, "additive", False), ordered)
        if directions is not None:
            padded = np.pad(directions, (0, len(features.schema.derived)))
            directions = tuple(padded[features.used].tolist())
        seed = int(check_random_state(self.random_state).randint(MAX_SEED))
        random, targets = np.random.default_rng(seed), replace(data, X=data.y)
        folds, final = self._folds(data, targets, len(features.used), random)
        parts = default_folds.tested_parts(folds, targets, random)
        with Workers(thread_count(self.n_jobs)) as workers:
            study = Study.prepare(data, features, folds, final, parts, seed, workers)
        return Setup(data, features, study, directions)

    def _checked(self, X: Any, matrix: Any, y: Any, sample_weight: Any, groups: Any) -> Data:
        n_rows, classes = matrix.shape[0], None
        if is_classifier(self):
            classes, y = encode_labels(y, n_rows)
            if len(classes) < 2:
                raise ValueError(
                    f"y has only one class, {classes[0]!r}: there is nothing to learn."
                )
        else:
            y = encode_values(y, n_rows)
        data = Data.checked(matrix, y, classify=False, sample_weight=sample_weight, groups=groups)
        weights = data.sample_weight
        if weights is not None:  # penalties are in rows, whatever the weights' unit
            weights = weights / weights.max()
            weights /= weights[weights > 0].mean()
        return replace(data, X=X, y=y, classes=classes, sample_weight=weights)

    def _folds(
        self, data: Data, targets: Data, n_features: int, random: np.random.Generator
    ) -> tuple[list[Fold], Fold | None]:
        """The folds, and one of all rows if the user's folds leave some that none learns from."""
        if self.cv is None:
            is_hurried = data.n_rows * n_features > _CELLS_A_SECOND * (self.time_limit or math.inf)
            if data.n_rows > MOST_ROWS_TO_CROSS_VALIDATE or (is_hurried and data.n_rows > 5_000):
                return default_folds.one_fold(targets, random), None
        if self.cv is None or isinstance(self.cv, Integral):
            return default_folds.k_folds(
                targets, int(self.cv or default_folds.N_FOLDS), random
            ), None
        folds, every_row = make_folds(self.cv, data), np.arange(data.n_rows)
        is_learned = np.zeros(data.n_rows, bool)
        for fold in folds:
            is_learned[fold.train] = True
        return folds, None if is_learned.all() else Fold(every_row, every_row[:0])
