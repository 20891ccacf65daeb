"""Temporary aliases, until callers import from the new modules."""

from adastack.boosting.data.sampling import MAX_SEED  # noqa: F401
