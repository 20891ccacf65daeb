"""Compile the tree grower in a second process, while the first `fit` starts up and reads its table.

The grower is one kernel, and half of all that a first fit compiles. The child process leaves it in
the cache on disk, and prints the name of each kernel as it begins on it. The parent waits only for
the kernel that was named last, so whatever becomes of the child, it gets on with the rest itself.
"""

import gc
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import NoReturn

import numpy as np

from adastack._jit.compilations import on_cache_miss, on_compile
from adastack._jit.thread_pool import ThreadPool
from adastack._utils.threads import thread_count
from adastack.engine import MAX_BINS, MemorySource, TreeParams, bin_matrix, gradient_totals

_BINNED_REGRESSION = "binned-regression"


@contextmanager
def precompiling(is_binned_regression: bool) -> Iterator[None]:
    """A block that will grow trees, and that no process outlives.

    The grower is compiled apart for binned regression trees and for all others.
    """
    child = None
    if thread_count() > 1 and _is_missing_from_writable_cache(is_binned_regression):
        with suppress(OSError):
            child = _Child(is_binned_regression)
    if child is None:
        yield
        return
    try:
        with on_cache_miss(child.wait_for):
            yield
    finally:
        child.stop()


def stump_source(is_binned_regression: bool, pool: ThreadPool) -> MemorySource:
    """A few rows that are ready to grow a tree on."""
    X, weights = np.arange(8.0).reshape(4, 2), np.ones(4)
    data = bin_matrix(X, np.zeros(2, np.int64), MAX_BINS, pool)  # sorting takes longer to compile
    if is_binned_regression:
        source, gradients = MemorySource(data, TreeParams(), None, pool), X[:, :1].T.copy()
        scales = source.choose_gradient_scales(gradient_totals(weights, gradients))
        source.load_gradients(weights, gradients, scales)
    else:
        source = MemorySource(data, TreeParams(n_classes=2), np.arange(4) // 2, pool)
        source.load_classes(weights, source.choose_class_scale(weights.sum()))
    return source


def _grow_stump(is_binned_regression: bool) -> None:
    with ThreadPool(1) as pool:
        stump_source(is_binned_regression, pool).grow(0)


class _NotCompiledError(Exception):
    pass


def _is_missing_from_writable_cache(is_binned_regression: bool) -> bool:
    def refuse(name: str) -> NoReturn:
        raise _NotCompiledError(name)

    missing: list[str] = []
    with suppress(_NotCompiledError), on_cache_miss(missing.append), on_compile(refuse):
        _grow_stump(is_binned_regression)
    return bool(missing)


class _Child:
    def __init__(self, is_binned_regression: bool) -> None:
        self._kernel = ""  # the one that it is compiling
        # With -P, a file such as numpy.py in the user's folder is not imported.
        line = [sys.executable, "-P", "-m", __name__, *[_BINNED_REGRESSION] * is_binned_regression]
        self._process = subprocess.Popen(
            line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self._reader = Thread(target=self._follow, daemon=True)
        self._reader.start()

    def wait_for(self, kernel: str) -> None:
        while self._kernel == kernel:
            time.sleep(0.01)

    def stop(self) -> None:
        self._process.kill()  # Numba renames a cache file into place once it is whole
        self._process.wait()
        self._reader.join()

    def _follow(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for line in lines:
                self._kernel = line.decode(errors="replace").strip()
        self._kernel = ""


if __name__ == "__main__":
    gc.disable()
    with on_cache_miss(lambda kernel: print(kernel, flush=True)):
        _grow_stump(_BINNED_REGRESSION in sys.argv)
    print(flush=True)  # Python takes a while to exit
