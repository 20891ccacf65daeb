"""What `AdaBoostClassifier` and `AdaBoostRegressor` share: the steps of `fit`, and attributes."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import Tags, check_random_state, get_tags

from adastack._jit.thread_pool import ThreadPool
from adastack._utils.parameters import Allowed, ParameterError, check_parameters
from adastack._utils.progress import progress
from adastack._utils.threads import thread_count
from adastack.boosting.algorithms import Algorithm, Iteration, Status, algorithm_named
from adastack.boosting.calibration import Calibration, calibrate
from adastack.boosting.callbacks import ValidationMonitor, scorer_on
from adastack.boosting.data.sampling import MAX_SEED
from adastack.boosting.data.training_set import TrainingSet, count_categories
from adastack.boosting.estimators.inputs import encode_for, learner_input
from adastack.boosting.estimators.parameters import AdaBoostParameters
from adastack.boosting.estimators.prediction import EnsembleModel
from adastack.boosting.estimators.resolving import is_built_in, template_of
from adastack.boosting.estimators.warm_start import replay
from adastack.boosting.foreign_ensemble import ForeignEnsemble, staged_raw_predict
from adastack.boosting.local import ensemble_of, prepare
from adastack.boosting.loop import BoostingResult, Callback, boost, start
from adastack.boosting.params import BoostingParams
from adastack.boosting.perfect_fit import is_perfect_on, let_last_learner_decide
from adastack.columns import encode_groups, encode_weights, learn_schema
from adastack.validation.data import Data
from adastack.validation.early_stopping import EarlyStopping
from adastack.validation.splitters.dependence import with_dependence
from adastack.validation.splitters.holdout import validation_rows


class AdaBoost(AdaBoostParameters, MetaEstimatorMixin, EnsembleModel):
    _allowed: ClassVar[Mapping[str, Allowed]]
    _default_depth: ClassVar[int]

    def _encode_target(self, y: Any, n_rows: int, classes: Any) -> tuple[Any, NDArray[Any]]:
        """The classes (None for a regressor) and the encoded y, which keeps to any given."""
        raise NotImplementedError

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
            The rows for early stopping to score, in place of a part of X.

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
        return self

    def _read(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, is_resumed: bool
    ) -> tuple[Any, TrainingSet]:
        schema: Any = None
        if getattr(X, "ndim", 2) > 2 and not is_built_in(self.estimator):
            matrix = X  # images, say: the learner's own business
        elif is_resumed:
            schema, matrix = self.schema_, self.schema_.encode(X, type(self).__name__)
        else:
            schema, matrix = learn_schema(X, self.categorical_features)
        X = learner_input(self.estimator, schema, X, matrix) if schema else X
        n_rows, known = matrix.shape[0], getattr(self, "classes_", None) if is_resumed else None
        classes, y = self._encode_target(y, n_rows, known)
        return schema, TrainingSet(
            X=X,
            y=y,
            sample_weight=encode_weights(sample_weight, n_rows),
            classes=classes,
            n_categories=count_categories(schema) if schema else np.zeros(0, np.int64),
            encoded=None if X is matrix else matrix,
            groups=encode_groups(groups, n_rows),
        )

    def _encode(self, X: Any) -> Any:
        return encode_for(self.estimator_, self.schema_, X, type(self).__name__)

    def _check_validation(self, X_val: Any, y_val: Any, weights: Any) -> None:
        if (X_val is None) != (y_val is None) or (weights is not None and X_val is None):
            raise ValueError("Give X_val and y_val together, and sample_weight_val only with them.")
        if X_val is not None and not self.early_stopping:
            raise ParameterError("X_val and y_val are for early stopping. Set early_stopping=True.")

    def _with_validation(
        self, data: TrainingSet, schema: Any, X_val: Any, y_val: Any, weights_val: Any
    ) -> TrainingSet:
        self._check_validation(X_val, y_val, weights_val)
        if not self.early_stopping:
            return data
        n_rows = len(data.y)
        if X_val is None:
            if not (self.warm_start and hasattr(self, "_split_seed")):  # or it would see those rows
                self._split_seed = int(check_random_state(self.random_state).randint(MAX_SEED))
            rows = Data(data.X, data.y, data.classes, groups=data.groups)
            rows = with_dependence(rows, schema, data.as_numbers()) if schema else rows
            return replace(
                data, held_out=validation_rows(rows, self.validation_fraction, self._split_seed)
            )
        X_val = encode_for(self.estimator, schema, X_val, type(self).__name__)
        sizes = n_rows, X_val.shape[0]
        y = np.concatenate([data.y, self._encode_target(y_val, sizes[1], data.classes)[1]])
        given = data.sample_weight, encode_weights(weights_val, sizes[1])
        weights = [np.ones(n) if own is None else own for own, n in zip(given, sizes, strict=True)]
        held_out = np.arange(n_rows, len(y))
        return replace(
            data, X_val=X_val, y=y, sample_weight=np.concatenate(weights), held_out=held_out
        )

    def _check_resumable(self, params: BoostingParams) -> None:
        if params.n_rounds < self.n_estimators_:
            raise ParameterError(
                f"n_estimators={params.n_rounds} must be at least the {self.n_estimators_} rounds "
                "already fitted, when warm_start=True."
            )
        if not params.n_classes and self.link_ != params.link:
            raise ParameterError("warm_start cannot change to a loss with another link.")
        was_foreign = isinstance(self.ensemble_, ForeignEnsemble)
        per_round = len(self.ensemble_.tree_round) // self.n_estimators_
        if (self.algorithm_, was_foreign, per_round) != (
            params.algorithm_name,
            params.tree is None,
            params.learners_per_round,
        ):
            raise ParameterError("warm_start cannot change the algorithm or the kind of learner.")

    def _boost(
        self,
        data: TrainingSet,
        params: BoostingParams,
        pool: ThreadPool,
        is_resumed: bool,
        callbacks: Sequence[Callback],
    ) -> tuple[BoostingResult, list[float]]:
        shard, make_learner = prepare(data, params, pool)
        baseline = self.ensemble_.baseline if is_resumed else None
        random = check_random_state(self.random_state)
        algorithm = start(shard, params, random, make_learner, bool(self.early_stopping), baseline)
        score = None
        if self.early_stopping and self.scoring != "loss":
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
    ) -> tuple[BoostingResult, list[float]]:
        """Boost behind a progress bar. Return the rounds to keep, and the validation scores."""
        monitor = ValidationMonitor(EarlyStopping(self.n_iter_no_change, self.tol), score)
        callbacks = [*callbacks, monitor] if self.early_stopping else callbacks
        earlier = replay_earlier(callbacks) if replay_earlier else []
        n_rounds = algorithm.params.n_rounds - len(earlier)
        with progress("Boosting", n_rounds, show=bool(self.verbose)) as advance:
            bar = [lambda algorithm, iteration: advance()] if self.verbose else []
            result = boost(algorithm, [*callbacks, *bar], earlier)
        if result.stop_reason == Status.OVERFLOW.value:
            warnings.warn(
                f"Sample weights have reached infinite values, or zero, at round "
                f"{len(result.iterations)}, so boosting stopped. Try a lower learning_rate.",
                UserWarning,
                stacklevel=5,
            )
        return monitor.keep_best(result, len(earlier)), monitor.stopping.scores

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
        validation_scores: list[float],
    ) -> None:
        iterations = result.iterations
        self.__dict__.pop("estimators_", None)
        self.ensemble_, self.estimator_, self.algorithm_ = ensemble, template, params.algorithm_name
        self.n_estimators_, self.stop_reason_ = len(iterations), result.stop_reason
        if not params.n_classes and params.link != self.link_:
            self.link_ = params.link
        self.validation_score_ = np.array(validation_scores)
        self.estimator_weights_ = np.zeros(params.n_rounds)
        self.estimator_errors_ = np.ones(params.n_rounds)
        self.estimator_weights_[: len(iterations)] = [each.estimator_weight for each in iterations]
        self.estimator_errors_[: len(iterations)] = [each.error for each in iterations]
        trees = [tree for each in iterations for tree in each.learners] if params.tree else []
        self._tree_seeds = np.array([tree.seed for tree in trees], np.int64)

    def _staged_raw_predict(self, X: Any) -> Iterator[NDArray[np.float64]]:
        self._require_fit()
        shares = np.ones(self.n_estimators_)
        if algorithm_named(self.algorithm_).combination == "mean":
            shares = self.ensemble_.tree_weight.cumsum()
            shares /= shares[-1]
        stages = staged_raw_predict(self.ensemble_, self._encode(X))
        for raw, share in zip(stages, shares, strict=True):
            yield raw / share

    @cached_property
    def estimators_(self) -> list[Any]:
        """The fitted learners, round by round. Built-in trees are converted on first use."""
        self._require_fit()
        if isinstance(self.ensemble_, ForeignEnsemble):
            return self.ensemble_.estimators
        from adastack.model.sklearn_trees import to_sklearn_tree

        template, fits_classes = self.estimator_, algorithm_named(self.algorithm_).fits_classes
        if is_classifier(template) != fits_classes:
            kind = DecisionTreeClassifier if fits_classes else DecisionTreeRegressor
            template = kind(max_depth=template.max_depth)
        classes, trees = getattr(self, "classes_", None), []
        schema = self.schema_ if self.schema_.is_categorical.any() else None
        for number, seed in enumerate(self._tree_seeds.tolist()):
            trees.append(
                to_sklearn_tree(self.ensemble_, number, template, classes=classes, schema=schema)
            )
            trees[-1].random_state = seed
        return trees

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of a learner's impurity decrease, as a weighted mean of learners.

        Where trees are added up ("gentle", "logit", "gradient"), its share of the whole decrease.
        """
        self._require_fit()
        is_sum = algorithm_named(self.algorithm_).combination == "sum"
        if is_sum and not isinstance(self.ensemble_, ForeignEnsemble):
            return self.ensemble_.impurity_decrease_shares()
        return self.ensemble_.importances()

    def __len__(self) -> int:
        self._require_fit()
        return len(self.ensemble_.tree_round)

    def __bool__(self) -> bool:
        return True  # else `len` would make an unfitted model raise in `model or default`

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if not is_built_in(self.estimator) and hasattr(self.estimator, "__sklearn_tags__"):
            own = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = own.allow_nan, own.sparse
        return tags
