import json
from collections import OrderedDict, defaultdict
from dataclasses import replace
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from adastack.columns import (
    Arithmetic,
    Column,
    CrossEncoding,
    DatePart,
    LevelBlock,
    Schema,
    TargetEncoding,
    TextScore,
    learn_schema,
)
from adastack.columns.crosses import ColumnLevels, Cross
from adastack.columns.frames import FrameType
from adastack.columns.ngrams import Vocabulary

SHOPS = tuple(f"s{number}" for number in range(300))
CROSS = Cross((ColumnLevels(3, SHOPS[:2]), ColumnLevels(4, (1, 5_000))), np.array([1, 6, 10, 15]))
VOCABULARY = Vocabulary(8, ("ab", "ab ba"), ("a b",), np.array([1, 2, 3], np.float16))
SCHEMA = Schema(
    (
        *map(Column, ("amount", "count", "flag")),
        Column("shop", "category", SHOPS),
        Column("code", "category", (1, 5_000)),
        Column("day", "date", time_zone=""),
        Column("local", "date", time_zone=""),
        Column("zoned", "date", time_zone="Europe/Paris"),
        Column("note", "category"),
    ),
    named=True,
    derived=(
        LevelBlock(3, 255, 300),
        TargetEncoding(3, "effect", SHOPS, np.linspace(-1, 1, 300, dtype=np.float32)),
        CrossEncoding(CROSS, "count", np.arange(1, 5, dtype=np.float32)),
        TextScore(VOCABULARY, "text", np.array([0.3, -0.7, 0.11], np.float16)),
        *(Arithmetic(0, operator, 1) for operator in "+-*/"),
        Arithmetic(5, "-", 6),
        *DatePart.all_of(6, ""),
        *DatePart.all_of(7, "Europe/Paris"),
    ),
)
TIMES = {"min_value": datetime(1950, 1, 1), "max_value": datetime(2120, 1, 1)}
ZONES = st.sampled_from([UTC, ZoneInfo("Europe/Paris"), ZoneInfo("Asia/Kolkata")])
CELLS = {
    "amount": (st.floats(-1e300, 1e300) | st.integers(-5, 5), pl.Float64),
    "count": (st.integers(-2, 2) | st.integers(-(2**62), 2**62), pl.Int64),
    "flag": (st.booleans(), pl.Boolean),
    "shop": (st.sampled_from(["s0", "s1", "s254", "s255", "s299", "new", ""]), pl.String),
    "code": (st.sampled_from([1, 5_000, 7]), pl.Int64),
    "day": (st.dates(date(1950, 1, 1), date(2120, 1, 1)), pl.Date),
    "local": (st.datetimes(**TIMES), pl.Datetime("us")),
    "zoned": (st.datetimes(**TIMES).map(lambda t: t.replace(tzinfo=UTC)), pl.Datetime("us", "UTC")),
    "note": (st.text("aAb ,", max_size=8), pl.String),
}
ROWS = st.fixed_dictionaries({name: st.none() | cells for name, (cells, _) in CELLS.items()})
ROW = dict.fromkeys(CELLS)


def encode(X):
    return SCHEMA.encode(X, "Model")


@settings(max_examples=60)
@given(st.lists(ROWS, min_size=1, max_size=3), ZONES, st.permutations(list(CELLS)))
def test_dicts_and_few_rows_are_encoded_as_a_long_frame_is(rows, zone, keys):
    def iso(time):
        return (time.astimezone(zone) if getattr(time, "tzinfo", None) else time).isoformat()

    frame = pl.DataFrame(rows, {name: dtype for name, (_, dtype) in CELLS.items()})
    expected = encode(pl.concat([frame] * 9))
    shuffled = [{key: row[key] for key in keys} | {"other": [1]} for row in rows]
    records = json.loads(json.dumps(shuffled, default=iso))
    for X in (
        records[0],
        records,
        records * 9,
        {key: [row[key] for row in records] for key in keys},
        {key: [row[key] for row in records * 9] for key in keys},
        frame.to_dict(),
        {key: values.to_numpy() for key, values in frame.drop("zoned", "count").to_dict().items()}
        | frame.select("zoned", "count").to_dict(),
        frame,
        frame.select(keys),
        frame.to_pandas(),
        frame.to_pandas().astype({"shop": "category", "flag": "boolean", "code": "Int64"}),
        SCHEMA.select(records),
    ):
        actual = encode(X)
        assert len(actual) in (1, len(rows), len(expected))
        assert_array_equal(actual, expected[: len(actual)])


