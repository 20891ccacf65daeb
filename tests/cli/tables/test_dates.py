import numpy as np
import polars as pl
import pytest

from adastack.cli.arguments.dialect import DateOrder
from adastack.cli.cells.dates import parse_dates


@pytest.mark.parametrize("zones", [[""], ["Z", "+05:30", "-0800", "-00:00"]])
@pytest.mark.parametrize("odd", [None, "2023-02-29 10:00:00", "2023-12-31T24:00:00"])
def test_iso_times_alone_are_read_as_among_other_spellings(zones, odd):
    random = np.random.default_rng(0)
    moments = random.integers(-(2**53), 2**53, 200).astype("datetime64[us]")
    cells = [
        text[: random.choice([19, 21, 23, 26])].replace("T", random.choice(["T", " "]))
        + random.choice(zones)
        for text in moments.astype(str).tolist()
    ]
    cells.append(odd and odd + zones[0])
    alone, among = (
        parse_dates(pl.Series("at", each), DateOrder.DAY_FIRST)
        for each in (cells, [*cells, "31 Jan 2024"])
    )
    assert alone.count() >= 200
    assert alone.equals(among.head(-1), check_dtypes=True, check_names=True)
