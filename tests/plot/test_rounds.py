from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

from adastack import AdaBoostClassifier, AdaBoostRegressor, plot
from adastack.explain import NotExplainableError, trace
from adastack.plot import error_by_round, learning_curves, weights_by_round


def test_error_rates(titanic, ax):
    X, y = titanic
    train, other = (X[::2], y[::2]), (X[1::2], y[1::2])
    model = AdaBoostClassifier(n_estimators=12).fit(*train)
    lines = error_by_round(model, *train, *other, ax=ax).lines
    for line, rows in zip(lines[:2], [train, other], strict=True):
        assert_allclose(1 - line.get_ydata(), list(model.staged_score(*rows)))
    assert lines[2].get_ydata() == lines[1].get_ydata().min()
    with pytest.raises(ValueError, match="together"):
        error_by_round(model, *train, X)


def test_a_regressors_error_is_its_rmse():
    X, y = np.arange(30)[:, None], np.arange(30) ** 2
    model = AdaBoostRegressor(n_estimators=4, random_state=0).fit(X, y)
    last = error_by_round(model, X, y).lines[0].get_ydata()[-1]
    assert last == pytest.approx(np.sqrt(np.mean((model.predict(X) - y) ** 2)))


def test_the_heaviest_rows_are_drawn(titanic, ax):
    rounds = trace(AdaBoostClassifier(n_estimators=20), *titanic)
    weights_by_round(rounds, top=5, ax=ax)
    rows = [int(text.get_text()) for text in ax.get_yticklabels()]
    assert_array_equal(ax.images[0].get_array(), rounds.weights[:, rows].T)
    assert rounds.weights[:, rows[0]].mean() == pytest.approx(rounds.weights.mean(axis=0).max())
    with pytest.raises(TypeError, match="trace"):
        weights_by_round(rounds.model)


@pytest.mark.parametrize(
    ("settings", "name", "metric"),
    [
        ({"loss": "poisson"}, "Poisson deviance", mean_poisson_deviance),
        (
            {"loss": "quantile", "quantile": 0.8},
            "pinball loss",
            partial(mean_pinball_loss, alpha=0.8),
        ),
    ],
)
def test_a_regressor_is_drawn_by_its_own_loss(ax, settings, name, metric):
    X, y, weights = np.random.default_rng(0).random((3, 50))
    model = AdaBoostRegressor(algorithm="gradient", n_estimators=3, **settings).fit(X[:, None], y)
    plot.error_by_round(model, X[:, None], y, sample_weight=weights, ax=ax)
    expected = [metric(y, each, sample_weight=weights) for each in model.staged_predict(X[:, None])]
    assert (ax.get_ylabel(), ax.lines[0].get_ydata()) == (name, pytest.approx(expected))


def test_learning_curves_come_from_the_history(titanic, sales, ax):
    model = AdaBoostClassifier(early_stopping=True, n_estimators=12, random_state=0).fit(*titanic)
    (line,) = learning_curves(model, ax=ax).lines
    assert line.get_ydata().tolist() == model.history_["validation_loss"]
    assert line.get_markevery() == [np.argmin(line.get_ydata())]
    assert len(learning_curves(sales[0]).lines) == len(sales[0].history_)
    with pytest.raises(NotExplainableError, match="no validation loss"):
        learning_curves(AdaBoostClassifier(n_estimators=2).fit(*titanic))
