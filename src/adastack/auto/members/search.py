"""Fits a stack's members: on the first folds as a trial, on the others, and then on all rows.

Each step is only for those that the step before found useful.
"""

import math
import time
from collections.abc import Collection, Iterable, Sequence
from itertools import compress, islice

import numpy as np

from adastack.auto.blending.trials import earn_weights, trial_of
from adastack.auto.members.defaults import MemberSpec, default_members
from adastack.auto.members.results import MemberResult, member_result, members_dataset
from adastack.auto.preparation.dataset import CVDataset, RawPredictions
from adastack.auto.runner import AutoRunner
from adastack.validation.data import Data
from adastack.validation.fitting.job import EstimatorSpec, FitJob, FoldFit, run_job
from adastack.validation.running.cross_validation import CVResult, cross_validate
from adastack.validation.splitters.folds import Fold

_LEAST_TRIAL_SHARE = 0.08  # of the blend's weight
_FEWEST_PROBE_ROWS, _MOST_PROBE_ROWS, _PROBE_CELLS = 50, 1_000, 100_000
_REFIT_COST = 4  # in fits on a fold: a forest on all rows has three times the trees, and deeper
_LEEWAY = 10
_LEAST_SECONDS = 0.3  # that are worth starting a member with


def try_default_members(
    dataset: CVDataset, is_sparse: bool, rivals: Sequence[RawPredictions], runner: AutoRunner
) -> list[MemberResult]:
    """Cross-validate the members that suit the table, and that a trial does not show useless.

    `rivals` are the boosters' out-of-fold margins. Under a time limit, the members go in turn, if
    there is time for them.
    """
    own = members_dataset(dataset)
    members = default_members(own, is_sparse)
    if not runner.has_deadline:
        return _try_members(dataset, own, members, rivals, runner)
    return [
        result
        for member in members
        if _would_finish(own, member, runner)
        for result in _try_members(dataset, own, [member], rivals, runner)
    ]


def repeat_members(
    dataset: CVDataset, is_sparse: bool, names: Collection[str], runner: AutoRunner
) -> list[MemberResult]:
    """Cross-validate the default members of these names, unless the table has far outgrown them."""
    own = members_dataset(dataset)
    members = [each for each in default_members(own, is_sparse, _LEEWAY) if each.name in names]
    fitted = _fit_folds(own, [(member, []) for member in members], own.plan.n_folds, runner)
    return [_result(dataset, *each) for each in fitted]


def fit_extra_members(
    dataset: CVDataset, members: Sequence[MemberSpec], runner: AutoRunner, user_data: Data
) -> list[tuple[MemberSpec, CVResult]]:
    """Fit a user's estimators on every fold and on all rows, with X and y as the user gave them."""
    folds = [_rows(dataset, number) for number in range(dataset.plan.n_folds)]
    by_name = {member.name: member for member in members}
    specs = [_estimator_spec(dataset, member) for member in members]
    return [
        (by_name[result.spec.name], result)
        for batch in ([[spec] for spec in specs] if runner.has_deadline else [specs])
        if batch
        for result in cross_validate(
            batch,
            user_data,
            folds,
            runner,
            refit_rows=_rows(dataset, None).train,
            memory=runner.memory,
        )
    ]


def refit_members(
    dataset: CVDataset,
    members: Sequence[MemberResult],
    weights: Iterable[float],
    runner: AutoRunner,
) -> list[MemberResult]:
    """Return the members, with the default ones that have a weight fitted on all rows.

    If the time that is left is too short, they keep their folds' models, unless those have not
    seen the latest rows.
    """
    specs = {
        number: spec
        for number, (member, weight) in enumerate(zip(members, weights, strict=True))
        if weight > 0 and not member.is_extra
        if (spec := _estimator_spec(dataset, member.spec)).refit_estimator is not None
    }
    seconds = _REFIT_COST * sum(members[number].seconds for number in specs) / dataset.plan.n_folds
    if seconds > runner.seconds_left and not dataset.plan.needs_refit:
        return list(members)
    calls = [(FitJob(spec, None), math.inf) for spec in specs.values()]
    fits = dict(zip(specs, runner.run_on(members_dataset(dataset), _fit, calls), strict=True))
    return [each.with_refit(fits[n]) if n in fits else each for n, each in enumerate(members)]


