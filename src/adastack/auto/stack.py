"""`AutoStackClassifier` and `AutoStackRegressor`."""

import os
import warnings
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._utils.declaration import declares_parameters, parameter
from adastack._utils.parameters import NONE, Allowed, ParameterError
from adastack._utils.threads import thread_count
from adastack.auto.base import Auto
from adastack.auto.boosters.merging import merge_boosters
from adastack.auto.boosters.refit import refit_boosters
from adastack.auto.boosters.search import BoosterResult, try_later_boosters
from adastack.auto.classifier import CLASS_WEIGHT, THRESHOLD, AutoClassifier
from adastack.auto.members.conversion import compressed, to_arrays
from adastack.auto.members.defaults import LOG_SMOOTHING, MemberSpec, default_members
from adastack.auto.members.results import MemberResult, member_result
from adastack.auto.members.search import (
    fit_extra_members,
    refit_members,
    repeat_members,
    try_default_members,
)
from adastack.auto.preparation.dataset import CVDataset, Vector
from adastack.auto.preparation.objective import Objective
from adastack.auto.regressor import LOSS, QUANTILE, TWEEDIE_POWER, AutoRegressor
from adastack.auto.runner import AutoRunner
from adastack.auto.setup import Setup
from adastack.columns.frames import FrameType
from adastack.model.ensemble import Ensemble
from adastack.model.members import Member
from adastack.model.predict import predict
from adastack.validation.correlation import correlate
from adastack.validation.data import Data
from adastack.validation.fitting.fit import require_weight_support
from adastack.validation.fitting.outputs import choose_method

_BOOSTERS_SHARE = 0.5  # of the time that the first booster leaves; the members get the rest
_MEMORY = Allowed(
    "a path or a joblib.Memory",
    lambda memory: isinstance(memory, str | os.PathLike) or hasattr(memory, "cache"),
)
_NAMED_ESTIMATORS = Allowed(
    "a list of (name, estimator)",
    lambda entries: isinstance(entries, list | tuple) and all(map(_is_named_estimator, entries)),
)


@declares_parameters
class _AutoStack(Auto):
    extra_estimators: Any = parameter(
        NONE | _NAMED_ESTIMATORS,
        """More members, which in a classifier need `predict_proba`. They get X as it is given, so
        one that needs preprocessing should be a `Pipeline`.""",
        default=None,
    )
    memory: Any = parameter(
        NONE | _MEMORY,
        """A folder in which each finished fit is kept. A later `fit` with the same rows and
        `random_state`, and another of `extra_estimators`, then fits little but that one.""",
        default=None,
    )

    @property
    def _trees(self) -> Ensemble:
        return self.boosters_

    @_trees.setter
    def _trees(self, trees: Ensemble) -> None:
        self.boosters_ = trees

    def _check_settings(self, data: Data, objective: Objective) -> None:
        super()._check_settings(data, objective)
        _refuse_repeated_names([name for name, _ in self.extra_estimators or ()])
        is_weighted = self._weighted(data).sample_weight is not None
        for name, estimator in self.extra_estimators or ():
            choose_method(name, estimator, "predict_proba" if data.n_classes else "predict")
            if is_weighted:
                require_weight_support(name, estimator)

    def _try_models(
        self, setup: Setup, runner: AutoRunner
    ) -> tuple[Setup, list[BoosterResult | MemberResult]]:
        is_sparse, names = setup.features.is_sparse, list(dict(self.extra_estimators or ()))
        if names:  # which default members there are depends on the features
            defaults = default_members(setup.dataset, is_sparse)
            _refuse_repeated_names([*(member.name for member in defaults), *names])
        extras_on = self._fit_extras(setup, names, runner)
        setup, first = self._try_first_booster(setup, runner)
        dataset, space = setup.dataset, setup.search_space
        boosters = [
            first,
            *try_later_boosters(space, first, runner.with_time_share(_BOOSTERS_SHARE)),
        ]
        with _quiet():
            members = try_default_members(
                dataset, is_sparse, [each.margins for each in boosters], runner
            )
        return setup, [*boosters, *members, *extras_on(dataset)]

    def _repeat_models(
        self, setup: Setup, rows: Sequence[dict[str, Any]], runner: AutoRunner
    ) -> list[BoosterResult | MemberResult]:
        dataset, names = setup.dataset, {row["model"] for row in rows}
        extras = self._fit_extras(setup, names, runner)(dataset)
        names -= {each.name for each in extras}
        with _quiet():
            members = repeat_members(dataset, setup.features.is_sparse, names, runner)
        return [*super()._repeat_models(setup, rows, runner), *members, *extras]

    def _fit_on_all_rows(
        self,
        dataset: CVDataset,
        models: Sequence[Any],
        weights: Vector,
        runner: AutoRunner,
        is_settled: bool,
    ) -> list[BoosterResult | MemberResult]:
        n_boosters = sum(isinstance(model, BoosterResult) for model in models)
        with _quiet():
            members = refit_members(dataset, models[n_boosters:], weights[n_boosters:], runner)
        return [
            *refit_boosters(dataset, models[:n_boosters], weights[:n_boosters], runner, is_settled),
            *members,
        ]

    def _fit_extras(
        self, setup: Setup, names: Collection[str], runner: AutoRunner
    ) -> Callable[[CVDataset], list[MemberResult]]:
        """Fit the user's estimators of these names.

        Their margins depend on the link, which may be chosen later. So they are returned as a
        function of the final dataset.
        """
        smoothing = 1e-3 if setup.dataset.n_classes else LOG_SMOOTHING
        specs = [
            MemberSpec(name, estimator, estimator, smoothing)
            for name, estimator in self.extra_estimators or ()
            if name in names
        ]
        fits = fit_extra_members(setup.dataset, specs, runner, setup.data)
        return lambda dataset: [member_result(dataset, *each, is_extra=True) for each in fits]

    def _keep(
        self, setup: Setup, models: Sequence[BoosterResult | MemberResult], weights: Vector
    ) -> None:
        boosters = [model for model in models if isinstance(model, BoosterResult)]
        used, n_features = setup.features.used, len(setup.features.schema.features)
        self.boosters_ = merge_boosters(
            setup.dataset, boosters, weights[: len(boosters)], used, n_features
        )
        margins = {model.name: model.margins[setup.dataset.plan.is_tested] for model in models}
        self.member_correlation_ = correlate([margins[name] for name in self.leaderboard_["model"]])
        self.used_features_ = setup.features.used
        self.members_ = [
            _kept_member(setup.dataset, m, weight)
            for m, weight in zip(models, weights.tolist(), strict=True)
            if weight and isinstance(m, MemberResult)
        ]
        if any(member.is_extra for member in self.members_):
            self.schema_ = replace(self.schema_, frame_type=FrameType.of(setup.data.X))

    def _raw_predict_encoded(self, X: Any, matrix: Any) -> NDArray[np.float64]:
        n_threads = thread_count(self.n_jobs)
        raw = predict(self.boosters_, matrix, n_threads)
        features = matrix[:, self.used_features_]
        for member in self.members_:
            raw += member.predict(
                self.schema_.select(X) if member.is_extra else features, n_threads
            )
        return raw

    def __sklearn_is_fitted__(self) -> bool:
        return "members_" in vars(self)


