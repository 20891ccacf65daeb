"""Finished fits on disk, under keys that cover everything a fit depends on."""

import os
import pickle
import sys
from typing import Any

import joblib
from sklearn.utils.validation import check_memory

from adastack.stacking.parts import library_of, parts_of


class FitCache:
    """A key-value store on a `joblib.Memory`. Only the calling process reads and writes it."""

    def __init__(self, memory: Any) -> None:
        memory = check_memory(os.fspath(memory) if isinstance(memory, os.PathLike) else memory)
        self._entry = memory.cache(_entry, ignore=["payload"], verbose=0)

    def get(self, key: str) -> Any:
        """The stored value, or None."""
        try:
            return pickle.loads(self._entry(key, None))
        except _NotStoredError:
            return None

    def put(self, key: str, value: Any) -> None:
        # As bytes, because joblib's own pickler is many times slower on a forest.
        self._entry(key, pickle.dumps(value, pickle.HIGHEST_PROTOCOL))


def fingerprint(estimator: Any, *settings: Any) -> str:
    """A hash of an unfitted estimator and of the versions of the libraries that it comes from."""
    libraries = {"adastack", *map(library_of, parts_of(estimator))}
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in libraries}
    return str(joblib.hash((estimator, versions, settings)))


class _NotStoredError(LookupError):
    pass


def _entry(key: str, payload: bytes | None) -> bytes:
    if payload is None:
        raise _NotStoredError(key)
    return payload
