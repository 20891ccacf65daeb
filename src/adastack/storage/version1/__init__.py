"""The migration of version 1 files, which named classes and attributes as release 0.1 did."""

from adastack.storage.version1.migration import migrate

__all__ = ["migrate"]