def _refuse_repeated_names(names: list[str]) -> None:
    for position, name in enumerate(names):
        if name in names[:position]:
            raise ParameterError(f"extra_estimators: another member is named {name!r}.")


def _kept_member(dataset: CVDataset, result: MemberResult, weight: float) -> Member:
    models = result.models
    if not result.is_extra:
        models = [compressed(to_arrays(model), dataset.seed) for model in models]
    weight *= result.scale / len(models)
    return Member(
        result.name,
        weight,
        tuple(models),
        dataset.n_classes,
        result.spec.smoothing,
        result.is_extra,
        result.link,
    )


def _quiet() -> AbstractContextManager[Any]:
    """A member that has not converged is no concern of the user's: the blend allows for it."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)


def _is_named_estimator(entry: Any) -> bool:
    is_pair = isinstance(entry, list | tuple) and len(entry) == 2
    return is_pair and isinstance(entry[0], str) and hasattr(entry[1], "fit")


@declares_parameters
class AutoStackClassifier(_AutoStack, AutoClassifier):
    """A blend of diverse classifiers that needs no tuning and no preprocessing.

    The members are AutoBoost's boosters and, where they suit the table's size, a linear model,
    extra trees, a random forest, kernel ridge, small neural networks and nearest neighbours. The
    stack's logits are a weighted sum of theirs, with weights chosen out of fold.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    cv_score_, oof_predictions_, oof_labels_, leaderboard_, history_, n_folds_, cv_method_
        As for `AutoBoostClassifier`. They are of the whole stack, with a row of the leaderboard
        for each member.
    member_correlation_ : ndarray of shape (n_members, n_members)
        The correlation of the members' out-of-fold margins, in the leaderboard's order.
    boosters_ : Ensemble
        The baseline and all the boosters' trees.
    members_ : list
        The other members that have a weight above zero. The default ones are plain arrays.
    left_out_, derived_features_, threshold_, classes_, feature_names_in_, n_features_in_, schema_

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = AutoStackClassifier(cv=3, random_state=0).fit(X, y)
    >>> "kernel ridge" in model.leaderboard_["model"]
    True
    """

    threshold: Any = THRESHOLD
    class_weight: Any = CLASS_WEIGHT


@declares_parameters
class AutoStackRegressor(_AutoStack, AutoRegressor):
    """A blend of diverse regressors that needs no tuning and no preprocessing.

    It works as `AutoStackClassifier` does, and has its attributes. `oof_predictions_`, `loss_`,
    `link_`, `prediction_bounds_` and `intervals_` are as for `AutoBoostRegressor`.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = AutoStackRegressor(scoring="r2", cv=3, random_state=0).fit(X, y)
    >>> model.cv_score_ > 0.45
    True
    """

    loss: str = LOSS
    power: float = TWEEDIE_POWER
    quantile: Any = QUANTILE
