import enum
import json
import subprocess
import sys
from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from adastack.columns import MAX_LEVELS, Column, column_statistics, learn_schema

NAN = np.nan
FRAMES = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "pandas on Arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
}
any_frame = pytest.mark.parametrize("make_frame", FRAMES.values(), ids=FRAMES)
SEOUL = timezone(timedelta(hours=9))


@any_frame
@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        ([1.5, None, -2.0], "number", [1.5, NAN, -2]),
        ([1, None, 2**40 + 1], "number", [1, NAN, 2**40 + 1]),
        ([1, 2, 2**24 + 1], "number", [1, 2, 2**24 + 1]),
        ([True, False, True], "number", [1, 0, 1]),
        ([True, None, False], "number", [1, NAN, 0]),
        ([Decimal("1.25"), None, Decimal("2.50")], "number", [1.25, NAN, 2.5]),
        ([timedelta(minutes=1), None, timedelta(milliseconds=500)], "number", [60, NAN, 0.5]),
        ([date(1970, 1, 2), None, date(1969, 12, 31)], "date", [86400, NAN, -86400]),
        ([datetime(2023, 11, 14, 22, 13, 21), None, None], "date", [1_700_000_001, NAN, NAN]),
        ([datetime(1970, 1, 1, 0, 1, tzinfo=UTC), None, None], "date", [60, NAN, NAN]),
        ([datetime(1970, 1, 1, 9, 1, tzinfo=SEOUL), None, None], "date", [60, NAN, NAN]),
        (["b", None, "a"], "category", [1, NAN, 0]),
        (["서울", "", "a"], "category", [2, 0, 1]),
    ],
)
def test_every_library_gives_the_same_column(make_frame, repeats, cells, kind, expected):
    frame = make_frame({"a": cells * repeats})
    schema, matrix = learn_schema(frame)
    assert schema.columns[0].kind == kind
    assert_array_equal(matrix[:, 0].astype(float), expected * repeats)
    assert_array_equal(schema.encode(frame, "Model"), matrix)


@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize(
    "make_frame",
    [
        lambda cells: pd.DataFrame({"a": pd.Categorical(cells, categories=["z", "b", "a"])}),
        lambda cells: pl.DataFrame({"a": pl.Series(cells, dtype=pl.Enum(["z", "b", "a"]))}),
        lambda cells: pl.DataFrame({"a": pl.Series(cells, dtype=pl.Categorical)}),
        lambda cells: pa.table(
            {"a": pa.chunked_array(pa.array(p).dictionary_encode() for p in (cells[:1], cells[1:]))}
        ),
    ],
)
def test_categoricals_are_coded_by_value(make_frame, repeats):
    schema, matrix = learn_schema(make_frame(["b", None, "a"] * repeats))
    assert schema.columns == (Column("a", "category", ("a", "b")),)
    assert_array_equal(matrix[:, 0], [1, NAN, 0] * repeats)


def test_levels_are_plain_values():
    class Size(enum.StrEnum):
        SMALL = "s"

    frame = pd.DataFrame(
        {
            "bins": pd.cut([1, 9], [0, 5, 10]),
            "mixed": ["a", np.float64(2)],
            "enum": pd.Series([Size.SMALL, b"m"], dtype=object),
        }
    )
    levels = [column.categories for column in learn_schema(frame)[0].columns]
    assert json.dumps(levels) == '[["(0, 5]", "(5, 10]"], [2, "a"], ["m", "s"]]'


def test_periods_are_dates():
    frame = pd.DataFrame({"a": pd.PeriodIndex(["1970-02", None], freq="M")})
    assert_array_equal(learn_schema(frame)[1][:, 0], [31 * 86400, NAN])


@any_frame
def test_large_integer_levels_stay_apart(make_frame):
    schema, matrix = learn_schema(make_frame({"a": [2**60 + 1, 2**60]}), ["a"])
    assert schema.columns[0].categories == (2**60, 2**60 + 1)
    assert_array_equal(matrix[:, 0], [1, 0])


