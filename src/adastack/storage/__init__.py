"""Model files: a zip of JSON and plain arrays, with no pickle. See docs/model-format.md."""

from adastack.storage.errors import ModelFileError
from adastack.storage.files import load, load_with_metadata, save

__all__ = ["ModelFileError", "load", "load_with_metadata", "save"]
