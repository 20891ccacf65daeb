from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from adastack.columns import column_statistics, learn_schema

ZONE = "America/New_York"
TIMES = pd.Series([None, *pd.date_range("2023-03-11", periods=5, freq="11h", tz=ZONE)])
CLOCK_TIMES = TIMES.dt.tz_localize(None)
FRAMES = {
    "pandas": lambda times: pd.DataFrame({"t": times}),
    "objects": lambda times: pd.DataFrame({"t": times.astype(object)}),
    "pandas on Arrow": lambda times: pa.table({"t": times}).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": lambda times: pl.from_arrow(pa.table({"t": times})),
    "Arrow": lambda times: pa.table({"t": times}),
    "categorical": lambda times: pd.DataFrame({"t": times.astype("category")}),
}


@pytest.mark.parametrize("choice", [None, ["t"]])
@pytest.mark.parametrize("make_frame", FRAMES.values(), ids=FRAMES)
def test_another_zone_is_read_and_a_lost_or_gained_one_is_refused(make_frame, choice):
    schema, matrix = learn_schema(make_frame(TIMES), choice)
    assert schema.columns[0].time_zone == ZONE
    for other in FRAMES.values():
        assert_array_equal(schema.encode(other(TIMES.dt.tz_convert("Asia/Seoul")), "M"), matrix)
    assert_array_equal(schema.encode(make_frame(CLOCK_TIMES[:1]), "M"), matrix[:1])
    with pytest.raises(ValueError, match=f"'t'.*had the time zone {ZONE} in fit"):
        schema.encode(make_frame(CLOCK_TIMES), "M")
    with pytest.raises(ValueError, match=f"'t'.*had no time zone in fit, but now have {ZONE}"):
        learn_schema(make_frame(CLOCK_TIMES), choice)[0].encode(make_frame(TIMES), "M")


def test_where_the_zone_is_unknown_a_time_without_one_is_in_utc():
    schema, matrix = learn_schema(pd.DataFrame({"t": TIMES}))
    schema = replace(schema, columns=(replace(schema.columns[0], time_zone=None),))
    assert_array_equal(schema.encode(pd.DataFrame({"t": TIMES.dt.tz_convert(None)}), "M"), matrix)


def test_partitions_agree_with_the_whole():
    empty, local, utc = [[None]], [[TIMES[1]]], [[datetime(2023, 1, 1, tzinfo=UTC)]]
    for first, second in [(empty, local), (local, utc)]:
        whole = learn_schema(first + second)[0]
        assert (column_statistics(first) + column_statistics(second)).schema() == whole


def test_times_with_and_without_a_zone_do_not_mix():
    naive, local = [[CLOCK_TIMES[1]]], [[TIMES[1]]]
    with pytest.raises(ValueError, match=r"'x0'.*others have none"):
        learn_schema(naive + local)
    with pytest.raises(ValueError, match=r"'x0'.*others have none"):
        column_statistics(naive) + column_statistics(local)
