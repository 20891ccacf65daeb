"""Opens a model file's insides, so that tests can damage them behind valid checksums."""

import io
import json
import zipfile
from contextlib import contextmanager

import numpy as np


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
    def __init__(self, source):
        self.entries = unzip(source)
        self.manifest = json.loads(self.entries["model.json"])

    def attributes(self, kind):
        """Return the attributes of the last object of a type."""
        return [each for each in self.manifest["objects"] if each["type"] == kind][-1]["attributes"]

    def array(self, kind, name):
        return np.load(io.BytesIO(self.entries[self._entry(kind, name)]))

    def set_array(self, kind, name, array):
        self.entries[self._entry(kind, name)] = npy(array)

    def _entry(self, kind, name):
        return self.manifest["objects"][self.attributes(kind)[name]["object"]]["attributes"][
            "entry"
        ]

    def write(self, path):
        return rezip(path, self.entries | {"model.json": json.dumps(self.manifest)})


@contextmanager
def editing(path):
    insides = Insides(path)
    yield insides
    insides.write(path)
