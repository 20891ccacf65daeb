"""What the four Auto estimators share: the steps of `fit`, and the fitted attributes."""

import math
import time
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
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
    one_of,
    real,
)
from adastack._utils.progress import progress
from adastack._utils.threads import thread_count
from adastack.auto.blending.scoring import OutOfFoldScorer
from adastack.auto.blending.weights import Blend, fit_blend
from adastack.auto.boosters.candidates import SearchSpace
from adastack.auto.boosters.search import BoosterResult, try_first_booster
from adastack.auto.preparation.dataset import CVDataset, RawPredictions, Vector
from adastack.auto.preparation.features import Features
from adastack.auto.preparation.objective import Objective, log_link_alternative
from adastack.auto.preparation.outliers import cap_outliers
from adastack.auto.preparation.screening import screen
from adastack.auto.runner import AutoRunner
from adastack.boosting.data.sampling import MAX_SEED
from adastack.boosting.estimators.prediction import EnsembleModel
from adastack.columns import encode_labels, encode_values, learn_schema, monotonic_directions
from adastack.columns.uninformative import CONSTANT, EMPTY
from adastack.model.ensemble import Ensemble
from adastack.validation.data import Data
from adastack.validation.leaderboard import Leaderboard
from adastack.validation.splitters.dependence import with_dependence
from adastack.validation.splitters.from_cv import is_number_of_folds
from adastack.validation.splitters.plan import plan_folds

MAX_CLASSES = 1_000
# Shares of a time limit. After the fits come blending, merging and the intervals.
_FITTING_SHARE, _FINISHING_SHARE = 0.9, 0.97
_SEARCH_SHARE = 0.6  # of the time for fits, where a refit must follow
_MOST_NAMED = 10
_SPLITS = Allowed(
    "a splitter or an iterable of index pairs",
    lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__")),
)
_COLUMNS = Allowed(
    "a list of names or positions",
    lambda columns: isinstance(columns, Collection) and not isinstance(columns, str),
)

ANYTHING = Allowed("any value", lambda _: True)


class LeftOutColumnsWarning(UserWarning):
    """Some columns vary, but the model cannot use them. Its `left_out_` has the reasons."""


