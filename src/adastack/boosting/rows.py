"""Temporary aliases, until callers import from the new modules."""

from adastack.boosting.data.shard import Shard  # noqa: F401
from adastack.boosting.data.training_set import count_categories  # noqa: F401
