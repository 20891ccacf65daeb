"""Model files: a zip of JSON and plain arrays, with no pickle. See docs/model-format.md.

Saving takes two steps, and loading takes them backwards. `records` turns a model into records, by
the public names in `table`, and leaves other libraries' objects to `foreign`. `container` turns
records into bytes. `version1` rewrites the records of a version 1 file as those of version 2.
"""

from adastack.storage.errors import ModelFileError
from adastack.storage.files import load, load_with_metadata, save

__all__ = ["ModelFileError", "load", "load_with_metadata", "save"]
