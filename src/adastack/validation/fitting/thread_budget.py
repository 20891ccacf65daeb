"""Keeps fits that run side by side within their share of the cores."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn import config_context
from threadpoolctl import ThreadpoolController

from adastack._utils.sample_weight import last_step
from adastack._utils.threads import thread_count, thread_limit
from adastack.validation.fitting.introspection import estimators_in, is_from

_ALIASES = ("n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count")
# The attribute in which each library keeps the keywords of its constructor.
_KEYWORD_STORES = {"lightgbm": "_other_params", "xgboost": "kwargs", "catboost": "_init_params"}


def native_limit(n_threads: int) -> AbstractContextManager[Any]:
    """Cap BLAS and OpenMP."""
    return _native_libraries(len(sys.modules)).limit(limits=n_threads)


@contextmanager
def within_budget(estimator: Any, n_threads: int | None) -> Iterator[None]:
    """Cap every kind of thread that `estimator` starts inside the block. None caps nothing."""
    if n_threads is None:
        yield
        return
    # On Dask, a member's own joblib calls would otherwise go back through the scheduler.
    nested = parallel_config(backend="threading", n_jobs=1)
    capped = _capped_parameters(estimator, n_threads)
    with nested, capped, thread_limit(n_threads), native_limit(n_threads):
        yield


def predict_within_budget(model: Any, method: str, X: Any, params: dict[str, Any]) -> Any:
    """Call a prediction method. CatBoost's take every core, whatever the model's parameters."""
    step = last_step(model)[1]
    if not is_from("catboost", step):
        return getattr(model, method)(X, **params)
    params = {"thread_count": thread_count(step.get_params().get("thread_count"))} | params
    with config_context(enable_metadata_routing=False):  # CatBoost cannot request anything
        return getattr(model, method)(X, **params)


@lru_cache(maxsize=1)
def _native_libraries(n_modules: int) -> ThreadpoolController:
    """The search takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()


@contextmanager
def _capped_parameters(estimator: Any, n_threads: int) -> Iterator[None]:
    """Lower the parameters that ask for more threads, and put them back afterwards.

    Wrappers, such as searches, fit copies of what they hold. Those are known by their class.
    """
    found = [(each, _thread_parameters(each)) for each in estimators_in(estimator)]
    greedy = [
        (each, given, capped)
        for each, given in found
        if (capped := _lowered(each, given, n_threads)) != given
    ]
    for each, _, capped in greedy:
        _write(each, capped)
    try:
        yield
    finally:
        known = {id(each) for each, _ in found}
        copies = (
            [each for each in estimators_in(estimator) if id(each) not in known] if greedy else []
        )
        for each, given, capped in greedy:
            for own in [each, *(other for other in copies if type(other) is type(each))]:
                if _thread_parameters(own) == capped:
                    _write(own, given)


def _thread_parameters(estimator: Any) -> dict[str, Any]:
    """The parameters that set the estimator's threads, under any of their aliases."""
    stores = _stores(estimator)
    return {name: store[name] for store in stores for name in _ALIASES if name in store}


def _lowered(estimator: Any, given: dict[str, Any], n_threads: int) -> dict[str, Any]:
    if _has_xgboost_booster(estimator):  # unsafe to change while another thread predicts with it
        return given
    # Elsewhere, leaving the number open means one thread, or as many as OpenMP's limit allows.
    defaults_to_all = is_from("lightgbm", estimator)
    if is_from("catboost", estimator):
        if estimator.is_fitted():  # see `predict_within_budget`
            return given
        defaults_to_all, given = True, given or {"thread_count": None}
    return given | {
        name: n_threads
        for name, value in given.items()
        if (not 0 < value <= n_threads if isinstance(value, int | np.integer) else defaults_to_all)
    }


def _write(estimator: Any, parameters: dict[str, Any]) -> None:
    """Not through `set_params`, which cannot unset a parameter and which a fitted CatBoost bars."""
    stores = _stores(estimator)
    if is_from("catboost", estimator):
        stores[-1].pop("thread_count", None)
        stores[-1].update(parameters)
        estimator._canonized_params = None  # its cache of them
        return
    for store in stores:
        store.update({name: value for name, value in parameters.items() if name in store})
    if _has_xgboost_booster(estimator):  # which predicts with its own copy of the parameters
        n_threads = parameters.get("nthread") or parameters.get("n_jobs") or 0
        estimator.get_booster().set_param({"n_jobs": n_threads, "nthread": n_threads})


def _has_xgboost_booster(estimator: Any) -> bool:
    return is_from("xgboost", estimator) and estimator.__sklearn_is_fitted__()


def _stores(estimator: Any) -> list[dict[str, Any]]:
    """The dicts that hold an estimator's parameters. A later one overrides an earlier one."""
    attributes = vars(estimator)
    names = (name for library, name in _KEYWORD_STORES.items() if is_from(library, estimator))
    return [attributes, *(attributes[name] for name in names if attributes.get(name) is not None)]
