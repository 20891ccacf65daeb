import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from stacking.spies import FITS, Spy, fits_of, numbered

from adastack import StackingRegressor

X, y = numbered(12)


class Interruptible(Spy):
    allowed = np.inf

    def fit(self, X, y):
        if len(FITS) >= self.allowed:
            raise KeyboardInterrupt
        return super().fit(X, y)


@pytest.fixture
def stack(tmp_path):
    final = make_pipeline(StandardScaler(), Ridge())
    return StackingRegressor([("spy", Spy())], final, cv=3, memory=tmp_path)


@pytest.mark.parametrize("table", [np.column_stack, pd.DataFrame, pl.DataFrame])
def test_a_search_over_the_final_model_fits_no_member_twice(stack, table):
    rows = X if table is np.column_stack else table({"row": y, "town": list("abc") * 4})
    grid = {"final_estimator__ridge__alpha": [0.1, 1, 10]}
    GridSearchCV(stack, grid, cv=2, refit=False, error_score="raise").fit(rows, y)
    assert len(FITS) == 2 * (3 + 1)


@pytest.mark.parametrize("refit", [True, False])
def test_one_more_member_refits_nothing_and_results_are_the_same(stack, refit):
    stack.set_params(refit=refit).fit(X, y)
    FITS.clear()
    stack.set_params(estimators=[("new", Spy("new")), ("renamed", Spy())]).fit(X, y)
    assert not fits_of("spy")
    assert len(fits_of("new")) == 3 + refit
    assert_array_equal(*stack.oof_predictions_.T)
    assert_array_equal(*stack.transform(X).T)


@pytest.mark.parametrize(
    ("settings", "arguments", "n_fits"),
    [
        ({}, {"X": X[::-1]}, 4),
        ({}, {"y": y + (y == 5)}, 4),
        ({}, {"sample_weight": y + 1}, 4),
        ({}, {"groups": y // 4}, 4),
        ({"spy__tag": "other"}, {}, 4),
        ({"cv": KFold(3, shuffle=True, random_state=0)}, {}, 3),
        ({"passthrough": True}, {}, 0),
    ],
)
def test_what_changes_a_fit_misses_the_cache(stack, settings, arguments, n_fits):
    stack.fit(X, y)
    FITS.clear()
    stack.set_params(**settings).fit(**{"X": X, "y": y} | arguments)
    assert len(FITS) == n_fits


def test_an_interrupted_run_resumes(stack, monkeypatch):
    stack.set_params(spy=Interruptible())
    with monkeypatch.context() as patch:
        patch.setattr(Interruptible, "allowed", 2)
        with pytest.raises(KeyboardInterrupt):
            stack.fit(X, y)
    stack.fit(X, y)
    assert len(FITS) == 3 + 1


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_entry_is_fitted_again(stack, tmp_path):
    expected = stack.fit(X, y).predict(X)
    next(tmp_path.rglob("output.pkl")).write_bytes(b"cut")
    assert_array_equal(stack.fit(X, y).predict(X), expected)
    assert len(FITS) == 4 + 1


def test_a_memory_can_be_emptied_or_switched_off(stack, tmp_path):
    memory = joblib.Memory(tmp_path, compress=True, verbose=0)
    stack.set_params(memory=memory).fit(X, y).fit(X, y)
    assert len(FITS) == 4
    memory.reduce_size(items_limit=1)
    stack.fit(X, y)
    assert len(FITS) == 4 + 3
    memory.clear(warn=False)
    stack.fit(X, y)
    assert len(FITS) == 4 + 3 + 4
    stack.set_params(memory=joblib.Memory(None)).fit(X, y).fit(X, y)
    assert len(FITS) == 4 + 3 + 4 + 8


def doubled(rows):
    return rows * 2


def test_an_edited_function_is_not_taken_for_the_old_one(tmp_path, monkeypatch):
    member = make_pipeline(FunctionTransformer(doubled), Spy())
    stack = StackingRegressor([("own", member)], cv=2, memory=tmp_path)
    rows = numbered(12)
    stack.fit(*rows).fit(*rows)
    assert len(FITS) == 3
    monkeypatch.setattr(doubled, "__code__", (lambda rows: rows * 3).__code__)
    stack.fit(*rows)
    assert len(FITS) == 6
