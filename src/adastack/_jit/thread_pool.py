"""A pool of threads that lives for one call, and hands over work in microseconds.

Numba's own `parallel=True` is not used: it aborts the process under concurrent callers or after a
fork, and a pool inherited through a fork hangs. A tree needs a dozen hand-overs in a millisecond or
two, and waking a sleeping thread takes 50 microseconds. So, as in OpenMP, a thread watches a
counter for a moment before it sleeps. Queues alone decide what happens; watching only saves time.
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
from adastack._jit.intrinsics import load_fresh

_GIVEN, _DONE = 0, 16  # a cache line and more apart
_PATIENCE = 100_000  # looks at the counter: about half a millisecond
_COURTESY = 600  # the same, to let the other thread give up the GIL first


class ThreadPool:
    """Runs a task on several threads, the caller's among them. Threads start on first use."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._helpers: list[_Helper] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        while self._helpers:
            self._helpers.pop().close()

    def run(self, task: Callable[[int], Any], n_parts: int) -> list[Any]:
        """Return `[task(0), ..., task(n_parts - 1)]`, for at most `count` parts."""
        while len(self._helpers) < n_parts - 1:
            self._helpers.append(_Helper())
        helpers = self._helpers[: n_parts - 1]
        for part, helper in enumerate(helpers, 1):
            helper.give(partial(task, part))
        try:
            return [task(0), *(helper.take() for helper in helpers)]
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


class _Helper:
    def __init__(self) -> None:
        self._counters, self._n_given = np.zeros(32, np.int64), 0
        self._jobs: SimpleQueue[tuple[Callable[[], Any], int] | None] = SimpleQueue()
        self._results: SimpleQueue[Any] = SimpleQueue()
        self._lookout = _Lookout(self._counters, _DONE)
        self._thread = Thread(target=self._serve, name="adastack", daemon=True)
        self._thread.start()

    def give(self, job: Callable[[], Any]) -> None:
        self._n_given += 1
        self._jobs.put((job, self._n_given))
        self._counters[_GIVEN] = self._n_given

    def take(self) -> Any:
        """The job's result. If the helper has not even begun, the caller does the job itself."""
        entry = None
        if not self._jobs.empty():
            with suppress(Empty):
                entry = self._jobs.get_nowait()
        if entry:
            return entry[0]()
        self._lookout.watch(self._n_given)
        if isinstance(result := self._results.get(), BaseException):
            raise result
        return result

    def close(self) -> None:
        self._jobs.put(None)
        self._counters[_GIVEN] += 1
        self._thread.join()

    def _serve(self) -> None:
        lookout = _Lookout(self._counters, _GIVEN)
        while entry := self._jobs.get():
            try:
                self._results.put(entry[0]())
            except BaseException as error:
                self._results.put(error)
            number, entry = entry[1], None  # or the job would keep its arrays alive
            lookout.watch(number + 1)


class _Lookout:
    """Watches a counter, but seldom while that keeps failing, as it does when cores are short."""

    def __init__(self, counters: NDArray[np.int64], which: int) -> None:
        self._counters, self._which, self._failures = counters, which, 0

    def watch(self, awaited: int) -> None:
        looks = _PATIENCE if self._failures < 2 or self._failures % 16 == 0 else 0
        is_seen = _watch(self._counters, self._which, awaited, looks)
        self._failures = 0 if is_seen and looks else self._failures + 1


@fixed_kernel
def _watch(counters: NDArray[np.int64], which: int, awaited: int, looks: int) -> bool:
    """Whether a counter reaches `awaited` within so many looks."""
    is_helper = which == _GIVEN
    if is_helper:  # it reports here, and not from Python, because here it no longer holds the GIL
        counters[_DONE] = awaited - 1
    idle = 2.0
    while looks and load_fresh(counters, np.uint64(which)) < awaited:
        idle, looks = math.sqrt(idle + 1), looks - 1  # slow, so a sibling hyperthread runs freely
    for _ in range(_COURTESY if is_helper and looks else 0):
        idle = math.sqrt(idle + 1)
    return looks * idle > 0
