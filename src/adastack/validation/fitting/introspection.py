"""Looks inside estimators of any library, and copies them."""

from copy import copy
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from adastack._utils.sample_weight import last_step


def components_of(estimator: Any) -> list[Any]:
    """The estimator and the values of its parameters at any depth, inner estimators included."""
    return [estimator, *estimator.get_params().values()]


def library_of(component: Any) -> str:
    return type(component).__module__.partition(".")[0]


def unfitted_copy(estimator: Any) -> Any:
    """Like `clone`, which refuses a CatBoost model that has a list or a dict as a parameter."""
    if library_of(last_step(estimator)[1]) != "catboost":
        return clone(estimator)
    if not isinstance(estimator, Pipeline):
        return type(estimator)(**estimator.get_params())
    name, last = estimator.steps[-1]
    headless = copy(estimator).set_params(steps=[*estimator.steps[:-1], (name, "passthrough")])
    return clone(headless).set_params(**{name: unfitted_copy(last)})
