from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adastack import AdaBoostClassifier
from adastack.columns import Column
from adastack.explain.formatting import ColumnFormatter, text_table

NUMBER = ColumnFormatter(Column("x"))


def threshold_between(lower, upper):
    model = AdaBoostClassifier(probability="sklearn").fit([[lower], [upper]], [0, 1])
    return model.ensemble_.threshold[0]


@pytest.mark.parametrize(
    ("lower", "upper", "shown"),
    [
        (172, 180, "176"),
        (7.8958, 7.925, "7.9104"),
        (0.1, 0.3, "0.2"),
        (-1, 1, "0"),
        (1_700_000_009, 1_700_000_010, "1700000009.5"),
        (0.3, 0.1 + 0.2, "0.3"),
        (1e300, 3e300, "2e+300"),
    ],
)
def test_thresholds_are_short(lower, upper, shown):
    assert NUMBER.cut(threshold_between(lower, upper)).text == shown


@given(digits=st.integers(-99_999, 99_999), gap=st.integers(1, 30), exponent=st.integers(-9, 9))
def test_a_shown_threshold_sends_values_where_the_model_does(digits, gap, exponent):
    values = [Decimal(digits * 10 + step).scaleb(exponent) for step in range(gap * 10 + 1)]
    threshold = threshold_between(float(values[0]), float(values[-1]))
    text, is_inclusive = NUMBER.cut(threshold)
    for value in values:
        is_below = value <= Decimal(text) if is_inclusive else value < Decimal(text)
        assert is_below == (float(value) <= threshold)


def test_dates_lose_their_time_only_if_the_column_has_none():
    days = np.array([19_723, 19_724, np.nan]) * 86_400
    threshold, column = threshold_between(*days[:2]), Column("sold", "date")
    assert ColumnFormatter.of(column, days).cut(threshold).below == "<= 2024-01-01"
    shown = ColumnFormatter.of(column, days + 1).cut(threshold).text
    assert np.datetime64(shown, "s").astype(int) == threshold // 1
    assert ColumnFormatter(column).cells(days).tolist() == ["2024-01-01", "2024-01-02", "missing"]


def test_single_precision_cells_keep_their_few_digits():
    assert NUMBER.cells(np.array([0.1, 3], np.float32)).tolist() == ["0.1", "3"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_many_cells_are_written_as_one_is(dtype):
    random = np.random.default_rng(0)
    sizes = np.repeat(10.0 ** np.arange(-9, 20), 20)
    numbers = np.r_[sizes * random.normal(size=len(sizes)), sizes, 0, -0.0, np.nan, np.inf, 12345]
    formatter, numbers = ColumnFormatter(Column("x")), numbers.astype(dtype)
    assert formatter.cells(numbers).tolist() == [formatter.cells(x)[0] for x in numbers[:, None]]


def test_tables_line_up_wide_characters_and_drop_controls():
    assert text_table(["名前", "n"], [["a\x1bb", 10]]) == "名前   n\na b   10"
