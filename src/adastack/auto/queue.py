"""Runs fits side by side: on threads, or on the back end that the user has given joblib."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import joblib
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from adastack._utils.threads import thread_count, thread_limit
from adastack.stacking.budget import native_limit


@dataclass(frozen=True)
class Queue:
    """`deadline` is in terms of `time.time`. `step` is called after each fit."""

    n_jobs: int | None = None
    deadline: float = math.inf
    step: Callable[[], None] = lambda: None
    _sent: dict[int, Any] = field(default_factory=dict)

    @property
    def is_timed(self) -> bool:
        return self.deadline < math.inf

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.time()

    @property
    def n_workers(self) -> int:
        n_jobs = self.n_jobs or get_active_backend()[1]  # with `prefer`, joblib would answer 1
        if _is_local(get_active_backend(prefer="threads")[0]):
            return thread_count(n_jobs)
        return int(joblib.effective_n_jobs(n_jobs or -1))

    def share(self, value: Any) -> Any:
        """What to pass to `run` for a large value, so that a Dask cluster is sent it only once."""
        client = getattr(get_active_backend()[0], "client", None)
        if client is not None and id(value) not in self._sent:
            self._sent[id(value)] = client.scatter(value, broadcast=True, hash=False)
        return self._sent.get(id(value), value)

    def run(self, task: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Return `task(*call)` for each of `calls`, in order."""
        backend = get_active_backend(prefer="threads")[0]
        n_at_once = max(1, min(self.n_workers, len(calls)))
        n_threads = max(1, thread_count(self.n_jobs) // n_at_once)
        parallel = Parallel(
            n_at_once if _is_local(backend) else self.n_workers,
            prefer="threads",
            batch_size=1,
            pre_dispatch="all",
            return_as="generator" if backend.supports_return_generator else "list",
        )
        results = []
        with native_limit(n_threads) if _is_local(backend) else nullcontext():
            for result in parallel(delayed(_run)(task, n_threads, *call) for call in calls):
                self.step()
                results.append(result)
        return results


def _is_local(backend: Any) -> bool:
    return bool(getattr(backend, "uses_threads", False))


def _run(task: Callable[..., Any], n_threads: int, *arguments: Any) -> Any:
    with thread_limit(n_threads):
        return task(*arguments)
