"""Brings the estimators of an earlier scikit-learn up to the installed one.

Version 1.10 gave trees splits on categories. An earlier tree has none, so its new fields are known.
Up to 1.8, the compiled losses gave another name for their module.
"""

import io
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn._loss._loss import CyLossFunction
from sklearn.base import BaseEstimator
from sklearn.tree import BaseDecisionTree
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF

from adastack.storage.skops_archive import SkopsArchive
from adastack.storage.table.declarations import REQUIRED, parameter_defaults

_HAS_CATEGORIES = "split_kind" in NODE_DTYPE.names
_SPLIT_LEAF, _SPLIT_NUMERIC = -1, 0
_NO_CATEGORIES = -1
_EARLIER_ARGUMENTS = 3  # of `Tree`


def rename_losses(archive: SkopsArchive) -> SkopsArchive:
    for node in archive.nodes:
        if node["__loader__"] == "LossNode" and node["__module__"] == "_loss":
            node["__module__"] = CyLossFunction.__module__
    return archive


def upgrade_trees(archive: SkopsArchive) -> None:
    """Give each earlier `Tree` in an archive the arguments and node records of today's."""
    for node in archive.nodes if _HAS_CATEGORIES else ():
        if node["__loader__"] != "TreeNode":
            continue
        arguments = node["__reduce__"]["args"]["content"]
        if len(arguments) == _EARLIER_ARGUMENTS:
            n_features = int(archive.data(arguments[0]))
            name = f"categories-{n_features}.npy"
            if name not in archive.entries:
                archive.entries[name] = _npy(np.full(n_features, _NO_CATEGORIES, np.int8))
            records = node["content"]["content"]["nodes"]
            arguments.append(records | {"file": name, "__id__": None})
            archive.entries[records["file"]] = _npy(_upgraded_nodes(archive.data(records)))


def _upgraded_nodes(earlier: NDArray[Any]) -> NDArray[Any]:
    nodes = np.zeros(len(earlier), NODE_DTYPE)
    for name in earlier.dtype.names or ():
        nodes[name] = earlier[name]
    nodes["split_kind"] = np.where(earlier["left_child"] == TREE_LEAF, _SPLIT_LEAF, _SPLIT_NUMERIC)
    return nodes


def _npy(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def add_new_attributes(instance: Any) -> None:
    """Give an estimator the parameters, and a tree the attributes, that are newer than it."""
    for name, default in _defaults(type(instance)).items():  # type: ignore[arg-type]
        vars(instance).setdefault(name, default)
    if _HAS_CATEGORIES and isinstance(instance, BaseDecisionTree) and "tree_" in vars(instance):
        vars(instance).setdefault("is_categorical_", None)


@cache
def _defaults(cls: type) -> dict[str, Any]:
    if not (issubclass(cls, BaseEstimator) and cls.__module__.startswith("sklearn.")):
        return {}
    return {name: each for name, each in parameter_defaults(cls).items() if each is not REQUIRED}
