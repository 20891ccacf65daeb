import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from adastack import AdaBoostClassifier, AdaBoostRegressor, StackingClassifier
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
