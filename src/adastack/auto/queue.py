"""Runs fits side by side: on threads, or on the back end that the user has given joblib."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import joblib
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from adastack.stacking.budget import native_limit
from adastack.threads import thread_count, thread_limit


@dataclass
class Queue:
    """`deadline` is in terms of `time.time`. `step` is called after each fit."""

    n_jobs: int | None
    deadline: float
    step: Callable[[], None]

    @property
    def is_timed(self) -> bool:
        return self.deadline < math.inf

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.time()

    @property
    def n_workers(self) -> int:
        backend, n_jobs = get_active_backend(prefer="threads")
        if getattr(backend, "uses_threads", False):
            return thread_count(self.n_jobs or n_jobs)
        return int(joblib.effective_n_jobs(self.n_jobs or n_jobs or -1))

    def run(self, task: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
        """Yield `task(*call)` for each of `calls`, in order."""
        backend = get_active_backend(prefer="threads")[0]
        n_workers = max(1, min(self.n_workers, len(calls)))
        n_threads = max(1, thread_count(self.n_jobs) // n_workers)
        is_local = getattr(backend, "uses_threads", False)
        parallel = Parallel(
            n_workers if is_local else self.n_workers,
            prefer="threads",
            batch_size=1,
            pre_dispatch="all",
            return_as="generator" if backend.supports_return_generator else "list",
        )
        with native_limit(n_threads) if is_local else nullcontext():
            for result in parallel(delayed(_run)(task, n_threads, *call) for call in calls):
                self.step()
                yield result


def _run(task: Callable[..., Any], n_threads: int, *arguments: Any) -> Any:
    with thread_limit(n_threads):
        return task(*arguments)