@pytest.mark.parametrize("n_others", [0, 2, 20])
@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("amount", "much", "Expected numbers, but found the text 'much'"),
        ("amount", {"net": 1}, "not 'dict'"),
        ("amount", [1], "not 'list'"),
        ("amount", float("inf"), "infinity"),
        ("count", 10**400, "too large"),
        ("shop", 7, "Expected categories such as 's0', but found 7"),
        ("code", "seven", "Expected categories such as 1"),
        ("day", "31/03/2024", "ISO 8601"),
        ("day", 1_711_843_200, "Expected dates"),
        ("local", "2024-03-31T10:00:00Z", "time zone"),
        ("zoned", "2024-03-31T10:00:00", "time zone"),
    ],
)
def test_a_wrong_value_is_refused_by_its_key(key, value, message, n_others):
    other = ROW | {"shop": "s0", "code": 1, "local": "2024-01-01", "zoned": "2024-01-01T00:00Z"}
    with pytest.raises((TypeError, ValueError), match=f"Column '{key}': .*{message}"):
        encode([other] * n_others + [ROW | {key: value}])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"Amount" if key == "amount" else key: None for key in ROW}, "'amount' .X has 'Amount'"),
        ([ROW, {key: None for key in ROW if key != "day"}], "Row 1 of X lacks .* 'day'"),
        (defaultdict(int), "X lacks"),
        ([ROW, [1, 2]], "Row 1 of X is a list"),
        (ROW | {"flag": [True]}, "'flag': It is a list, but 'amount' is one value"),
        ({key: [None] * (1 + (key == "day")) for key in ROW}, "'day': It has 2 values"),
        ({key: [] for key in ROW}, "no rows"),
    ],
)
def test_dicts_of_the_wrong_shape_are_refused(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        encode(X)


def test_the_dicts_are_left_as_they_were():
    row = OrderedDict(ROW | {"day": "2024-03-31"})
    columns = {key: [value] for key, value in row.items()}
    assert_array_equal(encode(row), encode(columns))
    assert (row["day"], columns["day"]) == ("2024-03-31", ["2024-03-31"])


def test_columns_without_names_go_by_their_labels_or_default_names():
    labelled = learn_schema(pd.DataFrame({2019: [1.0], 2020: [2.0]}))[0]
    for X in ({2020: 4, 2019: 3}, {"2020": 4, "2019": 3}):
        assert labelled.encode(X, "Model").tolist() == [[3, 4]]
    unnamed = learn_schema(np.eye(2))[0]
    assert unnamed.encode({"x1": 4, "x0": 3}, "Model").tolist() == [[3, 4]]
    assert sparse.issparse(unnamed.encode(sparse.dok_array(np.eye(2)), "Model"))


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pa.table])
def test_dicts_become_the_kind_of_frame_that_was_fitted_on(convert):
    frame = pl.DataFrame(
        {
            "amount": [1.5, None],
            "count": [1, 2],
            "town": ["Ayr", None],
            "size": pl.Series([None, "S"], dtype=pl.Enum(["S", "M", "L"])),
            "sold": pl.Series([0, None]).cast(pl.Datetime("us", "Asia/Tokyo")),
        }
    )
    X = convert(frame)
    schema = replace(learn_schema(X)[0], frame_type=FrameType.of(X))
    built = schema.select(json.loads(frame.write_json()))
    assert type(built) is type(X)
    assert FrameType.of(built) == schema.frame_type
    assert schema.frame_type.categories == {3: ("S", "M", "L")}
    assert pl.DataFrame(built).rows() == frame.rows()
