from datetime import date
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from adastack.columns import Column, Schema, column_statistics, learn_schema

NAN = np.nan
SCHEMA = Schema(
    (Column("age"), Column("port", "category", ("C", "S")), Column("day", "date")), named=True
)
ROW = {"age": [30], "port": ["S"], "day": [date(1970, 1, 2)]}
any_frame = pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table])


@any_frame
def test_columns_are_matched_by_name(make_frame):
    frame = make_frame({"notes": [["unreadable"]], **dict(reversed(ROW.items()))})
    assert SCHEMA.encode(frame, "Model").tolist() == [[30, 1, 86400]]


@any_frame
def test_float_columns_are_matched_by_name(make_frame):
    schema, _ = learn_schema(make_frame({"a": [1.0], "b": [2.0]}))
    frame = make_frame({"c": [3.0], "b": [2.0], "a": [1.0]})
    assert schema.encode(frame, "Model").tolist() == [[1, 2]]


@any_frame
@pytest.mark.parametrize("nothing", [None, NAN])
def test_empty_columns_of_any_type_are_missing(make_frame, nothing):
    frame = make_frame({name: [nothing] for name in ROW})
    assert np.isnan(SCHEMA.encode(frame, "Model")).all()


@any_frame
def test_a_new_level_is_missing(make_frame):
    assert np.isnan(SCHEMA.encode(make_frame(ROW | {"port": ["Q"]}), "Model")[0, 1])


def test_a_few_rows_of_a_categorical_with_many_levels():
    port = pd.Categorical(["S"], categories=[*map(str, range(1000)), "S"])
    assert SCHEMA.encode(pd.DataFrame(ROW | {"port": port}), "Model")[0, 1] == 1


def test_a_column_that_was_empty_accepts_anything():
    schema, _ = learn_schema([[None]])
    assert np.isnan(schema.encode([["text"], [1]], "Model")).all()


@pytest.mark.parametrize("dtype", [int, float, object, "category", "Int64", "Float32"])
def test_a_number_is_one_level_in_any_type(dtype):
    schema, _ = learn_schema(pd.DataFrame({"a": pd.Categorical([3, 1])}))
    frame = pd.DataFrame({"a": pd.Series([3, 2, 1], dtype=dtype)})
    assert_array_equal(schema.encode(frame, "Model")[:, 0], [1, NAN, 0])


@any_frame
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": ["old"]}, "'age': Expected numbers, but found the text 'old'"),
        ({"age": [date(2000, 1, 1)]}, "'age': Expected numbers"),
        ({"age": [np.inf]}, "'age'.*infinity"),
        ({"day": [20240101]}, "'day': Expected dates, but found numbers"),
        ({"day": ["2024-01-01"]}, "'day': Expected dates, but found the text"),
        ({"port": [1]}, "'port': Expected categories such as 'C', but found 1"),
    ],
)
def test_a_column_of_another_type_is_refused(make_frame, change, message):
    with pytest.raises(ValueError, match=message):
        SCHEMA.encode(make_frame(ROW | change), "Model")


def test_absent_columns_are_named_with_a_suggestion():
    frame = pd.DataFrame(ROW).rename(columns={"age": "AGE "}).drop(columns="day")
    with pytest.raises(ValueError, match=r"'age' \(X has 'AGE ': is that it\?\), 'day'\."):
        SCHEMA.encode(frame, "Model")


def test_only_needed_columns_must_be_unique():
    frame = pd.DataFrame(ROW | {"a": [1], "b": [2]})
    assert SCHEMA.encode(frame.rename(columns={"b": "a"}), "Model").shape == (1, 3)
    with pytest.raises(ValueError, match="duplicate column names: 'age'"):
        SCHEMA.encode(frame.rename(columns={"b": "age"}), "Model")


def test_without_names_on_one_side_columns_go_by_position():
    with pytest.warns(UserWarning, match="valid feature names, but Model was fitted with"):
        assert SCHEMA.encode(pd.DataFrame(ROW).to_numpy(), "Model").tolist() == [[30, 1, 86400]]
    unnamed, _ = learn_schema(np.ones((1, 2)))
    with pytest.warns(UserWarning, match="X has feature names, but Model was fitted without"):
        assert unnamed.encode(pd.DataFrame({"x1": [1], "x0": [2]}), "Model").tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="X has 1 features, but Model is expecting 2 features"):
        unnamed.encode(np.ones((1, 1)), "Model")


@pytest.mark.parametrize(
    "labels",
    [[2019, 2020, 2021], [0, 1, 2], [2, 0, 1], [("a", 1), ("a", 2), ("b", 1)], [0.5, 1.0, 2.0]],
)
def test_labels_that_are_not_text_are_matched(labels):
    frame = pd.DataFrame([[1.0, 2.0, 3.0]], columns=pd.Index(labels))
    schema, matrix = learn_schema(frame)
    assert (schema.named, schema.names) == (False, ["x0", "x1", "x2"])
    assert column_statistics(frame).schema() == schema
    for order in permutations(range(3)):
        shuffled = frame.iloc[:, list(order)]
        assert_array_equal(schema.encode(shuffled, "Model"), matrix)
        assert schema.select(shuffled).equals(frame)
    assert_array_equal(schema.encode(frame.to_numpy(), "Model"), matrix)
    with pytest.raises(ValueError, match="X lacks columns"):
        schema.encode(frame.set_axis([*labels[:2], 99], axis=1), "Model")


def test_a_label_matches_the_name_that_spells_it():
    labelled, named = pd.DataFrame({7: [1], 5: [2]}), pl.DataFrame({"5": [2], "7": [1]})
    assert learn_schema(labelled)[0].encode(named, "Model").tolist() == [[1, 2]]
    assert learn_schema(labelled)[0].select(named).columns == ["7", "5"]
    assert learn_schema(named)[0].encode(labelled, "Model").tolist() == [[2, 1]]


def test_a_frame_with_default_labels_goes_by_position_like_an_array():
    array = np.array([[1, 2]])
    for X in (array, pd.DataFrame(array, columns=[1, 2]), pd.DataFrame(array, columns=[0, 0])):
        assert learn_schema(X)[0].encode(pd.DataFrame(array), "Model").tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="X has 3 features, but Model is expecting 2"):
        learn_schema(pd.DataFrame(array))[0].encode(pd.DataFrame([[0, 1, 2]]), "Model")


@pytest.mark.parametrize("n_levels", [0, 3, 40])
@pytest.mark.parametrize("kind", ["String", "Categorical", "Enum"])
def test_a_long_polars_column_is_read_as_a_list_is(kind, n_levels):
    levels = [f"level {number}" for number in range(n_levels)]
    cells = np.random.default_rng(0).choice([*levels, None], 2_500).tolist()
    dtype = pl.Enum(["unused", *levels[::-1]]) if kind == "Enum" else getattr(pl, kind)
    halves = (pl.DataFrame({"x0": pl.Series(own, dtype=dtype)}) for own in (cells[:9], cells[9:]))
    schema, matrix = learn_schema(pl.concat(halves, rechunk=False))
    expected_schema, expected = learn_schema([[cell] for cell in cells])
    assert schema.columns == expected_schema.columns
    assert_array_equal(matrix, expected)
