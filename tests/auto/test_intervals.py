import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.model_selection import TimeSeriesSplit

import adastack
from adastack import AutoBoostRegressor, AutoStackRegressor


def covered(intervals, y):
    return (intervals[:, 0] <= y) & (y <= intervals[:, 1])


@pytest.mark.parametrize("kind", [AutoBoostRegressor, AutoStackRegressor])
def test_they_cover_and_widen_with_the_noise(kind, quick, tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(6_000, 3))
    is_noisy = X[:, 1] > 0  # which the prediction does not tell
    y = X[:, 0] + np.where(is_noisy, 3, 0.7) * random.normal(size=len(X))
    model = kind(cv=3, random_state=0).fit(X[:1_000], y[:1_000])
    X, y, is_noisy = X[1_000:], y[1_000:], is_noisy[1_000:]
    for coverage in 0.5, 0.9:
        intervals = model.predict_interval(X, coverage)
        assert covered(intervals, y).mean() == pytest.approx(coverage, abs=0.04)
    widths = np.diff(intervals)
    assert widths[is_noisy].mean() > 2.2 * widths[~is_noisy].mean()
    adastack.save(model, tmp_path / "model")
    assert_array_equal(adastack.load(tmp_path / "model").predict_interval(X), intervals)


def test_they_cover_new_groups(quick):
    random = np.random.default_rng(0)
    groups = np.arange(6_000) // 10
    X = np.column_stack([random.normal(size=(600, 2))[groups], random.normal(size=6_000)])
    y = random.normal(size=600)[groups] + 0.1 * X[:, 2]
    model = AutoBoostRegressor(cv=3, random_state=0).fit(
        X[:1_000], y[:1_000], groups=groups[:1_000]
    )
    assert covered(model.predict_interval(X[1_000:]), y[1_000:]).mean() > 0.84


def test_they_follow_the_errors_on_later_rows(quick):
    X = np.arange(500.0)[:, None]
    y = X[:, 0] / 10 + np.random.default_rng(0).normal(size=500)
    model = AutoBoostRegressor(cv=TimeSeriesSplit(3), random_state=0).fit(X[:400], y[:400])
    assert covered(model.predict_interval(X[400:]), y[400:]).mean() > 0.7


def test_they_keep_to_the_targets_range(quick):
    X = sparse.random(300, 4, density=0.5, format="csr", random_state=0)
    y = np.clip(X.toarray() @ [9, 5, 0, 0] + np.random.default_rng(0).normal(size=300), 0, 8)
    intervals = AutoBoostRegressor(cv=2, random_state=0).fit(X, y).predict_interval(X)
    assert (intervals.min(), intervals.max()) == (0, 8)


def test_the_ends_are_the_conformal_order_statistics(quick):
    X, y = np.split(np.random.default_rng(0).normal(size=(39, 2)), 2, axis=1)
    model = AutoBoostRegressor(cv=2, random_state=0).fit(X, y[:, 0])
    assert_array_equal(model.intervals_.factors(0.9), model.intervals_.scores[[1, 37]])
    with pytest.raises(ValueError, match=r"39 out-of-fold residuals.*0\.95"):
        model.predict_interval(X, 0.99)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(X, 90)
    model.intervals_ = None  # as in a file of format version 1
    with pytest.raises(ValueError, match="Fit it again"):
        model.predict_interval(X)
