"""Turns a model into JSON values and the entries that they refer to."""

import io
import math
import sys
from pathlib import PurePath
from typing import Any

import joblib
import numpy as np
from narwhals.dependencies import is_pandas_index
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Bunch

from adastack.storage.errors import ModelFileError, one_line
from adastack.storage.own_types import attributes_of, own_class, own_name

TREE_TEMPLATES = ("DecisionTreeClassifier", "DecisionTreeRegressor")


class Writer:
    """Collects `objects`, each after those that it refers to, and the archive's `entries`."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.entries: dict[str, bytes] = {}
        self._written: dict[int, tuple[int, Any]] = {}  # holding the object keeps its id unique

    def encode(self, value: Any, where: str) -> Any:
        """Return the JSON for a value. `where` is its path in the model, for messages."""
        cls = type(value)
        if value is None or cls in (bool, int, str, np.str_):
            return value
        if cls is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if cls in (list, tuple, set):
            items = [self.encode(item, f"{where}[{at}]") for at, item in enumerate(value)]
            return items if cls is list else {cls.__name__: items}
        if cls in (dict, Bunch):
            return {cls.__name__.lower(): self._pairs(value, where)}
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return {"scalar": [value.dtype.name, self.encode(value.item(), where)]}
        if isinstance(value, joblib.Memory):  # making one on loading would create its folder
            return self.encode(value.location, where)
        if isinstance(value, PurePath):
            return str(value)
        if is_pandas_index(value):  # a choice of columns
            return self.encode(value.tolist(), where)
        if id(value) not in self._written:
            self.objects.append(self._describe(value, where))
            self._written[id(value)] = (len(self.objects) - 1, value)
        return {"object": self._written[id(value)][0]}

    def _pairs(self, mapping: dict[Any, Any], where: str) -> list[list[Any]]:
        return [
            [self.encode(key, where), self.encode(item, f"{where}[{key!r}]")]
            for key, item in mapping.items()
        ]

    def _describe(self, value: Any, where: str) -> dict[str, Any]:
        kind, attributes = self._take_apart(value, where)
        encoded = {name: self.encode(item, f"{where}.{name}") for name, item in attributes.items()}
        return {"type": kind, "attributes": encoded}

    def _take_apart(self, value: Any, where: str) -> tuple[str, dict[str, Any]]:
        cls = type(value)
        if name := own_name(cls):
            if own_class(name) is not cls:
                raise ModelFileError(f"two classes have the name {name}")
            return name, attributes_of(value)
        if cls in (np.ndarray, np.memmap):
            if value.dtype == object:
                return "objects", {"shape": list(value.shape), "items": value.ravel().tolist()}
            return "array", {"entry": self._add_entry("npy", _npy(value))}
        if sparse.issparse(value):
            rows = value if value.format == "csc" else value.tocsr()
            arrays = {name: getattr(rows, name) for name in ("data", "indices", "indptr")}
            return "sparse", {"name": cls.__name__, "shape": value.shape, **arrays}
        if cls is np.random.RandomState:
            return "random_state", {"state": value.get_state()}
        if _is_tree_template(value):
            return "tree_template", {"name": cls.__name__, "parameters": value.get_params()}
        return "foreign", self._take_apart_foreign(value, where)

    def _take_apart_foreign(self, value: Any, where: str) -> dict[str, Any]:
        from adastack.storage import foreign  # skops is slow to import

        try:
            content, attributes = foreign.dump(value)
        except Exception as error:
            raise ModelFileError(f"{where} cannot be stored ({one_line(error)})") from error
        return {"entry": self._add_entry("skops", content), **attributes}

    def _add_entry(self, extension: str, content: bytes) -> str:
        name = f"{len(self.entries)}.{extension}"
        self.entries[name] = content
        return name


def _npy(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, np.asarray(array, order="C"), allow_pickle=False)
    return buffer.getvalue()


def _is_tree_template(value: Any) -> bool:
    """Tell whether a value is an unfitted scikit-learn tree, as boosters take for settings."""
    name = type(value).__name__
    is_tree = type(value) is getattr(sys.modules.get("sklearn.tree"), name, None)
    return is_tree and name in TREE_TEMPLATES and not hasattr(value, "tree_")
