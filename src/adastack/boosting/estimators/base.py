"""What `AdaBoostClassifier` and `AdaBoostRegressor` share: the steps of `fit`, and attributes."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar, Self

from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import Tags, check_random_state, get_tags

from adastack._jit.thread_pool import ThreadPool
from adastack._utils.parameters import check_parameters
from adastack._utils.progress import progress
from adastack._utils.threads import thread_count
from adastack.boosting.algorithms import Algorithm, Iteration, Status, algorithm_named
from adastack.boosting.calibration import Calibration, calibrate
from adastack.boosting.callbacks import ValidationMonitor, has_validation_rows, scorer_on
from adastack.boosting.data.training_set import TrainingSet
from adastack.boosting.estimators.booster import Booster
from adastack.boosting.estimators.inputs import encode_for
from adastack.boosting.estimators.parameters import AdaBoostParameters
from adastack.boosting.estimators.resolving import is_built_in, template_of
from adastack.boosting.estimators.warm_start import replay
from adastack.boosting.foreign_ensemble import ForeignEnsemble
from adastack.boosting.history import Scores, TrainingMonitor, UserCallbacks
from adastack.boosting.local import ensemble_of, prepare
from adastack.boosting.loop import BoostingResult, Callback, boost, start
from adastack.boosting.params import BoostingParams
from adastack.boosting.perfect_fit import is_perfect_on, let_last_learner_decide
from adastack.validation.early_stopping import EarlyStopping


class AdaBoost(AdaBoostParameters, MetaEstimatorMixin, Booster):
    _default_depth: ClassVar[int]
    _to_stop_early = "early_stopping=True"
    _overflow_text = "Sample weights have reached infinite values, or zero,"

    def _learner(self) -> Any:
        return self.estimator

    def _stops_early(self) -> bool:
        return bool(self.early_stopping)

    def _resolve(self, template: Any, n_classes: int, n_rows: int, schema: Any) -> BoostingParams:
        raise NotImplementedError

    def _apply_class_weight(self, data: TrainingSet) -> TrainingSet:
        return data

    def _calibrated(
        self, ensemble: Any, classes: Any, params: BoostingParams, fit: Callable[[], Calibration]
    ) -> Any:
        """Set the attributes of a classifier, and return the ensemble to keep."""
        return ensemble

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit the ensemble.

        Parameters
        ----------
        X : array, sparse matrix, or pandas, Polars or Arrow frame
            It may hold missing values, strings, categories and dates.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
        groups : array-like of shape (n_samples,), optional
            Early stopping and calibration then hold out whole groups.
        X_val, y_val, sample_weight_val : optional
            Validation rows for `callbacks`, or for early stopping in place of a part of X.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups, (X_val, y_val, sample_weight_val))

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any = None,
        validation: tuple[Any, Any, Any] = (None, None, None),
        callbacks: Sequence[Callback] = (),
    ) -> Self:
        check_parameters(self, self._allowed)
        is_resumed = self.warm_start and self.__sklearn_is_fitted__()
        schema, data = self._read(X, y, sample_weight, groups, is_resumed)
        data = self._apply_class_weight(self._with_validation(data, schema, *validation))
        template = template_of(self)
        n_classes = 0 if data.classes is None else len(data.classes)
        params = self._resolve(template, n_classes, len(data.y) - len(data.held_out), schema)
        if params.loss is not None:
            params.loss.check_target(data.y, data.sample_weight)
        if is_resumed:
            self._check_resumable(params)
        with ThreadPool(thread_count(self.n_jobs)) as pool:
            result, scores = self._boost(data, params, pool, is_resumed, callbacks)
            ensemble = ensemble_of(result, params, data)
            if self._may_be_outvoted(result, params) and not is_perfect_on(data, ensemble):
                result = let_last_learner_decide(result)
                ensemble = ensemble_of(result, params, data)
            fit = partial(calibrate, data, params, ensemble, pool)
            ensemble = self._calibrated(ensemble, data.classes, params, fit)
        if schema is None:
            self.__dict__.pop("feature_names_in_", None)
            self.schema_, self.n_features_in_ = None, data.X.shape[1]
        else:
            self._describe_input(schema)
        self._set_fitted(ensemble, result, params, template, scores)
        self._summarise_split_columns(ensemble, X)
        return self

    def _encode(self, X: Any) -> Any:
        return encode_for(self.estimator_, self.schema_, X, type(self).__name__, self.n_jobs)

    def _boost(
        self,
        data: TrainingSet,
        params: BoostingParams,
        pool: ThreadPool,
        is_resumed: bool,
        callbacks: Sequence[Callback],
    ) -> tuple[BoostingResult, Scores]:
        shard, make_learner = prepare(data, params, pool)
        baseline = self._first_baseline() if is_resumed else None
        random = check_random_state(self.random_state)
        algorithm = start(shard, params, random, make_learner, bool(self.early_stopping), baseline)
        score = None
        if len(data.held_out) and self.scoring != "loss":
            X_val = data.rows_of_X(data.held_out) if data.X_val is None else data.X_val
            score = scorer_on(self.scoring, shard, X_val, data.classes)
        earlier = partial(replay, self, algorithm, shard, data) if is_resumed else None
        return self._run(algorithm, callbacks, score, earlier)

    def _run(
        self,
        algorithm: Algorithm,
        callbacks: Sequence[Callback],
        score: Callable[[Algorithm], float] | None = None,
        replay_earlier: Callable[[Sequence[Callback]], list[Iteration]] | None = None,
    ) -> tuple[BoostingResult, Scores]:
        """Boost behind a progress bar. Return the rounds to keep, and the scores of all."""
        stopping = EarlyStopping(self.n_iter_no_change, self.tol)
        monitor = ValidationMonitor(stopping, score, may_stop=bool(self.early_stopping))
        callbacks = list(callbacks)
        scores: dict[str, list[float]] = {"estimator_error": []}
        if self.callbacks is not None:
            callbacks.append(training := TrainingMonitor(algorithm))
            scores = {"estimator_error": training.errors, "training_loss": training.losses}
        if self.early_stopping or (self.callbacks is not None and has_validation_rows(algorithm)):
            callbacks.append(monitor)
            scores[monitor.name] = monitor.values
        earlier = replay_earlier(callbacks) if replay_earlier else []
        if self.callbacks:
            callbacks.append(UserCallbacks(self.callbacks, scores))
        n_rounds = algorithm.params.n_rounds - len(earlier)
        with progress("Boosting", n_rounds, show=bool(self.verbose)) as advance:
            bar = [lambda algorithm, iteration: advance()] if self.verbose else []
            result = boost(algorithm, [*callbacks, *bar], earlier)
        result = result._replace(intercept_step=algorithm.intercept_step())
        self._warn_of_overflow(result, stacklevel=6)
        scores["estimator_error"] = [float(iteration.error) for iteration in result.iterations]
        return monitor.keep_best(result, len(earlier)), scores

    def _may_be_outvoted(self, result: BoostingResult, params: BoostingParams) -> bool:
        """Whether boosting stopped at a perfect learner that has only a share of the vote."""
        is_perfect = result.stop_reason == Status.PERFECT_FIT.value and not self.early_stopping
        return is_perfect and len(result.iterations) > 1 and params.algorithm.combination != "sum"

    def _set_fitted(
        self,
        ensemble: Any,
        result: BoostingResult,
        params: BoostingParams,
        template: Any,
        scores: Scores,
    ) -> None:
        self._set_rounds(ensemble, result, params, scores)
        self.estimator_ = template

    @cached_property
    def estimators_(self) -> list[Any]:
        """The fitted learners, round by round. Built-in trees are converted on first use."""
        self._require_fit()
        if isinstance(self.ensemble_, ForeignEnsemble):
            return self.ensemble_.estimators
        template, fits_classes = self.estimator_, algorithm_named(self.algorithm_).fits_classes
        if is_classifier(template) != fits_classes:
            kind = DecisionTreeClassifier if fits_classes else DecisionTreeRegressor
            template = kind(max_depth=template.max_depth)
        return [self._sklearn_tree(number, template) for number in range(self.ensemble_.n_trees)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if not is_built_in(self.estimator) and hasattr(self.estimator, "__sklearn_tags__"):
            own = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = own.allow_nan, own.sparse
        return tags
