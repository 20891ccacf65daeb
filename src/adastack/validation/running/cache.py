"""Finished fits on disk, under keys that cover everything a fit depends on."""

import hashlib
import os
import pickle
import sys
from collections.abc import Sequence
from types import CodeType, FunctionType
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_memory

from adastack.validation.fitting.introspection import components_of, library_of, unfitted_copy
from adastack.validation.fitting.job import FitJob, FoldFit

_FOLDER = "adastack-fits"


class FitCache:
    """The fits of `jobs`, by number, in a `joblib.Memory`. Only the calling process uses it.

    `rows` has each job's training and test rows. Entries go straight to the memory's store, since
    a cached function would inspect and hash its arguments again for each of them.
    """

    def __init__(self, memory: Any, data: Any, jobs: Sequence[FitJob], rows: Sequence[Any]) -> None:
        memory = check_memory(os.fspath(memory) if isinstance(memory, os.PathLike) else memory)
        self._store = memory.store_backend  # None for a `Memory` without a location
        # Many jobs share a fold or an estimator, so each of those is hashed once.
        table = joblib.hash(data, "sha1")
        folds = {job.fold: each for job, each in zip(jobs, rows, strict=True)}
        of_fold = {number: list(map(_hash_of_rows, each)) for number, each in folds.items()}
        examples = {_identity(job): job for job in jobs}
        of_estimator = {identity: _fingerprint(job) for identity, job in examples.items()}
        keys = [
            f"{table} {of_fold[job.fold]} {of_estimator[_identity(job)]} {job.keep_model}"
            for job in jobs
        ]
        self._entries = [(_FOLDER, _digest(key.encode())) for key in keys]

    def get(self, number: int) -> FoldFit | None:
        if self._store is None:
            return None
        try:
            return pickle.loads(self._store.load_item(self._entries[number], verbose=0))
        except Exception:  # absent or damaged, and either way to be fitted
            return None

    def put(self, number: int, fit: FoldFit) -> None:
        if self._store is not None:
            # As bytes, because joblib's own pickler is many times slower on a forest.
            payload = pickle.dumps(fit, pickle.HIGHEST_PROTOCOL)
            self._store.dump_item(self._entries[number], payload, verbose=0)


def _hash_of_rows(rows: NDArray[np.intp] | None) -> str | None:
    return None if rows is None else _digest(np.asarray(rows, np.int64).tobytes())


def _digest(data: bytes) -> str:
    """32 hexadecimal digits, by which `Memory.reduce_size` knows an entry."""
    return hashlib.sha256(data).hexdigest()[:32]


def _identity(job: FitJob) -> tuple[int, int]:
    return id(job.spec), id(job.estimator)


def _fingerprint(job: FitJob) -> str:
    """A hash of the unfitted estimator, its settings, its code and its libraries' versions."""
    estimator = unfitted_copy(job.estimator)
    components = components_of(estimator)
    libraries = {"adastack", *map(library_of, components)}
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in libraries}
    code = [_bytecode(each.__code__) for each in _own_code(components)]
    return str(joblib.hash((estimator, versions, code, job.spec.method, job.spec.fit_params)))


def _own_code(components: list[Any]) -> list[FunctionType]:
    """The functions, and the objects' methods, unless a library's version vouches for them.

    Pickle knows these by name alone, so it would not notice an edit.
    """
    bases = dict.fromkeys(base for each in components for base in type(each).__mro__)
    methods = (method for base in bases for method in vars(base).values())
    return [
        each
        for each in (*components, *methods)
        if isinstance(each, FunctionType)
        and not hasattr(sys.modules.get(str(each.__module__).partition(".")[0]), "__version__")
    ]


def _bytecode(code: CodeType) -> tuple[Any, ...]:
    """What the code does, without the file and lines in which it stands."""
    constants = [_bytecode(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return code.co_code, code.co_names, constants
