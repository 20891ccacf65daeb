"""Fits a stack's members on the folds, and turns what they predict into scores."""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._utils.threads import thread_count
from adastack.auto.losses import Scores
from adastack.auto.members import MemberSpec
from adastack.auto.queue import Queue
from adastack.auto.study import Study
from adastack.model.members import FoldModel, margins_of
from adastack.stacking import jobs
from adastack.validation.data import Data

_FEWEST_PROBE_ROWS, _MOST_PROBE_ROWS, _PROBE_CELLS = 50, 1_000, 100_000
_SPARE_TURNS = 4  # a forest on all rows has three times the trees, and they are deeper
_LEAST_SECONDS = 0.3  # that are worth starting a member with


class Audition(NamedTuple):
    """A member that has been through the folds. New rows get the mean gain of its `models`."""

    name: str
    gains: Scores
    seconds: float
    models: list[FoldModel]
    smoothing: float
    is_raw: bool


def audition(
    study: Study, members: Sequence[MemberSpec], queue: Queue, raw: Data | None = None
) -> list[Audition]:
    """Fit all members at once or, under a time limit, in turn those that there is time for.

    They get the study's features, or else `raw`, the rows as the user gave them.
    """
    if not queue.is_timed:
        return _run(study, members, queue, raw)
    return [
        done
        for member in members
        if raw or _is_in_time(study, member, queue)
        for done in _run(study, [member], queue, raw)
    ]


def _run(
    study: Study, members: Sequence[MemberSpec], queue: Queue, raw: Data | None
) -> list[Audition]:
    plans = [_jobs(study, member) for member in members]
    calls = [
        (job, queue.share(raw or study), number, *_rows(study, number), queue.deadline)
        for plan in plans
        for number, job in plan.items()
    ]
    fits = iter(queue.run(_fit, calls))
    results = [{number: next(fits) for number in plan} for plan in plans]
    return [
        _collect(study, member, done, is_raw=raw is not None)
        for member, done in zip(members, results, strict=True)
        if None not in done.values()
    ]


def _jobs(study: Study, member: MemberSpec) -> dict[int, jobs.Job]:
    """A member's fits by the number of their fold, the longest first."""
    plan, method = study.plan, "predict_proba" if study.n_classes else "predict"
    final = member.on_folds if member.on_all_rows is None and plan.refits else member.on_all_rows
    on_folds = jobs.Member(member.name, member.on_folds, method)
    planned = {number: jobs.Job(on_folds, number, final is None) for number in range(plan.whole)}
    if final is None:
        return planned
    return {plan.whole: jobs.Job(on_folds._replace(estimator=final), None), **planned}


def _rows(study: Study, number: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A fold's training rows with weight, and its test rows. A fit must predict at least one."""
    train, test = study.plan.fold(number)
    return train[study.weights[train] > 0], test if len(test) else train[:1]


def _fit(
    job: jobs.Job, source: Study | Data, number: int, train: Any, test: Any, deadline: float
) -> jobs.Fit | None:
    data = source.data(number) if isinstance(source, Study) else source
    return jobs.run_job(job, data, train, test, thread_count()) if time.time() < deadline else None


def _collect(study: Study, member: MemberSpec, fits: dict[int, jobs.Fit], is_raw: bool) -> Audition:
    models, blocks = [], []
    for number, fit in fits.items():
        prior, unit = study.prior(number), 1.0
        if is_raw:
            prior, unit = study.restore(prior), study.unit
        if fit.model is not None:
            models.append(FoldModel(fit.model, None, fit.seen, prior))
        if number < study.plan.whole:
            held_out = np.asarray(fit.held_out)
            blocks.append(margins_of(held_out, prior, study.n_classes, member.doubt) / unit)
    seconds = sum(fit.seconds for fit in fits.values())
    return Audition(member.name, study.gather(blocks), seconds, models, member.doubt, is_raw)


def _is_in_time(study: Study, member: MemberSpec, queue: Queue) -> bool:
    """A scikit-learn fit cannot be stopped, so its time is foretold from a fit on a few rows."""
    if queue.seconds_left < _LEAST_SECONDS:
        return False
    planned, (train, test) = _jobs(study, member), _rows(study, 0)
    n_rows = int(np.clip(_PROBE_CELLS // study.n_features, _FEWEST_PROBE_ROWS, _MOST_PROBE_ROWS))
    sample = train[:: math.ceil(len(train) / n_rows)]
    seconds = jobs.run_job(planned[0], study.data(0), sample, test[:n_rows], 1).seconds
    n_turns = math.ceil(len(planned) / queue.n_workers) + _SPARE_TURNS
    return seconds * len(train) / len(sample) * n_turns < queue.seconds_left
