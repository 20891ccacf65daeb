"""Turns the predictions of a stack's members into out-of-fold margins."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from adastack._utils.sample_weight import last_step
from adastack.auto.members.defaults import MemberSpec
from adastack.auto.members.estimators import ArrayClassifier, ArrayRegressor
from adastack.auto.preparation.dataset import CVDataset, RawPredictions, Vector
from adastack.auto.preparation.objective import Objective
from adastack.losses import SquaredError, SquaredLogError, quantiles_of
from adastack.losses.quantiles import weighted_quantiles
from adastack.model.members import FoldModel, margins_of
from adastack.validation.fitting.job import FoldFit
from adastack.validation.running.cross_validation import CVResult


class MemberResult(NamedTuple):
    """A cross-validated member. For `link` and `is_extra`, see `Member`.

    Attributes
    ----------
    margins : out of fold.
    models : new rows get their mean. They are those of the folds, or one fitted on all rows.
    scale : turns the margins of `models` into the unit of the user's target.
    refit_baseline : the baseline of a model that is fitted on all rows.
    """

    spec: MemberSpec
    margins: RawPredictions
    seconds: float
    models: list[FoldModel]
    scale: float
    link: str
    is_extra: bool
    refit_baseline: Vector

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def settings(self) -> tuple[str | None, dict[str, Any]]:
        """The name of its class, unless that is private, and its parameters that are plain."""
        step = last_step(
            self.spec.estimator if self.spec.refit_estimator is None else self.spec.refit_estimator
        )[1]
        if isinstance(step, ArrayClassifier | ArrayRegressor):
            name, parameters = None, vars(step.learner)
        else:
            name, parameters = type(step).__name__, getattr(step, "get_params", dict)()
        plain = bool, int, float, str
        return name, {key: value for key, value in parameters.items() if type(value) in plain}

    def with_refit(self, fit: FoldFit) -> "MemberResult":
        model = FoldModel(fit.model, None, fit.seen_classes, self.refit_baseline)
        return self._replace(models=[model], seconds=self.seconds + fit.seconds)


def members_dataset(dataset: CVDataset) -> CVDataset:
    """Return the rows with the target that default members learn."""
    if not isinstance(dataset.loss, SquaredLogError):
        return dataset
    # log(1 + y) is close to the raw prediction.
    return dataset.with_target(np.log1p(dataset.y), Objective("squared_error", SquaredError()))


def member_result(
    dataset: CVDataset, member: MemberSpec, fits: CVResult, is_extra: bool = False
) -> MemberResult:
    """An extra estimator learned the target in the user's unit; another, `members_dataset`'s."""
    own = dataset if is_extra else members_dataset(dataset)
    baselines = {fold: own.baseline(fold) for fold in [*range(own.plan.n_folds), None]}
    link, scale = "identity" if own.n_classes else own.loss.link, own.raw_scale
    if is_extra:
        baselines, scale = {fold: own.unstandardise(each) for fold, each in baselines.items()}, 1.0
    if quantiles := quantiles_of(own.objective.loss):
        y = own.unstandardise(own.y) if is_extra else own.y
        residuals = y - own.out_of_fold(fits.held_out)[:, 0]
        for fold, baseline in baselines.items():
            baselines[fold] = baseline - _residual_quantiles(own, residuals, quantiles, fold)
    blocks = [
        margins_of(held_out, baselines[fold], own.n_classes, member.smoothing, link)
        for fold, held_out in enumerate(fits.held_out)
    ]
    result = MemberResult(
        spec=member,
        margins=own.out_of_fold(blocks) * (scale / dataset.raw_scale),
        seconds=sum(fit.seconds for fit in fits.fold_fits),
        models=[
            FoldModel(fit.model, None, fit.seen_classes, baselines[fold])
            for fold, fit in enumerate(fits.fold_fits)
        ],
        scale=scale,
        link="identity" if member.applies_link else link,
        is_extra=is_extra,
        refit_baseline=baselines[None],
    )
    return result if fits.refit is None else result.with_refit(fits.refit)


def _residual_quantiles(
    dataset: CVDataset, residuals: Vector, quantiles: Sequence[float], fold: int | None
) -> Vector:
    """What turns a member's means into quantiles, from the rows that `fold` does not test."""
    rows = np.setdiff1d(dataset.counted, dataset.plan.fold(fold).test)
    rows = rows if len(rows) else dataset.counted
    weights = dataset.weights[rows]
    return np.concatenate(
        [weighted_quantiles(residuals[rows], weights, each) for each in quantiles]
    )
