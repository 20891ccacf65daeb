"""A table that is large enough for threads is encoded as on one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from adastack.columns import matrices
from adastack.columns.column import Column
from adastack.columns.schema import Schema

NUMBERS = Schema(tuple(map(Column, "abcde")), named=True)
MIXED = Schema((*NUMBERS.columns, Column("f", "category", ("x", "y"))), named=True)


@pytest.fixture
def frame(monkeypatch):
    monkeypatch.setattr(matrices, "_CELLS_PER_THREAD", 10)
    with matrices.pool_for(30, 3) as pool:
        assert pool.count == 3
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 5)), columns=list("abcde"))
    return frame.assign(f=rng.choice(["x", "y", "new"], 40))


@pytest.mark.parametrize("schema", [NUMBERS, MIXED])
def test_threads_give_the_same_matrix(frame, schema):
    assert_array_equal(schema.encode(frame, "Model", 3), schema.encode(frame, "Model", 1))


@pytest.mark.parametrize("schema", [NUMBERS, MIXED])
@pytest.mark.parametrize("names", ["a", "ce", "e"])
def test_the_first_infinite_column_is_named(frame, schema, names):
    frame.loc[39, list(names)] = -np.inf
    with pytest.raises(ValueError, match=f"'{names[0]}'.*infinity"):
        schema.encode(frame, "Model", 3)


def test_the_first_column_of_the_wrong_type_is_named(frame):
    with pytest.raises(ValueError, match=r"'c'.*Expected numbers"):
        MIXED.encode(frame.assign(c="text", e="text"), "Model", 3)
