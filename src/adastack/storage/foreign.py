"""Objects of other libraries, saved through skops."""

import io
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import skops.io
from narwhals.dependencies import is_pandas_index
from scipy import sparse
from sklearn.exceptions import InconsistentVersionWarning

from adastack.storage import versions
from adastack.storage.archive import read_json, require_stored
from adastack.storage.errors import ModelFileError, require
from adastack.storage.foreign_checks import check_foreign
from adastack.storage.graph import Graph
from adastack.storage.own_types import own_name
from adastack.storage.trust import is_trusted

_PLACEHOLDER = "\0adastack part "


def dump(value: Any) -> tuple[bytes, dict[str, Any]]:
    """Return a skops archive of a value, and what `load` needs beside it.

    Our own objects inside it, such as a booster in a `Pipeline`, are taken out as `parts`. The
    file spells them out like any other, and the archive has placeholders.
    """
    graph = Graph(value, stop_at=_is_part)
    parts = [each for each in graph.objects if _is_part(each)]
    shell = graph.replaced((part, f"{_PLACEHOLDER}{at}") for at, part in enumerate(parts))
    content = skops.io.dumps(shell)
    types = skops.io.get_untrusted_types(data=content)
    if any("<lambda>" in name for name in types):
        raise TypeError("a lambda has no name to be saved by. Define it with def in a module")
    if ours := [name for name in types if name.startswith("adastack.")]:  # load would refuse it
        raise TypeError(f"{ours[0]} is none of the kinds of class that model files hold")
    return content, {"types": types, "parts": parts, **versions.record(value, graph.objects)}


def load(
    content: bytes, attributes: dict[str, Any], trusted: Collection[str], check_versions: bool
) -> Any:
    """Return the value that `dump` was given, having checked it."""
    _require_bounded(content)
    changes = versions.changes(attributes["libraries"])
    try:
        value = _load(content, attributes, trusted)
    except Exception as error:
        if changes:
            raise ModelFileError(versions.advice(changes, "cannot be read by it")) from error
        raise
    if changes and check_versions:
        versions.require_same_predictions(value, attributes["probe"], changes)
    return value


def require_trusted(types: Iterable[str], trusted: Collection[str]) -> None:
    """Refuse the types that are neither on the built-in list nor trusted by the caller."""
    if refused := sorted({name for name in types if not is_trusted(name, trusted)}):
        raise ModelFileError(
            "it holds types whose contents cannot be checked. If you trust the file's source, "
            f"load it with trusted={refused}, or give each to the command's --trust"
        )


def _load(content: bytes, attributes: dict[str, Any], trusted: Collection[str]) -> Any:
    # skops refuses whatever it does not know and the file's own list leaves out.
    require_trusted(attributes["types"], trusted)
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        try:
            shell = skops.io.loads(content, trusted=attributes["types"])
        except ImportError as error:
            raise ModelFileError(f"it needs a module that is not installed ({error})") from error
    graph = Graph(shell)
    marks = [each for each in graph.objects if type(each) is str and each.startswith(_PLACEHOLDER)]
    parts = attributes["parts"]
    value = graph.replaced((mark, parts[int(mark.removeprefix(_PLACEHOLDER))]) for mark in marks)
    checked = set(map(id, parts))
    for each in Graph(value, stop_at=lambda each: id(each) in checked).objects:
        if id(each) not in checked:
            check_foreign(each)
    return value


def _is_part(value: Any) -> bool:
    """Tell whether an object is ours, or one that skops would not keep whole and checked."""
    if type(value) is dict:
        return any(isinstance(key, bool | tuple | None) for key in value)
    return own_name(type(value)) is not None or sparse.issparse(value) or is_pandas_index(value)


def _require_bounded(content: bytes) -> None:
    """Check that skops will read no more than the archive holds."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        require_stored(archive, len(content))
        nodes = list(_nodes(read_json(archive, "schema.json")))
        # skops builds each `__id__` once, and a node that has none every time.
        reads = {(node.get("__id__") or id(node), node["file"]) for node in nodes if "file" in node}
        total = sum(archive.getinfo(entry).file_size for _, entry in reads)
    require(total <= len(content), "it uses an entry twice")
    require(all(node["__loader__"] != "SparseMatrixNode" for node in nodes), "it is compressed")


def _nodes(schema: Any) -> Iterator[dict[str, Any]]:
    pending = [schema]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending.extend(item)
        elif isinstance(item, dict):
            pending.extend(item.values())
            if isinstance(item.get("__loader__"), str):
                yield item
