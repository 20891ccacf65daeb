from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from adastack.columns import TargetEncoding, learn_schema, uninformative_columns
from adastack.columns.uninformative import CONSTANT, EMPTY, NEVER_REPEATS


def reasons(X):
    schema, matrix = learn_schema(X)
    return uninformative_columns(schema, X, matrix)


@pytest.mark.parametrize("n_rows", [30, 300])
def test_each_reason(n_rows):
    rows = np.arange(n_rows)
    X = pd.DataFrame(
        {
            "varies": rows,
            "repeats": [f"v{row % 3}" for row in rows],
            "one value or missing": np.where(rows % 2, 1, np.nan),
            "one number": 5,
            "one word": "a",
            "no number": np.nan,
            "no word": None,
            "names": [f"name {row}" for row in rows],
        }
    )
    assert reasons(X) == {
        "one number": CONSTANT,
        "one word": CONSTANT,
        "no number": EMPTY,
        "no word": EMPTY,
        "names": NEVER_REPEATS,
    }


def test_a_column_with_a_target_encoding_is_in_use():
    X = pd.DataFrame({"a": [None, *(f"name {row}" for row in range(300))]})
    schema, matrix = learn_schema(X)
    assert uninformative_columns(schema, X, matrix) == {"a": NEVER_REPEATS}
    encoding = TargetEncoding(0, "target", (), np.zeros(0, np.float32))
    assert uninformative_columns(replace(schema, derived=(encoding,)), X, matrix) == {}


@pytest.mark.parametrize("make", [np.array, sparse.csr_array, sparse.csc_matrix])
def test_matrices(make):
    X = make(np.array([[0, 0, 2, np.nan, np.nan], [0, 1, 2, np.nan, 0]]))
    assert reasons(X) == {"x0": CONSTANT, "x2": CONSTANT, "x3": EMPTY}
