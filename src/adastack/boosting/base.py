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
from adastack.boosting import stopping
from adastack.boosting.algorithms import Verdict
from adastack.boosting.calibration import probability_scale
from adastack.boosting.foreign import ForeignEnsemble, staged_raw_predict
from adastack.boosting.inputs import encode_for, learner_input
from adastack.boosting.loop import Callback, Outcome, boost, start
from adastack.boosting.options import is_built_in, template_of
from adastack.boosting.params import BoostingParams
from adastack.boosting.predicting import EnsembleModel
from adastack.boosting.resuming import replay
from adastack.boosting.rows import count_categories
from adastack.boosting.sampling import MAX_SEED
from adastack.boosting.scores import ADDED, AVERAGED
from adastack.boosting.training import Problem
from adastack.columns import encode_groups, encode_weights, learn_schema
from adastack.validation.holdout import hold_out


class AdaBoost(MetaEstimatorMixin, EnsembleModel):
    _allowed: ClassVar[Mapping[str, Allowed]]
    _default_depth: ClassVar[int]

    def _encode_target(self, y: Any, n_rows: int, classes: Any) -> tuple[Any, NDArray[Any]]:
        """The classes (None for a regressor) and the encoded y, which keeps to any given."""
        raise NotImplementedError

    def _recipe(self, template: Any, n_classes: int, n_rows: int, schema: Any) -> BoostingParams:
        raise NotImplementedError

    def _weigh(self, problem: Problem) -> Problem:
        return problem

    def _finish(self, classes: Any, recipe: BoostingParams, calibrate: Callable[[], float]) -> None:
        """Set the attributes of a classifier. `calibrate` fits its `probability_scale_`."""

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
        schema, problem = self._read(X, y, sample_weight, groups, is_resumed)
        problem = self._weigh(self._with_validation(problem, schema, *validation))
        template = template_of(self)
        n_classes = 0 if problem.classes is None else len(problem.classes)
        recipe = self._recipe(template, n_classes, len(problem.y) - len(problem.held_out), schema)
        if is_resumed:
            self._check_resumable(recipe)
        with ThreadPool(thread_count(self.n_jobs)) as workers:
            outcome, scores = self._boost(problem, recipe, workers, is_resumed, list(callbacks))
            ensemble = problem.ensemble(outcome, recipe)
            calibrate = partial(probability_scale, problem, recipe, ensemble, workers)
            self._finish(problem.classes, recipe, calibrate)
        if schema is None:
            self.__dict__.pop("feature_names_in_", None)
            self.schema_, self.n_features_in_ = None, problem.X.shape[1]
        else:
            self._describe_input(schema)
        self._adopt(ensemble, outcome, recipe, template, scores)
        return self

    def _read(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, is_resumed: bool
    ) -> tuple[Any, Problem]:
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
        return schema, Problem(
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
        self, problem: Problem, schema: Any, X_val: Any, y_val: Any, weights_val: Any
    ) -> Problem:
        self._check_validation(X_val, y_val, weights_val)
        if not self.early_stopping:
            return problem
        n_rows = len(problem.y)
        if X_val is None:
            labels = None if problem.classes is None else problem.y
            if not (self.warm_start and hasattr(self, "_split_seed")):  # or it would see those rows
                self._split_seed = int(check_random_state(self.random_state).randint(MAX_SEED))
            rows = hold_out(
                n_rows, labels, problem.groups, self.validation_fraction, self._split_seed
            )
            return replace(problem, held_out=rows)
        X_val = encode_for(self.estimator, schema, X_val, type(self).__name__)
        sizes = n_rows, X_val.shape[0]
        y = np.concatenate([problem.y, self._encode_target(y_val, sizes[1], problem.classes)[1]])
        given = problem.sample_weight, encode_weights(weights_val, sizes[1])
        weights = [np.ones(n) if own is None else own for own, n in zip(given, sizes, strict=True)]
        held_out = np.arange(n_rows, len(y))
        return replace(
            problem, X_val=X_val, y=y, sample_weight=np.concatenate(weights), held_out=held_out
        )

    def _check_resumable(self, recipe: BoostingParams) -> None:
        if recipe.n_rounds < self.n_estimators_:
            raise ParameterError(
                f"n_estimators={recipe.n_rounds} must be at least the {self.n_estimators_} rounds "
                "already fitted, when warm_start=True."
            )
        was_foreign = isinstance(self.ensemble_, ForeignEnsemble)
        per_round = len(self.ensemble_.tree_round) // self.n_estimators_
        if (self.algorithm_, was_foreign, per_round) != (
            recipe.algorithm,
            recipe.shape is None,
            recipe.learners_per_round,
        ):
            raise ParameterError("warm_start cannot change the algorithm or the kind of learner.")

    def _boost(
        self,
        problem: Problem,
        recipe: BoostingParams,
        workers: ThreadPool,
        is_resumed: bool,
        callbacks: list,
    ) -> tuple[Outcome, list[float]]:
        shard, make_learner = problem.prepare(recipe, workers)
        baseline = self.ensemble_.baseline if is_resumed else None
        random = check_random_state(self.random_state)
        rule = start(shard, recipe, random, make_learner, bool(self.early_stopping), baseline)
        score = None
        if self.early_stopping and self.scoring != "loss":
            X_val = problem.rows_of_X(problem.held_out) if problem.X_val is None else problem.X_val
            is_weighted = shard.held_out_weight.min() < shard.held_out_weight.max()
            score = stopping.scorer_on(self.scoring, shard, X_val, problem.classes, is_weighted)
        monitor = stopping.EarlyStopping(self.n_iter_no_change, self.tol, score)
        if self.early_stopping:
            callbacks.append(monitor)
        earlier = replay(self, rule, shard, problem, callbacks) if is_resumed else []
        return self._run(rule, callbacks, monitor, earlier), monitor.scores

    def _run(
        self,
        rule: Any,
        callbacks: list,
        monitor: stopping.EarlyStopping,
        earlier: Sequence[Any] = (),
    ) -> Outcome:
        """Boost behind a progress bar, and keep the rounds up to the monitor's best."""
        n_rounds = rule.recipe.n_rounds - len(earlier)
        with progress("Boosting", n_rounds, show=bool(self.verbose)) as advance:
            bar = [lambda rule, played: advance()] if self.verbose else []
            outcome = boost(rule, [*callbacks, *bar], earlier)
        if outcome.stop_reason == Verdict.OVERFLOW.value:
            warnings.warn(
                f"Sample weights have reached infinite values, or zero, at round "
                f"{len(outcome.rounds)}, so boosting stopped. Try a lower learning_rate.",
                UserWarning,
                stacklevel=5,
            )
        return monitor.best_of(outcome, len(earlier))

    def _adopt(
        self,
        ensemble: Any,
        outcome: Outcome,
        recipe: BoostingParams,
        template: Any,
        scores: list[float],
    ) -> None:
        rounds = outcome.rounds
        self.__dict__.pop("estimators_", None)
        self.ensemble_, self.estimator_, self.algorithm_ = ensemble, template, recipe.algorithm
        self.n_estimators_, self.stop_reason_ = len(rounds), outcome.stop_reason
        self.validation_score_ = np.array(scores)
        self.estimator_weights_ = np.zeros(recipe.n_rounds)
        self.estimator_errors_ = np.ones(recipe.n_rounds)
        self.estimator_weights_[: len(rounds)] = [played.say for played in rounds]
        self.estimator_errors_[: len(rounds)] = [played.error for played in rounds]
        trees = [tree for played in rounds for tree in played.members] if recipe.shape else []
        self._tree_seeds = np.array([tree.seed for tree in trees], np.int64)

    def _staged_scores(self, X: Any) -> Iterator[NDArray[np.float64]]:
        self._require_fit()
        shares = np.ones(self.n_estimators_)
        if self.algorithm_ in AVERAGED:
            shares = self.ensemble_.tree_weight.cumsum()
            shares /= shares[-1]
        for scores, share in zip(
            staged_raw_predict(self.ensemble_, self._encode(X)), shares, strict=True
        ):
            yield scores / share

    @cached_property
    def estimators_(self) -> list[Any]:
        """The fitted learners, round by round. Built-in trees are converted on first use."""
        self._require_fit()
        if isinstance(self.ensemble_, ForeignEnsemble):
            return self.ensemble_.estimators
        from adastack.model.sklearn_trees import to_sklearn_tree

        template, is_voting = self.estimator_, self.algorithm_ in AVERAGED
        if is_classifier(template) != is_voting:
            kind = DecisionTreeClassifier if is_voting else DecisionTreeRegressor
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
        """Each feature's share of a learner's fall in impurity, averaged by the learners' say.

        For trees that are added up ("gentle", "logit", "gradient"), its share of the whole fall.
        """
        self._require_fit()
        if self.algorithm_ in ADDED and not isinstance(self.ensemble_, ForeignEnsemble):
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
