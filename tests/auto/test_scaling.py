import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from adastack.auto.members.scaling import Scaler


def test_plain_numbers_are_standardised():
    X = np.random.default_rng(0).normal(50, 3, (200, 1))
    assert_allclose(Scaler([False]).fit_transform(X), (X - X.mean()) / X.std(), atol=1e-9)


def test_common_levels_and_gaps_get_a_column_each():
    X = np.array([[1, 0], [3, 0], [np.nan, 1], [1, 1], [3, 1], [2, 2]])
    scaled = Scaler([False, True]).fit_transform(X)
    assert scaled[2, 0] == 0
    assert_array_equal(scaled[:, 1:] > 0, np.c_[np.isnan(X[:, 0]), X[:, 1] == 1, X[:, 1] == 0])


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=40), st.floats(0, 1))
def test_any_numbers_keep_their_order_within_bounds(values, rank_share):
    scaler = Scaler([False], rank_share).fit(np.array(values)[:, None])
    scaled = scaler.transform(np.array([-1e308, *sorted(values), 1e308])[:, None])[:, 0]
    assert (np.diff(scaled) >= -1e-9).all()
    assert np.abs(scaled).max() <= 5 + 1e-6
