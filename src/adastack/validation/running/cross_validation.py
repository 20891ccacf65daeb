"""Cross-validates estimators: every (estimator, fold) fit is one task of the fold runner."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from adastack._utils.progress import progress
from adastack.validation.data import Data
from adastack.validation.fitting.job import EstimatorSpec, FitJob, FoldFit, run_job
from adastack.validation.running.cache import FitCache
from adastack.validation.running.runner import FoldRunner
from adastack.validation.splitters.folds import Fold, mean_over_folds


class DataByFold(Protocol):
    """Rows whose features differ by fold, as target encodings do."""

    def fold_data(self, number: int | None) -> Data:
        """Return all the rows, with the features of a fold or, for None, of the refit."""


class CVResult(NamedTuple):
    """An estimator's fit on each fold, and its refit on all rows if it had one."""

    spec: EstimatorSpec
    fold_fits: list[FoldFit]
    refit: FoldFit | None

    @property
    def final_fits(self) -> list[FoldFit]:
        """The fits whose mean predicts new rows."""
        return self.fold_fits if self.refit is None else [self.refit]

    @property
    def held_out(self) -> list[NDArray[Any]]:
        """The predictions for each fold's test rows."""
        return [np.asarray(fit.held_out) for fit in self.fold_fits]

    @property
    def seconds(self) -> float:
        return sum(fit.seconds for fit in [*self.fold_fits, self.refit] if fit is not None)

    def out_of_fold(self, folds: Sequence[Fold], n_rows: int) -> NDArray[Any]:
        """Each row's prediction: the mean where several folds test it, and NaN where none does."""
        return mean_over_folds(folds, self.held_out, n_rows, np.result_type(*self.held_out))


def cross_validate(
    specs: Sequence[EstimatorSpec],
    data: Data | DataByFold,
    folds: Sequence[Fold],
    runner: FoldRunner,
    *,
    keep_models: bool = True,
    refit_rows: NDArray[np.intp] | None = None,
    memory: Any = None,
    verbose: bool = False,
) -> list[CVResult]:
    """Fit each estimator on each fold, and then on all rows if it has a `refit_estimator`.

    No fit starts after the runner's deadline. An estimator that misses one has no result.

    Parameters
    ----------
    keep_models : whether an estimator with no refit keeps the models of its folds.
    refit_rows : the rows of a refit, if not all.
    memory : a folder or `joblib.Memory`, in which each fit is kept so that it is never made twice.
    verbose : whether to show a progress bar over the fits.
    """
    jobs_by_spec = [_jobs(spec, len(folds), keep_models) for spec in specs]
    jobs = [job for each in jobs_by_spec for job in each]
    rows = [(refit_rows, None) if job.fold is None else folds[job.fold] for job in jobs]
    cache = None if memory is None else FitCache(memory, data, jobs, rows)
    fits = [cache.get(number) if cache else None for number in range(len(jobs))]
    waiting = [number for number, fit in enumerate(fits) if fit is None]
    calls = [(jobs[n], runner.share(data), *rows[n], runner.deadline) for n in waiting]
    with progress("Fitting folds", len(calls), show=verbose and bool(calls)) as advance:
        for position, fit in runner.as_completed(_run_in_time, calls):
            fits[waiting[position]] = fit
            if cache and fit:
                cache.put(waiting[position], fit)
            advance()
    remaining, results = iter(fits), []
    for spec, own_jobs in zip(specs, jobs_by_spec, strict=True):
        done = {job.fold: fit for job in own_jobs if (fit := next(remaining))}
        if len(done) == len(own_jobs):
            refit = done.pop(None, None)
            results.append(CVResult(spec, list(done.values()), refit))
    return results


def _jobs(spec: EstimatorSpec, n_folds: int, keep_models: bool) -> list[FitJob]:
    """The refit goes first, since it takes longest."""
    has_refit = spec.refit_estimator is not None
    on_folds = [FitJob(spec, fold, keep_models and not has_refit) for fold in range(n_folds)]
    return [FitJob(spec, None), *on_folds] if has_refit else on_folds


def _run_in_time(
    job: FitJob,
    source: Data | DataByFold,
    train: NDArray[np.intp] | None,
    test: NDArray[np.intp] | None,
    deadline: float,
    n_threads: int | None,
) -> FoldFit | None:
    if time.time() >= deadline:
        return None
    data = source if isinstance(source, Data) else source.fold_data(job.fold)
    return run_job(job, data, train, test, n_threads)
