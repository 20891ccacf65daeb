"""Checks a skops archive before skops builds anything from it.

skops tests the names in an archive, but not how they are used. While loading, it calls whatever
stands as a dict's key type, runs `__setstate__` on attributes that may hide the class's methods,
and allocates whatever an array's header or a tree's arguments declare.

It also builds each `__id__` once, so a node could borrow the content of another. A node that is
checked here for its particular use therefore loses the id that it came with.
"""

import inspect
import sys
from collections.abc import Collection
from functools import cached_property, lru_cache

from adastack.storage.container import SizeBudget
from adastack.storage.container.arrays import npy_header
from adastack.storage.errors import require
from adastack.storage.foreign.trust import is_trusted
from adastack.storage.skops_archive import Node, SkopsArchive, class_name, nodes_in
from adastack.storage.table.declarations import is_code

_FIRST_PROTOCOL = 2  # earlier ones name a function in another place
_MALFORMED = "a skops archive is malformed"


def audit(archive: SkopsArchive, trusted: Collection[str], budget: SizeBudget) -> None:
    require(archive.schema["protocol"] >= _FIRST_PROTOCOL, _MALFORMED)
    require(not any(isinstance(node.get("__id__"), str) for node in archive.nodes), _MALFORMED)
    for node in archive.nodes:
        match node["__loader__"]:
            case "DictNode":
                _audit_dict(node)
            case "ObjectNode" if "content" in node and not is_trusted(class_name(node), trusted):
                _audit_state(node)
            case "NdArrayNode" if node["type"] == "numpy":
                _audit_array(node, archive)
            case "TreeNode":
                _audit_tree(node, archive, budget)
            case "PartialNode":
                _forget_ids(node["content"])
            case "RandomGeneratorNode":
                _forget_ids(seeds := node["content"]["seed_seq"])
                budget.spend(4 * archive.data(seeds)["pool_size"] ** 2)  # mixing is quadratic
            case "LossNode":
                require(node["__module__"].partition(".")[0] in ("sklearn", "_loss"), _MALFORMED)
            case "SparseMatrixNode" | "CachedNode":  # `dump` never writes these
                require(False, _MALFORMED)
    reads = {
        (node.get("__id__") or id(node), node["file"]) for node in archive.nodes if "file" in node
    }
    n_bytes = sum(len(archive.entries[entry]) for _, entry in reads)
    require(n_bytes <= archive.size, "it uses an entry twice")


def _forget_ids(root: Node) -> None:
    for node in nodes_in(root):
        node.pop("__id__", None)


def _audit_dict(node: Node) -> None:
    """`trust` decides which types may be those of keys."""
    key_types = node["key_types"]
    require(
        (key_types["__loader__"], class_name(key_types)) == ("ListNode", "builtins.list")
        and all(each["__loader__"] == "TypeNode" for each in key_types["content"]),
        "a dict's keys have no types",
    )
    # Equal types get equal ids, which no other node can have, so that skops builds them once.
    for each in key_types["content"]:
        each["__id__"] = f"type {class_name(each)}"
    key_types["__id__"] = str([each["__id__"] for each in key_types["content"]])
    if node["__class__"] == "Bunch":  # its keys are its attributes
        require(not any(key.startswith("__") for key in node["content"]), _MALFORMED)


def _audit_state(node: Node) -> None:
    """Check that an object's attributes hide none of its methods."""
    state = node["content"]
    state.pop("__id__", None)
    # The classes that load without trust are all imported by now.
    cls = getattr(sys.modules.get(node["__module__"]), "__dict__", {}).get(node["__class__"])
    if not isinstance(cls, type) or not cls.__module__.startswith("sklearn."):
        return
    if state["__loader__"] == "DictNode":
        key_types = {class_name(each) for each in state["key_types"]["content"]}
        require(key_types <= {"builtins.str"}, _MALFORMED)
        for name in state["content"]:
            require(not _is_code(cls, name), f"{name!r} is no attribute of {cls.__name__}")
    else:
        is_empty = state["__loader__"] == "JsonNode" and state["content"] == "null"
        is_compiled = inspect.ismethoddescriptor(getattr(cls, "__setstate__", None))
        require(is_empty or is_compiled, _MALFORMED)  # a search tree's state is a tuple


@lru_cache(maxsize=4096)
def _is_code(cls: type, name: str) -> bool:
    member = inspect.getattr_static(cls, name, None)
    # A property ignores the instance's attribute, which older versions may have had.
    return is_code(cls, name) and not isinstance(member, property | cached_property)


def _audit_array(node: Node, archive: SkopsArchive) -> None:
    dtype, _ = npy_header(archive.entries[node["file"]])
    # skops calls the class on the array, and these two take a number for a length.
    if class_name(node) in ("numpy.bytes_", "numpy.void"):
        require(dtype.type.__name__ == node["__class__"], _MALFORMED)


def _audit_tree(node: Node, archive: SkopsArchive, budget: SizeBudget) -> None:
    _forget_ids(arguments := node["__reduce__"]["args"])
    n_features, n_classes, n_outputs, *n_categories = archive.data(arguments)
    require(
        n_classes.shape == (n_outputs,)
        and n_classes.min() > 0
        and all(each.shape == (n_features,) for each in n_categories),
        "a scikit-learn tree and its columns disagree",
    )
    budget.spend(int(n_features) // 4)  # newer trees keep a number for each feature
