"""Estimators that make the choices for the user.

`base` runs the stages of a fit, and each has a folder: `preparation`, `boosters`, `members` (in
AutoStack alone) and `blending`. `classifier` then sets the threshold, and `regressor` sets the
total and fits the `intervals`.

Each model that is tried is known to the blend by its out-of-fold *margins*: its raw predictions
less the *baseline*, which is the best constant prediction.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from adastack.auto.boost import AutoBoostClassifier, AutoBoostRegressor
from adastack.auto.setup import LeftOutColumnsWarning

if TYPE_CHECKING:
    from adastack.auto.stack import AutoStackClassifier, AutoStackRegressor

__all__ = [
    "AutoBoostClassifier",
    "AutoBoostRegressor",
    "AutoStackClassifier",
    "AutoStackRegressor",
    "LeftOutColumnsWarning",
]


def __getattr__(name: str) -> Any:
    """The stacks load on first use, since their members import much of scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("adastack.auto.stack"), name)
