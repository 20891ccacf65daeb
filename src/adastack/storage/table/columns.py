"""The saved types of `adastack.columns`."""

import dataclasses
from operator import attrgetter
from typing import Any

import numpy as np

from adastack._utils.parameters import BOOLEAN, NONE, instance, integer, one_of
from adastack.columns import (
    MAX_LEVELS,
    Arithmetic,
    Column,
    CrossEncoding,
    DatePart,
    LevelBlock,
    Schema,
    TargetEncoding,
    TextScore,
)
from adastack.columns.crosses import MAX_KEYS, ColumnLevels, Cross, radix
from adastack.columns.derived import CYCLES, OPERATORS
from adastack.columns.frames import LIBRARIES, FrameType
from adastack.columns.ngrams import MOST_CHARACTERS, Vocabulary
from adastack.columns.offsets import UtcOffsets
from adastack.columns.summaries import N_TEXT_BINS, LevelSummary, NumberSummaries, Summaries
from adastack.storage.errors import require, within
from adastack.storage.table.declarations import ABSENT, Field, Fields, PackedType, SavedType
from adastack.storage.table.field_types import (
    COUNT,
    NON_NEGATIVE,
    TEXT,
    array,
    dict_of,
    list_of,
    one,
    tuple_of,
)

_LEVELS = tuple_of(instance("a str or a number", str, int, float))
_SOURCE_KINDS = {
    DatePart: ("date",),
    Arithmetic: ("number", "date"),
    **dict.fromkeys((TargetEncoding, LevelBlock, CrossEncoding, TextScore), ("category",)),
}
_AS_THEY_ARE = ("named", "derived", "labels", "summaries", "frame_type")  # not packed
_MALFORMED = "a derived column is malformed"
_MALFORMED_SUMMARY = "a summary of its columns is malformed"
_COLUMN_BYTES = 16  # what a column with no entry counts as, towards the limit on size


def _check_column(column: Column) -> None:
    levels = column.categories
    require(
        len(set(levels)) == len(levels)
        and (column.kind == "category" or not levels)
        and (levels or not column.ordered),
        "a column is malformed",
    )


def _check_offsets(zone: UtcOffsets) -> None:
    is_ascending = (np.diff(zone.transitions) > 0).all()
    require(is_ascending and len(zone.offsets) == len(zone.transitions) + 1, _MALFORMED)


def _check_target_encoding(encoding: TargetEncoding) -> None:
    require(len(encoding.encodings) == len(encoding.levels), _MALFORMED)


def _check_cross(cross: Cross) -> None:
    n_possible, keys = 1, cross.keys
    for column in cross.columns:
        n_possible *= radix(column)
        require(n_possible < MAX_KEYS, _MALFORMED)
    require(cross.columns and len(keys) and (keys[:-1] < keys[1:]).all(), _MALFORMED)


def _check_vocabulary(vocabulary: Vocabulary) -> None:
    words, fragments = vocabulary.words, vocabulary.fragments
    n_distinct = len(set(words)) + len(set(fragments))
    require(0 < n_distinct == len(words) + len(fragments) == len(vocabulary.idf), _MALFORMED)
    require(all(0 < len(each) <= MOST_CHARACTERS for each in fragments), _MALFORMED)
    require((vocabulary.idf > 0).all(), _MALFORMED)


def _check_number_summaries(summaries: NumberSummaries) -> None:
    n_columns, n_edges = summaries.edges.shape
    require(
        len(summaries.positions) == len(summaries.missing) == n_columns
        and summaries.counts.shape == (n_columns, n_edges + 2)
        and (summaries.counts >= 0).all()
        and ((summaries.missing >= 0) & (summaries.missing <= 1)).all(),
        _MALFORMED_SUMMARY,
    )


