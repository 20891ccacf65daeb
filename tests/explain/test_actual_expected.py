import numpy as np
from numpy.testing import assert_allclose

from adastack.columns import Column
from adastack.explain.actual_expected import by_levels, by_numbers, by_prediction
from adastack.validation.metrics import Predictions

RANDOM = np.random.default_rng(0)
RATE = RANDOM.gamma(2, size=2000)
EXPOSURE = RANDOM.random(2000) / RATE
CLAIMS = RANDOM.poisson(RATE * EXPOSURE)
ROWS = Predictions(CLAIMS / EXPOSURE, RATE, EXPOSURE)


def test_deciles_have_equal_exposure_and_keep_the_totals():
    means = by_prediction(ROWS)
    assert_allclose(means.weight, EXPOSURE.sum() / 10, atol=EXPOSURE.max())
    assert_allclose(means.actual @ means.weight, CLAIMS.sum())
    assert_allclose(means.expected @ means.weight, RATE @ EXPOSURE)
    assert (np.diff(means.expected) > 0).all()
    poisson_error = np.sqrt(means.expected / means.weight)
    assert_allclose(means.error[3:], poisson_error[3:], rtol=0.3)


def test_few_numbers_have_a_group_each_and_many_are_binned():
    cells = np.where(np.arange(2000) < 50, np.nan, np.arange(2000) % 3)
    means = by_numbers(ROWS, Column("x", "number"), cells)
    assert means.labels == ["0", "1", "2", "missing"]
    assert_allclose(means.actual[1], CLAIMS[cells == 1].sum() / EXPOSURE[cells == 1].sum())
    labels = by_numbers(ROWS, Column("x", "number"), 1 + np.arange(2000) / 1e6).labels
    assert len(set(labels)) == 10


def test_rare_levels_share_a_group():
    means = by_levels(ROWS, np.arange(2000) % 30)
    assert (len(means.labels), means.labels[-1]) == (13, "all others")
    assert_allclose(means.weight.sum(), EXPOSURE.sum())
