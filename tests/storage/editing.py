"""Opens a model file's insides, so that tests can damage them behind valid checksums."""

import io
import json
import zipfile
from contextlib import contextmanager

import numpy as np

from adastack.storage.container import SizeBudget
from adastack.storage.container.arrays import ArrayReader, ArrayWriter


def unzip(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezip(file, entries, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return file


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


class Insides:
    """A file of either version. `contents` has each array and skops archive, by object number."""

    def __init__(self, source):
        entries = unzip(source)
        self.manifest = json.loads(entries["model.json"])
        self.objects, self.version = self.manifest["objects"], self.manifest["version"]
        self._key = "attributes" if self.version == 1 else "fields"
        reader = ArrayReader(
            entries.get("arrays.bin", b""), SizeBudget(), entries.get("stored.bin", b"")
        )
        self.contents, self._names, self._bytes = {}, {}, {}
        for number, each in enumerate(self.objects):
            fields = each[self._key]
            if self.version == 1 and "entry" in fields:
                self._names[number], content = fields["entry"], entries[fields["entry"]]
                is_array = each["type"] == "array"
                self.put(number, np.load(io.BytesIO(content)) if is_array else as_array(content))
            elif each["type"] == "array":
                self.put(number, reader.read(**fields))

    def put(self, number, array):
        self.contents[number] = array
        if self.version == 1:
            is_array = self.objects[number]["type"] == "array"
            self._bytes[number] = npy(array) if is_array else array.tobytes()
        else:
            writer = ArrayWriter()
            self.objects[number]["fields"] = writer.write(array)
            self._bytes[number] = b"".join(writer.chunks)

    def last(self, kind):
        return max(number for number, each in enumerate(self.objects) if each["type"] == kind)

    def fields(self, kind):
        """Return the fields of the last object of a type."""
        return self.objects[self.last(kind)][self._key]

    def array(self, kind, name):
        return self.contents[self.fields(kind)[name]["object"]].copy()

    def set_array(self, kind, name, array):
        self.put(self.fields(kind)[name]["object"], array)

    def archive_numbers(self):
        """Return where in `contents` the skops archives are."""
        return [
            number if self.version == 1 else each["fields"]["archive"]["object"]
            for number, each in enumerate(self.objects)
            if each["type"] == "foreign"
        ]

    @contextmanager
    def skops(self, number=None):
        """Yield the schema and the other entries of a skops archive, by default the last."""
        number = self.archive_numbers()[-1] if number is None else number
        entries = unzip(io.BytesIO(self.contents[number].tobytes()))
        schema = json.loads(entries.pop("schema.json"))
        yield schema, entries
        content = rezip(io.BytesIO(), entries | {"schema.json": json.dumps(schema)})
        self.put(number, as_array(content.getvalue()))

    def write(self, path):
        if self.version == 1:
            entries = {name: self._bytes[number] for number, name in self._names.items()}
        else:
            entries = {"arrays.bin": b"".join(self._bytes.values())}
        return rezip(path, entries | {"model.json": json.dumps(self.manifest)})


def as_array(content):
    return np.frombuffer(content, np.uint8)


def places(value):
    """Yield every (container, key) of a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@contextmanager
def editing(path):
    insides = Insides(path)
    yield insides
    insides.write(path)
