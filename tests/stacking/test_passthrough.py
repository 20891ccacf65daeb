import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from stacking.spies import FITS, Spy, fits_of

from adastack import StackingRegressor

PEOPLE = pd.DataFrame(
    {
        "row": np.arange(12, dtype=np.int16),
        "town": pd.Categorical(list("abc") * 4),
        "age": np.linspace(1, 80, 12, dtype=np.float32),
    },
    index=[7, 7, *range(30, 20, -1)],
)
y = np.arange(12.0)
OWN = "stackingregressor_mean"


@pytest.fixture(params=[pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def frame(request):
    as_pandas = request.param is pd.DataFrame
    return request.param(PEOPLE if as_pandas else PEOPLE.reset_index(drop=True))


def mean_stack(passthrough, **settings):
    members = [("mean", DummyRegressor())]
    return StackingRegressor(members, Spy("final"), passthrough=passthrough, **settings)


def test_members_get_frames_of_the_users_kind(frame):
    class Mute(Spy):
        def predict(self, X):
            assert type(X) is type(frame)
            return np.zeros(len(X))

    stack = StackingRegressor([("spy", Mute())], cv=2).fit(frame, y)
    assert list(stack.feature_names_in_) == list(PEOPLE)
    assert [nw.from_native(spy.X_).schema for spy in FITS] == [nw.from_native(frame).schema] * 3


@pytest.mark.parametrize(
    ("passthrough", "names"),
    [(True, list(PEOPLE)), (["age", "town"], ["age", "town"]), ([-1, 0], ["age", "row"])],
)
def test_names_and_types_reach_the_final_model(frame, passthrough, names):
    stack = mean_stack(passthrough, cv=TimeSeriesSplit(3)).fit(frame, y)
    original = nw.from_native(frame)
    expected = [(OWN, nw.Float64), *((name, original.schema[name]) for name in names)]
    reordered = original.select(original.columns[::-1]).to_native()
    for features in stack.final_estimator_.X_, stack.transform(reordered):
        assert type(features) is type(frame)
        assert list(nw.from_native(features).schema.items()) == expected
        assert nw.from_native(features)["age"].to_list()[-9:] == PEOPLE["age"].tolist()[3:]
    assert list(stack.get_feature_names_out()) == [OWN, *names]


def test_a_pandas_index_is_kept_and_never_aligned_on():
    stack = mean_stack(["row"])
    features = stack.fit_transform(PEOPLE, y)
    assert features.index.equals(PEOPLE.index)
    assert_array_equal(features, np.column_stack([stack.oof_predictions_, y]))


def test_arrays_and_unnamed_frames_are_picked_by_position():
    rows = np.arange(36.0).reshape(12, 3)
    assert_array_equal(mean_stack([2]).fit_transform(rows, y)[:, 1], rows[:, 2])
    assert list(mean_stack([2]).fit_transform(pd.DataFrame(rows), y)) == [OWN, "x2"]


def test_two_stacks_in_a_row_may_have_the_same_member_names():
    make_pipeline(mean_stack(True), mean_stack(True)).fit(PEOPLE, y)
    assert list(fits_of("final")[-1].X_) == [f"{OWN}_", OWN, *PEOPLE]


@pytest.mark.parametrize(
    ("passthrough", "message"),
    [(["height"], "lists 'height'"), ([3], "lists 3"), ("age", "True, False or a list")],
)
def test_a_wrong_column_is_refused_before_any_fit(passthrough, message):
    with pytest.raises(ValueError, match=message):
        StackingRegressor([("spy", Spy())], Ridge(), passthrough=passthrough).fit(PEOPLE, y)
    assert not FITS
