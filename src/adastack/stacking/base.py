"""What the two stacks share: cross-validated members, and a final model on their predictions."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin, is_classifier
from sklearn.utils import Bunch, get_tags
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter
from sklearn.utils.validation import check_is_fitted

from adastack._utils.parameters import BOOLEAN, N_JOBS, VERBOSE, check_parameters
from adastack.stacking.arguments import routing
from adastack.stacking.arguments.composition import NamedEstimators
from adastack.stacking.arguments.inputs import as_fitted_input, input_schema
from adastack.stacking.members.fitted import FittedMember
from adastack.stacking.members.ranking import rank_members
from adastack.stacking.members.scorers import checked_scorers
from adastack.stacking.passthrough import column_names, join, passed_positions, text_columns
from adastack.validation.data import Data, count_columns
from adastack.validation.fitting.fit import fit_model, require_weight_support
from adastack.validation.fitting.introspection import unfitted_copy
from adastack.validation.fitting.job import EstimatorSpec, blame
from adastack.validation.fitting.outputs import average, choose_method, is_vote, predict_columns
from adastack.validation.leaderboard import Leaderboard
from adastack.validation.metrics import covered
from adastack.validation.running.cross_validation import cross_validate
from adastack.validation.running.runner import FoldRunner
from adastack.validation.splitters.folds import count_tests
from adastack.validation.splitters.from_cv import folds_from_cv


def final_has(method: str) -> Callable[["BaseStacking"], bool]:
    """For `available_if`: a stack has the prediction methods of its final model."""
    return lambda stack: bool(getattr(stack._current_final(), method))


class BaseStacking(TransformerMixin, NamedEstimators, metaclass=ABCMeta):
    """See `StackingClassifier` for the parameters and attributes."""

    # These two go to whichever members ask for them; the stack makes no request of its own.
    __metadata_request__fit: ClassVar = {"sample_weight": UNUSED, "groups": UNUSED}

    final_estimator: Any
    cv: Any
    stack_method: str
    n_jobs: int | None
    passthrough: Any
    verbose: int
    refit: bool
    memory: Any
    scoring: Any

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the members fold by fold, then the final model on their out-of-fold predictions.

        Parameters
        ----------
        X : array-like, frame or sparse matrix
            Anything that the members take. They get its rows in the same kind of container.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Weights for the members (a pipeline's last step), the final model and the leaderboard.
        groups : array-like of shape (n_rows,), optional
            No group is ever on both sides of a fold. Estimators that take `groups` get them.
        **fit_params
            For the members that request them, when metadata routing is on.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups, fit_params, cover_all=False)

    def fit_transform(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Any:
        """Fit, and return the out-of-fold columns, so that the next step learns from no leak.

        This is not `fit(X, y).transform(X)`, whose members have seen the rows. The folds must
        cover every row. The parameters are those of `fit`.
        """
        self._fit(X, y, sample_weight, groups, fit_params, cover_all=True)
        return self._with_passthrough(self.oof_predictions_.copy(), X)

    def transform(self, X: Any) -> Any:
        """Return what the final model sees: the members' columns, then any passed through."""
        return self._features(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the columns of `transform`."""
        check_is_fitted(self)
        return np.array(self._output_names(input_features), dtype=object)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routes that metadata takes to the members, splitter and final model."""
        return routing.make_router(self, self._current_final())

    @property
    def leaderboard_(self) -> Leaderboard:
        """Each member's out-of-fold scores and time, best first."""
        check_is_fitted(self)
        return Leaderboard(self._ranking)

    @property
    def named_estimators_(self) -> Bunch:
        """The entries of `estimators_` by name, and "drop" for each dropped member."""
        check_is_fitted(self)
        fitted = dict(zip(self.member_names_, self.estimators_, strict=True))
        return Bunch(**{name: "drop" for name, _ in self._entries()} | fitted)

    @property
    def n_features_in_(self) -> int:
        """The number of input columns, according to the first member."""
        if not hasattr(self, "estimators_"):
            raise AttributeError(f"{type(self).__name__} object has no attribute n_features_in_")
        return self._models()[0][0].n_features_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "final_estimator_")

    def _sk_visual_block_(self) -> Any:
        """The diagram in a notebook, which scikit-learn's own stack lays out."""
        from sklearn.ensemble import StackingClassifier

        members = self._entries() or [("estimators", repr(self.estimators))]  # if malformed
        return StackingClassifier(members, self._unfitted_final())._sk_visual_block_()

    @abstractmethod
    def _unfitted_final(self) -> Any:
        """`final_estimator`, or its default."""

    @abstractmethod
    def _check_kinds(self, estimators: dict[str, Any]) -> None:
        """Refuse a classifier where a regressor is needed, or the reverse."""

    def _current_final(self) -> Any:
        return self.final_estimator_ if self.__sklearn_is_fitted__() else self._unfitted_final()

    def _fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        fit_params: dict[str, Any],
        cover_all: bool,
    ) -> Self:
        routing.refuse_unrouted(self, fit_params)
        estimators = self._checked_estimators()
        self._check_kinds(estimators)
        self._check_settings(estimators)
        per_row = {"sample_weight": sample_weight, "groups": groups}
        routed = routing.route_fit(self, self._unfitted_final(), per_row | fit_params)
        if sample_weight is not None and not routed:
            to_fit = {} if self._is_prefit() else estimators
            for name, estimator in (to_fit | {"final_estimator": self._unfitted_final()}).items():
                require_weight_support(name, estimator)
        specs = [
            EstimatorSpec(
                name, each, choose_method(name, each, self.stack_method), routed.get(name)
            )
            for name, each in estimators.items()
        ]
        data = Data.checked(X, y, classify=is_classifier(self), **per_row)
        passed_positions(self.passthrough, data.X)  # a wrong column should not cost the fits
        fitted = self._fit_members(specs, data, cover_all)
        return self._fit_final(data, fitted, routed.get(routing.FINAL))

    def _fit_final(
        self, data: Data, members: list[FittedMember], routed: dict[str, Any] | None
    ) -> Self:
        """All fitted state is set here."""
        self.__dict__.pop("final_estimator_", None)  # a failure must not leave a mix of two fits
        self._remember_input(data)
        self._remember_members(members)
        tested = covered(self.oof_predictions_)
        self._ranking = rank_members(members, data, tested, checked_scorers(self.scoring))
        rows = replace(data, X=self._with_passthrough(self.oof_predictions_.copy(), data.X))
        if len(tested) < data.n_rows:
            rows, routed = rows.take(tested), data.take_params(routed, tested)
        with blame("The final estimator failed"):
            final, self._final_seen = fit_model(unfitted_copy(self._unfitted_final()), rows, routed)
        self.final_estimator_ = final
        return self

    def _is_prefit(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "prefit"

    def _check_settings(self, estimators: dict[str, Any]) -> None:
        check_parameters(self, {"refit": BOOLEAN, "verbose": VERBOSE, "n_jobs": N_JOBS})
        checked_scorers(self.scoring)
        for name, estimator in estimators.items():
            if not self.refit and get_tags(estimator).input_tags.pairwise:
                raise ValueError(f"{name!r} takes a precomputed kernel, which needs refit=True.")

    def _fit_members(
        self, specs: list[EstimatorSpec], data: Data, cover_all: bool
    ) -> list[FittedMember]:
        if self._is_prefit():
            return [FittedMember.from_prefit(spec, data) for spec in specs]
        folds = folds_from_cv(self.cv, data)
        if cover_all and (n_untested := np.sum(count_tests(folds, data.n_rows) == 0)):
            raise ValueError(
                f"fit_transform needs an out-of-fold prediction for every row, but cv leaves "
                f"{n_untested} of {data.n_rows} rows uncovered. Use folds that "
                "cover all rows, or call fit and read oof_predictions_, which is NaN there."
            )
        if self.refit:
            specs = [spec._replace(refit_estimator=spec.estimator) for spec in specs]
        runner, verbose = FoldRunner(self.n_jobs), bool(self.verbose)
        results = cross_validate(specs, data, folds, runner, memory=self.memory, verbose=verbose)
        return [FittedMember.from_cv(result, folds, data.n_rows) for result in results]

    def _remember_input(self, data: Data) -> None:
        self._n_classes = data.n_classes
        self._n_columns = count_columns(data.X)
        self._passed = passed_positions(self.passthrough, data.X)
        self.text_features_ = text_columns(data.X)
        self.input_schema_ = input_schema(data.X)
        self.__dict__.pop("feature_names_in_", None)
        if names := column_names(data.X):
            self.feature_names_in_ = np.array(names, dtype=object)

    def _remember_members(self, members: list[FittedMember]) -> None:
        self.member_names_ = [member.name for member in members]
        self.stack_method_ = [member.method for member in members]
        self._by_fold = not (self.refit or self._is_prefit())
        self.estimators_ = [each.models if self._by_fold else each.models[0] for each in members]
        self._seen = [member.seen_classes for member in members]
        blocks = [self._majority_vote(number, each.oof) for number, each in enumerate(members)]
        self.oof_predictions_ = np.hstack(blocks)
        self.oof_names_ = [
            f"{type(self).__name__.lower()}_{name}{column if block.shape[1] > 1 else ''}"
            for name, block in zip(self.member_names_, blocks, strict=True)
            for column in range(block.shape[1])
        ]

    def _models(self) -> list[list[Any]]:
        return self.estimators_ if self._by_fold else [[model] for model in self.estimators_]

    def _features(self, X: Any) -> Any:
        check_is_fitted(self)
        X, blocks = as_fitted_input(self, X), []
        for number, models in enumerate(self._models()):
            mean = average(
                predict_columns(model, seen, self.stack_method_[number], X, self._n_classes)
                for model, seen in zip(models, self._seen[number], strict=True)
            )
            blocks.append(self._majority_vote(number, mean))
        return self._with_passthrough(np.hstack(blocks), X)

    def _majority_vote(self, number: int, columns: np.ndarray) -> np.ndarray:
        """A member's label is one column, as in scikit-learn. Codes have no mean, so they vote."""
        if not is_vote(self._seen[number][0], self.stack_method_[number], self._n_classes):
            return columns
        return np.where(np.isnan(columns[:, :1]), np.nan, columns.argmax(axis=1, keepdims=True))

    def _with_passthrough(self, columns: np.ndarray, X: Any) -> Any:
        if not self._passed:
            return columns
        names = self._output_names()
        return join(columns, X, self._passed, names, by_name=hasattr(self, "feature_names_in_"))

    def _output_names(self, input_features: ArrayLike | None = None) -> list[str]:
        inputs = self._input_names(input_features)
        passed = [inputs[position] for position in self._passed]
        own = []
        for name in self.oof_names_:
            while name in passed:  # the output of an earlier stack with the same members
                name += "_"
            own.append(name)
        return [*own, *passed]

    def _input_names(self, given: ArrayLike | None) -> list[str]:
        known = getattr(self, "feature_names_in_", None)
        if given is None:
            return [f"x{i}" for i in range(self._n_columns or 0)] if known is None else list(known)
        names = np.asarray(given, dtype=object).tolist()
        if known is not None and names != list(known):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if self._n_columns not in (None, len(names)):
            raise ValueError(
                f"input_features should have length equal to the {self._n_columns} columns of X; "
                f"got {len(names)}."
            )
        return names
