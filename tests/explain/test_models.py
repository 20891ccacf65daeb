import numpy as np
import pytest
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from adastack import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    GradientBoostingClassifier,
    StackingClassifier,
    explain,
    to_onnx,
)
from adastack.explain import NotExplainableError, contributions, reasons, scorecard, shape_functions

X, Y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5, [0, 0, 0, 1] * 5
OPERATIONS = [contributions, reasons, shape_functions, scorecard]


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AdaBoostRegressor(), "weighted median.*algorithm='gradient'"),
        (AdaBoostClassifier(LogisticRegression()), "not the built-in trees.*max_depth"),
        (StackingClassifier([("boost", AdaBoostClassifier())]), "a stack.*importances"),
        (make_pipeline(StandardScaler(), AdaBoostClassifier()), r"pipeline.*model\[-1\]"),
        (LogisticRegression(), "LogisticRegression is not one of"),
    ],
)
def test_refusals_give_the_reason_and_an_alternative(operation, model, message):
    with pytest.raises(NotExplainableError, match=message):
        operation(model.fit(X, Y), X)


@pytest.mark.parametrize("operation", [shape_functions, scorecard])
def test_deep_trees_have_no_shapes(operation):
    with pytest.raises(NotExplainableError, match=r"several splits.*contributions"):
        operation(AdaBoostClassifier(max_depth=2).fit(X, Y))


@pytest.mark.parametrize("operation", OPERATIONS)
def test_an_unfitted_model(operation):
    with pytest.raises(NotFittedError):
        operation(AdaBoostClassifier(), X)


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
def test_gradient_boosting_is_a_sum_of_trees_unless_it_has_an_init(loss):
    X = np.random.default_rng(0).normal(size=(100, 2))
    y = X[:, 0] + X[:, 1] / 3 > 0
    model = GradientBoostingClassifier(loss=loss, n_estimators=3, max_depth=1).fit(X, y)
    log_odds = explain.contributions(model, X, scale="log_odds").sum(axis=1)
    assert expit(log_odds) == pytest.approx(model.predict_proba(X)[:, 1])
    with pytest.raises(explain.NotExplainableError, match="error_by_round"):
        explain.trace(model, X, y)
    model.set_params(init=LogisticRegression()).fit(X, y)
    with pytest.raises(explain.NotExplainableError, match="your init"):
        explain.contributions(model, X)
    with pytest.raises(TypeError, match="your init"):
        to_onnx(model)
    assert (explain.importances(model, X, y).values > 0).all()
