"""A pool of threads that lives for one call, and hands over work in microseconds.

Numba's own `parallel=True` is not used: it aborts the process under concurrent callers or after a
fork, and a pool inherited through a fork hangs. A tree needs a dozen hand-overs in a millisecond or
two, and waking a sleeping thread takes 50 microseconds. So, as in OpenMP, a thread watches a counter
for a moment before it sleeps. Queues alone decide what happens; the watching only saves time.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from queue import SimpleQueue
from threading import Thread
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adastack.engine.intrinsics import load_fresh
from adastack.engine.jit import kernel

_GIVEN, _DONE = 0, 16  # a cache line and more apart
_PATIENCE = 100_000  # looks at the counter: about half a millisecond
_COURTESY = 600  # the same, to let the other thread give up the GIL first


class Workers:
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
            helper.give(task, part)
        try:
            results = [task(0)]
        finally:
            for helper in helpers:
                helper.wait()
        for helper in helpers:
            if isinstance(helper.result, BaseException):
                raise helper.result
            results.append(helper.result)
        return results

    def split(self, task: Callable[[int, int], Any], size: int, grain: int = 1) -> list[Any]:
        """Run `task(start, stop)` over `range(size)`, with at least `grain` items a thread."""
        n_parts = max(1, min(self.count, size // max(1, grain)))
        if n_parts == 1:
            return [task(0, size)]
        spans = list(pairwise(size * part // n_parts for part in range(n_parts + 1)))
        return self.run(lambda part: task(*spans[part]), n_parts)


class _Helper:
    def __init__(self) -> None:
        self.result: Any = None
        self._counters, self._n_given = np.zeros(32, np.int64), 0
        self._jobs: SimpleQueue[tuple[Callable[[int], Any], int] | None] = SimpleQueue()
        self._results: SimpleQueue[Any] = SimpleQueue()
        self._thread = Thread(target=self._serve, name="adastack", daemon=True)
        self._thread.start()

    def give(self, task: Callable[[int], Any], part: int) -> None:
        self._jobs.put((task, part))
        self._counters[_GIVEN] = self._n_given = self._n_given + 1

    def wait(self) -> None:
        _watch(self._counters, _DONE, self._n_given, False)
        self.result = self._results.get()

    def close(self) -> None:
        self._jobs.put(None)
        self._counters[_GIVEN] += 1
        self._thread.join()

    def _serve(self) -> None:
        n_done = 0
        while (job := self._jobs.get()) is not None:
            try:
                self._results.put(job[0](job[1]))
            except BaseException as error:
                self._results.put(error)
            n_done += 1
            _watch(self._counters, _GIVEN, n_done + 1, True)


@kernel
def _watch(counters: NDArray[np.int64], which: int, awaited: int, is_helper: bool) -> float:
    """Return when a counter reaches `awaited`, or when patience runs out."""
    if is_helper:  # it reports here, and not from Python, because here it no longer holds the GIL
        counters[_DONE] = awaited - 1
    idle, looks = 2.0, _PATIENCE
    while looks and load_fresh(counters, np.uint64(which)) < awaited:
        idle, looks = math.sqrt(idle + 1), looks - 1  # slow, so a sibling hyperthread runs freely
    for _ in range(_COURTESY * is_helper):
        idle = math.sqrt(idle + 1)
    return idle
