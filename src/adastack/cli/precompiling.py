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
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread
from typing import NoReturn

import numpy as np

from adastack._jit.compilations import on_cache_miss, on_compile
from adastack._jit.thread_pool import ONE_THREAD
from adastack._utils.threads import thread_count
from adastack.cli.messages import noting_compilation
from adastack.engine import MAX_BINS, MemorySource, TreeParams, bin_matrix
from adastack.model.ensemble import LEAF, NUMERIC, Ensemble

_BINNED_REGRESSION = "binned-regression"


@contextmanager
def precompiling(is_binned_regression: bool) -> Iterator[None]:
    """As `noting_compilation`, for a block that will grow trees. No process outlives it.

    The grower is compiled apart for binned regression trees and for all others.
    """
    child = None
    if thread_count() > 1 and _is_missing_from_writable_cache(is_binned_regression):
        with suppress(OSError):
            child = _Child(is_binned_regression)
    with ExitStack() as stack:
        stack.enter_context(noting_compilation())
        if child is not None:
            stack.callback(child.stop)
            stack.enter_context(on_cache_miss(child.wait_for))
            _compile_predictors()  # they come after the grower, and there is time to spare now
        yield


def _compile_grower(is_binned_regression: bool) -> None:
    X, labels = np.arange(4.0).reshape(2, 2), np.arange(2)
    params = TreeParams(n_classes=0 if is_binned_regression else 2)
    # By edges, since sorting compiles more slowly.
    data = bin_matrix(X, np.zeros(2, np.int64), MAX_BINS, ONE_THREAD)
    MemorySource(data, params, labels, ONE_THREAD).compile_grower()


def _compile_predictors() -> None:
    """Those for stumps, and for a few rows through deeper trees."""
    from adastack.model.predict import predict  # the child has no use for it

    for depth in 1, 2:
        predict(_one_tree(depth), np.zeros((2, 1)))


def _one_tree(depth: int) -> Ensemble:
    """A full tree that predicts 0."""
    n_nodes = 2 ** (depth + 1) - 1
    nodes, zeros, ones = np.arange(n_nodes, dtype=np.int32), np.zeros(n_nodes), np.ones(n_nodes)
    return Ensemble(
        n_features=1,
        combine="sum",
        baseline=np.zeros(1),
        tree_start=np.array([0, n_nodes], np.int64),
        tree_round=np.zeros(1, np.int32),
        tree_output=np.zeros(1, np.int32),
        tree_weight=np.ones(1),
        feature=np.where(nodes < n_nodes // 2, 0, LEAF).astype(np.int32),
        left=2 * nodes + 1,
        threshold=zeros,
        midpoint=zeros,
        missing_left=np.zeros(n_nodes, np.bool_),
        category_set=np.full(n_nodes, NUMERIC, np.int32),
        category_sets=np.zeros((0, 32), np.uint8),
        value=zeros[:, np.newaxis],
        fitted=zeros[:, np.newaxis],
        cover=ones,
        n_samples=ones.astype(np.int64),
        impurity=zeros,
    )


class _NotCompiledError(Exception):
    pass


def _is_missing_from_writable_cache(is_binned_regression: bool) -> bool:
    def refuse(name: str) -> NoReturn:
        raise _NotCompiledError(name)

    missing: list[str] = []
    with suppress(_NotCompiledError), on_cache_miss(missing.append), on_compile(refuse):
        _compile_grower(is_binned_regression)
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
        _compile_grower(_BINNED_REGRESSION in sys.argv)
    print(flush=True)  # Python takes a while to exit
