"""The same model as scikit-learn's, and the published results on known data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, ensemble
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from adastack import AdaBoostClassifier, AdaBoostRegressor


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits"])
@pytest.mark.parametrize("rate", [1.0, 0.3])
def test_stumps_are_scikit_learn_s(name, rate):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X, X_test, y, _ = train_test_split(X, y, random_state=0)
    settings = {"n_estimators": 30, "learning_rate": rate, "random_state": 0}
    ours = AdaBoostClassifier(probability="sklearn", **settings).fit(X, y)
    theirs = ensemble.AdaBoostClassifier(**settings).fit(X, y)
    for name in ("estimator_weights_", "estimator_errors_", "feature_importances_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9)
    for name in ("predict", "decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, name)(X_test), getattr(theirs, name)(X_test), atol=1e-9)
    for name in ("staged_decision_function", "staged_predict_proba"):
        stages = [list(getattr(model, name)(X_test)) for model in (ours, theirs)]
        assert_allclose(*stages, atol=1e-9)
    for own, other in zip(ours, theirs, strict=True):
        assert own.random_state == other.random_state
        for name in ("feature", "threshold", "n_node_samples"):
            assert_array_equal(getattr(own.tree_, name), getattr(other.tree_, name))
        for name in ("value", "impurity", "weighted_n_node_samples"):
            assert_allclose(getattr(own.tree_, name), getattr(other.tree_, name), atol=1e-9)


def test_a_value_midway_between_two_takes_scikit_learn_s_side():
    for low in np.arange(1, 60) / 10:
        X, middle = [[low], [round(low + 0.2, 1)]], [[round(low + 0.1, 1)]]
        expected = DecisionTreeClassifier().fit(X, [0, 1]).predict(middle)
        assert AdaBoostClassifier().fit(X, [0, 1]).predict(middle) == expected


def leaf_impurity(tree):
    leaves = tree.tree_.feature < 0
    weights = tree.tree_.weighted_n_node_samples
    return weights[leaves] @ tree.tree_.impurity[leaves] / weights[0]


@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 3},
        {"max_depth": 6, "min_samples_leaf": 0.02},
        {"min_samples_split": 150, "min_weight_fraction_leaf": 0.01},
    ],
)
def test_deep_trees_are_scikit_learn_s_round_by_round(limits):
    X, y = datasets.make_classification(1500, 8, n_informative=5, n_classes=3, random_state=0)
    X, weights = X.astype(np.float32), np.random.default_rng(0).uniform(1, 2, len(y))
    model = AdaBoostClassifier(DecisionTreeClassifier(**limits), n_estimators=8).fit(X, y, weights)
    assert len(model) == 8
    for tree, estimator_weight in zip(model, model.estimator_weights_, strict=True):
        theirs = DecisionTreeClassifier(**limits).fit(X, y, weights)
        assert leaf_impurity(tree) == pytest.approx(leaf_impurity(theirs), rel=1e-9)
        weights = weights * np.exp(estimator_weight * (tree.predict(X) != y))


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_r2_is_scikit_learn_s_round_by_round(loss):
    X, y = datasets.load_diabetes(return_X_y=True)
    model = AdaBoostRegressor(n_estimators=25, loss=loss, random_state=3).fit(X, y)
    random, weights = np.random.RandomState(3), np.full(len(y), 1 / len(y))
    for tree, estimator_weight, error in zip(
        model, model.estimator_weights_, model.estimator_errors_, strict=False
    ):
        assert tree.random_state == random.randint(2**31 - 1)
        drawn = random.choice(len(y), len(y), p=weights)
        theirs = DecisionTreeRegressor(max_depth=3).fit(X[drawn], y[drawn])
        assert leaf_impurity(tree) == pytest.approx(leaf_impurity(theirs), rel=1e-9)
        losses = np.abs(tree.predict(X) - y) / np.abs(tree.predict(X) - y).max()
        losses = {"linear": losses, "square": losses**2, "exponential": 1 - np.exp(-losses)}[loss]
        assert error == pytest.approx(weights @ losses, rel=1e-9)
        weights *= np.exp(-estimator_weight * (1 - losses))
        weights /= weights.sum()


@pytest.mark.parametrize("learner", [DecisionTreeRegressor(max_depth=1), Ridge()])
def test_r2_end_to_end_where_nothing_ties(learner):
    X, y = datasets.make_friedman1(300, random_state=0)
    settings = {"n_estimators": 20, "random_state": 1}
    ours = AdaBoostRegressor(learner, **settings).fit(X, y)
    theirs = ensemble.AdaBoostRegressor(learner, **settings).fit(X, y)
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, rtol=1e-9)
    assert_allclose(list(ours.staged_predict(X)), list(theirs.staged_predict(X)), rtol=1e-9)


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_input_gives_the_dense_model(container):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 30)) * (random.random((400, 30)) < 0.2)
    y = X[:, :5].sum(axis=1) + random.normal(size=400)
    for model, target in (
        (AdaBoostClassifier(max_depth=2, probability="sklearn"), y > 0),
        (AdaBoostRegressor(random_state=0), y),
    ):
        expected = model.fit(X, target).estimator_weights_, model.predict(X)
        assert_allclose(model.fit(container(X), target).estimator_weights_, expected[0])
        assert_allclose(model.predict(container(X)), expected[1])


@pytest.mark.parametrize(
    ("settings", "train", "test", "noise"),
    [
        ({}, 784, 265, 0),
        ({"learning_rate": 0.1}, 770, 261, 0),
        ({"algorithm": "SAMME.R"}, 795, 265, 0),
        ({"algorithm": "SAMME.R", "learning_rate": 0.1}, 783, 266, 0),
        ({"sampling": "resample", "learning_rate": 0.5, "random_state": 0}, 775, 267, 10),
    ],
)
def test_rows_right_on_titanic(titanic, settings, train, test, noise):
    X, X_test, y, y_test = train_test_split(*titanic, stratify=titanic[1], random_state=42)
    text = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop="if_binary"))
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (text, ["sex", "embarked"]), (numbers, ["age", "sibsp", "parch", "fare", "pclass"])
    )
    model = make_pipeline(columns, AdaBoostClassifier(n_estimators=100, **settings)).fit(X, y)
    assert abs((model.predict(X) == y).sum() - train) <= noise
    assert abs((model.predict(X_test) == y_test).sum() - test) <= noise
    assert model[-1].n_estimators_ == 100


def test_eight_patients():
    pain, blocked = [1, 0, 1, 1, 0, 0, 1, 1], [1, 1, 0, 1, 1, 1, 0, 1]
    X = np.column_stack([pain, blocked, [205, 180, 210, 167, 156, 125, 168, 172]])
    model = AdaBoostClassifier(n_estimators=2).fit(X, [1, 1, 1, 1, 0, 0, 0, 0])
    assert (model[0].tree_.feature[0], model[0].tree_.threshold[0]) == (2, 176)
    assert model.estimator_errors_[0] == pytest.approx(1 / 8)
    assert model.estimator_weights_[0] == pytest.approx(np.log(7))
    # The one wrong patient now has half the weight, and the other three of the class 1/14 each.
    assert model[1].tree_.value[0, 0, 1] == pytest.approx(1 / 2 + 3 / 14)
