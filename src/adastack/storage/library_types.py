"""The few objects of NumPy, SciPy and scikit-learn that files spell out, so as to need no skops."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack.storage.container import Record
from adastack.storage.errors import require

_TREE_TEMPLATES = ("DecisionTreeClassifier", "DecisionTreeRegressor")
_STATE_WORDS = 624  # of the Mersenne Twister


def take_apart(value: Any) -> Record | None:
    """Return the record of a value, if it is of one of these types."""
    cls = type(value)
    if cls is np.ndarray and value.dtype.kind in "OT":
        kind = "objects" if value.dtype == object else "strings"
        return Record(kind, {"shape": list(value.shape), "items": value.ravel().tolist()})
    if sparse.issparse(value):
        rows = value if value.format == "csc" else value.tocsr()
        arrays = {name: getattr(rows, name) for name in ("data", "indices", "indptr")}
        return Record("sparse", {"name": cls.__name__, "shape": value.shape, **arrays})
    if cls is np.random.RandomState:
        return Record("random_state", {"state": value.get_state()})
    if _is_tree_template(value):
        return Record("tree_template", {"name": cls.__name__, "parameters": value.get_params()})
    return None


def _is_tree_template(value: Any) -> bool:
    """Tell whether a value is an unfitted scikit-learn tree, as boosters take for settings."""
    name = type(value).__name__
    is_tree = type(value) is getattr(sys.modules.get("sklearn.tree"), name, None)
    return is_tree and name in _TREE_TEMPLATES and not hasattr(value, "tree_")


def _objects(shape: list[int], items: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _strings(shape: list[int], items: list[str]) -> NDArray[Any]:
    return _objects(shape, items).astype(np.dtypes.StringDType())


def _sparse(name: str, shape: tuple[int, ...], data: Any, indices: Any, indptr: Any) -> Any:
    form, _, family = name.partition("_")
    require(family in ("array", "matrix"), f"{name!r} is no sparse matrix")
    compressed = getattr(sparse, f"{'csc' if form == 'csc' else 'csr'}_{family}")
    matrix = compressed((data, indices, indptr), shape=shape)
    require((np.diff(matrix.indptr) >= 0).all(), "a sparse matrix's rows overlap")
    matrix.check_format(full_check=True)
    # The other forms can take memory in proportion to the shape.
    return matrix.asformat(form) if form in ("coo", "dok", "lil") else matrix


def check_random_state(state: tuple[Any, ...]) -> None:
    _, key, position, *_ = state
    require(0 <= position <= len(key) == _STATE_WORDS, "a random state is out of range")


def _random_state(state: tuple[Any, ...]) -> np.random.RandomState:
    check_random_state(state)
    random_state = np.random.RandomState()
    random_state.set_state(state)
    return random_state


def _tree_template(name: str, parameters: dict[str, Any]) -> Any:
    require(name in _TREE_TEMPLATES, f"{name!r} is no tree")
    cls = getattr(import_module("sklearn.tree"), name)
    known = cls().get_params()  # they vary with scikit-learn's version
    return cls(**{key: value for key, value in parameters.items() if key in known})


BUILDERS: dict[str, Callable[..., Any]] = {
    "objects": _objects,
    "random_state": _random_state,
    "sparse": _sparse,
    "strings": _strings,
    "tree_template": _tree_template,
}
