"""The members' fast paths, against their definitions."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from adastack.model.members import (
    FLAG_HEIGHT,
    FeatureScaler,
    FoldModel,
    Member,
    NeighboursModel,
    NetworkModel,
    margins_of,
)
from adastack.model.members.scaling import ScalerTables

N_FEATURES = 3
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)


def random_scaler(rng):
    """Curves on a feature need not share their knots, or follow each other."""
    curves = []
    for feature in rng.integers(0, N_FEATURES, rng.integers(0, 8)):
        knots = np.unique(rng.integers(-8, 9, rng.integers(1, 12))) / 4
        curves.append((feature, knots, rng.normal(size=len(knots))))
    n_flags = rng.integers(0, 20)
    features = np.sort(rng.integers(0, N_FEATURES, n_flags))
    return FeatureScaler.from_curves(curves, features, rng.choice([0, 1, np.nan], n_flags))


def random_rows(rng, n_rows):
    return rng.choice([*np.arange(-20, 21) / 8, np.nan], (n_rows, N_FEATURES))


def scale_slowly(scaler, X):
    columns = [] if len(scaler.curve_feature) else [np.zeros(len(X))]
    for curve, feature in enumerate(scaler.curve_feature):
        own, x = slice(*scaler.curve_start[curve : curve + 2]), X[:, feature]
        on_curve = np.interp(x, scaler.knots[own], scaler.knot_values[own])
        columns.append(np.where(np.isnan(x), 0, on_curve))
    for x, value in zip(X.T[scaler.flag_feature], scaler.flag_value, strict=True):
        columns.append(FLAG_HEIGHT * (np.isnan(x) if np.isnan(value) else x == value))
    return np.transpose(columns)


@seeded
@given(seed=st.integers(0, 2**32 - 1), n_rows=st.integers(1, 140))
def test_several_scalers_at_once(seed, n_rows):
    rng = np.random.default_rng(seed)
    scalers, X = [random_scaler(rng) for _ in range(3)], random_rows(rng, n_rows)
    for scaler, scaled in zip(scalers, ScalerTables(scalers).transform(X), strict=True):
        assert_allclose(scaled[:, : scaler.n_outputs], scale_slowly(scaler, X), atol=1e-13)
        assert not scaled[:, scaler.n_outputs :].any()


@pytest.mark.parametrize(("n_classes", "n_outputs"), [(0, 1), (2, 1), (4, 4)])
def test_a_members_networks_add_up_as_they_do_one_by_one(n_classes, n_outputs):
    rng, models = np.random.default_rng(0), []
    for scaler in (random_scaler(rng) for _ in range(4)):
        weights = rng.normal(size=(scaler.n_outputs, 5)), rng.normal(size=(5, n_outputs))
        network = NetworkModel(weights, (rng.normal(size=5), rng.normal(size=n_outputs)))
        models.append(FoldModel(network, scaler, None, rng.normal(size=n_outputs)))
    member, X = Member("", 0.3, tuple(models), n_classes, 0.01, False), random_rows(rng, 3000)
    size = len(pickle.dumps(member))
    each = [margins_of(one.predict(X, n_classes), one.baseline, n_classes, 0.01) for one in models]
    assert_allclose(member.predict(X), 0.3 * sum(each), atol=1e-11)
    assert len(pickle.dumps(member)) == size


def test_margins_are_smoothed_logits_less_the_baseline():
    shares, baseline = np.array([[0.0, 0.25, 0.75]]), np.array([-1.0, 0.0, 1.0])
    logs = np.log(shares + 0.1 * softmax(baseline))
    assert_allclose(margins_of(shares, baseline, 3, 0.1), logs - logs.mean() - baseline)
    odds = (0.75 + 0.1 * expit(1)) / (0.25 + 0.1 * expit(-1))
    for two in shares[:, 1:], shares[:, 2:]:
        assert_allclose(margins_of(two, baseline[2:], 2, 0.1), [[np.log(odds) - 1]])


@seeded
@given(seed=st.integers(0, 2**32 - 1), n_neighbours=st.integers(1, 20), n_more=st.integers(0, 70))
def test_the_nearest_points_count_and_then_the_earliest(seed, n_neighbours, n_more):
    rng = np.random.default_rng(seed)
    points, X = rng.integers(0, 3, (n_neighbours + n_more, 2)), rng.integers(0, 3, (9, 2))
    y = rng.integers(0, 10**6, len(points))
    distances = np.square(X[:, None] - points).sum(axis=2)
    nearest = distances.argsort(axis=1, kind="stable")[:, :n_neighbours]
    model = NeighboursModel.from_training_rows(points, y, n_neighbours)
    assert_array_equal(model.predict(X)[:, 0], y[nearest].mean(axis=1))
