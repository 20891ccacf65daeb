"""Runs the fits of an Auto estimator, and keeps them on disk if it has a `memory`."""

import math
import os
import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import joblib
import sklearn
from sklearn.utils.validation import check_memory

from adastack import __version__
from adastack.auto.preparation.dataset import CVDataset
from adastack.validation.running.runner import FoldRunner


@dataclass(frozen=True)
class AutoRunner(FoldRunner):
    """A `FoldRunner` for tasks on a `CVDataset`. `memory` is a folder or a `joblib.Memory`."""

    memory: Any = None

    def with_time_share(self, share: float) -> Self:
        """Return the same runner with this share of the time that is left."""
        return replace(self, deadline=time.time() + share * self.seconds_left)

    def deadlines(self, n_calls: int) -> list[float]:
        """Return one for each call: every batch that runs together gets an equal share of time."""
        now, n_workers = time.time(), self.n_workers
        a_batch = self.seconds_left / max(1, math.ceil(n_calls / n_workers))
        return [now + a_batch * (1 + number // n_workers) for number in range(n_calls)]

    def run_on(
        self, dataset: CVDataset, task: Callable[..., Any], calls: Sequence[tuple[Any, ...]]
    ) -> list[Any]:
        """Return `task(dataset, *call, n_threads)` for each of `calls`, in order.

        What a fit under a time limit gives depends on the clock, so it is not kept.
        """
        if self.memory is None or self.has_deadline:
            return self.run(task, [(self.share(dataset), *call) for call in calls])
        location = os.fspath(self.memory) if isinstance(self.memory, os.PathLike) else self.memory
        stored = check_memory(location).cache(_stored, ignore=["pickled"], verbose=0)
        context = task.__name__, dataset.fingerprint, __version__, sklearn.__version__
        keys = [joblib.hash((context, call), "sha1") for call in calls]
        results = {
            number: pickle.loads(stored(key, None))
            for number, key in enumerate(keys)
            if stored.check_call_in_cache(key, None)
        }
        waiting = [number for number in range(len(calls)) if number not in results]
        shared = [(self.share(dataset), *calls[number]) for number in waiting]
        for position, result in self.as_completed(task, shared):
            results[waiting[position]] = result
            stored(keys[waiting[position]], pickle.dumps(result, pickle.HIGHEST_PROTOCOL))
        return [results[number] for number in range(len(calls))]


def _stored(key: str, pickled: Any) -> Any:
    """Cached by `key` alone. It takes bytes, since joblib's own pickler is slow on a forest."""
    return pickled
