"""A whole file: the manifest, and the arrays that it lists."""

import io
import json
import zipfile
from typing import IO, Any, NamedTuple

import numpy as np

from adastack import __version__
from adastack.storage.container.archive import SizeBudget, json_bytes, pack, read_entry, store
from adastack.storage.container.arrays import ArrayReader, ArrayWriter, read_npy
from adastack.storage.container.values import Record, from_json, to_json
from adastack.storage.errors import ModelFileError, require

FORMAT = "adastack model"
VERSION = 2
_MANIFEST, _ARRAYS, _STORED = "model.json", "arrays.bin", "stored.bin"
_NOT_OURS = "it is not an adastack model file"


class Document(NamedTuple):
    """A file's content as values. Records have the names of the format's `version`."""

    model: Any
    metadata: Any
    version: int = VERSION


def write_document(document: Document) -> io.BytesIO:
    objects: list[dict[str, Any]] = []
    numbers: dict[int, int] = {}
    arrays = ArrayWriter(may_store=True)

    def number_of(value: Any) -> int:
        if id(value) not in numbers:
            if isinstance(value, Record):
                fields = {name: to_json(item, number_of) for name, item in value.fields.items()}
                objects.append({"type": value.type, "fields": fields})
            else:
                objects.append({"type": "array", "fields": arrays.write(value)})
            numbers[id(value)] = len(objects) - 1
        return numbers[id(value)]

    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "adastack": __version__,
        "metadata": to_json(document.metadata, number_of),
        "model": to_json(document.model, number_of),
        "objects": objects,
    }
    SizeBudget().spend(sum(map(len, arrays.chunks + arrays.stored)))  # refuse before the slow step
    buffer = pack({_MANIFEST: json_bytes(manifest), _ARRAYS: b"".join(arrays.chunks)})
    if any(arrays.stored):
        store(buffer, _STORED, b"".join(arrays.stored))
    return buffer


def read_document(file: IO[bytes], budget: SizeBudget) -> Document:
    """Read a file of any version as data. No class that it names is looked up."""
    file.seek(0)
    if (start := file.read(2)) != b"PK":
        raise ModelFileError(_NOT_OURS if start else "the file is empty")
    with zipfile.ZipFile(file) as archive:
        if _MANIFEST not in archive.namelist():
            raise ModelFileError(_NOT_OURS)
        manifest = json.loads(read_entry(archive, _MANIFEST, budget))
        version = _version_of(manifest)
        read_objects = _read_version_1_objects if version == 1 else _read_objects
        objects = read_objects(manifest["objects"], archive, budget)
    model, metadata = (from_json(manifest[key], objects) for key in ("model", "metadata"))
    return Document(model, metadata, version)


def _version_of(manifest: Any) -> int:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ModelFileError(_NOT_OURS)
    version = manifest["version"]
    require(type(version) is int and version >= 1, "its format version is unknown")
    if version > VERSION:
        raise ModelFileError(
            f"it has format version {version}, and adastack {__version__} reads up to "
            f"version {VERSION}. Upgrade adastack"
        )
    return version


def _read_objects(items: list[Any], archive: zipfile.ZipFile, budget: SizeBudget) -> list[Any]:
    stored = read_entry(archive, _STORED, budget) if _STORED in archive.namelist() else b""
    arrays = ArrayReader(read_entry(archive, _ARRAYS, budget), budget, stored)
    objects: list[Any] = []
    for item in items:
        kind, fields = item["type"], item["fields"]
        objects.append(arrays.read(**fields) if kind == "array" else _record(kind, fields, objects))
    return objects


def _read_version_1_objects(
    items: list[Any], archive: zipfile.ZipFile, budget: SizeBudget
) -> list[Any]:
    """In version 1, each array and each skops archive is an entry of its own."""
    objects: list[Any] = []
    for item in items:
        record = _record(item["type"], item["attributes"], objects)
        if record.type in ("array", "foreign"):
            content = read_entry(archive, record.fields.pop("entry"), budget)
            record.fields["archive"] = np.frombuffer(content, np.uint8)
        objects.append(read_npy(content) if record.type == "array" else record)
    return objects


def _record(kind: str, fields: dict[str, Any], objects: list[Any]) -> Record:
    require(isinstance(kind, str), "an object has no type")
    return Record(kind, {name: from_json(value, objects) for name, value in fields.items()})
