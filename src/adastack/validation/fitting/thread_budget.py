"""Keeps fits that run side by side within their share of the cores."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any

from joblib import parallel_config
from threadpoolctl import ThreadpoolController

from adastack._utils.threads import thread_limit
from adastack.validation.fitting.introspection import components_of, library_of


def native_limit(n_threads: int) -> AbstractContextManager[Any]:
    """Cap BLAS and OpenMP."""
    return _native_libraries(len(sys.modules)).limit(limits=n_threads)


@contextmanager
def within_budget(estimator: Any, n_threads: int | None) -> Iterator[None]:
    """Cap every kind of thread that `estimator` starts inside the block. None caps nothing."""
    if n_threads is None:
        yield
        return
    components = components_of(estimator)
    greedy = {
        component: component.n_jobs for component in components if _wants_more(component, n_threads)
    }
    for component in greedy:
        component.n_jobs = n_threads
    for component in components:
        if library_of(component) == "catboost" and "thread_count" not in component.get_params():
            component.set_params(
                thread_count=n_threads
            )  # for the fit alone, so it need not be undone
    # On Dask, a member's own joblib calls would otherwise go back through the scheduler.
    nested = parallel_config(backend="threading", n_jobs=1)
    with nested, thread_limit(n_threads), native_limit(n_threads):
        yield
    for component, n_jobs in greedy.items():
        component.n_jobs = n_jobs


@lru_cache(maxsize=1)
def _native_libraries(n_modules: int) -> ThreadpoolController:
    """The search takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()


def _wants_more(component: Any, n_threads: int) -> bool:
    n_jobs = getattr(component, "n_jobs", 1)
    if n_jobs is None:  # LightGBM alone reads None as every core, whatever OpenMP's limit
        return library_of(component) == "lightgbm"
    return isinstance(n_jobs, int) and not 0 < n_jobs <= n_threads
