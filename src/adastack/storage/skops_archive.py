"""A skops archive, read as data. Neither skops nor a class that the archive names is imported.

An archive is a zip of arrays and `schema.json`, a tree of *nodes*. A node names a class, and the
`__loader__` by which skops builds it.
"""

import io
import json
import zipfile
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from adastack.storage.container import Record, SizeBudget
from adastack.storage.container.archive import pack, read_entry
from adastack.storage.container.arrays import read_npy
from adastack.storage.errors import require

PLACEHOLDER = "\0adastack part "
"""Followed by a number, this text stands for a value that is saved outside the archive."""

Node = dict[str, Any]
_SCHEMA = "schema.json"


class SkopsArchive:
    """The `schema`, all its `nodes`, and the other `entries`. They may be edited and packed."""

    def __init__(self, content: NDArray[Any]) -> None:
        self.size = content.nbytes
        with zipfile.ZipFile(io.BytesIO(content.tobytes())) as archive:
            entries = archive.infolist()
            require(
                all(entry.compress_type == zipfile.ZIP_STORED for entry in entries),
                "an entry of a skops archive is compressed",
            )
            require(sum(entry.file_size for entry in entries) <= self.size, "its entries overlap")
            budget = SizeBudget()  # the archive as a whole has been counted
            self.entries = {name: read_entry(archive, name, budget) for name in archive.namelist()}
        self.schema: Node = json.loads(self.entries.pop(_SCHEMA))
        self.nodes = list(nodes_in(self.schema))
        self._arrays: dict[str, NDArray[Any]] = {}

    def packed(self) -> bytes:
        schema = json.dumps(self.schema, separators=(",", ":")).encode()
        return pack({_SCHEMA: schema, **self.entries}, zipfile.ZIP_STORED).getvalue()

    def data(self, node: Node) -> Any:
        """Return a node's value, with a `Record` for an object. What is not plain data is None."""
        match node["__loader__"]:
            case "JsonNode":
                return json.loads(node["content"])
            case "ListNode" | "TupleNode":
                return [self.data(item) for item in node["content"]]
            case "DictNode":
                return {key: self.data(item) for key, item in node["content"].items()}
            case "NdArrayNode" if node["type"] == "numpy":
                if node["file"] not in self._arrays:
                    self._arrays[node["file"]] = read_npy(self.entries[node["file"]])
                return self._arrays[node["file"]]
            case "ObjectNode" | "TreeNode":
                return Record(node["__class__"], self.data(node["content"]))
        return None


def class_name(node: Node) -> str:
    return f"{node['__module__']}.{node['__class__']}"


def part_number(value: Any) -> int | None:
    """Return the number in a placeholder, or None for any other value."""
    is_placeholder = isinstance(value, str) and value.startswith(PLACEHOLDER)
    return int(value.removeprefix(PLACEHOLDER)) if is_placeholder else None


def nodes_in(root: Any) -> Iterator[Node]:
    pending = [root]
    for item in pending:  # the list grows as it is read
        if type(item) is dict:
            if type(item.get("__loader__")) is str:
                yield item
            item = item.values()
        for each in item:
            if type(each) is dict or type(each) is list:
                pending.append(each)
