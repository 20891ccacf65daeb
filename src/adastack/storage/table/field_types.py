"""The types that a field may be declared with, beyond those of parameters. Join two with `|`."""

import math
from typing import Any

import numpy as np

from adastack._utils.parameters import Allowed, instance, integer, one_of, real

ANY = Allowed("any value", lambda _: True)
TEXT = instance("a str", str)
COUNT = integer(0, 2**62)
NUMBER = instance("a number", int, float, np.integer, np.floating)
FINITE = real(-math.inf, math.inf, "()")
NON_NEGATIVE = real(0, math.inf, "[)")
PREDICTION_METHOD = one_of("predict", "predict_proba", "predict_log_proba", "decision_function")
ESTIMATOR = Allowed("an estimator", lambda value: hasattr(type(value), "fit"))


def array(dtype: Any, *dimensions: int, finite: bool = False) -> Allowed:
    """An array with any of these numbers of dimensions, by default 1. `dtype` may be abstract."""
    dimensions = dimensions or (1,)
    return Allowed(
        f"a {' or '.join(map(str, dimensions))}-D array of {'finite ' * finite}{dtype.__name__}",
        lambda value: (
            type(value) is np.ndarray
            and value.ndim in dimensions
            and np.issubdtype(value.dtype, dtype)
            and (not finite or bool(np.isfinite(value).all()))
        ),
    )


def list_of(item: Allowed) -> Allowed:
    return _sequence(list, item)


def tuple_of(item: Allowed) -> Allowed:
    return _sequence(tuple, item)


def dict_of(key: Allowed, item: Allowed) -> Allowed:
    return Allowed(
        f"a dict from {key.description} to {item.description}",
        lambda value: (
            type(value) is dict
            and all(map(key.accepts, value))
            and all(map(item.accepts, value.values()))
        ),
    )


def one(*classes: type) -> Allowed:
    return instance(" or ".join(f"a {cls.__name__}" for cls in classes), *classes)


def _sequence(cls: type[Any], item: Allowed) -> Allowed:
    return Allowed(
        f"a {cls.__name__} whose items are each {item.description}",
        lambda value: type(value) is cls and all(map(item.accepts, value)),
    )


LABELS = Allowed(
    "a 1-D array of labels",
    lambda value: type(value) is np.ndarray and value.ndim == 1 and len(value) > 0,
)
