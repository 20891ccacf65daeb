"""What a file can hold, and its form in JSON.

A *value* is None, a boolean, a number, a string, one of `SCALAR_TYPES`, an array of numbers or
text, a `Record`, or a list, tuple, set, dict or `Bunch` of values.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.utils import Bunch

from adastack.storage.container.scalars import SCALAR_TYPES, scalar_tag
from adastack.storage.errors import require

_PRIMITIVES = (type(None), bool, int, float, str)


@dataclass(eq=False)
class Record:
    """An object as data: the public name of its type, and its fields' values by public name."""

    type: str
    fields: dict[str, Any]


def map_values(value: Any, convert: Callable[[Any, str], Any], where: str = "") -> Any:
    """Copy nested collections, with `convert(item, path)` for each item that is not a primitive."""
    cls = type(value)
    if cls in _PRIMITIVES:
        return value
    if cls in (list, tuple, set):
        return cls(
            item if type(item) in _PRIMITIVES else map_values(item, convert, f"{where}[{at}]")
            for at, item in enumerate(value)
        )
    if cls in (dict, Bunch):
        items = {
            map_values(key, convert, where): map_values(item, convert, f"{where}[{key!r}]")
            for key, item in value.items()
        }
        return items if cls is dict else Bunch(**items)
    return convert(value, where)


def to_json(value: Any, number_of: Callable[[Any], int]) -> Any:
    """Return a value's JSON. `number_of` gives an array's or a record's place in the file."""
    cls = type(value)
    if cls is float and not math.isfinite(value):
        return {"float": str(value)}
    if cls in _PRIMITIVES:
        return value
    if cls in (list, tuple, set):
        items = [to_json(item, number_of) for item in value]
        return items if cls is list else {cls.__name__: items}
    if cls in (dict, Bunch):
        return {cls.__name__.lower(): to_json(list(map(list, value.items())), number_of)}
    if tag := scalar_tag(value):
        return {tag: to_json(SCALAR_TYPES[tag].take_apart(value), number_of)}
    return {"object": number_of(value)}


def from_json(value: Any, objects: Sequence[Any]) -> Any:
    """Return what `to_json` was given. `objects` are the arrays and records read so far."""
    if isinstance(value, list):
        return [from_json(item, objects) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "object":
        require(0 <= content < len(objects), "it refers to an object that it lacks")
        return objects[content]
    content = from_json(content, objects)
    if tag in SCALAR_TYPES:
        return SCALAR_TYPES[tag].build(*content)
    require(tag in _BUILDERS, f"it has a value of the unknown kind {tag!r}")
    return _BUILDERS[tag](content)


def _bunch(pairs: list[Any]) -> Bunch:
    # A Bunch's keys are its attributes, and Python calls some attributes of that form.
    require(not any(key.startswith("__") for key, _ in pairs), "a Bunch has a special method")
    return Bunch(**dict(pairs))


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "bunch": _bunch,
    "dict": dict,
    "float": float,
    "set": set,
    "tuple": tuple,
}