class Setup(NamedTuple):
    """A fit, ready for its models to be tried.

    Attributes
    ----------
    data : X as the user gave it, and what models learn: a target whose outliers are capped, and
        weights that include the class weights.
    y, sample_weight : the user's own, by which models are scored.
    alternative : the same search on another link, if that is worth trying.
    """

    data: Data
    y: NDArray[Any]
    sample_weight: Vector | None
    features: Features
    search_space: SearchSpace
    alternative: SearchSpace | None

    @property
    def dataset(self) -> CVDataset:
        return self.search_space.dataset

    @property
    def scored_data(self) -> Data:
        return replace(self.data, y=self.y, sample_weight=self.sample_weight)

    @property
    def scored_rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.dataset.plan.is_tested & self.scored_data.has_weight)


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
        """A scikit-learn scorer for `cv_score_`, `leaderboard_` and the choice among the models
        or, if it judges labels, of the threshold. By default, the negative of the log loss, of a
        regressor's named `loss`, or of the RMSE.""",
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
        "Which columns of numbers, or of numbers stored as text, are categories.",
        default="from_dtype",
    )
    text_features: Any = parameter(
        one_of("auto") | _COLUMNS,
        """The columns whose words are learnt from, or `[]` for none. By default, the columns of
        strings with many levels whose words or spellings prove to predict the target.""",
        default="auto",
    )
    n_jobs: int | None = parameter(
        N_JOBS, "By default, every allowed core. It does not change the model.", default=None
    )
    random_state: Any = parameter(RANDOM_STATE, "Seeds the folds and the models.", default=None)
    verbose: int = parameter(VERBOSE, "Show a progress bar.", default=0)

    def _objective(self, data: Data) -> Objective:
        raise NotImplementedError

    def _weighted(self, data: Data) -> Data:
        """Return the rows with the weights that models learn by."""
        return data

    def _blend_scoring(self, setup: Setup) -> Any:
        """Return the scorer that may prefer one model to the blend. An unsuitable one fails."""
        self._score(setup, setup.dataset.oof_baselines)
        return self.scoring

    def _fit_scorer(self, setup: Setup, blend: Blend) -> Callable[[RawPredictions], float]:
        """Return the function from out-of-fold raw predictions to the score that is reported."""
        return partial(self._score, setup)

    def _finish(self, setup: Setup, blend: Blend, deadline: float) -> RawPredictions:
        """Set the attributes of the task, and return the final out-of-fold raw predictions."""
        raise NotImplementedError

    @property
    def _trees(self) -> Ensemble:
        """The baseline and all the boosters' trees."""
        return self.ensemble_

    @_trees.setter
    def _trees(self, trees: Ensemble) -> None:
        self.ensemble_ = trees

    def _shift_baseline(self, shift: Any) -> None:
        self._trees = replace(self._trees, baseline=self._trees.baseline + shift)

    def _try_models(self, setup: Setup, runner: AutoRunner) -> tuple[Setup, Sequence[Any]]:
        """Cross-validate them. Each result has a `name`, out-of-fold `margins` and `seconds`.

        The setup that is returned has the link that they were fitted on.
        """
        raise NotImplementedError

    def _refit(
        self, dataset: CVDataset, models: Sequence[Any], weights: Vector, runner: AutoRunner
    ) -> Sequence[Any]:
        """Return the models, with those that have a weight fitted on all rows."""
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
        time_limit = self.time_limit or math.inf
        initial = self._set_up(X, y, sample_weight, groups)
        blend_scoring = self._blend_scoring(initial)
        with progress("Fitting folds", None, show=bool(self.verbose)) as step:
            runner = AutoRunner(
                self.n_jobs,
                prefer_threads=True,
                deadline=started + _FITTING_SHARE * time_limit,
                on_result=step,
                memory=getattr(self, "memory", None),
            )
            share = _SEARCH_SHARE if initial.dataset.plan.needs_refit else 1.0
            setup, models = self._try_models(initial, runner.with_time_share(share))
            dataset = setup.dataset
            scorer = OutOfFoldScorer(blend_scoring, setup.data, dataset)
            blend = fit_blend(dataset, [model.margins for model in models], scorer)
            models = self._refit(dataset, models, blend.weights, runner)
        score = self._fit_scorer(setup, blend)
        rows = [
            {
                "model": m.name,
                "score": score(dataset.oof_baselines + m.margins),
                "weight": w,
                "seconds": m.seconds,
            }
            for m, w in zip(models, blend.weights.tolist(), strict=True)
        ]
        self.leaderboard_ = Leaderboard(sorted(rows, key=lambda row: -row["score"]))
        self.n_folds_, self.cv_method_ = dataset.plan.n_folds, dataset.plan.method
        self.left_out_ = setup.features.left_out
        self._describe_input(setup.features.schema)
        self._keep(setup, models, blend.weights)
        oof_raw = self._finish(setup, blend, started + _FINISHING_SHARE * time_limit)
        self.cv_score_ = score(oof_raw)
        return self

    def _score(self, setup: Setup, oof_raw: RawPredictions) -> float:
        rows, dataset = setup.scored_rows, setup.dataset
        if setup.sample_weight is not None:
            dataset = replace(dataset, row_weights=setup.sample_weight)
        return OutOfFoldScorer(self.scoring, setup.scored_data, dataset)(oof_raw[rows], rows)

    def _try_first_booster(self, setup: Setup, runner: AutoRunner) -> tuple[Setup, BoosterResult]:
        """Cross-validate it on each link, and return the better one with its setup."""
        if setup.alternative is None:
            return setup, try_first_booster(setup.search_space, runner)
        other = setup._replace(search_space=setup.alternative, alternative=setup.search_space)
        trials = [(setup, try_first_booster(setup.search_space, runner.with_time_share(0.5)))]
        if runner.seconds_left > 0:
            trials.append((other, try_first_booster(other.search_space, runner)))
        scores = [
            self._score(each._replace(y=each.data.y), each.dataset.oof_baselines + first.margins)
            for each, first in trials
        ]
        return trials[int(np.nan_to_num(scores, nan=-np.inf).argmax())]

    def _set_up(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Setup:
        additive = bool(getattr(self, "additive", False))
        constraints = getattr(self, "monotonic_cst", None)
        schema, matrix = learn_schema(X, self.categorical_features, monotonic_cst=constraints)
        given = self._check_rows(X, matrix, y, sample_weight, groups)
        data = self._weighted(given)
        directions = monotonic_directions(constraints, schema)
        ordered = np.flatnonzero(directions or ()).tolist()
        if ordered and data.n_classes > 2:
            raise ParameterError("monotonic_cst has no meaning with more than two classes.")
        objective = self._objective(data)
        if objective.predicts_mean:
            data = replace(data, y=cap_outliers(data.y, data.has_weight))
        data = with_dependence(data, schema, matrix) if is_number_of_folds(self.cv) else data
        seed = int(check_random_state(self.random_state).randint(MAX_SEED))
        features = Features.learn(
            schema, matrix, data, seed, additive, ordered, self.text_features, self.time_limit
        )
        plan = plan_folds(self.cv, data, len(features.used), self.time_limit, seed)
        features = screen(features, data, plan, self.time_limit)
        _check_left_out(features)
        monotonic = None
        if directions and ordered:
            padded = np.pad(directions, (0, len(features.schema.derived)))
            monotonic = tuple(padded[features.used].tolist())
        with ThreadPool(thread_count(self.n_jobs)) as workers:
            dataset = CVDataset.prepare(
                data, features, plan, objective, seed, workers, self._needs_matrices
            )
        space, alternative = SearchSpace(dataset, additive, monotonic), None
        if on_log_link := log_link_alternative(objective, data):
            alternative = replace(space, dataset=dataset.with_target(data.y, on_log_link))
        return Setup(data, given.y, given.sample_weight, features, space, alternative)

    def _check_rows(self, X: Any, matrix: Any, y: Any, sample_weight: Any, groups: Any) -> Data:
        n_rows, classes = matrix.shape[0], None
        if is_classifier(self):
            classes, y = encode_labels(y, n_rows)
            _check_classes(classes)
        else:
            y = encode_values(y, n_rows)
        data = Data.checked(y, y, classify=False, sample_weight=sample_weight, groups=groups)
        weights = None if data.sample_weight is None else with_mean_one(data.sample_weight)
        return replace(data, X=indexable(X)[0], y=y, classes=classes, sample_weight=weights)


def with_mean_one(weights: Vector) -> Vector:
    """Penalties are counted in rows, whatever the unit of the weights. Zeros do not count."""
    weights = weights / weights.max()
    return weights / weights[weights > 0].mean()


def _check_left_out(features: Features) -> None:
    """Warn of the columns that vary but are left out, or refuse a table that has no others."""
    varying = [(n, why) for n, why in features.left_out.items() if why not in (CONSTANT, EMPTY)]
    if not varying:
        return
    reasons = "; ".join(f"{name!r}: {why}" for name, why in varying[:_MOST_NAMED])
    reasons += f"; and {len(varying) - _MOST_NAMED:,} more" * (len(varying) > _MOST_NAMED)
    if len(features.left_out) == features.schema.n_features:
        raise ValueError(f"No column is left to learn from. {reasons}.")
    warnings.warn(f"Some columns are left out. {reasons}.", LeftOutColumnsWarning, stacklevel=4)


def _check_classes(classes: Any) -> None:
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}, so there is nothing to learn.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. If it holds "
            "amounts, use a regressor."
        )
