"""One thread budget for the whole package."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import joblib

_limit: ContextVar[int | None] = ContextVar("adastack_thread_limit", default=None)


@cache
def _cores() -> int:
    return int(joblib.cpu_count())  # reads cgroup files, which is slow beside a small fit


def thread_count(n_jobs: int | None = None) -> int:
    """The threads that `n_jobs` stands for here: None is every allowed core, -2 all but one."""
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, _limit.get() or n_jobs)
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    allowed = min(_cores(), int(setting) or _cores()) if setting.isdecimal() else _cores()
    allowed = min(allowed, _limit.get() or allowed)
    return max(1, allowed + 1 + (n_jobs or -1))


@contextmanager
def thread_limit(n_threads: int) -> Iterator[None]:
    """Cap the threads of every adastack estimator that this thread runs inside the block."""
    token = _limit.set(max(1, n_threads))
    try:
        yield
    finally:
        _limit.reset(token)
