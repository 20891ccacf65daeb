"""Rebuilds a model from JSON values and the entries that they refer to."""

import io
import zipfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Bunch

from adastack.storage.checks import check_own
from adastack.storage.errors import DamageError, require
from adastack.storage.own_types import own_class, rebuild
from adastack.storage.writer import TREE_TEMPLATES


@dataclass
class Reader:
    """Builds a file's objects in order, and checks each before a later one can refer to it."""

    archive: zipfile.ZipFile
    trusted: Collection[str]
    check_versions: bool
    _objects: list[Any] = field(default_factory=list)
    _entries_read: set[str] = field(default_factory=set)

    def read_objects(self, descriptions: list[dict[str, Any]]) -> None:
        if foreign := [each["attributes"] for each in descriptions if each["type"] == "foreign"]:
            from adastack.storage.foreign import require_trusted  # skops is slow to import

            # All at once, so that one message lists everything that the caller must decide on.
            require_trusted([name for each in foreign for name in each["types"]], self.trusted)
        for description in descriptions:
            encoded = description["attributes"]
            attributes = {name: self.decode(value) for name, value in encoded.items()}
            self._objects.append(self._build(description["type"], attributes))

    def decode(self, value: Any) -> Any:
        """Return what `Writer.encode` was given."""
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag == "object":
            require(0 <= content < len(self._objects), "it refers to an object that it lacks")
            return self._objects[content]
        require(tag in _TAGS, f"it has a value of the unknown kind {tag!r}")
        return _TAGS[tag](self.decode(content))

    def _build(self, kind: str, attributes: dict[str, Any]) -> Any:
        if kind == "array":
            return _array(self._read(attributes["entry"]))
        if kind == "foreign":
            from adastack.storage import foreign

            content = self._read(attributes.pop("entry"))
            return foreign.load(content, attributes, self.trusted, self.check_versions)
        if kind in _BUILDERS:
            return _BUILDERS[kind](**attributes)
        instance = rebuild(own_class(kind), attributes)
        check_own(instance)
        return instance

    def _read(self, entry: str) -> bytes:
        require(entry not in self._entries_read, "it uses an entry twice")
        self._entries_read.add(entry)
        return self.archive.read(entry)


def _array(content: bytes) -> NDArray[Any]:
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    require(array.size <= len(content), "an array is larger than its entry")
    return np.asarray(array, dtype=array.dtype.newbyteorder("="), order="C")


def _scalar(content: list[Any]) -> np.generic:
    dtype, number = np.dtype(content[0]), content[1]
    require(dtype.kind in "biuf" and isinstance(number, int | float), "a number is malformed")
    return dtype.type(number)


def _objects(shape: list[int], items: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _sparse(name: str, shape: tuple[int, ...], data: Any, indices: Any, indptr: Any) -> Any:
    form, _, family = name.partition("_")
    require(family in ("array", "matrix"), f"{name!r} is no sparse matrix")
    compressed = getattr(sparse, f"{'csc' if form == 'csc' else 'csr'}_{family}")
    matrix = compressed((data, indices, indptr), shape=shape)
    require((np.diff(matrix.indptr) >= 0).all(), "a sparse matrix's rows overlap")
    matrix.check_format(full_check=True)
    return matrix.asformat(form)


def _random_state(state: tuple[Any, ...]) -> np.random.RandomState:
    _, key, position, *_ = state
    require(0 <= position <= len(key) == 624, "a random state is out of range")
    random_state = np.random.RandomState()
    random_state.set_state(state)
    return random_state


def _tree_template(name: str, parameters: dict[str, Any]) -> Any:
    if name not in TREE_TEMPLATES:
        raise DamageError(f"{name!r} is no tree")
    tree = getattr(import_module("sklearn.tree"), name)()
    known = tree.get_params()  # they vary with scikit-learn's version
    return tree.set_params(**{key: value for key, value in parameters.items() if key in known})


_TAGS: dict[str, Callable[[Any], Any]] = {
    "bunch": lambda pairs: Bunch(**dict(pairs)),
    "dict": dict,
    "float": float,
    "scalar": _scalar,
    "set": set,
    "tuple": tuple,
}
_BUILDERS: dict[str, Callable[..., Any]] = {
    "objects": _objects,
    "random_state": _random_state,
    "sparse": _sparse,
    "tree_template": _tree_template,
}
