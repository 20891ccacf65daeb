"""Objects of other libraries, saved through skops."""

from adastack.storage.foreign.saving import dump, load
from adastack.storage.foreign.trust import UntrustedError, refusal

__all__ = ["UntrustedError", "dump", "load", "refusal"]
