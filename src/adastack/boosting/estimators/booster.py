"""What the AdaBoost and GradientBoosting classes share: steps of `fit`, and staged output."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from adastack._utils.parameters import Allowed, ParameterError
from adastack._utils.threads import thread_count
from adastack.boosting.algorithms import Status, algorithm_named
from adastack.boosting.data.sampling import MAX_SEED
from adastack.boosting.data.training_set import TrainingSet
from adastack.boosting.estimators.inputs import encode_for, learner_input, with_frame_type
from adastack.boosting.estimators.parameters import BoosterParameters
from adastack.boosting.estimators.prediction import (
    EnsembleClassifier,
    EnsembleModel,
    EnsembleRegressor,
)
from adastack.boosting.estimators.resolving import is_built_in
from adastack.boosting.foreign_ensemble import ForeignEnsemble, best_classes, staged_raw_predict
from adastack.boosting.history import Scores, history_of
from adastack.boosting.loop import BoostingResult
from adastack.boosting.params import BoostingParams
from adastack.columns import (
    encode_groups,
    encode_known_labels,
    encode_labels,
    encode_values,
    encode_weights,
    learn_schema,
)
from adastack.engine import MAX_CLASSES
from adastack.losses import regression_values
from adastack.validation.data import Data
from adastack.validation.splitters.dependence import with_dependence
from adastack.validation.splitters.holdout import validation_rows

_FEW_CLASSES, _MANY_CLASSES = 100, 1_000
_MAX_CELLS = 50_000_000  # rows times classes: about 2 GB, and seconds for each round


class Booster(BoosterParameters, EnsembleModel):
    """One run of the boosting loop, as an estimator."""

    _allowed: ClassVar[Mapping[str, Allowed]]
    _to_stop_early: ClassVar[str]  # the setting that turns early stopping on, for messages
    _overflow_text: ClassVar[str]
    _split_seed: int
    estimators_: Any

    def _learner(self) -> Any:
        """The user's own learner, if any."""
        return None

    def _stops_early(self) -> bool:
        raise NotImplementedError

    def _encode_target(self, y: Any, n_rows: int, classes: Any) -> tuple[Any, NDArray[Any]]:
        """The classes (None for a regressor) and the encoded y, which keeps to any given."""
        raise NotImplementedError

    def _read(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, is_resumed: bool
    ) -> tuple[Any, TrainingSet]:
        schema: Any = None
        if getattr(X, "ndim", 2) > 2 and not is_built_in(self._learner()):
            matrix = X  # images, say: the learner's own business
        elif is_resumed:
            schema, matrix = self.schema_, self.schema_.encode(X, type(self).__name__, self.n_jobs)
        else:
            has_trees = is_built_in(self._learner())  # other learners get one feature a column
            schema, matrix = learn_schema(
                X,
                self.categorical_features,
                level_blocks=has_trees,
                monotonic_cst=self.monotonic_cst if has_trees else None,
                n_jobs=self.n_jobs,
            )
            schema = with_frame_type(schema, X, self._learner(), getattr(self, "init", None))
        X = learner_input(self._learner(), schema, X, matrix) if schema else X
        n_rows, known = matrix.shape[0], getattr(self, "classes_", None) if is_resumed else None
        classes, y = self._encode_target(y, n_rows, known)
        return schema, TrainingSet(
            X=X,
            y=y,
            sample_weight=encode_weights(sample_weight, n_rows),
            classes=classes,
            n_categories=schema.n_categories if schema else np.zeros(0, np.int64),
            encoded=None if X is matrix else matrix,
            groups=encode_groups(groups, n_rows),
        )

    def _check_validation(self, X_val: Any, y_val: Any, weights: Any) -> None:
        if (X_val is None) != (y_val is None) or (weights is not None and X_val is None):
            raise ValueError("Give X_val and y_val together, and sample_weight_val only with them.")
        if X_val is not None and not self._stops_early() and self.callbacks is None:
            raise ParameterError(
                f"X_val and y_val are for early stopping or callbacks. Set {self._to_stop_early} "
                "or, to record the validation loss without stopping, callbacks=[]."
            )

    def _with_validation(
        self, data: TrainingSet, schema: Any, X_val: Any, y_val: Any, weights_val: Any
    ) -> TrainingSet:
        self._check_validation(X_val, y_val, weights_val)
        if X_val is None and not self._stops_early():
            return data
        n_rows = len(data.y)
        if X_val is None:
            rows = Data(data.X, data.y, data.classes, groups=data.groups)
            if schema:
                rows = with_dependence(rows, schema, schema.column_values(data.as_numbers()))
            return self._hold_out(data, rows)
        X_val = encode_for(self._learner(), schema, X_val, type(self).__name__, self.n_jobs)
        sizes = n_rows, X_val.shape[0]
        y = np.concatenate([data.y, self._encode_target(y_val, sizes[1], data.classes)[1]])
        given = data.sample_weight, encode_weights(weights_val, sizes[1])
        weights = [np.ones(n) if own is None else own for own, n in zip(given, sizes, strict=True)]
        held_out = np.arange(n_rows, len(y))
        return replace(
            data, X_val=X_val, y=y, sample_weight=np.concatenate(weights), held_out=held_out
        )

    def _hold_out(self, data: TrainingSet, rows: Data) -> TrainingSet:
        """Choose the validation rows. `rows` knows the groups, times and copies of `data`."""
        seed = self._lasting_seed()
        return replace(data, held_out=validation_rows(rows, self.validation_fraction, seed))

    def _lasting_seed(self) -> int:
        """A seed for the split that warm starts keep, or they would train on validation rows."""
        if not (self.warm_start and hasattr(self, "_split_seed")):
            self._split_seed = int(check_random_state(self.random_state).randint(MAX_SEED))
        return self._split_seed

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

    def _warn_of_overflow(self, result: BoostingResult, stacklevel: int) -> None:
        if result.stop_reason == Status.OVERFLOW.value:
            warnings.warn(
                f"{self._overflow_text} at round {len(result.iterations)}, so boosting stopped. "
                "Try a lower learning_rate.",
                UserWarning,
                stacklevel=stacklevel,
            )

    def _set_rounds(
        self,
        ensemble: Any,
        result: BoostingResult,
        params: BoostingParams,
        scores: Scores,
    ) -> None:
        iterations = result.iterations
        self.__dict__.pop("threshold_", None)  # it suited the earlier probabilities
        self.__dict__.pop("estimators_", None)
        self.ensemble_, self.algorithm_ = ensemble, params.algorithm_name
        self.__dict__.pop("_baseline_before_step", None)
        if result.intercept_step:
            self._baseline_before_step = result.baseline
        self.n_estimators_, self.stop_reason_ = len(iterations), result.stop_reason
        if not params.n_classes:
            self.link_ = params.link
        self.history_ = history_of(scores)
        self.validation_score_ = np.array(
            scores.get("validation_score") or [-loss for loss in scores.get("validation_loss", ())]
        )
        self.estimator_weights_ = np.zeros(params.n_rounds)
        self.estimator_errors_ = np.ones(params.n_rounds)
        self.estimator_weights_[: len(iterations)] = [each.estimator_weight for each in iterations]
        self.estimator_errors_[: len(iterations)] = [each.error for each in iterations]
        trees = [tree for each in iterations for tree in each.learners] if params.tree else []
        self._tree_seeds = np.array([tree.seed for tree in trees], np.int64)

    def _first_baseline(self) -> NDArray[np.float64]:
        """The constant that the fitted rounds started from."""
        return getattr(self, "_baseline_before_step", self.ensemble_.baseline)

    def _sklearn_tree(self, number: int, template: Any) -> Any:
        from adastack.model.sklearn_trees import to_sklearn_tree

        classes, schema = getattr(self, "classes_", None), self._schema_of_trees()
        tree = to_sklearn_tree(self.ensemble_, number, template, classes=classes, schema=schema)
        tree.random_state = int(self._tree_seeds[number])
        return tree

    def _schema_of_trees(self) -> Any:
        has_levels = any(column.kind == "category" for column in self.schema_.columns)
        return self.schema_ if has_levels else None

    def _staged_raw_predict(self, X: Any) -> Iterator[NDArray[np.float64]]:
        self._require_fit()
        shares = np.ones(self.n_estimators_)
        if algorithm_named(self.algorithm_).combination == "mean":
            shares = self.ensemble_.tree_weight.cumsum()
            shares /= shares[-1]
        stages = staged_raw_predict(self.ensemble_, self._encode(X))
        for raw, share in zip(stages, shares, strict=True):
            yield raw / share

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of a learner's impurity decrease, as a weighted mean of learners.

        Where trees are added up ("gentle", "logit", "gradient"), its share of the whole decrease.
        """
        self._require_fit()
        if isinstance(ensemble := self.ensemble_, ForeignEnsemble):
            return ensemble.importances()
        is_sum = algorithm_named(self.algorithm_).combination == "sum"
        shares = ensemble.impurity_decrease_shares() if is_sum else ensemble.importances()
        return np.asarray(np.bincount(self.schema_.sources, shares), np.float64)

    def __len__(self) -> int:
        self._require_fit()
        return len(self.ensemble_.tree_round)

    def __bool__(self) -> bool:
        return True  # else `len` would make an unfitted model raise in `model or default`

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)


class BoosterClassifier(EnsembleClassifier, Booster):
    def _encode_target(self, y: Any, n_rows: int, classes: Any) -> tuple[Any, NDArray[Any]]:
        if classes is None:
            return encode_labels(y, n_rows)
        return classes, encode_known_labels(y, n_rows, classes)

    def _check_class_count(self, n_classes: int, n_rows: int, is_per_class: bool) -> None:
        """`is_per_class` says whether the algorithm keeps numbers for each row and class."""
        if n_classes > MAX_CLASSES:
            problem = f"y has {n_classes:,} classes, and the limit is {MAX_CLASSES:,}."
        elif is_per_class and n_classes > _MANY_CLASSES and n_classes * n_rows > _MAX_CELLS:
            problem = (
                f"y has {n_classes:,} classes in {n_rows:,} rows, and this algorithm fits each "
                f"class to every row. Above {_MANY_CLASSES:,} classes, the limit of rows times "
                f"classes is {_MAX_CELLS:,}. AdaBoostClassifier's 'SAMME' and 'SAMME.R' have none."
            )
        else:
            return
        regressor = type(self).__name__.replace("Classifier", "Regressor")
        raise ValueError(f"{problem} If y is a quantity, use {regressor}.")

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class, or else that of `threshold_`. A tie goes to the first."""
        has_offsets = getattr(self, "init_estimator_", None) is not None
        has_offsets |= hasattr(self, "threshold_")
        if len(getattr(self, "classes_", ())) <= _FEW_CLASSES or has_offsets:
            return super().predict(X)
        best = best_classes(self.ensemble_, self._encode(X), thread_count(self.n_jobs))
        return self.classes_.take(best)

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `decision_function` after each round."""
        yield from map(self._as_decision, self._staged_raw_predict(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield `predict` after each round."""
        yield from map(self._as_labels, self._staged_raw_predict(X))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `predict_proba` after each round, with the final model's calibration."""
        yield from map(self._as_probabilities, self._staged_raw_predict(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield the accuracy after each round."""
        from sklearn.metrics import accuracy_score

        for predicted in self.staged_predict(X):
            yield accuracy_score(y, predicted, sample_weight=sample_weight)


class BoosterRegressor(EnsembleRegressor, Booster):
    def _encode_target(self, y: Any, n_rows: int, classes: Any) -> tuple[Any, NDArray[Any]]:
        return None, encode_values(y, n_rows)

    def staged_predict(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `predict` after each round."""
        yield from (regression_values(raw, self.link_) for raw in self._staged_raw_predict(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R squared or, for several quantiles, the mean of their `d2_pinball_score`s."""
        return self._score_of(y, self.predict(X), sample_weight)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield `score` after each round."""
        for predicted in self.staged_predict(X):
            yield self._score_of(y, predicted, sample_weight)

    def _quantile(self) -> Any:
        """The quantile that is predicted, or several."""
        raise NotImplementedError

    def _score_of(self, y: Any, predicted: NDArray[np.float64], weights: Any) -> float:
        from sklearn.metrics import d2_pinball_score, r2_score

        if predicted.ndim == 1:
            return r2_score(y, predicted, sample_weight=weights)
        columns = zip(predicted.T, self._quantile(), strict=True)
        scores = [d2_pinball_score(y, own, sample_weight=weights, alpha=at) for own, at in columns]
        return float(np.mean(scores))
