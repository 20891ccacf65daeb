"""Arrays and labels of every kind come back as they were."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as drawn
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from storage.editing import unzip

from adastack import AdaBoostClassifier, load, save
from adastack.storage.container import Document, SizeBudget, read_document, write_document

SEOUL = ZoneInfo("Asia/Seoul")
LABELS = {
    "date": [date(2020, 1, 2), date(2021, 3, 4)],
    "datetime": [datetime(2020, 1, 2, 3, tzinfo=SEOUL), datetime(2021, 1, 1, tzinfo=UTC)],
    "time": [time(1, 2), time(3, 4, 5, 6)],
    "timedelta": [timedelta(-1, 2, 3), timedelta(4)],
    "Decimal": [Decimal("1.10"), Decimal("2")],
    "Interval": [pd.Interval(0.0, 1.5), pd.Interval(1.5, np.inf)],
    "Interval of dates": pd.interval_range(pd.Timestamp("2020", tz=SEOUL), periods=2).tolist(),
    "Period": [pd.Period("2020Q1"), pd.Period("2020Q3")],
    "bytes": [b"a\0", b"b"],
}


def round_trip(value):
    return read_document(write_document(Document(value, {})), SizeBudget()).model


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    drawn.arrays(
        drawn.scalar_dtypes() | drawn.unicode_string_dtypes() | drawn.byte_string_dtypes(),
        drawn.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3),
    ),
    st.sampled_from([lambda a: a, np.transpose, np.flip, lambda a: np.tile(a, 300)]),
)
def test_an_array_comes_back_to_the_bit(array, change):
    array = np.asarray(change(array))
    back = round_trip(array)
    native = array.astype(array.dtype.newbyteorder("="))
    assert (back.dtype, back.shape, back.tobytes()) == (
        native.dtype,
        native.shape,
        native.tobytes(),
    )
    assert back.flags.writeable
    assert np.isfortran(back) == np.isfortran(array)


@pytest.mark.parametrize("n_values", [256, 257, 65_536, 65_537])
def test_a_dictionary_of_any_size_loses_nothing(n_values):
    array = np.tile(np.arange(n_values) / 7, 4)
    assert_array_equal(round_trip(array), array, strict=True)


def test_scalars_keep_their_type():
    values = [
        *(np.float32(0.1), np.uint64(2**64 - 1), np.True_, np.float64("-inf"), float("inf")),
        *(np.datetime64("2020-01-02T03", "ns"), np.timedelta64(3, "D"), pd.Timedelta("1ns")),
        pd.Timestamp("2020-01-01 00:00:00.000000001"),
        datetime(2021, 11, 7, 1, 30, fold=1, tzinfo=ZoneInfo("America/New_York")),
    ]
    assert repr(round_trip(values)) == repr(values)


@pytest.mark.parametrize("name", [*LABELS, "StringDType"])
def test_labels_need_no_skops(name, tmp_path):
    labels = np.array(LABELS[name], object) if name in LABELS else np.array(["a", "青"], "T")
    X, y = np.arange(6.0)[:, None], labels.repeat(3)
    model = AdaBoostClassifier(n_estimators=1).fit(X, y)
    save(model, tmp_path / "model")
    assert b"foreign" not in unzip(tmp_path / "model")["model.json"]
    assert_array_equal(load(tmp_path / "model").predict(X), model.predict(X), strict=True)


@pytest.mark.parametrize("name", ["date", "Decimal", "Interval"])
def test_labels_inside_another_librarys_estimator_need_no_trust(name, tmp_path):
    X, y = np.array(LABELS[name], object).repeat(3)[:, None], [0, 0, 0, 1, 1, 1]
    save(make_pipeline(OrdinalEncoder(), AdaBoostClassifier()).fit(X, y), tmp_path / "model")
    assert load(tmp_path / "model").predict(X).tolist() == y
