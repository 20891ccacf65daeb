from collections import Counter
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from adastack.columns import LevelBlock, column_statistics, learn_schema, levels


def shops(counts, prefix="s"):
    return np.repeat([f"{prefix}{level}" for level in range(len(counts))], counts).astype(object)


def schema_of(**columns):
    X = pd.DataFrame({name: pd.Series(cells) for name, cells in columns.items()})
    return learn_schema(X, level_blocks=True)[0]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.sampled_from([3, 255, 256, 300, 510, 511, 900]), st.integers(1, 4), st.integers(0, 99))
def test_each_level_with_enough_rows_has_one_code_however_the_rows_are_split(n_levels, least, seed):
    random = np.random.default_rng(seed)
    cells = np.append(shops(random.integers(least, 7, n_levels)), [None] * 5)
    X = pd.DataFrame({"x": 0.1, "shop": random.permutation(cells)})
    schema, matrix = learn_schema(X, level_blocks=True)

    counts = Counter(X["shop"].dropna())
    ranked = sorted(counts, key=lambda level: (-counts[level], level))
    first = learn_schema(X)[0].columns[1].categories
    further = [level for level in ranked[255:] if counts[level] > 1]
    starts = [at for at in range(0, len(further), 255) if counts[further[at]] >= 3]
    blocks = [tuple(sorted(further[at : at + 255])) for at in starts]
    assert [each.categories for each in schema.features[1:]] == [first, *blocks]
    assert schema.n_categories.tolist() == [0, *map(len, [first, *blocks])]
    for feature, block in enumerate([first, *blocks], 1):
        code_of = {level: code for code, level in enumerate(block)}
        assert_array_equal(matrix[:, feature], X["shop"].map(code_of).astype(float))
    code_of = {level: code for code, level in enumerate(schema.columns[1].categories)}
    assert_array_equal(schema.level_codes(matrix, 1), X["shop"].map(code_of).astype(float))
    assert_array_equal(schema.encode(X[["shop", "x"]], "Example"), matrix)

    parts = np.split(random.permutation(len(X)), np.sort(random.integers(len(X), size=3)))
    statistics = reduce(add, (column_statistics(X.iloc[rows]) for rows in parts))
    assert statistics.schema(level_blocks=True) == schema


def test_blocks_are_named_after_their_column():
    schema = schema_of(shop=shops([3] * 600))
    names = ["shop", "shop (levels 256 to 510)", "shop (levels 511 to 600)"]
    assert [each.name for each in schema.features] == names
    assert schema.sources.tolist() == [0, 0, 0]
    by_level = schema.by_level(2, np.arange(255.0), -1.0)
    assert by_level.tolist() == [-1] * 510 + list(range(90))


def test_identifiers_and_amounts_get_no_blocks():
    amounts = np.repeat([f"{number}.5" for number in range(1_000)], 3)
    schema = schema_of(name=shops([1] * 3_000), pair=shops([2] * 1_500), amount=amounts)
    assert schema.derived == ()
    assert [len(column.categories) for column in schema.columns] == [0, 255, 0]


def test_a_block_needs_more_rows_in_a_larger_table():
    common = dict.fromkeys(range(255), 4_000)
    assert levels.choose_level_blocks([common | {"a": 20, "b": 20}]) == []
    assert levels.choose_level_blocks([common | {"a": 2, "b": 21, "c": 1}]) == [(0, ["a", "b"])]


@pytest.mark.parametrize(("rows_a_level", "n_blocks"), [(10, 100), (20, 66), (1_000, 40)])
def test_a_long_table_gets_fewer_blocks(rows_a_level, n_blocks):
    assert len(levels.choose_level_blocks([dict.fromkeys(range(30_000), rows_a_level)])) == n_blocks


def test_past_the_limit_the_blocks_with_most_rows_are_kept(monkeypatch):
    monkeypatch.setattr(levels, "_MAX_BLOCKS", 3)
    schema = schema_of(thin=shops([3] * 2_000), thick=shops([10] * 560))
    assert schema.derived == (
        LevelBlock(0, 255, 510),
        LevelBlock(0, 510, 765),
        LevelBlock(1, 255, 510),
    )


def test_a_value_is_matched_against_the_levels_of_every_block():
    cells = np.repeat([*map(str, range(100, 700)), "0100"], [9] * 255 + [5] * 346)
    schema = schema_of(shop=pd.Categorical(cells))
    matrix = schema.encode(pd.DataFrame({"shop": [699]}), "Example")
    assert schema.columns[0].categories[int(schema.level_codes(matrix, 0)[0])] == "699"
    with pytest.raises(ValueError, match="may be the category '100' or '0100'"):
        schema.encode(pd.DataFrame({"shop": [100]}), "Example")
