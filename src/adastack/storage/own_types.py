"""The classes that a model file spells out itself, and their names in it.

A name is a package and a class, such as `boosting.AdaBoostClassifier`, so that a class may move
between the modules of its package. A new estimator, dataclass, named tuple, list or enum in one of
`_OPEN_PACKAGES` is saved with no change here.
"""

import dataclasses
import enum
import inspect
import pkgutil
from functools import cache, cached_property
from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator

from adastack.storage.errors import ModelFileError, require

_OPEN_PACKAGES = ("auto", "boosting", "stacking")
# The other classes of these packages hand arrays to kernels unchecked, so no file may make one.
_CHECKED_CLASSES = (
    "columns.Column",
    "columns.DatePart",
    "columns.LevelEffect",
    "columns.Schema",
    "model.Ensemble",
)


_RENAMED = {"TargetEncoding": "columns.LevelEffect", "Leaderboard": "stacking.Leaderboard"}


def own_name(cls: type) -> str | None:
    """Return the name under which instances of `cls` are saved, or None if it is not ours."""
    if cls.__module__.startswith("adastack.") and cls.__name__ in _RENAMED:
        return _RENAMED[cls.__name__]
    root, _, rest = cls.__module__.partition(".")
    if root != "adastack":
        return None
    package = rest.partition(".")[0]
    name = f"{package}.{cls.__qualname__}"
    is_open = package in _OPEN_PACKAGES and (
        issubclass(cls, BaseEstimator | enum.Enum | list) or _field_names(cls) is not None
    )
    return name if is_open or name in _CHECKED_CLASSES else None


@cache
def own_class(name: str) -> type:
    """Return the class with this name in a file."""
    package_name, _, class_name = name.partition(".")
    class_name = "TargetEncoding" if class_name == "LevelEffect" else class_name
    if package_name in _OPEN_PACKAGES or name in _CHECKED_CLASSES:
        package = import_module(f"adastack.{package_name}")
        inside = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        for module_name in [package.__name__, *(module.name for module in inside)]:
            cls = getattr(import_module(module_name), class_name, None)
            if isinstance(cls, type) and own_name(cls) == name:
                return cls
    raise ModelFileError(f"it holds a {name!r}, which this version of adastack does not have")


def attributes_of(instance: Any) -> dict[str, Any]:
    """Return what defines an instance: everything but its caches."""
    cls = type(instance)
    if isinstance(instance, enum.Enum):
        return {"value": instance.value}
    if isinstance(instance, list):
        return {"items": list(instance)}
    if (names := _field_names(cls)) is not None:
        return {name: getattr(instance, name) for name in names}
    state = instance.__getstate__()
    return {name: value for name, value in state.items() if not _is_cache(cls, name)}


def rebuild(cls: type, attributes: dict[str, Any]) -> Any:
    """Return the instance that `attributes_of` described."""
    if issubclass(cls, list):
        return cls(attributes["items"])
    if not issubclass(cls, BaseEstimator):
        return cls(**{"encodings" if k == "effects" else k: v for k, v in attributes.items()})
    for name in attributes:
        is_code = name.startswith("__") or hasattr(type(_class_member(cls, name)), "__get__")
        require(not is_code, f"{name!r} is no attribute of {cls.__name__}")
    # A parameter that is newer than the file takes its default.
    parameters = inspect.signature(cls).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    instance: Any = cls.__new__(cls)
    instance.__setstate__(defaults | attributes)
    return instance


def _field_names(cls: type) -> list[str] | None:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls) if field.init]
    return getattr(cls, "_fields", None) if issubclass(cls, tuple) else None


def _is_cache(cls: type, name: str) -> bool:
    return isinstance(_class_member(cls, name), cached_property)


def _class_member(cls: type, name: str) -> Any:
    return inspect.getattr_static(cls, name, None)
