import numpy as np
from numpy.testing import assert_allclose

from adastack.plot.diagnostics import calibration, residuals
from adastack.validation.metrics import Predictions


def test_calibration_weighs_the_rows_of_each_group(ax):
    stated = np.repeat([0.2, 0.7], 100)
    y_true = np.r_[np.arange(100) < 10, np.arange(100) < 50].astype(int)
    predictions = Predictions(y_true, np.column_stack([1 - stated, stated]), 1.0 + y_true)
    points = calibration(predictions, ["no", "yes"], ax=ax).lines[0].get_xydata()
    assert_allclose(points, [[0.2, 20 / 110], [0.7, 100 / 150]])


def test_residuals_are_given_less_predicted(ax):
    predicted = np.arange(100.0)
    assert_allclose(
        residuals(Predictions(predicted + 2, predicted), "y", ax=ax).lines[1].get_ydata(), 2
    )


def test_calibration_of_a_rare_event_fills_its_axes(ax):
    random = np.random.default_rng(0)
    stated = random.beta(0.3, 30, 20_000)
    y_true = (random.random(20_000) >= stated) * 1  # the first class is the rare one
    calibration(Predictions(y_true, np.column_stack([stated, 1 - stated])), ["bad", "ok"], ax=ax)
    predicted, observed = ax.lines[0].get_xydata().T
    assert_allclose(observed, predicted, rtol=0.5)
    assert np.median(predicted) > 0.1 * ax.get_xlim()[1]
