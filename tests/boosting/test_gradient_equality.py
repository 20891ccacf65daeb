"""The GradientBoosting classes fit scikit-learn's model. Uneven weights keep splits from tying."""

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier

import adastack

X, VALUES = make_friedman1(300, 6, noise=1.0, random_state=0)
X = X.astype(np.float32)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 1.5, len(X))
CASES = {
    **{loss: (loss, VALUES) for loss in ("squared_error", "absolute_error", "huber", "quantile")},
    "binary": ("log_loss", VALUES > 15),
    "rare class": ("log_loss", VALUES > 22),
    "exponential": ("exponential", VALUES > 15),
    "multiclass": ("log_loss", np.digitize(VALUES, [12, 17])),
}
SETTINGS = [
    {},
    {"subsample": 0.6},
    {"subsample": 0.7, "n_iter_no_change": 2, "learning_rate": 0.7, "n_estimators": 30},
    {"max_leaf_nodes": 5, "max_depth": None},
    {"ccp_alpha": 1e-3, "min_impurity_decrease": 1e-3, "min_samples_split": 0.2},
]


def fit_both(case, weights=WEIGHTS, **settings):
    loss, y = CASES[case]
    name = "GradientBoosting" + ("Regressor" if y is VALUES else "Classifier")
    settings = {"n_estimators": 5, "min_samples_leaf": 12, "random_state": 0} | settings
    return [
        getattr(package, name)(loss=loss, **settings).fit(X, y, weights)
        for package in (adastack, sklearn.ensemble)
    ]


def assert_same_predictions(ours, theirs):
    for method in ("predict", "decision_function", "predict_proba"):
        if hasattr(theirs, method):
            assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
            stages = (list(getattr(model, f"staged_{method}")(X)) for model in (ours, theirs))
            assert_allclose(*stages, atol=1e-9)


@pytest.mark.parametrize("settings", SETTINGS, ids=repr)
@pytest.mark.parametrize("case", CASES)
def test_predictions_and_attributes(case, settings):
    ours, theirs = fit_both(case, **settings)
    assert_same_predictions(ours, theirs)
    assert ours.estimators_.shape == theirs.estimators_.shape
    for name in ("train_score_", "feature_importances_", "oob_scores_", "oob_score_"):
        assert hasattr(ours, name) == hasattr(theirs, name)
        assert_allclose(getattr(ours, name, 0), getattr(theirs, name, 0), atol=1e-9)
    if "subsample" in settings:
        first = case == "huber"  # scikit-learn's first loss has a delta of 0.5, not the round's
        assert_allclose(ours.oob_improvement_[first:], theirs.oob_improvement_[first:], atol=1e-9)
    leaves = ours.apply(X)
    assert_array_equal(leaves.reshape(len(X), -1)[:, -1], ours.estimators_[-1, -1].apply(X))
    if "max_leaf_nodes" not in settings:  # scikit-learn numbers those nodes as it makes them
        assert_array_equal(leaves, theirs.apply(X), strict=True)


@pytest.mark.parametrize("case", ["squared_error", "huber", "binary", "exponential", "multiclass"])
def test_init(case):
    is_regression = CASES[case][1] is VALUES
    for init in ("zero", Ridge() if is_regression else LogisticRegression()):
        assert_same_predictions(*fit_both(case, init=init, n_iter_no_change=5))
    method = "predict" if is_regression else "predict_proba"
    assert_allclose(*(getattr(model.init_, method)(X) for model in fit_both(case)))


@pytest.mark.parametrize("case", ["squared_error", "huber"])
def test_without_weights(case):
    assert_same_predictions(*fit_both(case, weights=None))


def test_partial_dependence():
    curves = [
        partial_dependence(model, X, [3], method="brute", grid_resolution=5)["average"]
        for model in fit_both("binary")
    ]
    assert_allclose(*curves)


@pytest.mark.parametrize(
    "limit", [{"max_leaf_nodes": 5}, {"min_impurity_decrease": 0.01}, {"ccp_alpha": 0.01}], ids=repr
)
def test_the_engine_grows_adaboosts_pruned_and_best_first_trees(limit):
    tree, y = DecisionTreeClassifier(min_samples_leaf=12, **limit), CASES["binary"][1]
    ours, theirs = (
        package.AdaBoostClassifier(tree, n_estimators=5).fit(X, y, WEIGHTS)
        for package in (adastack, sklearn.ensemble)
    )
    assert ours.ensemble_.n_trees == 5
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)


def test_max_leaf_nodes_lifts_the_default_trees_depth():
    model = adastack.AdaBoostClassifier(max_leaf_nodes=6, n_estimators=2).fit(X, VALUES > 15)
    assert [tree.get_n_leaves() for tree in model] == [6, 6]
