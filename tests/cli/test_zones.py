from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest

import adastack
from adastack.cli.cells.zones import zone_of

INSTANTS = pd.date_range("2022-01-01", periods=300, freq="61h", tz="UTC")


@pytest.mark.parametrize(
    "zone", ["UTC", "Asia/Tokyo", "Asia/Kolkata", "Europe/Berlin", "America/St_Johns"]
)
def test_the_zone_has_the_clock_that_was_written(zone):
    local, instants = INSTANTS.tz_convert(zone), pl.Series(INSTANTS)
    found = zone_of(pl.Series([None, *map(str, local[1:])]), instants)
    assert instants.dt.convert_time_zone(found).dt.hour().to_list() == local.hour.tolist()


def test_times_of_several_zones_stay_in_utc():
    zones = ["Asia/Tokyo", "Europe/Berlin"] * 150
    cells = [str(time.tz_convert(zone)) for time, zone in zip(INSTANTS, zones, strict=True)]
    assert zone_of(pl.Series(cells), pl.Series(INSTANTS)) == "UTC"


def test_z_is_an_offset_and_any_spelling_of_a_date_shows_one():
    local = INSTANTS.tz_convert("Europe/London")
    cells = [time.strftime("%a, %d %b %Y %I:%M %p %z").replace("+0000", "Z") for time in local]
    instants = pl.Series(INSTANTS)
    found = zone_of(pl.Series(cells), instants)
    assert instants.dt.convert_time_zone(found).dt.hour().to_list() == local.hour.tolist()


@pytest.mark.parametrize("zone", ["America/New_York", timezone(timedelta(hours=3, minutes=30))])
def test_parquet_times_are_read_on_their_own_clock(run, zone):
    shuffled = np.random.default_rng(0).permutation(300)
    table = pd.DataFrame({"at": INSTANTS.tz_convert(zone)[shuffled]})
    table["is_day"] = table["at"].dt.hour.between(9, 16).astype(int)
    table.to_parquet("times.parquet")
    run("fit times.parquet --target is_day --model additive --report page.html")
    model = adastack.load("model.adastack")
    (hour,) = (part for part in model.schema_.derived if part.label == "hour")
    seconds = np.array([time.timestamp() for time in table["at"]])
    assert ((seconds + hour.zone.at(seconds)) // 3_600 % 24 == table["at"].dt.hour).all()
    run("predict model.adastack times.parquet --output out.csv")
    assert pl.read_csv("out.csv")["is_day"].to_list() == model.predict(table[["at"]]).tolist()
