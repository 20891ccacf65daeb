import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    PredefinedSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier

from adastack import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    AutoBoostClassifier,
    AutoBoostRegressor,
    StackingClassifier,
)
from adastack.explain import suspects
from adastack.report.evaluation import evaluate


def accuracy(model, X, y, cv="auto"):
    return evaluate(model, X, y, cv, None, None).predictions.measure("accuracy")


@pytest.mark.parametrize("settings", [{}, {"subsample": 0.9}, {"early_stopping": True}])
def test_overfitting_does_not_raise_the_score_on_training_rows(settings):
    random = np.random.default_rng(0)
    X, y = random.random((400, 5)), random.integers(0, 2, 400)
    model = AdaBoostClassifier(max_depth=20, n_estimators=5, random_state=0, **settings).fit(X, y)
    assert accuracy(model, X, y) < 0.6 < 0.85 < accuracy(model, X, y, cv=None)


def test_test_rows_score_the_model_itself(titanic):
    X, y = titanic
    model = AdaBoostClassifier().fit(X[:900], y[:900])
    assert accuracy(model, X[900:], y[900:]) == model.score(X[900:], y[900:])


def test_an_auto_model_reuses_its_folds_only_for_its_training_rows(sales, monkeypatch):
    model, X, y = sales
    assert_array_equal(
        evaluate(model, X, y, "auto", None, None).predictions.y_pred, model.oof_predictions_
    )
    monkeypatch.setattr("adastack.report.evaluation.predict_out_of_fold", lambda *_: (y, None))
    assert "a copy of the model" in evaluate(model, X[::-1], y[::-1], "auto", None, None).method


@pytest.mark.parametrize(
    "model", [AutoBoostClassifier(), AutoBoostRegressor(), AutoBoostRegressor(loss="gamma")]
)
def test_an_auto_model_that_overfits_is_not_fitted_again(model, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 8))
    y = np.exp(0.3 * (X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=300)))
    y = y > 1 if isinstance(model, AutoBoostClassifier) else y
    own = model.set_params(cv=2, random_state=0).fit(X, y).oof_predictions_
    memorised = np.column_stack([~y, y]) if own.ndim == 2 else y
    monkeypatch.setattr("adastack.report.evaluation.predict_response", lambda *_: 1.0 * memorised)
    monkeypatch.setattr("adastack.report.evaluation.predict_out_of_fold", lambda *_: (own, None))
    assert "own cross-validation" in evaluate(model, X, y, "auto", None, None).method
    assert "a copy of the model" in evaluate(model, X, y[::-1], "auto", None, None).method


@pytest.mark.parametrize(
    "inner",
    # The second is certain of its training rows, where the threshold therefore does not show.
    [AdaBoostClassifier(algorithm="logit"), KNeighborsClassifier(weights="distance")],
)
@pytest.mark.parametrize("names", [[0, 1], ["no", "yes"]])
def test_cross_validated_labels_are_those_of_the_copies(inner, names):
    random = np.random.default_rng(0)
    X = random.random((200, 2))
    y = np.array(names)[(X[:, 0] > random.random(200)).astype(int)]
    model = FixedThresholdClassifier(inner, threshold=0.2).fit(X, y)
    evaluation = evaluate(model, X, y, KFold(2).split(X), None, None)
    assert_array_equal(
        model.classes_[evaluation.labels], cross_val_predict(model, X, y, cv=KFold(2))
    )
    assert (evaluation.labels != evaluation.predictions.y_pred.argmax(axis=1)).any()


def test_rows_that_lack_a_class():
    X, y = np.arange(60)[:, None] // 20, np.arange(60) // 20
    assert accuracy(AdaBoostClassifier().fit(X, y), X[20:], y[20:], cv=2) == 1


def test_a_stack_on_time_folds_is_scored_on_time_folds():
    X, y = np.arange(90)[:, None] % 2, np.arange(90) % 2
    stack = StackingClassifier([("boost", AdaBoostClassifier())], cv=TimeSeriesSplit(2)).fit(X, y)
    assert_array_equal(evaluate(stack, X, y, "auto", None, None).rows, np.arange(30, 90))


def test_a_stack_of_fitted_members_is_scored_as_it_is():
    X, y = np.arange(20)[:, None] % 2, np.arange(20) % 2
    stack = StackingClassifier([("boost", AdaBoostClassifier().fit(X, y))], cv="prefit").fit(X, y)
    assert "too good" in evaluate(stack, X, y, "auto", None, None).method


@pytest.mark.parametrize(
    "cv", [[(np.arange(60), np.arange(60, 90))], PredefinedSplit([-1] * 60 + [0] * 30)]
)
def test_a_stack_on_listed_folds_is_scored_on_them(cv):
    X, y = np.arange(90)[:, None] % 2, np.arange(90) % 2
    stack = StackingClassifier([("boost", AdaBoostClassifier())], cv=cv).fit(X, y)
    assert_array_equal(evaluate(stack, X, y, "auto", None, None).rows, np.arange(60, 90))
    assert stack.cv is cv


def test_copies_of_a_row_stay_in_one_fold():
    random = np.random.default_rng(0)
    X, y = np.tile(random.random((200, 5)), (2, 1)), np.tile(random.integers(0, 2, 200), 2)
    assert accuracy(KNeighborsClassifier(1).fit(X, y), X, y) < 0.65


def test_a_time_series_is_scored_on_later_rows():
    X = pl.DataFrame({"day": np.datetime64("2020-01-01") + np.arange(300)})
    y = np.random.default_rng(0).normal(size=300).cumsum()
    model = AdaBoostRegressor(algorithm="gradient", n_estimators=10).fit(X, y)
    evaluation = evaluate(model, X, y, "auto", None, None)
    assert "forward in time" in evaluation.method
    assert evaluation.predictions.measure("r2") < 0.6 < 0.9 < model.score(X, y)
    assert_array_equal(np.sort(suspects(X, y)["row"]), evaluation.rows)
