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


@given(st.integers(0, 1_000), st.integers(2, 200))
def test_the_kernel_interpolates_as_numpy_does(seed, n_rows):
    random = np.random.default_rng(seed)
    scaler = Scaler([False], 0.5, most_pieces=8).fit(random.lognormal(size=(n_rows, 1))).scaler_
    values = np.r_[random.normal(1, 3, 20), scaler.knots, -np.inf, np.inf]
    for curve, column in enumerate(scaler.transform(values[:, None]).T):
        own = slice(*scaler.curve_start[curve : curve + 2])
        assert_allclose(column, np.interp(values, scaler.knots[own], scaler.knot_values[own]))


def test_each_piece_rises_over_its_own_share_of_the_rows():
    X = np.sort(np.random.default_rng(0).lognormal(size=(801, 2)), axis=0)
    pieces = Scaler([False, False], 0.5, most_pieces=8).fit_transform(X)[:, 1:5]
    assert_allclose(pieces.mean(axis=0), 0, atol=1e-12)
    assert_allclose(np.diff(pieces[::200], axis=0), np.eye(4), atol=1e-12)
    assert Scaler([False, False], 0.5, most_pieces=7).fit_transform(X).shape == (801, 2)
