"""A pool of threads that lives for one call, and hands over work in microseconds.

Numba's own `parallel=True` is not used: it aborts the process under concurrent callers or after a
fork, and a pool inherited through a fork hangs. A tree needs a dozen hand-overs in a millisecond or
two, and waking a sleeping thread takes 50 microseconds. So, as in OpenMP, a thread spins on a
counter for a moment before it sleeps. Queues alone decide what happens; spinning only saves time.

Python functions are handed over by `run` and `split`. While a thread spins it also takes part in
the parallel loops of kernels (`parallel.py`), which are handed over without the GIL.
"""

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
from adastack._jit.parallel import ALONE, Team, new_team, pause, take_part

_SUBMITTED, _DONE = 0, 16  # counters, far enough apart to avoid false sharing
_MAX_SPINS = 100_000  # about half a millisecond
_GIL_HANDOVER_SPINS = 600  # to let the other thread give up the GIL first
_ROWS_PER_THREAD = 8_000  # with fewer, waking a thread costs more than it saves


class ThreadPool:
    """Runs a task on several threads, the caller's among them. Threads start on first use."""

    def __init__(self, count: int) -> None:
        self.count, self._is_running = count, False
        self._workers: list[_Worker] = []
        self._team = new_team(is_shared=True) if count > 1 else ALONE

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        while self._workers:
            self._workers.pop().close()

    def team(self, n_threads: int) -> Team:
        """The team for a kernel that is about to be called, with up to `n_threads` threads awake.

        A team takes one loop at a time, so the tasks of `run` work alone.
        """
        if n_threads < 2 or self.count < 2 or self._is_running:
            return ALONE
        for worker in self._started(min(n_threads, self.count) - 1):
            if worker.is_asleep:
                worker.wake()
        return self._team

    def team_for_rows(self, n_rows: int) -> Team:
        """The team for a kernel that makes one light pass over so many rows."""
        return self.team(n_rows // _ROWS_PER_THREAD)

    def _started(self, n_workers: int) -> list["_Worker"]:
        while len(self._workers) < n_workers:
            self._workers.append(_Worker(self._team))
        return self._workers[:n_workers]

    def run(self, task: Callable[[int], Any], n_parts: int) -> list[Any]:
        """Return `[task(0), ..., task(n_parts - 1)]`, for at most `count` parts."""
        workers = self._started(n_parts - 1)
        try:
            self._is_running = True
            for part, worker in enumerate(workers, 1):
                worker.submit(partial(task, part))
            return [task(0), *(worker.result() for worker in workers)]
        except BaseException:
            self.__exit__()  # so that no thread is still at work, or has a result left over
            raise
        finally:
            self._is_running = False

    def split(self, task: Callable[[int, int], Any], size: int, grain: int = 1) -> list[Any]:
        """Run `task(start, stop)` over `range(size)`, with at least `grain` items a thread."""
        n_parts = max(1, min(self.count, size // max(1, grain)))
        if n_parts == 1:
            return [task(0, size)]
        spans = list(pairwise(size * part // n_parts for part in range(n_parts + 1)))
        return self.run(lambda part: task(*spans[part]), n_parts)


ONE_THREAD = ThreadPool(1)  # it starts none, so any caller may use it at any time


class _Worker:
    """One thread, which runs one job at a time."""

    def __init__(self, team: Team) -> None:
        self.is_asleep, self._team = True, team
        self._counters, self._n_submitted = np.zeros(32, np.int64), 0
        self._jobs: SimpleQueue[tuple[Any, int] | None] = SimpleQueue()
        self._results: SimpleQueue[Any] = SimpleQueue()
        self._waiter = _SpinWaiter(self._counters, _DONE, ALONE)
        self._thread = Thread(target=self._serve, name="adastack", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], Any]) -> None:
        self._n_submitted += 1
        self._jobs.put((job, self._n_submitted))
        self._counters[_SUBMITTED] = self._n_submitted

    def wake(self) -> None:
        """Have the thread spin again, by an entry with no job."""
        self.is_asleep = False
        self._jobs.put((None, self._n_submitted))

    def result(self) -> Any:
        """The job's result. If the worker has not even begun, the caller does the job itself."""
        entry = None
        if self._jobs.qsize() == 1:  # an entry from `wake` would be ahead of the job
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
        waiter = _SpinWaiter(self._counters, _SUBMITTED, self._team)
        while entry := self._jobs.get():
            self.is_asleep, is_woken = False, entry[0] is None
            try:
                if not is_woken:
                    self._results.put(entry[0]())
            except BaseException as error:
                self._results.put(error)
            number, entry = entry[1], None  # or the job would keep its arrays alive
            waiter.wait(number + 1, is_woken)
            self.is_asleep = True


class _SpinWaiter:
    """Spins on a counter, but seldom while that keeps failing, as it does when cores are short."""

    def __init__(self, counters: NDArray[np.int64], which: int, team: Team) -> None:
        self._counters, self._which, self._team, self._failures = counters, which, team, 0

    def wait(self, awaited: int, must_spin: bool = False) -> None:
        spins = _MAX_SPINS if must_spin or self._failures < 2 or self._failures % 16 == 0 else 0
        is_seen = _spin(self._team, self._counters, self._which, awaited, spins)
        self._failures = 0 if is_seen and spins else self._failures + 1


@fixed_kernel
def _spin(team: Team, counters: NDArray[np.int64], which: int, awaited: int, spins: int) -> bool:
    """Spin until `counters[which]` reaches `awaited`, and take part in the team's loops meanwhile.

    Return False if `spins` run out first. They are counted anew after each loop.
    """
    is_worker = which == _SUBMITTED
    if is_worker:  # it reports here, and not from Python, because here it no longer holds the GIL
        counters[_DONE] = awaited - 1
    idle, n_spins, last_spin = 2.0, 0, spins
    while n_spins < last_spin and atomic_load(counters, np.uint64(which)) < awaited:
        n_spins += 1
        if take_part(team):
            last_spin = n_spins + spins
        idle = pause(n_spins, idle)
    is_seen = n_spins < last_spin
    for _ in range(_GIL_HANDOVER_SPINS if is_worker and is_seen else 0):
        idle = pause(np.int64(1), idle)
    return is_seen and idle > 0