def _check_level_summary(summary: LevelSummary) -> None:
    text = summary.text
    require(
        within(summary.counts, 0, summary.n_rows + 1)
        and summary.counts.sum() + summary.n_missing <= summary.n_rows
        and (text is None or (text.shape == (2, N_TEXT_BINS) and (text >= 0).all())),
        _MALFORMED_SUMMARY,
    )


def _check_summaries(summaries: Summaries, columns: tuple[Column, ...]) -> None:
    numbers = summaries.numbers.positions.tolist()
    require(all(0 <= at < len(columns) for at in (*numbers, *summaries.levels)), _MALFORMED_SUMMARY)
    require(all(columns[at].kind != "category" for at in numbers), _MALFORMED_SUMMARY)
    for position, summary in summaries.levels.items():
        require(len(summary.counts) <= len(columns[position].categories), _MALFORMED_SUMMARY)


def _pack_schema(schema: Schema) -> Fields:
    """Give an entry only to a column that is more than a named number, as there may be millions."""
    settings = attrgetter(
        *(each.name for each in dataclasses.fields(Column) if each.name != "name")
    )
    plain, names = settings(Column("")), schema.names
    return {
        "n_columns": schema.n_features,
        "names": None if names == _default_names(len(names)) else names,
        "columns": {at: each for at, each in enumerate(schema.columns) if settings(each) != plain},
        **{name: getattr(schema, name) for name in _AS_THEY_ARE},
    }


def _unpack_schema(fields: Fields) -> Schema:
    names, n_columns = fields["names"], fields["n_columns"]
    require(names is None or len(names) == n_columns, "its list of columns is malformed")
    columns = list(map(Column, names or _default_names(n_columns)))
    for position, column in fields["columns"].items():
        columns[position] = column
    return Schema(tuple(columns), **{name: fields[name] for name in _AS_THEY_ARE})


def _default_names(n_columns: int) -> list[str]:
    return [f"x{position}" for position in range(n_columns)]


def _check_schema(schema: Schema) -> None:
    require(len(set(schema.names)) == schema.n_features, "its list of columns is malformed")
    if (labels := schema.labels) is not None:
        require(len(set(labels)) == len(labels) == schema.n_features, "its labels are malformed")
    for each in schema.derived:
        require(len(set(each.sources)) == len(each.sources), _MALFORMED)
        for source in each.sources:
            require(source < schema.n_features, _MALFORMED)
            require(schema.columns[source].kind in _SOURCE_KINDS[type(each)], _MALFORMED)
    for first, *others in schema.text_scores.values():
        require(all(each.vocabulary is first.vocabulary for each in others), _MALFORMED)
    _check_level_blocks(schema)
    if schema.summaries is not None:
        _check_summaries(schema.summaries, schema.columns)


def _check_level_blocks(schema: Schema) -> None:
    """A column's blocks must hold each of its levels once, in order, and fit a byte each."""
    stops: dict[int, int] = {}
    for block in schema.level_blocks.values():
        require(not schema.columns[block.source].ordered, _MALFORMED)
        require(
            block.start == stops.get(block.source, 0) < block.stop <= block.start + MAX_LEVELS,
            _MALFORMED,
        )
        stops[block.source] = block.stop
    for position, stop in stops.items():
        require(
            MAX_LEVELS < stop == len(schema.columns[position].categories), "a column is malformed"
        )


def feature_names_in(model: Any) -> Any:
    """Rebuild scikit-learn's `feature_names_in_` from an estimator's `schema_`."""
    schema = model.schema_
    return np.array(schema.names, dtype=object) if schema and schema.named else ABSENT


