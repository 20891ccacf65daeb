import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance
from sklearn.pipeline import make_pipeline

from adastack.losses import MultiQuantileLoss, QuantileLoss, TweedieLoss
from adastack.validation.metrics import Predictions, loss_of

Y_TRUE, Y_PRED, WEIGHTS = np.random.default_rng(0).gamma(2, size=(3, 200))


@pytest.mark.parametrize(("power", "name"), [(1, "poisson"), (1.3, "tweedie"), (2, "gamma")])
def test_a_deviance_comes_first_beside_that_of_the_mean(power, name):
    scores = Predictions(Y_TRUE, Y_PRED, WEIGHTS, TweedieLoss(power)).beside_naive()
    mean = np.full(200, np.average(Y_TRUE, weights=WEIGHTS))
    expected = [
        mean_tweedie_deviance(Y_TRUE, y_pred, sample_weight=WEIGHTS, power=power)
        for y_pred in (Y_PRED, mean)
    ]
    assert list(scores) == [f"{name}_deviance", "rmse", "mae", "r2"]
    assert scores[f"{name}_deviance"] == pytest.approx(expected)


def test_a_target_outside_the_range_has_no_deviance():
    predictions = Predictions(Y_TRUE - 1, Y_PRED, None, TweedieLoss(1))
    assert list(predictions.beside_naive()) == ["rmse", "mae", "r2"]
    assert predictions.defined_metric() == "rmse"


def test_quantiles_are_scored_by_their_pinball_loss_alone():
    y_pred = np.column_stack([Y_PRED / 2, Y_PRED * 2])
    predictions = Predictions(Y_TRUE, y_pred, None, MultiQuantileLoss((0.1, 0.9)))
    overall = np.tile(np.quantile(Y_TRUE, [0.1, 0.9], method="inverted_cdf"), (200, 1))
    expected = [
        np.mean([mean_pinball_loss(Y_TRUE, each[:, k], alpha=q) for k, q in enumerate([0.1, 0.9])])
        for each in (y_pred, overall)
    ]
    assert predictions.beside_naive("rmse") == {"pinball_loss": pytest.approx(tuple(expected))}
    assert predictions.coverage()[0.9] == np.mean(Y_TRUE <= 2 * Y_PRED)


def test_the_loss_of_other_estimators():
    assert loss_of(GradientBoostingRegressor(loss="quantile")) == QuantileLoss(0.9)
    assert loss_of(make_pipeline(HistGradientBoostingRegressor(loss="gamma"))) == TweedieLoss(2)
    assert loss_of(Ridge()) is None
