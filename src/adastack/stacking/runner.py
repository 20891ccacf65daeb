"""The fold-running core: all (member, fold) fits as one flat joblib queue."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import joblib
import numpy as np
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from adastack._utils.progress import progress
from adastack._utils.threads import thread_count
from adastack.stacking.budget import native_limit
from adastack.stacking.cache import FitCache, fingerprint
from adastack.stacking.jobs import Fit, Job, Member, run_job
from adastack.stacking.parts import unfitted_copy
from adastack.validation.data import Data
from adastack.validation.folds import Fold, count_tests


class FittedMember(NamedTuple):
    """A member ready for a stack.

    `oof` is laid out as `outputs.predict_columns` does, with NaN where no fold covers a row. New
    rows get the mean over `models`. `seen` has, for each, the classes that its codes stand for, or
    None if its output needs no aligning.
    """

    name: str
    method: str
    models: list[Any]
    seen: list[np.ndarray | None]
    oof: np.ndarray
    seconds: float


@dataclass
class FoldRunner:
    """Fits members on fixed folds of fixed rows."""

    data: Data
    folds: list[Fold]
    n_jobs: int | None = None
    memory: Any = None
    verbose: int = 0

    def fit_members(self, members: Sequence[Member], *, refit: bool) -> list[FittedMember]:
        """Run every member on every fold."""
        plans = [self._plan(member, refit=refit) for member in members]
        fits = iter(self.run([job for plan in plans for job in plan]))
        return [
            self.collect(member, [next(fits) for _ in plan])
            for member, plan in zip(members, plans, strict=True)
        ]

    def _plan(self, member: Member, *, refit: bool) -> list[Job]:
        """A member's jobs: one for each fold, after the fit on all rows if there is one."""
        on_folds = [Job(member, fold, keep_model=not refit) for fold in range(len(self.folds))]
        return [Job(member, None), *on_folds] if refit else on_folds

    def run(self, jobs: Sequence[Job]) -> list[Fit]:
        """Return the fit of each job."""
        cache = None if self.memory is None else FitCache(self.memory)
        keys = self._keys(jobs) if cache else []
        fits = {number: cache.get(key) for number, key in enumerate(keys)} if cache else {}
        waiting = {number: job for number, job in enumerate(jobs) if fits.get(number) is None}
        with progress("Fitting folds", len(waiting), show=bool(self.verbose and waiting)) as step:
            for number, fit in self._execute(waiting):
                fits[number] = fit
                if cache:
                    cache.put(keys[number], fit)
                step()
        return [fits[number] for number in range(len(jobs))]

    def collect(self, member: Member, fits: Sequence[Fit]) -> FittedMember:
        """Put the fits of a member's whole plan together. Repeated predictions are averaged."""
        blocks = [fit.held_out for fit in fits if fit.held_out is not None]
        oof = np.zeros((self.data.n_rows, blocks[0].shape[1]), np.result_type(*blocks))
        for fold, block in zip(self.folds, blocks, strict=True):
            oof[fold.test] += block
        oof /= np.where(self.n_tests, self.n_tests, np.nan)[:, np.newaxis]
        kept = [fit for fit in fits if fit.model is not None]
        models, seen = [fit.model for fit in kept], [fit.seen for fit in kept]
        seconds = sum(fit.seconds for fit in fits)
        return FittedMember(member.name, member.method, models, seen, oof, seconds)

    @cached_property
    def n_tests(self) -> np.ndarray:
        return count_tests(self.folds, self.data.n_rows)

    def _execute(self, jobs: dict[int, Job]) -> Iterator[tuple[int, Fit]]:
        """Yield each numbered job's fit as it ends."""
        if not jobs:
            return
        n_jobs = self.n_jobs and thread_count(self.n_jobs)
        n_workers = joblib.effective_n_jobs(n_jobs)
        backend = get_active_backend()[0]
        if n_workers == 1:
            for number, job in jobs.items():
                yield _run_numbered(number, job, self.data, *self._rows(job), None)
            return
        n_threads = max(1, thread_count() // min(n_workers, len(jobs)))
        queue = Parallel(
            n_jobs,
            batch_size=1,  # a batch sized on a quick member would lump a slow one's folds together
            return_as="generator_unordered" if backend.supports_return_generator else "list",
        )
        task = delayed(_run_numbered)
        # BLAS has one limit a process, which threads would otherwise restore under one another.
        with native_limit(n_threads) if getattr(backend, "uses_threads", False) else nullcontext():
            yield from queue(
                task(number, job, self.data, *self._rows(job), n_threads)
                for number, job in jobs.items()
            )

    def _rows(self, job: Job) -> tuple[np.ndarray | None, np.ndarray | None]:
        return (None, None) if job.fold is None else self.folds[job.fold]

    def _keys(self, jobs: Sequence[Job]) -> list[str]:
        members = {id(job.member): job.member for job in jobs}
        hashes = {
            identity: fingerprint(unfitted_copy(member.estimator), member.method, member.routed)
            for identity, member in members.items()
        }
        return [
            f"{self._row_hashes[job.fold]} {hashes[id(job.member)]} {job.keep_model}"
            for job in jobs
        ]

    @cached_property
    def _row_hashes(self) -> dict[Any, str]:
        table = joblib.hash(self.data, "sha1")
        return {None: table} | {
            number: table + joblib.hash(fold, "sha1") for number, fold in enumerate(self.folds)
        }


def _run_numbered(number: int, *arguments: Any) -> tuple[int, Fit]:
    return number, run_job(*arguments)