def _try_members(
    dataset: CVDataset,
    own: CVDataset,
    members: Sequence[MemberSpec],
    rivals: Sequence[RawPredictions],
    runner: AutoRunner,
) -> list[MemberResult]:
    """`own` is the `members_dataset`."""
    tried: list[tuple[MemberSpec, list[FoldFit]]] = [(member, []) for member in members]
    if tried and (trial := trial_of(dataset)):
        tried = _fit_folds(own, tried, trial.plan.n_folds, runner)
        margins = [_result(trial, *each).margins for each in tried]
        tried = list(compress(tried, earn_weights(trial, rivals, margins, _LEAST_TRIAL_SHARE)))
    return [_result(dataset, *each) for each in _fit_folds(own, tried, own.plan.n_folds, runner)]


def _fit_folds(
    dataset: CVDataset,
    members: Sequence[tuple[MemberSpec, list[FoldFit]]],
    n_folds: int,
    runner: AutoRunner,
) -> list[tuple[MemberSpec, list[FoldFit]]]:
    """Add fits to each member's until it has `n_folds`. One that misses the deadline is dropped."""
    calls = []
    for member, fits in members:
        spec = _estimator_spec(dataset, member)
        keeps_model = spec.refit_estimator is None or runner.has_deadline
        folds = range(len(fits), n_folds)
        calls += [(FitJob(spec, fold, keeps_model), runner.deadline) for fold in folds]
    new = iter(runner.run_on(dataset, _fit, calls))
    extended = [(each, [*fits, *islice(new, n_folds - len(fits))]) for each, fits in members]
    return [(member, fits) for member, fits in extended if all(fits)]


def _fit(dataset: CVDataset, job: FitJob, deadline: float, n_threads: int | None) -> FoldFit | None:
    if time.time() >= deadline:
        return None
    train, test = _rows(dataset, job.fold)
    held_out = None if job.fold is None else test
    return run_job(job, dataset.fold_data(job.fold), train, held_out, n_threads)


def _result(dataset: CVDataset, member: MemberSpec, fits: list[FoldFit]) -> MemberResult:
    return member_result(dataset, member, CVResult(_estimator_spec(dataset, member), fits, None))


def _estimator_spec(dataset: CVDataset, member: MemberSpec) -> EstimatorSpec:
    refit_estimator = member.refit_estimator
    if refit_estimator is None and (dataset.plan.needs_refit or dataset.plan.n_folds == 1):
        refit_estimator = member.estimator
    method = "predict_proba" if dataset.n_classes else "predict"
    return EstimatorSpec(member.name, member.estimator, method, refit_estimator=refit_estimator)


def _rows(dataset: CVDataset, number: int | None) -> Fold:
    """A fold, or the refit, without the training rows that have no weight."""
    fold = dataset.plan.fold(number)
    return fold._replace(train=fold.train[dataset.weights[fold.train] > 0])


def _would_finish(dataset: CVDataset, member: MemberSpec, runner: AutoRunner) -> bool:
    """A scikit-learn fit cannot be stopped, so its time is estimated from a fit on a few rows."""
    if runner.seconds_left < _LEAST_SECONDS:
        return False
    spec = _estimator_spec(dataset, member)
    train, test = _rows(dataset, 0)
    n_rows = int(np.clip(_PROBE_CELLS // dataset.n_features, _FEWEST_PROBE_ROWS, _MOST_PROBE_ROWS))
    sample = train[:: math.ceil(len(train) / n_rows)]
    seconds = run_job(FitJob(spec, 0), dataset.fold_data(0), sample, test[:n_rows], 1).seconds
    n_fits = dataset.plan.n_folds + (spec.refit_estimator is not None)
    n_batches = math.ceil(n_fits / runner.n_workers) + _REFIT_COST
    return seconds * len(train) / len(sample) * n_batches < runner.seconds_left
