"""Looks inside estimators of any library, and copies them."""

from copy import copy
from dataclasses import dataclass, is_dataclass
from functools import lru_cache
from inspect import signature
from typing import Any

from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter


def components_of(estimator: Any) -> list[Any]:
    """The estimator and the values of its parameters at any depth, inner estimators included."""
    return [estimator, *estimator.get_params().values()]


def estimators_in(estimator: Any) -> list[Any]:
    """The estimator and those that it holds at any depth, as parameters or as fitted copies."""
    visited, waiting = {}, [estimator]
    while waiting:
        value = waiting.pop()
        if id(value) in visited or isinstance(value, str | int | float | type | None):
            continue
        visited[id(value)] = value
        if isinstance(value, list | tuple):
            waiting += value
        elif hasattr(value, "fit") or hasattr(value, "estimator") or is_dataclass(value):
            waiting += getattr(value, "__dict__", {}).values()
    return [
        each
        for each in visited.values()
        if hasattr(each, "get_params") and hasattr(each, "__dict__")
    ]


def library_of(component: Any) -> str:
    return type(component).__module__.partition(".")[0]


def is_from(library: str, component: Any) -> bool:
    """Whether the component's class, or one that it derives from, belongs to `library`."""
    return library in _libraries(component.__class__)


def fit_takes(estimator: Any, name: str) -> bool:
    """Like `has_fit_parameter`, but cached: reading a signature is slow beside a small fit."""
    function = getattr(getattr(estimator, "fit", None), "__func__", None)
    if function is None:  # no plain method, so it may hold on to the estimator
        return bool(has_fit_parameter(estimator, name))
    return name in _parameter_names(function)


def unfitted_copy(estimator: Any, safe: bool = True) -> Any:
    """Like `clone`, which refuses CatBoost, at any depth, if a parameter is a list or a dict."""
    try:
        return clone(estimator, safe=safe)
    except RuntimeError:
        if isinstance(estimator, list | tuple):
            return type(estimator)(unfitted_copy(each, safe) for each in estimator)
        if not hasattr(estimator, "get_params"):
            raise
    parameters = estimator.get_params(deep=False)
    if is_from("catboost", estimator):
        return type(estimator)(**parameters)  # its get_params makes deep copies
    outer = copy(estimator)  # still through `clone`, which keeps requests for metadata and output
    for name, value in parameters.items():
        setattr(outer, name, _Copied(unfitted_copy(value, safe=False)))
    return clone(outer)


@dataclass
class _Copied:
    """Hands `clone` a copy that is already made."""

    value: Any

    def __sklearn_clone__(self) -> Any:
        return self.value


@lru_cache(maxsize=256)
def _libraries(kind: type) -> set[str]:
    return {base.__module__.partition(".")[0] for base in kind.__mro__}


@lru_cache(maxsize=256)
def _parameter_names(function: Any) -> set[str]:
    return set(signature(function).parameters)
