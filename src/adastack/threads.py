"""One thread budget for the whole package, and a pool that lives for one call.

Numba's own `parallel=True` is not used: it aborts the process under concurrent callers or after a
fork, and a pool inherited through a fork hangs.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import Any, Self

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


class Workers:
    """Runs a task on several threads, the caller's among them. Threads start on first use."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None

    def run(self, task: Callable[[int], Any], n_parts: int) -> list[Any]:
        """Return `[task(0), ..., task(n_parts - 1)]`."""
        if n_parts == 1 or self.count == 1:
            return [task(part) for part in range(n_parts)]
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.count - 1, "adastack")
        others = [self._pool.submit(task, part) for part in range(1, n_parts)]
        return [task(0), *(other.result() for other in others)]

    def split(self, task: Callable[[int, int], Any], size: int, grain: int = 1) -> list[Any]:
        """Run `task(start, stop)` over `range(size)`, with at least `grain` items a thread."""
        n_parts = max(1, min(self.count, size // max(1, grain)))
        spans = list(pairwise(size * part // n_parts for part in range(n_parts + 1)))
        return self.run(lambda part: task(*spans[part]), n_parts)
