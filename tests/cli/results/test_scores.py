import numpy as np
import pytest
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from adastack.cli.arguments.choices import MetricName, TaskType
from adastack.cli.results.scores import score
from adastack.validation.metrics import METRICS, OF_SECOND_CLASS, Predictions


@pytest.mark.parametrize("metric", [name for name in MetricName if not name.loss])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_each_metric_is_the_one_that_tuning_uses(metric, n_classes):
    n_classes = 2 if metric in OF_SECOND_CLASS else n_classes
    random = np.random.default_rng(0)
    y, weights = random.integers(n_classes, size=90), random.random(90)
    X = y[:, None] + random.normal(size=(90, 2))
    model = LinearRegression() if metric.task == TaskType.REGRESSION else LogisticRegression()
    model.fit(X, y)
    guess = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    expected = metrics.get_scorer(METRICS[metric].scorer)(model, X, y, sample_weight=weights)
    assert score(Predictions(y, guess, weights), "", metric).model[metric] == pytest.approx(
        abs(expected)
    )


def test_a_metric_that_the_rows_do_not_define_is_left_out():
    one_class = Predictions(np.array([1, 1]), np.array([[0.2, 0.8], [0.6, 0.4]]))
    assert list(score(one_class, "").model) == [MetricName.ACCURACY, MetricName.LOG_LOSS]
    assert MetricName.R2 not in score(Predictions(np.ones(2), np.zeros(2)), "").model


def test_a_chosen_metric_is_not_left_out_in_silence(capsys):
    score(Predictions(np.array([1, 1]), np.array([[0.2, 0.8], [0.6, 0.4]])), "", MetricName.ROC_AUC)
    assert "no roc_auc to show" in capsys.readouterr().err


def test_a_constant_that_does_not_round_evenly_has_no_r2():
    assert MetricName.R2 not in score(Predictions(np.full(3, 0.1), np.zeros(3)), "").model


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_the_target_does_not_matter(unit):
    scores = score(Predictions(np.array([0, 4 * unit]), np.array([unit, 3 * unit])), "").model
    assert (scores["rmse"] / unit, scores["r2"]) == pytest.approx((1, 0.75))


@pytest.mark.parametrize("metric", [MetricName.POISSON_DEVIANCE, MetricName.GAMMA_DEVIANCE])
def test_each_deviance_is_the_one_that_tuning_uses(metric):
    X, y = np.random.default_rng(0).gamma(5, size=(2, 90))
    model = LinearRegression().fit(X[:, None], y)
    expected = -metrics.get_scorer(METRICS[metric].scorer)(model, X[:, None], y)
    found = score(Predictions(y, model.predict(X[:, None])), "", metric).model[metric]
    assert found == pytest.approx(expected)
