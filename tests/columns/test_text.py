from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from adastack.columns import column_statistics, learn_schema

FRAMES = [pd.DataFrame, lambda data: pd.DataFrame(data, dtype=object), pl.DataFrame, pa.table]


def texts(numbers, repeats=1, form="{}"):
    return [form.format(number) for number in numbers] * repeats


COLUMNS = {
    "whole amounts": (texts(range(5, 3000, 7)), "number"),
    "signed amounts": (texts(range(-50, 50)), "number"),
    "amounts that are mostly zero": (["0"] * 2000 + texts(range(50, 150)), "number"),
    "amounts with blanks": (["", "nan", "<NA>", *texts(range(50, 150))], "number"),
    "decimals that repeat": (texts([9.99, 19.5], 50), "number"),
    "21 whole numbers": (texts(range(21)), "number"),
    "20 whole numbers": (texts(range(20)), "category"),
    "four rows a value": (texts(range(300), 4), "number"),
    "five rows a value": (texts(range(300), 5), "category"),
    "one width, mostly once": (texts(range(100, 201)) + texts(range(300, 350), 2), "number"),
    "one width, half once": (texts(range(100, 200)) + texts(range(300, 350), 2), "category"),
    "postcodes": (texts(range(10_000, 10_400), 2), "category"),
    "zeros in front": (texts(range(200), form="{:03}"), "category"),
    "long identifiers": (texts(range(2**60, 2**60 + 99)), "category"),
    "codes, some with letters": (texts(range(50, 250)) + texts(range(4), form="C{}"), "category"),
    "decimal codes": (texts(range(99), 6, "{}.1") + texts(range(4), form="V{}"), "category"),
    "only blanks": (["", "NA"], "category"),
}


@pytest.mark.parametrize(("cells", "kind"), COLUMNS.values(), ids=COLUMNS)
def test_amounts_are_numbers_and_codes_are_categories(cells, kind):
    cells = np.random.default_rng(0).permutation(cells).tolist()
    for make_frame in FRAMES:
        frame = make_frame({"a": cells})
        schema, matrix = learn_schema(frame)
        assert schema.columns[0].kind == kind
        if kind == "number":
            assert_array_equal(matrix[:, 0], pd.to_numeric(cells, errors="coerce"))
        assert_array_equal(schema.encode(frame, "Model"), matrix)
        parts = [frame[:1], frame[:0], frame[1:15], frame[15:]]
        assert reduce(add, map(column_statistics, parts)).schema() == schema


def test_the_user_can_make_amounts_categories():
    frame = pd.DataFrame({"a": texts(range(99))})
    assert learn_schema(frame, ["a"])[0].columns[0].kind == "category"
    assert learn_schema(frame.astype("category"))[0].columns[0].kind == "category"


@pytest.mark.parametrize("make_frame", FRAMES)
@pytest.mark.parametrize("form", ["{}", "{}.5"])
def test_a_stray_word_among_amounts_is_refused(make_frame, form):
    frame = make_frame({"a": [*texts(range(99), form=form), "n/a"]})
    with pytest.raises(ValueError, match=r"'a'.*the text 'n/a' among them"):
        learn_schema(frame)
    with pytest.raises(ValueError, match=r"'a'.*the text 'n/a' among them"):
        (column_statistics(frame[:99]) + column_statistics(frame[99:])).schema()


def test_a_partition_of_numbers_and_one_of_their_text():
    whole = column_statistics([[1], [2]]) + column_statistics([["3"]])
    assert whole.schema() == learn_schema([[1], [2], ["3"]])[0]
