import pandas as pd
import polars as pl
import pytest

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
