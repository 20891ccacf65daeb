"""Input handling: encodes frames and arrays as one float matrix, and targets as vectors."""

from adastack.columns.column import Column
from adastack.columns.constraints import monotonic_directions
from adastack.columns.derived import (
    Arithmetic,
    CrossEncoding,
    DatePart,
    LevelBlock,
    TargetEncoding,
    TextScore,
)
from adastack.columns.learning import ColumnStatistics, column_statistics, learn_schema
from adastack.columns.levels import MAX_LEVELS
from adastack.columns.schema import Schema
from adastack.columns.table import Matrix
from adastack.columns.targets import (
    encode_groups,
    encode_known_labels,
    encode_labels,
    encode_values,
    encode_weights,
)
from adastack.columns.uninformative import uninformative_columns

__all__ = [
    "MAX_LEVELS",
    "Arithmetic",
    "Column",
    "ColumnStatistics",
    "CrossEncoding",
    "DatePart",
    "LevelBlock",
    "Matrix",
    "Schema",
    "TargetEncoding",
    "TextScore",
    "column_statistics",
    "encode_groups",
    "encode_known_labels",
    "encode_labels",
    "encode_values",
    "encode_weights",
    "learn_schema",
    "monotonic_directions",
    "uninformative_columns",
]
