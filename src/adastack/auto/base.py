"""What the four Auto estimators share: the steps of `fit`, and the fitted attributes."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state, indexable

from adastack._jit.thread_pool import ThreadPool
from adastack._utils.declaration import declares_parameters, parameter
from adastack._utils.parameters import (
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
from adastack._utils.progress import progress
from adastack._utils.threads import thread_count
from adastack.auto.blending.scoring import OutOfFoldScorer
from adastack.auto.blending.weights import fit_blend
from adastack.auto.boosters.candidates import SearchSpace
from adastack.auto.preparation.dataset import CVDataset, RawPredictions, Vector
from adastack.auto.preparation.features import Features
from adastack.auto.preparation.objective import Objective
from adastack.boosting.data.sampling import MAX_SEED
from adastack.boosting.estimators.prediction import EnsembleClassifier, EnsembleModel
from adastack.boosting.estimators.resolving import monotonic_directions
from adastack.columns import encode_labels, encode_values, learn_schema
from adastack.losses import LogLoss, probabilities
from adastack.model.ensemble import Ensemble
from adastack.validation.data import Data
from adastack.validation.leaderboard import Leaderboard
from adastack.validation.running.runner import FoldRunner
from adastack.validation.splitters.dependence import with_dependence
from adastack.validation.splitters.from_cv import is_number_of_folds
from adastack.validation.splitters.plan import plan_folds

MAX_CLASSES = 1_000
_FITTING_SHARE = 0.9  # of a time limit; the rest is for blending and merging
_SPLITS = Allowed(
    "a splitter or an iterable of index pairs",
    lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__")),
)

ANYTHING = Allowed("any value", lambda _: True)


class Setup(NamedTuple):
    """A fit, ready for its models to be tried. `data` holds X as the user gave it."""

    data: Data
    features: Features
    dataset: CVDataset
    search_space: SearchSpace


@declares_parameters
class Auto(EnsembleModel):
    _allowed: ClassVar[Mapping[str, Allowed]]
    _needs_matrices: ClassVar[bool] = False
    time_limit: float | None = parameter(
        NONE | real(0, math.inf, "()"),
        "Seconds for `fit`. With a limit, the model depends on the machine's speed.",
        default=None,
    )
    scoring: Any = parameter(
        NONE | instance("a str", str) | CALLABLE,
        """A scikit-learn scorer for `cv_score_`, `leaderboard_` and the choice among the models.
        By default, the negative of the log loss, of a regressor's named `loss`, or of the RMSE.""",
        default=None,
    )
    cv: Any = parameter(
        NONE | integer(2) | _SPLITS,
        """By default ten folds, five or one holdout, by the table's size. Copies of a row stay in
        one fold, and rows in date order whose target drifts are validated forward in time.""",
        default=None,
    )
    categorical_features: Any = parameter(
        ANYTHING._replace(description='"from_dtype", None, or names, positions or booleans'),
        "Which columns of numbers are categories. Text always is.",
        default="from_dtype",
    )
    n_jobs: int | None = parameter(
        N_JOBS, "By default, every allowed core. It does not change the model.", default=None
    )
    random_state: Any = parameter(RANDOM_STATE, "Seeds the folds and the models.", default=None)
    verbose: int = parameter(VERBOSE, "Show a progress bar.", default=0)

    def _objective(self, data: Data) -> Objective:
        raise NotImplementedError

    def _describe_output(self, setup: Setup, oof_raw: RawPredictions, runner: FoldRunner) -> None:
        """Set the attributes that only a classifier, or only a regressor, has."""
        raise NotImplementedError

    @property
    def _trees(self) -> Ensemble:
        """The baseline and all the boosters' trees."""
        return self.ensemble_

    @_trees.setter
    def _trees(self, trees: Ensemble) -> None:
        self.ensemble_ = trees

    def _try_models(self, setup: Setup, runner: FoldRunner) -> Sequence[Any]:
        """Cross-validate them. Each result has a `name`, out-of-fold `margins` and `seconds`."""
        raise NotImplementedError

    def _keep(self, setup: Setup, models: Sequence[Any], weights: Vector) -> None:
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
            Only their ratios matter.
        groups : array-like of shape (n_samples,), optional
            No group is then on both sides of a fold, so `cv_score_` is that on new groups.

        Returns
        -------
        self
        """
        started = time.time()
        check_parameters(self, self._allowed)
        deadline = started + _FITTING_SHARE * (self.time_limit or math.inf)
        setup = self._set_up(X, y, sample_weight, groups)
        dataset, counted = setup.dataset, setup.dataset.counted
        scorer = OutOfFoldScorer(self.scoring, setup.data, dataset)

        def score(raw: Any) -> float:
            return scorer(raw[counted], counted)

        score(dataset.oof_baselines)  # so that an unsuitable scorer fails before the fits
        with progress("Fitting folds", None, show=bool(self.verbose)) as step:
            runner = FoldRunner(self.n_jobs, prefer_threads=True, deadline=deadline, on_result=step)
            models = self._try_models(setup, runner)
        weights, intercept, raw = fit_blend(dataset, [model.margins for model in models], scorer)
        rows = [
            {
                "model": m.name,
                "score": score(dataset.oof_baselines + m.margins),
                "weight": w,
                "seconds": m.seconds,
            }
            for m, w in zip(models, weights.tolist(), strict=True)
        ]
        self.leaderboard_ = Leaderboard(sorted(rows, key=lambda row: -row["score"]))
        self.cv_score_, self.n_folds_ = score(raw), dataset.plan.n_folds
        self.cv_method_, self.left_out_ = dataset.plan.method, setup.features.left_out
        self._describe_input(setup.features.schema)
        self._keep(setup, models, weights)
        self._set_baseline(setup, intercept)
        self._describe_output(setup, raw, replace(runner, on_result=lambda: None))
        return self

    def _set_baseline(self, setup: Setup, intercept: Vector) -> None:
        """Add the blend's intercept or, in a model of the mean, what keeps the target's total."""
        dataset, trees = setup.dataset, self._trees
        if dataset.objective.predicts_mean:
            raw = dataset.standardise(self._raw_predict(setup.data.X))
            intercept = np.array([dataset.mean_shift(raw, np.arange(dataset.n_rows))])
        self._trees = replace(trees, baseline=trees.baseline + dataset.raw_scale * intercept)

    def _set_up(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Setup:
        additive = bool(getattr(self, "additive", False))
        schema, matrix = learn_schema(X, self.categorical_features)
        data = self._check_rows(X, matrix, y, sample_weight, groups)
        directions = monotonic_directions(getattr(self, "monotonic_cst", None), schema)
        ordered = np.flatnonzero(directions or ()).tolist()
        if ordered and data.n_classes > 2:
            raise ParameterError("monotonic_cst has no meaning with more than two classes.")
        data = with_dependence(data, schema, matrix) if is_number_of_folds(self.cv) else data
        objective = self._objective(data)
        seed = int(check_random_state(self.random_state).randint(MAX_SEED))
        features = Features.learn(schema, matrix, data, seed, additive, ordered)
        monotonic = None
        if directions and ordered:
            padded = np.pad(directions, (0, len(features.schema.derived)))
            monotonic = tuple(padded[features.used].tolist())
        plan = plan_folds(self.cv, data, len(features.used), self.time_limit, seed)
        with ThreadPool(thread_count(self.n_jobs)) as workers:
            dataset = CVDataset.prepare(
                data, features, plan, objective, seed, workers, self._needs_matrices
            )
        return Setup(data, features, dataset, SearchSpace(dataset, additive, monotonic))

    def _check_rows(self, X: Any, matrix: Any, y: Any, sample_weight: Any, groups: Any) -> Data:
        n_rows, classes = matrix.shape[0], None
        if is_classifier(self):
            classes, y = encode_labels(y, n_rows)
            _check_classes(classes)
        else:
            y = encode_values(y, n_rows)
        data = Data.checked(y, y, classify=False, sample_weight=sample_weight, groups=groups)
        weights = data.sample_weight
        if weights is not None:  # penalties are counted in rows, whatever the weights' unit
            weights = weights / weights.max()
            weights /= weights[weights > 0].mean()
        return replace(data, X=indexable(X)[0], y=y, classes=classes, sample_weight=weights)


class AutoClassifier(EnsembleClassifier, Auto):
    def _objective(self, data: Data) -> Objective:
        return Objective("logit", LogLoss(data.n_classes))

    def _describe_output(self, setup: Setup, oof_raw: RawPredictions, runner: FoldRunner) -> None:
        assert setup.data.classes is not None
        self.oof_predictions_ = probabilities(oof_raw, setup.data.n_classes)
        self.classes_, self.probability_scale_ = setup.data.classes, 1.0


def _check_classes(classes: Any) -> None:
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}, so there is nothing to learn.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. If it holds "
            "amounts, use a regressor."
        )
