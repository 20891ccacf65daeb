from dataclasses import replace
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from adastack.columns import DatePart, learn_schema

ZONES = [
    "America/New_York",
    "Australia/Lord_Howe",  # moves its clocks by half an hour
    "Asia/Kolkata",
    "dateutil/Europe/Berlin",
    "UTC",
    timezone(-timedelta(hours=3, minutes=30)),
    None,
]


def with_date_parts(X):
    schema = learn_schema(X)[0]
    return replace(schema, derived=tuple(DatePart.all_of(0, schema.columns[0].time_zone)))


@pytest.mark.parametrize("zone", ZONES, ids=str)
def test_date_parts_are_read_from_the_clock_of_the_columns_zone(zone):
    half_hours = 1_704_067_200 + 1_800 * np.arange(2 * 24 * 366)
    seconds = np.r_[half_hours, half_hours - 1, np.random.default_rng(0).integers(0, 2e9, 500)]
    times = pd.Series(pd.to_datetime(seconds, unit="s", utc=True)).dt.tz_convert(zone)
    expected = np.c_[times.dt.hour, times.dt.day_of_week + 1, times.dt.day, times.dt.month]
    X = times.to_frame("at")
    schema = with_date_parts(X)
    assert_array_equal(schema.encode(X, "Model")[:, 1:], expected)
    if zone is not None:  # the same instants, written in another zone
        elsewhere = times.dt.tz_convert("Asia/Tokyo").to_frame("at")
        assert_array_equal(schema.encode(elsewhere, "Model")[:, 1:], expected)


@pytest.mark.parametrize(
    "X",
    [
        pl.DataFrame({"at": pl.Series([0, None]).cast(pl.Datetime("us", "Asia/Kolkata"))}),
        pa.table({"at": pa.array([0, None], pa.timestamp("s", "+05:30"))}),
    ],
)
def test_zones_of_other_libraries(X):
    assert_array_equal(with_date_parts(X).encode(X, "Model")[:, 1], [5, np.nan])
