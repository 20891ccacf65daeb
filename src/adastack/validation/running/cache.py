"""Finished fits on disk, under keys that cover everything a fit depends on."""

import os
import pickle
import sys
from collections.abc import Sequence
from typing import Any

import joblib
from sklearn.utils.validation import check_memory

from adastack.validation.fitting.introspection import components_of, library_of, unfitted_copy
from adastack.validation.fitting.job import FitJob, FoldFit


class FitCache:
    """The fits of `jobs`, by number, in a `joblib.Memory`. Only the calling process uses it.

    `rows` has each job's training and test rows.
    """

    def __init__(self, memory: Any, data: Any, jobs: Sequence[FitJob], rows: Sequence[Any]) -> None:
        memory = check_memory(os.fspath(memory) if isinstance(memory, os.PathLike) else memory)
        self._entry = memory.cache(_entry, ignore=["payload"], verbose=0)
        # Many jobs share a fold or an estimator, so each of those is hashed once.
        table = joblib.hash(data, "sha1")
        folds = {job.fold: tuple(each) for job, each in zip(jobs, rows, strict=True)}
        of_fold = {number: joblib.hash(each, "sha1") for number, each in folds.items()}
        examples = {_identity(job): job for job in jobs}
        of_estimator = {identity: _fingerprint(job) for identity, job in examples.items()}
        self._keys = [
            f"{table} {of_fold[job.fold]} {of_estimator[_identity(job)]} {job.keep_model}"
            for job in jobs
        ]

    def get(self, number: int) -> FoldFit | None:
        try:
            return pickle.loads(self._entry(self._keys[number], None))
        except _NotStoredError:
            return None

    def put(self, number: int, fit: FoldFit) -> None:
        # As bytes, because joblib's own pickler is many times slower on a forest.
        self._entry(self._keys[number], pickle.dumps(fit, pickle.HIGHEST_PROTOCOL))


def _identity(job: FitJob) -> tuple[int, int]:
    return id(job.spec), id(job.estimator)


def _fingerprint(job: FitJob) -> str:
    """A hash of the unfitted estimator, its settings and the versions of its libraries."""
    estimator = unfitted_copy(job.estimator)
    libraries = {"adastack", *map(library_of, components_of(estimator))}
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in libraries}
    return str(joblib.hash((estimator, versions, job.spec.method, job.spec.fit_params)))


class _NotStoredError(LookupError):
    pass


def _entry(key: str, payload: bytes | None) -> bytes:
    if payload is None:
        raise _NotStoredError(key)
    return payload
