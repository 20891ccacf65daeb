"""Temporary aliases, until callers import from the new modules."""

from adastack.boosting.estimators.resolving import monotonic_directions  # noqa: F401
