"""Estimators that make the choices for the user.

`study` holds the rows, their `folds` and their `features`. `search` boosts the candidates of the
`portfolio` on every fold, `auditions` does the same for a stack's other `members`, and `blend`
weighs them all. Whatever is tried is known by its *gains*: what it adds to the prior's scores.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from adastack.auto.boost import AutoBoostClassifier, AutoBoostRegressor

if TYPE_CHECKING:
    from adastack.auto.stack import AutoStackClassifier, AutoStackRegressor

__all__ = ["AutoBoostClassifier", "AutoBoostRegressor", "AutoStackClassifier", "AutoStackRegressor"]


def __getattr__(name: str) -> Any:
    """The stacks load on first use, since their members import much of scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("adastack.auto.stack"), name)