def test_an_overflowing_column_keeps_its_frequent_levels():
    cells = [f"{level:03}" for level in range(300) for _ in range(2 + (level >= 100))]
    schema, matrix = learn_schema(pd.DataFrame({"a": cells, "id": map(str, range(len(cells)))}))
    kept = [*range(55), *range(100, 300)]
    assert schema.columns[0].categories == tuple(f"{level:03}" for level in kept)
    assert np.nanmax(matrix[:, 0]) == MAX_LEVELS - 1
    assert np.isnan(matrix[:, 0]).sum() == 2 * 45
    assert schema.columns[1].categories == ()


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("from_dtype", [False, True, True]),
        (None, [False, False, True]),
        (["count"], [True, False, True]),
        ([0, 1], [True, True, True]),
        (np.array([True, False, False]), [True, False, True]),
    ],
)
def test_categorical_features_adds_to_the_text_columns(choice, expected):
    frame = pd.DataFrame({"count": [7, 9], "code": pd.Categorical([5, 3]), "text": ["a", "b"]})
    schema, matrix = learn_schema(frame, choice)
    assert schema.is_categorical.tolist() == expected
    assert matrix[0].tolist() == np.where(expected, [0, 1, 0], [7, 5, 0]).tolist()


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (["Age"], "categorical_features needs: 'Age' .X has 'age'"),
        ([1], r"must be in \[0, 0\]"),
        ([True, False], r"must have shape \(1,\)"),
        ("age", "must be 'from_dtype', None, or a list"),
        ([0.5], "must be 'from_dtype', None, or a list"),
    ],
)
def test_wrong_categorical_features(choice, message):
    with pytest.raises(ValueError, match=message):
        learn_schema(pd.DataFrame({"age": [1]}), choice)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_not_copied(dtype):
    array = np.ones((6, 4), dtype=dtype)
    for X in (array, array.T, array[::2], pd.DataFrame(array, copy=False)):
        schema, matrix = learn_schema(X)
        assert np.shares_memory(matrix, array)
        assert np.shares_memory(schema.encode(X, "Model"), array)
        assert not schema.named


@any_frame
def test_float32_only_where_it_loses_nothing(make_frame):
    assert learn_schema(make_frame({"a": ["x"], "b": [0.1]}))[1].dtype == np.float64
    assert learn_schema(make_frame({"a": ["x"], "b": ["y"]}))[1].dtype == np.float32


def test_lists_and_odd_arrays():
    schema, matrix = learn_schema([[1, "b"], [NAN, "a"]])
    assert schema.names == ["x0", "x1"]
    assert_array_equal(matrix, [[1, 1], [NAN, 0]])
    assert_array_equal(learn_schema(np.array([["b"], ["a"]]))[1], [[1], [0]])
    assert_array_equal(learn_schema(np.ma.masked_equal([[1, -9]], -9))[1], [[1, NAN]])
    assert learn_schema(np.ones((1, 1), dtype=">f8"))[1].dtype.isnative


@pytest.mark.parametrize("make", [sparse.csr_array, sparse.csc_matrix, sparse.lil_array])
def test_sparse_stays_sparse(make):
    X = make(np.eye(3, dtype=int))
    matrix = learn_schema(X)[1]
    assert matrix.format == ("csc" if X.format == "csc" else "csr")
    assert matrix.dtype == np.float32
    assert_array_equal(matrix.toarray(), np.eye(3))


def test_a_frame_of_sparse_columns_stays_sparse():
    frame = pd.get_dummies(pd.Series(["a", "b", "a"]), sparse=True)
    schema, matrix = learn_schema(frame)
    assert matrix.nnz == 3
    assert schema.encode(frame[["b", "a"]], "Model").toarray().tolist() == [[1, 0], [0, 1], [1, 0]]


