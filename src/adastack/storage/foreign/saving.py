"""Dumps an object to a skops archive, and loads it again with every check.

Our own objects inside it, such as a booster in a `Pipeline`, are taken out as *parts*. The file
spells them out like any other, and the archive has placeholders.
"""

import json
import warnings
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import skops.io
from narwhals.dependencies import is_pandas_index
from scipy import sparse
from sklearn.exceptions import InconsistentVersionWarning
from skops.io.exceptions import UntrustedTypesFoundException

from adastack.storage.container import SizeBudget
from adastack.storage.container.scalars import scalar_tag
from adastack.storage.errors import DamageError, ModelFileError
from adastack.storage.foreign import upgrades, versions
from adastack.storage.foreign.audit import audit
from adastack.storage.foreign.checks import check_foreign
from adastack.storage.foreign.graph import Graph
from adastack.storage.foreign.trust import UntrustedError, accepted_names, names_to_trust
from adastack.storage.skops_archive import PLACEHOLDER, SkopsArchive, part_number

_PLACEHOLDER_JSON = json.dumps(PLACEHOLDER).removesuffix('"')
_TUPLE_NODE = {"__module__": "builtins", "__class__": "tuple", "__loader__": "TupleNode"}
_SKOPS_KEYS = (str, int, float, np.integer, np.floating)


class Part:
    """What a placeholder is loaded as. Unlike a string, `deepcopy` can replace it."""

    def __init__(self, number: int) -> None:
        self.number = number


def dump(value: Any, is_ours: Callable[[Any], bool]) -> tuple[dict[str, Any], set[str]]:
    """Return the fields that `load` needs, and the names that it will need to be trusted."""

    def is_part(each: Any) -> bool:
        return is_ours(each) or _needs_own_record(each)

    graph = Graph(value, stop_at=is_part)
    parts = list(filter(is_part, graph.objects))
    shell = graph.replaced((part, f"{PLACEHOLDER}{at}") for at, part in enumerate(parts))
    archive = SkopsArchive(np.frombuffer(skops.io.dumps(shell), np.uint8))
    names = names_to_trust(archive)
    if any("<lambda>" in name for name in names):
        raise TypeError("a lambda has no name to be saved by. Define it with def in a module")
    if ours := sorted(name for name in names if name.startswith("adastack.")):
        raise TypeError(f"{ours[0]} is none of the kinds of class that model files hold")
    content = np.frombuffer(archive.packed(), np.uint8)
    return {"archive": content, "parts": parts, **versions.record(value, graph.objects)}, names


def load(
    fields: dict[str, Any], budget: SizeBudget, trusted: Collection[str], check_versions: bool
) -> Any:
    """Return the value that `dump` was given, having checked it."""
    archive = upgrades.rename_losses(SkopsArchive(fields["archive"]))
    audit(archive, trusted, budget)
    changes = versions.changes(fields["libraries"])
    try:
        value = _build(archive, fields["parts"], trusted)
    except (DamageError, ModelFileError, UntrustedError):
        raise
    except Exception as error:
        if changes:
            raise ModelFileError(versions.advice(changes, "cannot be read by it")) from error
        raise
    if check_versions and (changes := versions.in_doubt(changes, archive)):
        versions.require_same_predictions(value, fields["probe"], changes, may_run=bool(trusted))
    return value


def _build(archive: SkopsArchive, parts: list[Any], trusted: Collection[str]) -> Any:
    names = accepted_names(archive, trusted)
    upgrades.upgrade_trees(archive)
    _turn_placeholders_into_parts(archive)
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        try:
            shell = skops.io.loads(archive.packed(), trusted=[*names, Part])
        except UntrustedTypesFoundException:
            raise UntrustedError from None
        except ImportError as error:
            raise ModelFileError(f"it needs a module that is not installed ({error})") from error
    graph, checked = Graph(shell), set(map(id, parts))
    for each in graph.objects:
        upgrades.add_new_attributes(each)
    if marks := [each for each in graph.objects if type(each) is Part]:
        shell = graph.replaced((mark, parts[mark.number]) for mark in marks)
        graph = Graph(shell, stop_at=lambda each: id(each) in checked)
    for each in graph.objects:
        if id(each) not in checked:
            check_foreign(each)
    return shell


def _turn_placeholders_into_parts(archive: SkopsArchive) -> None:
    for node in archive.nodes:
        if node["__loader__"] == "JsonNode" and node["content"].startswith(_PLACEHOLDER_JSON):
            number = node | {"content": str(part_number(archive.data(node))), "__id__": None}
            node |= {
                "__module__": __name__,
                "__class__": Part.__name__,
                "__loader__": "ConstructorFromReduceNode",
                "content": _TUPLE_NODE | {"content": [number]},
            }


def _needs_own_record(value: Any) -> bool:
    """Tell whether skops would not keep a value whole, checked and free of the need for trust."""
    if type(value) is dict:
        return not all(isinstance(key, _SKOPS_KEYS) and type(key) is not bool for key in value)
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "T"
    is_label = scalar_tag(value) not in (None, "bytes", "scalar")
    return is_label or sparse.issparse(value) or is_pandas_index(value)
