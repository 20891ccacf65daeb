"""Cross-validates a stack's members, and turns their predictions into out-of-fold margins."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adastack.auto.losses import SquaredLogError, quantiles_of
from adastack.auto.members.defaults import MemberSpec, default_members
from adastack.auto.preparation.dataset import CVDataset, RawPredictions, Vector
from adastack.auto.preparation.objective import Objective
from adastack.losses import SquaredError
from adastack.losses.quantiles import weighted_quantiles
from adastack.model.members import FoldModel, margins_of
from adastack.validation.data import Data
from adastack.validation.fitting.job import EstimatorSpec, FitJob, run_job
from adastack.validation.running.cross_validation import CVResult, cross_validate
from adastack.validation.running.runner import FoldRunner
from adastack.validation.splitters.folds import Fold

_FEWEST_PROBE_ROWS, _MOST_PROBE_ROWS, _PROBE_CELLS = 50, 1_000, 100_000
_REFIT_COST = 4  # in fits on a fold: a forest on all rows has three times the trees, and deeper
_LEAST_SECONDS = 0.3  # that are worth starting a member with


class MemberResult(NamedTuple):
    """A cross-validated member. `margins` are out of fold; new rows get the mean of `models`.

    `scale` turns the margins of `models` into the unit of the user's target. For the other
    attributes, see `Member`.
    """

    name: str
    margins: RawPredictions
    seconds: float
    models: list[FoldModel]
    scale: float
    smoothing: float
    link: str
    is_extra: bool


def try_default_members(
    dataset: CVDataset, is_sparse: bool, runner: FoldRunner
) -> list[MemberResult]:
    """Cross-validate the members that suit the table and its loss."""
    own = dataset
    if isinstance(dataset.loss, SquaredLogError):  # log(1 + y) is close to the raw prediction
        own = dataset.with_target(np.log1p(dataset.y), Objective("squared_error", SquaredError()))
    results = []
    for member, fits in fit_members(own, default_members(own, is_sparse), runner):
        result = _member_result(own, member, fits, is_extra=False)
        results.append(
            result._replace(
                margins=result.margins * (own.raw_scale / dataset.raw_scale),
                scale=own.raw_scale,
                link="identity" if member.applies_link else result.link,
            )
        )
    return results


def extra_result(dataset: CVDataset, member: MemberSpec, fits: CVResult) -> MemberResult:
    """Return the result of a user's estimator, which learned the target in the user's unit."""
    result = _member_result(dataset, member, fits, is_extra=True)
    return result._replace(margins=result.margins / dataset.raw_scale)


def fit_members(
    dataset: CVDataset,
    members: Sequence[MemberSpec],
    runner: FoldRunner,
    user_data: Data | None = None,
) -> list[tuple[MemberSpec, CVResult]]:
    """Fit all members at once or, under a time limit, in turn those that there is time for.

    They get the dataset's features. A user's extra estimators get `user_data` instead: X and y as
    the user gave them.
    """
    if not runner.has_deadline:
        return _cross_validate(dataset, members, runner, user_data)
    return [
        result
        for member in members
        if user_data or _would_finish(dataset, member, runner)
        for result in _cross_validate(dataset, [member], runner, user_data)
    ]


def _cross_validate(
    dataset: CVDataset, members: Sequence[MemberSpec], runner: FoldRunner, user_data: Data | None
) -> list[tuple[MemberSpec, CVResult]]:
    results = cross_validate(
        [_estimator_spec(dataset, member) for member in members],
        user_data or dataset,
        [_without_weightless(dataset, fold) for fold in dataset.plan.folds],
        runner,
        refit_rows=np.flatnonzero(dataset.weights > 0),
    )
    by_name = {member.name: member for member in members}
    return [(by_name[result.spec.name], result) for result in results]


def _estimator_spec(dataset: CVDataset, member: MemberSpec) -> EstimatorSpec:
    refit_estimator = member.refit_estimator
    if refit_estimator is None and dataset.plan.needs_refit:
        refit_estimator = member.estimator
    method = "predict_proba" if dataset.n_classes else "predict"
    return EstimatorSpec(member.name, member.estimator, method, refit_estimator=refit_estimator)


def _without_weightless(dataset: CVDataset, fold: Fold) -> Fold:
    return fold._replace(train=fold.train[dataset.weights[fold.train] > 0])


def _member_result(
    dataset: CVDataset, member: MemberSpec, result: CVResult, is_extra: bool
) -> MemberResult:
    folds = range(dataset.plan.n_folds)
    baselines = {fold: dataset.baseline(fold) for fold in [*folds, None]}
    smoothing, link = member.smoothing, "identity" if dataset.n_classes else dataset.loss.link
    if is_extra:
        baselines = {fold: dataset.unstandardise(each) for fold, each in baselines.items()}
    if quantiles := quantiles_of(dataset.objective.loss):
        y = dataset.unstandardise(dataset.y) if is_extra else dataset.y
        residuals = y - dataset.out_of_fold(result.held_out)[:, 0]
        for fold, baseline in baselines.items():
            baselines[fold] = baseline - _residual_quantiles(dataset, residuals, quantiles, fold)
    blocks = [
        margins_of(held_out, baselines[fold], dataset.n_classes, smoothing, link)
        for fold, held_out in enumerate(result.held_out)
    ]
    final_folds: Sequence[int | None] = folds if result.refit is None else [None]
    models = [
        FoldModel(fit.model, None, fit.seen_classes, baselines[fold])
        for fold, fit in zip(final_folds, result.final_fits, strict=True)
    ]
    margins = dataset.out_of_fold(blocks)
    return MemberResult(
        member.name, margins, result.seconds, models, 1.0, smoothing, link, is_extra
    )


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


def _would_finish(dataset: CVDataset, member: MemberSpec, runner: FoldRunner) -> bool:
    """A scikit-learn fit cannot be stopped, so its time is estimated from a fit on a few rows."""
    if runner.seconds_left < _LEAST_SECONDS:
        return False
    spec = _estimator_spec(dataset, member)
    train, test = _without_weightless(dataset, dataset.plan.folds[0])
    n_rows = int(np.clip(_PROBE_CELLS // dataset.n_features, _FEWEST_PROBE_ROWS, _MOST_PROBE_ROWS))
    sample = train[:: math.ceil(len(train) / n_rows)]
    seconds = run_job(FitJob(spec, 0), dataset.fold_data(0), sample, test[:n_rows], 1).seconds
    n_fits = dataset.plan.n_folds + (spec.refit_estimator is not None)
    n_batches = math.ceil(n_fits / runner.n_workers) + _REFIT_COST
    return seconds * len(train) / len(sample) * n_batches < runner.seconds_left
