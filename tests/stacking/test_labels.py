"""Members get codes, yet label-keyed parameters work and columns line up."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    StratifiedKFold,
    TimeSeriesSplit,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from stacking.spies import plain_loop
from xgboost import XGBClassifier

from adastack import StackingClassifier, out_of_fold
from adastack.stacking import NonNegativeClassifier

X, y = load_iris(return_X_y=True)  # sorted by class
X = scale(X)
NAMES = np.array(["a", "b", "c"])
XGB = XGBClassifier(n_estimators=2, n_jobs=1)


@pytest.mark.parametrize("labels", [NAMES, np.array([1, 2, 3])])
def test_class_weights_are_read_in_the_users_labels(labels):
    model = LogisticRegression(class_weight={labels[1]: 20.0})
    member = make_pipeline(StandardScaler(), model)
    stack = StackingClassifier([("weighted", member)], model).fit(X, labels[y])
    expected, _ = plain_loop(
        member, X, labels[y], X, StratifiedKFold().split(X, y), "predict_proba"
    )
    assert_allclose(stack.oof_predictions_, expected)
    assert model.class_weight == {labels[1]: 20.0}
    assert_allclose(stack.final_estimator_.coef_, model.fit(expected, labels[y]).coef_)


@pytest.mark.parametrize("weights", [{"a": 1, "b": 1, "c": 9}, {0: 1, 1: 1, 2: 9}])
def test_class_weights_follow_their_class_when_another_is_missing(weights):
    member = LogisticRegression(class_weight=weights)
    stack = StackingClassifier([("line", member)], cv=KFold(3), refit=False).fit(X, NAMES[y])
    assert [model.class_weight for model in stack.estimators_[0]] == [
        {0: 1, 1: 9},
        {0: 1, 1: 9},
        {0: 1, 1: 1},
    ]


def test_a_constant_is_read_as_a_label():
    oof, _ = out_of_fold(DummyClassifier(strategy="constant", constant="c"), X, NAMES[y])
    assert_array_equal(oof, [[0, 0, 1]] * 150)


@pytest.mark.parametrize(
    ("member", "method"),
    [(XGB, "predict_proba"), (XGB, "predict"), (RidgeClassifier(), "decision_function")],
)
def test_a_class_missing_from_a_fold_comes_last_in_its_own_column(member, method):
    oof, test = out_of_fold(member, X, NAMES[y], X, cv=KFold(3), method=method)
    assert oof.shape == test.shape == (150, 3)
    assert np.abs(oof).max() < 10
    assert_array_equal(oof[np.arange(150), y], oof.min(axis=1))
    assert_array_equal(oof[:50].argmax(axis=1), 1)  # the neighbour of the unseen class
    assert_array_equal(oof[100:].argmax(axis=1), 1)


@pytest.mark.parametrize(("method", "value"), [("predict_proba", 0), ("decision_function", -1)])
def test_a_fold_with_one_class_predicts_that_class(method, value):
    oof, _ = out_of_fold(
        LogisticRegression(), X[:100], y[:100], cv=TimeSeriesSplit(3), method=method
    )
    assert_array_equal(oof[25:75], value)


@pytest.mark.parametrize("final", [XGB, LogisticRegression(), NonNegativeClassifier()])
def test_a_class_that_the_final_model_never_saw_keeps_its_column(final):
    cv = [(np.arange(0, 150, 2), np.arange(51, 150, 2))]
    stack = StackingClassifier([("line", LogisticRegression())], final, cv=cv).fit(X, NAMES[y])
    probabilities = stack.predict_proba(X)
    assert probabilities.shape == (150, 3)
    assert_array_equal(NAMES[probabilities.argmax(axis=1)], stack.predict(X))
    assert stack.score(X[50:], NAMES[y[50:]]) > 0.9


@pytest.mark.parametrize("labels", [NAMES, np.array([10, 20, 50])])
def test_prefit_members_may_predict_the_users_labels(labels):
    member = RidgeClassifier().fit(X[::2], labels[y[::2]])
    stack = StackingClassifier([("ridge", member)], cv="prefit", stack_method="predict")
    rows = X[1::2], labels[y[1::2]]
    assert stack.fit(*rows).leaderboard_[0]["score"] == pytest.approx(member.score(*rows))


class Backwards(ClassifierMixin, BaseEstimator):
    """Keeps its classes in an order of its own, as CatBoost can."""

    def fit(self, X, y):
        self.model_ = GaussianNB().fit(X, y)
        self.classes_ = np.roll(self.model_.classes_, 1)
        return self

    def predict_proba(self, X):
        return np.roll(self.model_.predict_proba(X), 1, axis=1)

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.parametrize("first_row", [0, 50], ids=["three classes", "two classes"])
@pytest.mark.parametrize("method", ["predict_proba", "predict"])
@pytest.mark.parametrize("cv", [2, KFold(3), "prefit"], ids=["all seen", "some missing", "prefit"])
def test_columns_follow_a_models_own_order_of_classes(first_row, method, cv):
    rows, labels = X[first_row:], NAMES[y[first_row:]]
    stack, expected = (
        StackingClassifier([("m", kind().fit(rows, labels))], kind(), cv=cv, stack_method=method)
        for kind in (Backwards, GaussianNB)
    )
    stack.fit(rows, labels), expected.fit(rows, labels)
    assert_array_equal(stack.oof_predictions_, expected.oof_predictions_)
    assert_array_equal(stack.predict_proba(rows), expected.predict_proba(rows))
    assert_array_equal(stack.predict(rows), expected.predict(rows))
    assert stack.leaderboard_["score"] == expected.leaderboard_["score"]


@pytest.mark.parametrize("names", [NAMES, np.array([0, 1, 2])], ids=["words", "1 and 2"])
@pytest.mark.parametrize(
    "make",
    [
        lambda label: FixedThresholdClassifier(GaussianNB(), threshold=0.05, pos_label=label),
        lambda label: TunedThresholdClassifierCV(
            GaussianNB(),
            scoring=make_scorer(fbeta_score, beta=5, pos_label=label),
            thresholds=5,
            cv=2,
        ),
        lambda label: RadiusNeighborsClassifier(0.3, outlier_label=label),
        lambda label: GridSearchCV(RidgeClassifier(), {"class_weight": [{label: 9}]}, cv=2),
    ],
    ids=["pos_label", "scorer", "outlier_label", "grid"],
)
def test_other_parameters_are_read_in_the_users_labels(make, names):
    rows, labels, member = X[50:], names[y[50:]], make(names[1].item())
    oof, _ = out_of_fold(member, rows, labels, cv=2, method="predict")
    folds = StratifiedKFold(2).split(rows, labels)
    for train, test in folds:
        expected = member.fit(rows[train], labels[train]).predict(rows[test])
        assert_array_equal(oof[test, 0], expected == names[2])


def test_priors_lose_the_class_that_a_fold_lacks():
    member = GaussianNB(priors=[0.2, 0.2, 0.6])
    stack = StackingClassifier([("bayes", member)], cv=KFold(3), refit=False).fit(X, y)
    assert_allclose([m.priors for m in stack.estimators_[0]], [[0.25, 0.75]] * 2 + [[0.5, 0.5]])


@pytest.mark.parametrize("names", [NAMES, np.array([0, 1, 2])], ids=["words", "1 and 2"])
def test_a_frozen_model_keeps_the_users_labels(names):
    rows, labels = X[50:], names[y[50:]]
    frozen = FrozenEstimator(GaussianNB().fit(rows, labels))
    member = FixedThresholdClassifier(frozen, threshold=0.05, pos_label=names[1].item())
    oof, _ = out_of_fold(member, rows, labels, cv=2, method="predict")
    assert_array_equal(oof[:, 0], member.fit(rows, labels).predict(rows) == names[2])
