import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from adastack.columns import column_statistics, learn_schema, monotonic_directions

LEVELS = ["low", "unseen", "mid", "high"]
CODES = [3, 0, None, 2]
CELLS = ["high", "low", None, "mid"]
ARROW = pa.DictionaryArray.from_arrays(CODES, LEVELS, ordered=True)
ORDERED = {
    "pandas": pd.DataFrame({"risk": pd.Categorical(CELLS, LEVELS, ordered=True)}),
    "pandas on arrow": pd.DataFrame({"risk": pd.arrays.ArrowExtensionArray(ARROW)}),
    "polars": pl.DataFrame({"risk": pl.Series(CELLS, dtype=pl.Enum(LEVELS))}),
    "arrow": pa.table({"risk": ARROW}),
    "arrow in chunks": pa.table({"risk": pa.chunked_array([ARROW[:1], ARROW[1:]])}),
}
REVERSED = pa.DictionaryArray.from_arrays(CODES, LEVELS[::-1], ordered=True)
UNORDERED = {
    "strings": pd.DataFrame({"risk": CELLS}),
    "pandas": pd.DataFrame({"risk": pd.Categorical(CELLS, LEVELS)}),
    "polars": pl.DataFrame({"risk": pl.Series(CELLS, dtype=pl.Categorical)}),
    "arrow": pa.table({"risk": pa.DictionaryArray.from_arrays(CODES, LEVELS)}),
    "chunks that disagree": pa.table({"risk": pa.chunked_array([ARROW, REVERSED])}),
}


@pytest.mark.parametrize("X", ORDERED.values(), ids=ORDERED)
@pytest.mark.parametrize("constraints", [{"risk": -1}, [1]])
def test_a_constrained_category_is_coded_in_its_stated_order(X, constraints):
    schema, matrix = learn_schema(X, monotonic_cst=constraints)
    assert schema.columns[0].categories == tuple(LEVELS)
    assert schema.n_categories.tolist() == [0]
    assert_array_equal(matrix[:, 0], [3, 0, np.nan, 2])
    strings = pl.DataFrame({"risk": ["unseen", "unlisted"]})
    assert_array_equal(schema.encode(strings, "Model")[:, 0], [1, np.nan])
    assert (column_statistics(X) + column_statistics(X)).schema(monotonic_cst=[1]) == schema


@pytest.mark.parametrize("X", ORDERED.values(), ids=ORDERED)
@pytest.mark.parametrize("constraints", [None, {"risk": 0}])
def test_without_a_constraint_an_order_changes_nothing(X, constraints):
    schema = learn_schema(X, monotonic_cst=constraints)[0]
    assert schema == learn_schema(UNORDERED["pandas"])[0]
    with pytest.raises(ValueError, match="warm_start=False"):
        monotonic_directions([1], schema)


@pytest.mark.parametrize("X", UNORDERED.values(), ids=UNORDERED)
def test_a_category_without_an_order_is_refused(X):
    with pytest.raises(ValueError, match=r"cannot order 'risk'.*ordered=True.*pl\.Enum"):
        learn_schema(X, monotonic_cst={"risk": 1})


def test_partitions_must_state_the_same_order():
    parts = column_statistics(ORDERED["arrow"]) + column_statistics(pa.table({"risk": REVERSED}))
    with pytest.raises(ValueError, match="cannot order 'risk'"):
        parts.schema(monotonic_cst=[1])


def test_any_number_of_ordered_levels_is_one_feature():
    levels = [f"step {number}" for number in range(600)]
    X = pl.DataFrame({"step": pl.Series(levels * 4, dtype=pl.Enum(levels))})
    schema, matrix = learn_schema(X, level_blocks=True, monotonic_cst=[1])
    assert_array_equal(matrix, np.tile(np.arange(600), 4)[:, np.newaxis])
    assert not schema.level_blocks
