"""Records and arrays as bytes. Nothing here knows what a model is."""

from adastack.storage.container.archive import SizeBudget
from adastack.storage.container.document import Document, read_document, write_document
from adastack.storage.container.values import Record, map_values

__all__ = ["Document", "Record", "SizeBudget", "map_values", "read_document", "write_document"]
