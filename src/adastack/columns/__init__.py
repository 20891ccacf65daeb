"""Input handling: encodes frames and arrays as one float matrix, and targets as vectors."""

from adastack.columns.derived import (
    Arithmetic,
    CrossEncoding,
    DatePart,
    LevelBlock,
    TargetEncoding,
    TextScore,
)
from adastack.columns.learning import Census, learn_schema, take_census
from adastack.columns.levels import MAX_LEVELS
from adastack.columns.schema import Column, Schema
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
    "Census",
    "Column",
    "CrossEncoding",
    "DatePart",
    "LevelBlock",
    "Matrix",
    "Schema",
    "TargetEncoding",
    "TextScore",
    "encode_groups",
    "encode_known_labels",
    "encode_labels",
    "encode_values",
    "encode_weights",
    "learn_schema",
    "take_census",
    "uninformative_columns",
]
