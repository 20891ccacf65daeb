from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from adastack.columns import TargetEncoding, learn_schema
from adastack.columns.derived import SourceColumns
from adastack.columns.levels import factorize_objects

NAN = np.nan
LARGE = 2**60


def frame(cells, dtype=object):
    return pd.DataFrame({"a": pd.Series(cells, dtype=dtype)})


@pytest.mark.parametrize(
    ("levels", "changed"),
    [
        ([1, 2, "X"], frame(["1", "2", "X"], "str")),
        (["1", "2", "X"], frame([1.0, 2, "X"])),
        (["007", "010"], frame([7, 10], int)),
        (["0.1", "0.2"], frame([0.1, 0.2], "float32")),
        ([0.1, 0.5], frame([0.1, 0.5], "float32")),
        ([0.1, 0.5], frame([0.1, 0.5], "float16")),
        ([0.1, 0.5], frame([0.1, 0.5], "float32").astype(float)),
        ([np.float32(0.1), 0.5], frame([0.1, 0.5], float)),
        ([True, False], frame(["True", "false"], "str")),
        (["True", "False"], frame([True, False], bool)),
        ([True, False], frame([1.0, 0.0], float)),
        ([LARGE + 1, LARGE + 2], frame([str(LARGE + 1), Decimal(LARGE + 2)])),
        (
            [float(LARGE + 999 * k) for k in (1, 2, 3)],
            frame([LARGE + 999 * k for k in (1, 2, 3)], int),
        ),
    ],
)
def test_a_known_level_in_another_type_is_matched(levels, changed):
    schema, matrix = learn_schema(frame(levels), ["a"])
    assert_array_equal(schema.encode(changed, "Model"), matrix)


@pytest.mark.parametrize(
    ("levels", "changed"),
    [
        (["7", "007"], frame([7], int)),
        ([5, LARGE, LARGE + 1], frame([5, LARGE + 1], float)),
        ([5, 2**24 + 1], frame([5, 2**24 + 1], "float32")),
        ([5, 2**24 + 1], frame([5, 2**24 + 1], "float32").astype("category")),
        (["X", str(LARGE + 1)], frame(["X", float(LARGE + 1)])),
    ],
)
def test_a_value_that_could_be_another_level_is_refused(levels, changed):
    schema, _ = learn_schema(frame(levels), ["a"])
    with pytest.raises(ValueError, match=r"'a'.*may be the category .* type that it had in fit"):
        schema.encode(changed, "Model")


@pytest.mark.parametrize(
    ("levels", "new"),
    [
        (["7", "8"], "007"),
        ([2**24 + 1, 5], float(2**24)),
        ([20240102, 20240104], 20240103),
        ([LARGE, 5], LARGE + 1),
        ([0.1, 1e300], 0.11),
    ],
)
def test_a_new_level_near_a_known_one_stays_new(levels, new):
    schema, _ = learn_schema(frame(levels), ["a"])
    assert np.isnan(schema.encode(frame([new]), "Model")).all()


def test_a_target_encoding_matches_levels_in_the_same_way():
    encoding = TargetEncoding(0, "target", ("1", "X"), np.array([2, 3], np.float32))
    columns = SourceColumns([factorize_objects([1, "X", 9, None])], [])
    assert_array_equal(encoding.compute(columns), [2, 3, 0, NAN])


@pytest.mark.parametrize(
    "X",
    [
        pa.record_batch({"a": [3, None, 1]}),
        pl.DataFrame({"a": pl.Series([3, None, 1], dtype=pl.Int128)}),
        pl.DataFrame({"a": pl.Series([3, None, 1], dtype=pl.Decimal)}),
        pa.table({"a": pa.array([3, None, 1]).dictionary_encode()}),
        pa.table({"a": pa.array(["3", None, "1"], pa.string_view())}),
        pa.table({"a": pa.array(["3", None, "1"], pa.large_string())}),
        pa.table({"a": pa.array([b"3", None, b"1"])}),
        pa.table({"a": pa.array([3, None, 1], pa.float32()).cast(pa.float16())}),
        pa.table(
            {
                "a": pa.chunked_array(
                    pa.array(p).dictionary_encode("encode") for p in ([3, None], [1])
                )
            }
        ),
        frame([3, None, 1], "Sparse[float]"),
    ],
)
def test_less_common_columns(X):
    numbers, levels = (learn_schema(frame([1, 3]), choice)[0] for choice in (None, ["a"]))
    assert_array_equal(numbers.encode(X, "Model")[:, 0], [3, NAN, 1])
    assert_array_equal(levels.encode(X, "Model")[:, 0], [1, NAN, 0])
    assert_array_equal(learn_schema(X, ["a"])[1][:, 0], [1, NAN, 0])


CONTAINERS = [
    lambda table: table,
    lambda table: table.combine_chunks().to_batches()[0],
    lambda table: pa.concat_tables([table[:1], table[1:]]),
    lambda table: table.to_pandas(),
    lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    lambda table: pd.DataFrame(table.to_pydict(), dtype=object),
    pl.from_arrow,
]
VALUES = [
    st.integers(-300, 300),
    st.integers(2**24 - 3, 2**24 + 3),
    st.integers(LARGE - 3, LARGE + 3),
    st.integers(-300, 300).map(lambda tenths: tenths / 10 + 0.01),
    st.booleans(),
]
FORMS = st.tuples(
    st.sampled_from([None, pa.string(), pa.float64(), pa.float32()]),
    st.booleans(),
    st.sampled_from(CONTAINERS),
    st.permutations(["a", "b"]),
)


def in_form(cells, dtype, as_dictionary, container, order):
    column = pa.array(cells).cast(dtype or pa.array(cells).type, safe=False)
    column = column.dictionary_encode() if as_dictionary else column
    return container(pa.table({"a": column, "b": np.arange(len(cells))}).select(order))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.one_of(st.lists(v, min_size=2, max_size=6) for v in VALUES), st.booleans(), FORMS, FORMS)
def test_a_change_of_form_gives_the_same_matrix_or_names_the_cause(cells, has_gap, first, second):
    is_rounded = max(cells) > 1000
    cells = [*cells, None] if has_gap else cells
    as_text = pa.string() if first[0] == pa.string() else None
    container = pl.from_arrow if is_rounded else first[2]  # pandas may round before fit sees it
    schema, matrix = learn_schema(in_form(cells, as_text, first[1], container, first[3]), ["a"])
    changed = in_form(cells, *second)
    if is_rounded and second[0] == pa.float32() and second[2] is CONTAINERS[5]:
        return  # as Python's floats, nothing shows that they were rounded
    try:
        outcome = schema.encode(changed, "Model")
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert is_rounded
        assert "type that it had in fit" in outcome
    else:
        assert_array_equal(outcome, matrix)
