"""The fold runner: makes fits in parallel through joblib, and shares the cores among them."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import joblib
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from adastack._utils.threads import thread_count, thread_limit
from adastack.validation.fitting.thread_budget import native_limit


@dataclass(frozen=True)
class FoldRunner:
    """Runs tasks on the back end that the user has given joblib, or else on a default one.

    Parameters
    ----------
    n_jobs : int, optional
        The number of tasks to run at once.
    prefer_threads : bool
        False follows scikit-learn, for estimators that may hold the GIL: the default back end is
        processes, `n_jobs=None` is one task at a time, and the tasks share all cores. True follows
        LightGBM, for our own fits: the default is threads, `n_jobs=None` is every core, and the
        tasks share `n_jobs` cores.
    deadline : float
        When fitting should end, as a `time.time`. It is for the tasks to keep.
    on_result : callable
        Called as each task ends, for a progress bar.
    """

    n_jobs: int | None = None
    prefer_threads: bool = False
    deadline: float = math.inf
    on_result: Callable[[], None] = lambda: None
    # Holding each value beside its future keeps its id from being used again.
    _futures: dict[int, tuple[Any, Any]] = field(default_factory=dict)

    @property
    def has_deadline(self) -> bool:
        return self.deadline < math.inf

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.time()

    @property
    def n_workers(self) -> int:
        """The number of tasks that can run at once."""
        if not self.prefer_threads:
            return int(joblib.effective_n_jobs(self.n_jobs and thread_count(self.n_jobs)))
        n_jobs = self.n_jobs or get_active_backend()[1]  # with `prefer`, joblib would answer 1
        if self._uses_threads:
            return thread_count(n_jobs)
        return int(joblib.effective_n_jobs(n_jobs or -1))

    def share(self, value: Any) -> Any:
        """Return what to pass to a task for a large value, so that Dask is sent it only once."""
        client = getattr(self._backend, "client", None)
        if client is not None and id(value) not in self._futures and self.n_workers > 1:
            self._futures[id(value)] = value, client.scatter(value, broadcast=True, hash=False)
        return self._futures[id(value)][1] if id(value) in self._futures else value

    def run(self, task: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Return `task(*call, n_threads)` for each of `calls`, in order."""
        results = dict(self.as_completed(task, calls))
        return [results[number] for number in range(len(calls))]

    def as_completed(
        self, task: Callable[..., Any], calls: Sequence[tuple[Any, ...]]
    ) -> Iterator[tuple[int, Any]]:
        """Yield the number of each call and `task(*call, n_threads)`, as it ends.

        `n_threads` is the task's share of the cores, or None if it need not share them.
        """
        for numbered in self._dispatch(task, calls) if calls else ():
            self.on_result()
            yield numbered

    def _dispatch(
        self, task: Callable[..., Any], calls: Sequence[tuple[Any, ...]]
    ) -> Iterator[tuple[int, Any]]:
        n_workers = self.n_workers
        if n_workers == 1 and not self.prefer_threads:
            yield from enumerate(task(*call, None) for call in calls)
            return
        n_at_once = min(n_workers, len(calls))
        n_threads = max(1, thread_count(self.n_jobs if self.prefer_threads else None) // n_at_once)
        parallel = Parallel(
            n_at_once if self._uses_threads else n_workers,
            prefer="threads" if self.prefer_threads else None,
            batch_size=1,  # a batch sized on a quick fit would lump slow ones together
            pre_dispatch="all" if self.prefer_threads else "2 * n_jobs",
            return_as="generator_unordered" if self._backend.supports_return_generator else "list",
        )
        # BLAS has one limit a process, which threads would otherwise restore under one another.
        with native_limit(n_threads) if self._uses_threads else nullcontext():
            yield from parallel(
                delayed(_run_task)(number, task, n_threads, self.prefer_threads, *call)
                for number, call in enumerate(calls)
            )

    @property
    def _backend(self) -> Any:
        return get_active_backend(prefer="threads" if self.prefer_threads else None)[0]

    @property
    def _uses_threads(self) -> bool:
        return bool(getattr(self._backend, "uses_threads", False))


def _run_task(
    number: int, task: Callable[..., Any], n_threads: int, obeys_worker: bool, *arguments: Any
) -> tuple[int, Any]:
    """With `obeys_worker`, the share is cut to the cores that the worker's own process allows."""
    with thread_limit(n_threads):
        return number, task(*arguments, thread_count() if obeys_worker else n_threads)
