"""The table of our own types: the public name of each class, and of each of its fields.

A module here has the `TYPES` of one package, and its name is the first part of theirs, as in
`boosting.AdaBoostClassifier`. A name never changes, even if its class is renamed or moved. Modules
are imported as they are needed, so that loading a booster does not import stacking.
"""

from functools import cache
from importlib import import_module

from adastack.storage.errors import ModelFileError
from adastack.storage.table.declarations import SavedEstimator, SavedType

MODULES = ("columns", "model", "members", "validation", "boosting", "stacking", "auto")


def types_in(module: str) -> dict[str, SavedType]:
    return import_module(f"{__name__}.{module}").TYPES


def type_named(name: str) -> SavedType:
    module, _, short_name = name.partition(".")
    if module in MODULES and short_name in types_in(module):
        return types_in(module)[short_name]
    raise ModelFileError(f"it holds a {name!r:.80}, which this version of adastack does not have")


@cache
def name_of(cls: type) -> str | None:
    """Return the public name of a class, or of the estimator of ours that it derives from."""
    ours = next((base for base in cls.__mro__ if base.__module__.startswith("adastack.")), None)
    if ours is None:
        return None
    packages = ours.__module__.split(".")
    for module in sorted(MODULES, key=lambda module: module not in packages):
        for short_name, saved in types_in(module).items():
            if saved.cls is ours and (ours is cls or isinstance(saved, SavedEstimator)):
                return f"{module}.{short_name}"
    return None
