"""What the two GradientBoosting classes share: `fit`, and scikit-learn's attributes."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import _safe_indexing, check_random_state, column_or_1d

from adastack._jit.thread_pool import ThreadPool
from adastack._utils.parameters import ParameterError, check_parameters
from adastack._utils.threads import thread_count
from adastack.boosting.algorithms import Algorithm, Iteration, Status
from adastack.boosting.algorithms.friedman import FriedmanBoosting
from adastack.boosting.data.training_set import TrainingSet
from adastack.boosting.estimators.booster import Booster
from adastack.boosting.estimators.gradient.callbacks import (
    TrainingScores,
    ValidationHistory,
    VerboseLog,
)
from adastack.boosting.estimators.gradient.initial import fit_init, init_logits, init_values
from adastack.boosting.estimators.gradient.parameters import (
    GradientBoostingParameters,
    columns_per_split,
)
from adastack.boosting.estimators.inputs import encode_for_init
from adastack.boosting.estimators.resolving import TREE_PARAMETERS, engine_params
from adastack.boosting.estimators.warm_start import replay
from adastack.boosting.history import UserCallbacks
from adastack.boosting.local import ensemble_of, prepare
from adastack.boosting.loop import BoostingResult, Callback, boost, start
from adastack.boosting.params import BoostingParams
from adastack.losses import Loss
from adastack.validation.data import Data

_OUT_OF_BAG = ("oob_scores_", "oob_improvement_", "oob_score_")


class GradientBooster(GradientBoostingParameters, Booster):
    init: Any
    init_estimator_: Any
    # For each call of `fit` under `warm_start`: its first round, and its trees' parameters.
    _tree_settings: dict[int, dict[str, Any]]
    _to_stop_early = "n_iter_no_change"
    _overflow_text = "The predictions have diverged"

    def _stops_early(self) -> bool:
        return self.n_iter_no_change is not None

    def _loss_for(self, data: TrainingSet) -> Loss:
        raise NotImplementedError

    def _baseline(self, data: TrainingSet, loss: Loss, is_weighted: bool) -> Any:
        """The constant to start from, where scikit-learn's is not the loss's own."""
        return None

    def _constant_model(self) -> Any:
        """A fitted dummy estimator that predicts the baseline."""
        raise NotImplementedError

    def _describe_target(self, data: TrainingSet, loss: Loss) -> None:
        """Set the attributes of a classifier."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        monitor: Callable[[int, Any, dict[str, Any]], Any] | None = None,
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
        monitor : callable, optional
            Called after each round with its number from 0, the model so far, and a dict of the
            training rows' "y", "sample_weight" and "raw_predictions". True stops the fit.
        groups : array-like of shape (n_samples,), optional
            Early stopping then holds out whole groups.
        X_val, y_val, sample_weight_val : optional
            Validation rows for `callbacks`, or for early stopping in place of a part of X.

        Returns
        -------
        self
        """
        check_parameters(self, self._allowed)
        if self.criterion != "deprecated":
            warnings.warn("criterion has no effect. Leave it out.", FutureWarning, stacklevel=2)
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)  # programs filter scikit-learn's own warning
        is_resumed = self.warm_start and self.__sklearn_is_fitted__()
        schema, data = self._read(X, y, sample_weight, groups, is_resumed)
        data = self._with_validation(data, schema, X_val, y_val, sample_weight_val)
        if X_val is not None:
            data = replace(data, training_order=np.arange(data.X.shape[0]))
        loss = self._loss_for(data)
        loss.check_target(data.y, data.sample_weight)
        params = self._resolve(data, schema, loss)
        if is_resumed:
            self._check_resumable(params)
        is_weighted = sample_weight is not None
        init, offsets = self._start_from_init(
            (X, X_val), schema, data, loss, is_resumed, is_weighted
        )
        baseline = self._first_baseline() if is_resumed else np.zeros(loss.n_outputs)
        if self.init is None and not is_resumed:
            baseline = self._baseline(data, loss, is_weighted)
        settings = self._tree_settings_with_new(is_resumed)

        def describe() -> None:
            self._describe_input(schema)
            self._describe_target(data, loss)
            self.init_estimator_, self._tree_settings = init, settings
            self.max_features_ = columns_per_split(self.max_features, schema.n_features)

        with ThreadPool(thread_count(self.n_jobs)) as pool:
            shard, make_learner = prepare(data, params, pool)
            random = check_random_state(self.random_state)
            algorithm = start(shard, params, random, make_learner, baseline=baseline)
            if offsets is not None:
                shard.raw += offsets.T
            self._boost(algorithm, data, is_resumed, monitor, describe)
        self._summarise_split_columns(self.ensemble_, X)
        return self

    def _hold_out(self, data: TrainingSet, rows: Data) -> TrainingSet:
        """Independent rows are split as scikit-learn splits them."""
        if any(each is not None for each in (rows.groups, rows.times, rows.copies)):
            data = super()._hold_out(data, rows)
            order = np.setdiff1d(np.arange(len(data.y)), data.held_out)
            return replace(data, training_order=order)
        from sklearn.model_selection import train_test_split

        is_repeatable = isinstance(self.random_state, Integral)
        is_given = isinstance(self.random_state, np.random.RandomState) and not self.warm_start
        order, held_out = train_test_split(
            np.arange(len(data.y)),
            random_state=self.random_state if is_repeatable or is_given else self._lasting_seed(),
            test_size=self.validation_fraction,
            stratify=None if data.classes is None else data.y.astype(np.float64),
        )
        if data.classes is not None and len(np.unique(data.y[order])) < len(np.unique(data.y)):
            raise ValueError(
                "The training data after the early stopping split lacks a class. Lower "
                "validation_fraction, or pass X_val and y_val."
            )
        return replace(data, held_out=np.sort(held_out), training_order=order)

    def _resolve(self, data: TrainingSet, schema: Any, loss: Loss) -> BoostingParams:
        n_classes = 0 if data.classes is None else len(data.classes)
        n_rows = len(data.y) - len(data.held_out)
        n_drawn = columns_per_split(self.max_features, schema.n_features)
        return BoostingParams(
            algorithm=FriedmanBoosting,
            n_classes=n_classes,
            n_rounds=int(self.n_estimators),
            learning_rate=float(self.learning_rate),
            tree=engine_params(self, self, n_classes, n_rows, schema, n_drawn),
            max_bins=self.max_bins,
            loss=loss,
            bag_fraction=float(self.subsample),
        )

    def _check_resumable(self, params: BoostingParams) -> None:
        super()._check_resumable(params)
        assert params.loss is not None
        if getattr(self, "probability_scale_", 1.0) != params.loss.logit_scale:
            raise ParameterError("warm_start cannot change to or from the exponential loss.")

    def _tree_settings_with_new(self, is_resumed: bool) -> dict[int, dict[str, Any]]:
        new = {name: getattr(self, name) for name in (*TREE_PARAMETERS, "max_features")}
        return self._tree_settings | {self.n_estimators_: new} if is_resumed else {0: new}

    def _start_from_init(
        self,
        tables: tuple[Any, Any],
        schema: Any,
        data: TrainingSet,
        loss: Loss,
        is_resumed: bool,
        is_weighted: bool,
    ) -> tuple[Any, NDArray[np.float64] | None]:
        """The fitted `init` estimator, if any, and its raw predictions for X and X_val."""
        init = self.init_estimator_ if is_resumed else self.init
        if not hasattr(init, "fit"):
            return None, None
        owner = type(self).__name__
        parts = [encode_for_init(init, schema, X, owner) for X in tables if X is not None]
        if not is_resumed:
            X, y, weights = parts[0], data.y, data.sample_weight if is_weighted else None
            if (rows := data.training_order) is not None:
                X, y = _safe_indexing(X, rows), y[rows]
                weights = None if weights is None else weights[rows]
            init = fit_init(init, X, y, weights)
        if data.classes is None:
            return init, np.vstack([init_values(init, X, loss.link) for X in parts])
        return init, np.vstack([init_logits(init, X) for X in parts]) / loss.logit_scale

    def _boost(
        self,
        algorithm: Any,
        data: TrainingSet,
        is_resumed: bool,
        monitor: Any,
        describe: Callable[[], None],
    ) -> None:
        """Run the loop, and set the fitted attributes: for a `monitor`, after every round."""
        shard, params = algorithm.dataset, algorithm.params
        stopping = []
        if len(data.held_out):
            stopping.append(ValidationHistory(shard, self.n_iter_no_change, self.tol))
        earlier = replay(self, algorithm, shard, data, stopping) if is_resumed else []
        scores = TrainingScores(algorithm, self if is_resumed else None)
        by_round = {
            "training_loss": scores.in_bag,
            "out_of_bag_loss": scores.out_of_bag if scores.has_out_of_bag else [],
            "validation_loss": stopping[0].losses if stopping else [],
        }

        def publish(result: BoostingResult) -> None:
            describe()
            result = result._replace(intercept_step=algorithm.intercept_step())
            ensemble = ensemble_of(result, params, data)
            self._set_rounds(ensemble, result, params, by_round)
            self._set_scores(scores)

        callbacks: list[Callback] = [scores, *stopping]
        if self.verbose:
            callbacks.append(VerboseLog(scores, self.verbose, self.subsample < 1))
        if self.callbacks:
            callbacks.append(UserCallbacks(self.callbacks, by_round))
        if monitor is not None:
            callbacks.append(partial(self._call_monitor, monitor, publish, data, [*earlier]))
        result = boost(algorithm, callbacks, earlier)
        self._warn_of_overflow(result, stacklevel=4)
        publish(result)

    def _call_monitor(
        self,
        monitor: Any,
        publish: Callable[[BoostingResult], None],
        data: TrainingSet,
        iterations: list[Iteration],
        algorithm: Algorithm,
        latest: Iteration,
    ) -> str | None:
        iterations.append(latest)
        publish(BoostingResult(iterations, algorithm.baseline, Status.OK.value))
        shard: Any = algorithm.dataset
        rows = np.arange(len(data.y))[shard.training_order]
        weights = np.ones(len(rows)) if data.sample_weight is None else data.sample_weight[rows]
        state = {"y": data.y[rows], "sample_weight": weights, "raw_predictions": shard.raw.T[rows]}
        return "monitor" if monitor(len(iterations) - 1, self, state) else None

    def _set_scores(self, scores: TrainingScores) -> None:
        for name in (*_OUT_OF_BAG, "init_"):
            self.__dict__.pop(name, None)
        self.train_score_ = np.array(scores.in_bag)
        self.n_trees_per_iteration_ = self.ensemble_.n_outputs
        if scores.has_out_of_bag:
            self.oob_scores_ = np.array(scores.out_of_bag)
            self.oob_improvement_ = np.array(scores.improvements)
            self.oob_score_ = scores.out_of_bag[-1]

    def _offsets(self, X: Any) -> NDArray[np.float64]:
        X = encode_for_init(self.init_estimator_, self.schema_, X, type(self).__name__)
        if hasattr(self, "link_"):
            return init_values(self.init_estimator_, X, self.link_)
        return init_logits(self.init_estimator_, X) / self.probability_scale_

    def _raw_predict(self, X: Any) -> NDArray[np.float64]:
        raw = super()._raw_predict(X)
        return raw if self.init_estimator_ is None else raw + self._offsets(X)

    def _staged_raw_predict(self, X: Any) -> Iterator[NDArray[np.float64]]:
        self._require_fit()
        offsets = 0.0 if self.init_estimator_ is None else self._offsets(X)
        yield from (raw + offsets for raw in super()._staged_raw_predict(X))

    def apply(self, X: Any) -> NDArray[np.float64]:
        """Return the node of each tree in `estimators_` that each row ends in.

        Returns
        -------
        leaves : ndarray of shape (n_samples, n_estimators_, n_trees_per_iteration_)
            A regressor with one tree a round leaves the last axis out.
        """
        from adastack.model.sklearn_trees import sklearn_leaves

        self._require_fit()
        leaves = sklearn_leaves(self.ensemble_, self._encode(X), self._schema_of_trees())
        if hasattr(self, "classes_") or self.n_trees_per_iteration_ > 1:
            leaves = leaves.reshape(len(leaves), self.n_estimators_, self.n_trees_per_iteration_)
        return leaves.astype(np.float64)

    @cached_property
    def estimators_(self) -> NDArray[np.object_]:
        """The trees of each round as scikit-learn's, converted on first use."""
        self._require_fit()
        trees = np.empty((self.n_estimators_, self.n_trees_per_iteration_), object)
        for round_, output in np.ndindex(trees.shape):
            if output == 0 and round_ in self._tree_settings:
                template = DecisionTreeRegressor(**self._tree_settings[round_])
            trees[round_, output] = self._sklearn_tree(round_ * trees.shape[1] + output, template)
        return trees

    @cached_property
    def init_(self) -> Any:
        """What gives the first predictions: your estimator, a dummy estimator, or "zero"."""
        self._require_fit()
        if self.init_estimator_ is not None:
            return self.init_estimator_
        return "zero" if isinstance(self.init, str) else self._constant_model()

    def __len__(self) -> int:
        self._require_fit()
        return self.n_estimators_
