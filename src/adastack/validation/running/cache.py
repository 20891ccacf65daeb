"""Finished fits on disk, under keys that cover everything a fit depends on."""

import os
import pickle
import sys
from collections.abc import Sequence
from types import CodeType, FunctionType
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
    """A hash of the unfitted estimator, its settings, its code and its libraries' versions."""
    estimator = unfitted_copy(job.estimator)
    components = components_of(estimator)
    libraries = {"adastack", *map(library_of, components)}
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in libraries}
    code = [_bytecode(each.__code__) for component in components for each in _own_code(component)]
    return str(joblib.hash((estimator, versions, code, job.spec.method, job.spec.fit_params)))


def _own_code(component: Any) -> list[FunctionType]:
    """The function, or the object's methods, unless a library's version vouches for them.

    Pickle knows these by name alone, so it would not notice an edit.
    """
    methods = (method for base in type(component).__mro__ for method in vars(base).values())
    return [
        each
        for each in (component, *methods)
        if isinstance(each, FunctionType)
        and not hasattr(sys.modules.get(str(each.__module__).partition(".")[0]), "__version__")
    ]


def _bytecode(code: CodeType) -> tuple[Any, ...]:
    """What the code does, without the file and lines in which it stands."""
    constants = [_bytecode(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return code.co_code, code.co_names, constants


class _NotStoredError(LookupError):
    pass


def _entry(key: str, payload: bytes | None) -> bytes:
    if payload is None:
        raise _NotStoredError(key)
    return payload
