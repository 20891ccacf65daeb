import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from adastack import AdaBoostClassifier, StackingClassifier
from adastack.report.evidence import gather


def accuracy(model, X, y, cv="auto"):
    return gather(model, X, y, cv, None, None).answers.measure("accuracy")


@pytest.mark.parametrize("settings", [{}, {"subsample": 0.9}, {"early_stopping": True}])
def test_training_rows_do_not_flatter_the_model(settings):
    random = np.random.default_rng(0)
    X, y = random.random((400, 5)), random.integers(0, 2, 400)
    model = AdaBoostClassifier(max_depth=20, n_estimators=5, random_state=0, **settings).fit(X, y)
    assert accuracy(model, X, y) < 0.6 < 0.85 < accuracy(model, X, y, cv=None)


def test_test_rows_score_the_model_itself(titanic):
    X, y = titanic
    model = AdaBoostClassifier().fit(X[:900], y[:900])
    assert accuracy(model, X[900:], y[900:]) == model.score(X[900:], y[900:])


def test_an_auto_model_lends_its_own_folds_to_its_own_rows_alone(sales, monkeypatch):
    model, X, y = sales
    assert_array_equal(
        gather(model, X, y, "auto", None, None).answers.y_pred, model.oof_predictions_
    )
    monkeypatch.setattr("adastack.report.evidence.guess_out_of_fold", lambda *_, **__: y)
    assert "a copy of the model" in gather(model, X[::-1], y[::-1], "auto", None, None).method


def test_rows_that_lack_a_class():
    X, y = np.arange(60)[:, None] // 20, np.arange(60) // 20
    assert accuracy(AdaBoostClassifier().fit(X, y), X[20:], y[20:], cv=2) == 1


def test_a_stack_on_time_folds_is_scored_on_time_folds():
    X, y = np.arange(90)[:, None] % 2, np.arange(90) % 2
    stack = StackingClassifier([("boost", AdaBoostClassifier())], cv=TimeSeriesSplit(2)).fit(X, y)
    assert_array_equal(gather(stack, X, y, "auto", None, None).rows, np.arange(30, 90))


def test_a_stack_of_fitted_members_is_scored_as_it_is():
    X, y = np.arange(20)[:, None] % 2, np.arange(20) % 2
    stack = StackingClassifier([("boost", AdaBoostClassifier().fit(X, y))], cv="prefit").fit(X, y)
    assert "too good" in gather(stack, X, y, "auto", None, None).method


@pytest.mark.parametrize(
    "cv", [[(np.arange(60), np.arange(60, 90))], PredefinedSplit([-1] * 60 + [0] * 30)]
)
def test_a_stack_on_listed_folds_is_scored_on_them(cv):
    X, y = np.arange(90)[:, None] % 2, np.arange(90) % 2
    stack = StackingClassifier([("boost", AdaBoostClassifier())], cv=cv).fit(X, y)
    assert_array_equal(gather(stack, X, y, "auto", None, None).rows, np.arange(60, 90))
    assert stack.cv is cv
