"""What the four Auto estimators share: the steps of `fit`, and the fitted attributes."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state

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
from adastack.auto.blending.scoring import OutOfFoldScorer, check_scoring
from adastack.auto.blending.weights import Blend, fit_blend
from adastack.auto.boosters.candidates import SearchSpace
from adastack.auto.boosters.refit import cross_validate_settled
from adastack.auto.boosters.search import BoosterResult, try_first_booster
from adastack.auto.boosters.settings import (
    candidate_with,
    is_of_booster,
)
from adastack.auto.preparation.dataset import CVDataset, RawPredictions, Vector
from adastack.auto.preparation.features import Features
from adastack.auto.preparation.objective import Objective, log_link_alternative
from adastack.auto.preparation.outliers import cap_outliers
from adastack.auto.preparation.repeating import categorical_positions, repeat_features
from adastack.auto.preparation.screening import screen
from adastack.auto.record import leaderboard_of, rows_to_repeat, same_weights
from adastack.auto.runner import AutoRunner
from adastack.auto.setup import Setup, check_left_out, checked_rows
from adastack.boosting.data.sampling import MAX_SEED
from adastack.boosting.estimators.prediction import EnsembleModel
from adastack.columns import learn_schema, monotonic_directions
from adastack.columns.table import as_table
from adastack.model.ensemble import Ensemble
from adastack.validation.data import Data
from adastack.validation.leaderboard import Leaderboard
from adastack.validation.splitters.dependence import with_dependence
from adastack.validation.splitters.from_cv import is_number_of_folds
from adastack.validation.splitters.plan import plan_folds

# Shares of a time limit. After the fits come blending, merging and the intervals.
_FITTING_SHARE, _FINISHING_SHARE = 0.9, 0.97
_SEARCH_SHARE = 0.6  # of the time for fits, where a refit must follow
_SPLITS = Allowed(
    "a splitter or an iterable of index pairs",
    lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__")),
)
_COLUMNS = Allowed(
    "a list of names or positions",
    lambda columns: isinstance(columns, Collection) and not isinstance(columns, str),
)

ANYTHING = Allowed("any value", lambda _: True)


@declares_parameters
class Auto(EnsembleModel):
    _allowed: ClassVar[Mapping[str, Allowed]]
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
        """By default five folds, three or one holdout, by the table's size. Copies of a row stay in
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

    @property
    def _needs_matrices(self) -> bool:
        return True

    def _check_parameters(self) -> None:
        """Refuse the settings that are wrong for any table."""
        check_parameters(self, self._allowed)

    def _check_settings(self, data: Data, objective: Objective) -> None:
        """Refuse those that do not suit these rows, before anything is learned from them."""
        check_scoring(self.scoring, data, objective)

    def _objective(self, data: Data, earlier: Self | None) -> Objective:
        raise NotImplementedError

    def _weighted(self, data: Data) -> Data:
        """Return the rows with the weights that models learn by."""
        return data

    def _blend_scoring(self, setup: Setup) -> Any:
        """Return the scorer that may prefer one model to the blend. An unsuitable one fails."""
        self._score(setup, setup.dataset.oof_baselines)
        return self.scoring

    def _fit_scorer(
        self, setup: Setup, blend: Blend, earlier: Self | None
    ) -> Callable[[RawPredictions], float]:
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

    def _repeat_models(
        self, setup: Setup, rows: Sequence[dict[str, Any]], runner: AutoRunner
    ) -> Sequence[Any]:
        """Cross-validate the models of these rows of an earlier leaderboard."""
        return [
            cross_validate_settled(
                setup.dataset,
                candidate_with(setup.search_space, row["model"], row["params"]),
                row["weight"],
                runner,
            )
            for row in rows
            if is_of_booster(row["params"])
        ]

    def _fit_on_all_rows(
        self,
        dataset: CVDataset,
        models: Sequence[Any],
        weights: Vector,
        runner: AutoRunner,
        is_settled: bool,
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
        return self._fit(X, y, sample_weight, groups, earlier=None)

    def refit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Return a new model that repeats this one's choices on other rows, with no search.

        It has the same loss, derived features, models, settings, weights and threshold. Its trees,
        encodings and intervals are learned from the new rows alone, and so is its score.

        Parameters
        ----------
        X, y, sample_weight, groups : as for `fit`. X must have this model's columns.

        Returns
        -------
        model : a fitted estimator of the same class. This one is not changed.
        """
        self._require_fit()
        if "params" not in self.leaderboard_[0]:
            raise ValueError(
                "This model was saved by a version of adastack that did not record its settings, "
                "so its choices cannot be repeated. Use fit."
            )
        self.schema_.read(X, type(self).__name__, [])  # refuses other columns, as predict does
        X = self.schema_.select(X)
        n_rows = as_table(X).shape[0]
        lists_rows = not (is_number_of_folds(self.cv) or hasattr(self.cv, "split"))
        if lists_rows and any(
            np.max(rows, initial=0) >= n_rows for pair in self.cv for rows in pair
        ):
            raise ValueError("cv lists rows that X lacks. Call set_params(cv=...) for these rows.")
        return clone(self)._fit(X, y, sample_weight, groups, earlier=self)

    @property
    def derived_features_(self) -> dict[str, tuple[str, ...]]:
        """The name of each derived feature, with the names of the columns that it comes from."""
        self._require_fit()
        names = self.schema_.names
        return {
            each.name(names): tuple(names[source] for source in each.sources)
            for each in self.schema_.derived
        }

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, earlier: Self | None) -> Self:
        """With an `earlier` model, repeat its choices."""
        started = time.time()
        self._check_parameters()
        time_limit = self.time_limit if self.time_limit and earlier is None else math.inf
        setup = self._set_up(X, y, sample_weight, groups, earlier)
        blend_scoring = self._blend_scoring(setup)
        with progress("Fitting folds", None, show=bool(self.verbose)) as step:
            runner = AutoRunner(
                self.n_jobs,
                prefer_threads=True,
                deadline=started + _FITTING_SHARE * time_limit,
                on_result=step,
                memory=getattr(self, "memory", None),
            )
            if earlier is None:
                share = _SEARCH_SHARE if setup.dataset.plan.needs_refit else 1.0
                setup, models = self._try_models(setup, runner.with_time_share(share))
                weights = None
            else:
                models = self._repeat_models(setup, rows_to_repeat(earlier.leaderboard_), runner)
                weights = same_weights(earlier.leaderboard_, models)
            dataset = setup.dataset
            scorer = OutOfFoldScorer(blend_scoring, setup.data, dataset)
            blend = fit_blend(dataset, [model.margins for model in models], scorer, weights)
            is_settled = earlier is not None
            models = self._fit_on_all_rows(dataset, models, blend.weights, runner, is_settled)
        score = self._fit_scorer(setup, blend, earlier)
        self.leaderboard_: Leaderboard = leaderboard_of(dataset, models, blend.weights, score)
        self.history_ = {m.name: m.history for m in models if isinstance(m, BoosterResult)}
        self.n_folds_, self.cv_method_ = dataset.plan.n_folds, dataset.plan.method
        self.left_out_ = setup.features.left_out
        self._describe_input(setup.features.schema)
        self._keep(setup, models, blend.weights)
        oof_raw = self._finish(setup, blend, started + _FINISHING_SHARE * time_limit)
        self.cv_score_ = score(oof_raw)
        self._summarise_split_columns(self._trees, setup.data.X)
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

    def _set_up(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, earlier: Self | None = None
    ) -> Setup:
        additive = bool(getattr(self, "additive", False))
        constraints, categorical = getattr(self, "monotonic_cst", None), self.categorical_features
        if earlier is not None:
            categorical = categorical_positions(earlier.schema_)
        schema, matrix = learn_schema(X, categorical, monotonic_cst=constraints)
        given = checked_rows(X, matrix.shape[0], y, sample_weight, groups, is_classifier(self))
        data = self._weighted(given)
        directions = monotonic_directions(constraints, schema)
        ordered = np.flatnonzero(directions or ()).tolist()
        if ordered and data.n_classes > 2:
            raise ParameterError("monotonic_cst has no meaning with more than two classes.")
        objective = self._objective(data, earlier)
        self._check_settings(given, objective)
        if objective.predicts_mean:
            data = replace(data, y=cap_outliers(data.y, data.has_weight))
        data = with_dependence(data, schema, matrix) if is_number_of_folds(self.cv) else data
        seed = int(check_random_state(self.random_state).randint(MAX_SEED))
        # Only the default folds depend on the features, so a bad `cv` is refused before them.
        plan = None if self.cv is None else plan_folds(self.cv, data, 0, None, seed)
        if earlier is None:
            features = Features.learn(
                schema, matrix, data, seed, additive, ordered, self.text_features, self.time_limit
            )
        else:
            features = repeat_features(
                earlier.schema_, earlier.left_out_, schema, matrix, data, seed, self.text_features
            )
        plan = plan or plan_folds(None, data, len(features.used), self.time_limit, seed)
        if earlier is None:
            features = screen(features, data, plan, self.time_limit)
            check_left_out(features)
        monotonic = None
        if directions and ordered:
            padded = np.pad(directions, (0, len(features.schema.derived)))
            monotonic = tuple(padded[features.used].tolist())
        with ThreadPool(thread_count(self.n_jobs)) as workers:
            dataset = CVDataset.prepare(
                data, features, plan, objective, seed, workers, self._needs_matrices
            )
        space, alternative = SearchSpace(dataset, additive, monotonic), None
        if earlier is None and (on_log_link := log_link_alternative(objective, data)):
            alternative = replace(space, dataset=dataset.with_target(data.y, on_log_link))
        return Setup(data, given.y, given.sample_weight, features, space, alternative)