TYPES = {
    "Column": SavedType(
        Column,
        {
            "name": TEXT,
            "kind": one_of("number", "category", "date"),
            "categories": _LEVELS,
            "time_zone": Field(NONE | TEXT, default=None),
            "ordered": Field(BOOLEAN, default=False),
        },
        _check_column,
    ),
    "UtcOffsets": SavedType(
        UtcOffsets,
        dict.fromkeys(("transitions", "offsets"), array(np.float64, finite=True)),
        _check_offsets,
    ),
    "DatePart": SavedType(
        DatePart,
        {
            "source": COUNT,
            "label": one_of(*CYCLES),
            "zone": Field(NONE | one(UtcOffsets), default=None),
        },
    ),
    "LevelBlock": SavedType(LevelBlock, {"source": COUNT, "start": COUNT, "stop": COUNT}),
    "TargetEncoding": SavedType(
        TargetEncoding,
        {
            "source": COUNT,
            "label": TEXT,
            "levels": _LEVELS,
            "encodings": array(np.float32, finite=True),
        },
        _check_target_encoding,
    ),
    "ColumnLevels": SavedType(
        ColumnLevels,
        {"source": COUNT, "levels": _LEVELS},
        lambda column: require(len(set(column.levels)) == len(column.levels), _MALFORMED),
    ),
    "Cross": SavedType(
        Cross, {"columns": tuple_of(one(ColumnLevels)), "keys": array(np.int64)}, _check_cross
    ),
    "CrossEncoding": SavedType(
        CrossEncoding,
        {"cross": one(Cross), "label": TEXT, "encodings": array(np.float32, finite=True)},
        lambda each: require(len(each.encodings) == len(each.cross.keys), _MALFORMED),
    ),
    "Vocabulary": SavedType(
        Vocabulary,
        {
            "source": COUNT,
            "words": tuple_of(TEXT),
            "fragments": tuple_of(TEXT),
            "idf": array(np.float16, finite=True),
        },
        _check_vocabulary,
    ),
    "TextScore": SavedType(
        TextScore,
        {
            "vocabulary": one(Vocabulary),
            "label": TEXT,
            "coefficients": array(np.float16, finite=True),
            "out_of_fold_size": Field(NONE | NON_NEGATIVE, default=None),
        },
        lambda score: require(len(score.coefficients) == len(score.vocabulary), _MALFORMED),
    ),
    "Arithmetic": SavedType(
        Arithmetic, {"left": COUNT, "operator": one_of(*OPERATORS), "right": COUNT}
    ),
    "NumberSummaries": SavedType(
        NumberSummaries,
        {
            "positions": array(np.int64),
            "edges": array(np.float64, 2),
            "counts": array(np.int64, 2),
            "missing": array(np.float64),
        },
        _check_number_summaries,
    ),
    "LevelSummary": SavedType(
        LevelSummary,
        {
            "counts": array(np.int64),
            "n_rows": integer(1, 2**62),
            **dict.fromkeys(
                ("most_rows_if_dropped", "n_missing", "n_levels", "n_singletons"), COUNT
            ),
            "text": NONE | array(np.int64, 2),
        },
        _check_level_summary,
    ),
    "Summaries": SavedType(
        Summaries, {"numbers": one(NumberSummaries), "levels": dict_of(COUNT, one(LevelSummary))}
    ),
    "FrameType": SavedType(
        FrameType,
        {
            "library": one_of(*LIBRARIES),
            "categories": dict_of(COUNT, _LEVELS),
            "ordered": tuple_of(COUNT),
        },
    ),
    "Schema": PackedType(
        Schema,
        {
            "n_columns": integer(1),
            "named": BOOLEAN,
            "names": NONE | list_of(TEXT),
            "columns": dict_of(COUNT, one(Column)),
            "derived": Field(tuple_of(one(*_SOURCE_KINDS)), default=()),
            "labels": Field(NONE | tuple_of(TEXT), default=None),
            "summaries": Field(NONE | one(Summaries), default=None),
            "frame_type": Field(NONE | one(FrameType), default=None),
        },
        _check_schema,
        unpacked_size=lambda fields: _COLUMN_BYTES * int(fields["n_columns"]),
        pack=_pack_schema,
        unpack=_unpack_schema,
        packs=("columns", *_AS_THEY_ARE),
    ),
}
