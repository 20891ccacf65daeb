"""The names that the command imports."""

from adastack.explain.formatting import format_number as figure
from adastack.explain.formatting import text_table

__all__ = ["figure", "text_table"]
