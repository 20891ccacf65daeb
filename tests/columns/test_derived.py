from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from adastack.columns import DatePart, TargetEncoding, learn_schema
from adastack.columns.derived import SourceColumns


def test_dates_parts_are_the_calendars():
    seconds = np.random.default_rng(0).integers(-2_100_000_000, 4_100_000_000, 2_000)
    dates = pd.to_datetime(seconds, unit="s")
    expected = {
        "hour": dates.hour,
        "weekday": dates.day_of_week + 1,
        "day": dates.day,
        "month": dates.month,
    }
    for label, values in expected.items():
        assert_array_equal(DatePart(0, label).compute(SourceColumns([], [seconds])), values)


def test_derived_columns_follow_the_users_and_know_their_source():
    X = pd.DataFrame({"city": ["a", "b", None], "sold": pd.to_datetime(["2024-02-29", None, None])})
    encoding = TargetEncoding(0, "target", ("a",), np.array([2], np.float32))
    schema = replace(learn_schema(X)[0], derived=(DatePart(1, "day"), encoding))
    assert [column.name for column in schema.features[2:]] == ["sold (day)", "city (target)"]
    assert schema.sources.tolist() == [0, 1, 1, 0]
    encoded = schema.encode(X[["sold", "city"]], "Example")
    assert_array_equal(encoded[:, 2:], [[29, 2], [np.nan, 0], [np.nan, np.nan]])
