"""Checks of an estimator's parameters, with messages in scikit-learn's manner."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class ParameterError(ValueError, TypeError):
    """A parameter has a wrong value or type. Like scikit-learn's, it is both kinds of error."""


class Allowed(NamedTuple):
    """The values that a parameter may take. Join two with `|`."""

    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def integer(lowest: float = -math.inf, highest: float = math.inf) -> Allowed:
    closing = ")" if highest == math.inf else "]"
    return Allowed(
        f"an int in the range [{lowest}, {highest}{closing}" if lowest > -math.inf else "an int",
        lambda value: isinstance(value, int | Integral) and lowest <= int(value) <= highest,
    )


def real(lowest: float, highest: float, brackets: str) -> Allowed:
    """`brackets` says which ends belong to the range, as in "(]"."""
    ends = [end for end, mark in zip((lowest, highest), brackets, strict=True) if mark in "[]"]
    return Allowed(
        f"a float in the range {brackets[0]}{lowest:g}, {highest:g}{brackets[1]}",
        lambda value: (
            isinstance(value, float | Real) and (lowest < float(value) < highest or value in ends)
        ),
    )


def one_of(*names: str) -> Allowed:
    return Allowed(
        f"a str among {{{', '.join(map(repr, names))}}}",
        lambda value: isinstance(value, str) and value in names,
    )


def instance(description: str, *kinds: type) -> Allowed:
    return Allowed(description, lambda value: isinstance(value, kinds))


NONE = instance("None", type(None))
BOOLEAN = instance("a bool", bool, np.bool_)
CALLABLE = Allowed("a callable", callable)
VERBOSE = integer(0) | BOOLEAN
N_JOBS = NONE | Allowed("an int other than 0", lambda n: isinstance(n, Integral) and n != 0)
RANDOM_STATE = NONE | integer(0, 2**32 - 1) | instance("a RandomState", np.random.RandomState)


def check_parameters(estimator: Any, allowed: Mapping[str, Allowed]) -> None:
    for name, rule in allowed.items():
        if not rule.accepts(value := getattr(estimator, name)):
            raise ParameterError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{rule.description}. Got {value!r} instead."
            )
