"""A pool of threads that lives for one call, and hands over work in microseconds.

Numba's own `parallel=True` is not used: it aborts the process under concurrent callers or after a
fork, and a pool inherited through a fork hangs. A tree needs a dozen hand-overs in a millisecond or
two, and waking a sleeping thread takes 50 microseconds. So, as in OpenMP, a thread spins on a
counter for a moment before it sleeps. Queues alone decide what happens; spinning only saves time.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel
from adastack._jit.intrinsics import atomic_load

_SUBMITTED, _DONE = 0, 16  # counters, far enough apart to avoid false sharing
_MAX_SPINS = 100_000  # about half a millisecond
_GIL_HANDOVER_SPINS = 600  # to let the other thread give up the GIL first


class ThreadPool:
    """Runs a task on several threads, the caller's among them. Threads start on first use."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._workers: list[_Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        while self._workers:
            self._workers.pop().close()

    def run(self, task: Callable[[int], Any], n_parts: int) -> list[Any]:
        """Return `[task(0), ..., task(n_parts - 1)]`, for at most `count` parts."""
        while len(self._workers) < n_parts - 1:
            self._workers.append(_Worker())
        workers = self._workers[: n_parts - 1]
        for part, worker in enumerate(workers, 1):
            worker.submit(partial(task, part))
        try:
            return [task(0), *(worker.result() for worker in workers)]
        except BaseException:
            self.__exit__()  # so that no thread is still at work, or has a result left over
            raise

    def split(self, task: Callable[[int, int], Any], size: int, grain: int = 1) -> list[Any]:
        """Run `task(start, stop)` over `range(size)`, with at least `grain` items a thread."""
        n_parts = max(1, min(self.count, size // max(1, grain)))
        if n_parts == 1:
            return [task(0, size)]
        spans = list(pairwise(size * part // n_parts for part in range(n_parts + 1)))
        return self.run(lambda part: task(*spans[part]), n_parts)


class _Worker:
    """One thread, which runs one job at a time."""

    def __init__(self) -> None:
        self._counters, self._n_submitted = np.zeros(32, np.int64), 0
        self._jobs: SimpleQueue[tuple[Callable[[], Any], int] | None] = SimpleQueue()
        self._results: SimpleQueue[Any] = SimpleQueue()
        self._waiter = _SpinWaiter(self._counters, _DONE)
        self._thread = Thread(target=self._serve, name="adastack", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], Any]) -> None:
        self._n_submitted += 1
        self._jobs.put((job, self._n_submitted))
        self._counters[_SUBMITTED] = self._n_submitted

    def result(self) -> Any:
        """The job's result. If the worker has not even begun, the caller does the job itself."""
        entry = None
        if not self._jobs.empty():
            with suppress(Empty):
                entry = self._jobs.get_nowait()
        if entry:
            return entry[0]()
        self._waiter.wait(self._n_submitted)
        if isinstance(result := self._results.get(), BaseException):
            raise result
        return result

    def close(self) -> None:
        self._jobs.put(None)
        self._counters[_SUBMITTED] += 1
        self._thread.join()

    def _serve(self) -> None:
        waiter = _SpinWaiter(self._counters, _SUBMITTED)
        while entry := self._jobs.get():
            try:
                self._results.put(entry[0]())
            except BaseException as error:
                self._results.put(error)
            number, entry = entry[1], None  # or the job would keep its arrays alive
            waiter.wait(number + 1)


class _SpinWaiter:
    """Spins on a counter, but seldom while that keeps failing, as it does when cores are short."""

    def __init__(self, counters: NDArray[np.int64], which: int) -> None:
        self._counters, self._which, self._failures = counters, which, 0

    def wait(self, awaited: int) -> None:
        spins = _MAX_SPINS if self._failures < 2 or self._failures % 16 == 0 else 0
        is_seen = _spin(self._counters, self._which, awaited, spins)
        self._failures = 0 if is_seen and spins else self._failures + 1


@fixed_kernel
def _spin(counters: NDArray[np.int64], which: int, awaited: int, spins: int) -> bool:
    """Spin until `counters[which]` reaches `awaited`. Return False if `spins` run out first."""
    is_worker = which == _SUBMITTED
    if is_worker:  # it reports here, and not from Python, because here it no longer holds the GIL
        counters[_DONE] = awaited - 1
    idle = 2.0
    while spins and atomic_load(counters, np.uint64(which)) < awaited:
        idle, spins = math.sqrt(idle + 1), spins - 1  # slow, so a sibling hyperthread runs freely
    for _ in range(_GIL_HANDOVER_SPINS if is_worker and spins else 0):
        idle = math.sqrt(idle + 1)
    return spins * idle > 0