def test_sparse_is_made_canonical_on_a_copy():
    X = sparse.csr_array(([1.0, 2.0, 3.0], [1, 0, 1], [0, 3]), shape=(1, 2))
    matrix = learn_schema(X)[1]
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([0, 1], [2, 4])
    assert X.indices.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.empty((0, 3)), ValueError, "no rows"),
        ([], ValueError, "no rows"),
        (np.empty((12, 0)), ValueError, r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1"),
        ([1.0, 2.0], ValueError, "Reshape your data"),
        (pd.Series([1.0]), ValueError, "Reshape your data"),
        (np.ones((2, 2, 2)), ValueError, "got 3D"),
        ([[1, 2], [3]], ValueError, "same length"),
        ([[NAN, -np.inf]], ValueError, "'x1'.*infinity"),
        (sparse.csc_array([[0, np.inf]]), ValueError, "'x1'.*infinity"),
        (pd.DataFrame({"a": ["x"], "b": [np.inf]}), ValueError, "'b'.*infinity"),
        (pd.DataFrame({"a": pd.Categorical([np.inf])}), ValueError, "'a'.*infinity"),
        ([[1j]], ValueError, "'x0'.*Complex data not supported"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "duplicate column names: 'a'"),
        (pd.DataFrame({"a": [{"b": 1}]}), TypeError, "'a'.*argument must be .* string.* number"),
        (pl.DataFrame({"a": [[1, 2]]}), TypeError, "'a'.*not 'list'"),
        (pl.LazyFrame({"a": [1]}), TypeError, "collect"),
        ("table.csv", TypeError, "not str"),
    ],
)
def test_bad_input_names_the_cause(X, error, message):
    with pytest.raises(error, match=message):
        learn_schema(X)


def test_sparse_categories_are_refused():
    with pytest.raises(ValueError, match="sparse matrix can hold only numbers"):
        learn_schema(sparse.eye_array(2), [0])


@pytest.mark.parametrize("shape", [(100_000, 3), (2, 150_000)])
@pytest.mark.parametrize("order", "CF")
def test_infinity_is_found_in_the_last_block(shape, order):
    X = np.full(shape, NAN, dtype=np.float32, order=order)
    X[-1, 1] = np.inf
    with pytest.raises(ValueError, match=r"'x1'.*infinity"):
        learn_schema(X)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 600), st.integers(0, 2**32 - 1), st.sampled_from(list(FRAMES)))
def test_levels_match_a_plain_count_for_any_order_and_parts(n_levels, seed, library):
    random = np.random.default_rng(seed)
    cells = [f"v{level}" if level else None for level in random.integers(n_levels + 1, size=900)]
    counts = Counter(filter(None, cells))
    ranked = sorted(counts, key=lambda level: (-counts[level], level))
    if len(ranked) > MAX_LEVELS:
        ranked = [level for level in ranked if counts[level] > 1][:MAX_LEVELS]
    levels = sorted(ranked)

    make_frame = FRAMES[library]
    schema, matrix = learn_schema(make_frame({"a": cells}))
    assert schema.columns[0].categories == tuple(levels)
    assert_array_equal(matrix[:, 0], [levels.index(c) if c in levels else NAN for c in cells])

    whole, cut = make_frame({"a": cells[::-1]}), int(random.integers(900))
    parts = [whole[:cut], whole[:0], whole[cut:]]
    assert reduce(add, map(column_statistics, parts)).schema() == schema


def test_a_part_without_values_takes_the_kind_of_the_others():
    assert (column_statistics([[None]]) + column_statistics([[1.0]])).schema().columns == (
        Column("x0"),
    )
    with pytest.raises(ValueError, match="'x0' is a category in one part of X and a number"):
        column_statistics([["a"]]) + column_statistics([[1.0]])


def test_no_frame_library_is_imported_by_us():
    program = (
        "import sys; sys.modules.update(pandas=None, polars=None, pyarrow=None)\n"
        "from adastack.columns import encode_labels, learn_schema\n"
        "learn_schema([[1, 'a']]); encode_labels(['a'], 1)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("largest", [2**24 - 1, 2**24, 2**24 + 1, -(2**24) - 1])
def test_a_frame_of_whole_numbers_is_read_exactly(largest):
    matrix = learn_schema(pd.DataFrame({"a": [1, 2], "b": [3, largest]}))[1]
    assert matrix.tolist() == [[1, 3], [2, largest]]
    assert matrix.dtype == (np.float32 if abs(largest) <= 2**24 else np.float64)
