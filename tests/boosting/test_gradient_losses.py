"""What gradient boosting has beyond scikit-learn's, in both families of estimators."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import reference_boosting
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import d2_pinball_score

from adastack import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    StackingRegressor,
    load,
    save,
)

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(500, 3)).astype(np.float32)
Y = RANDOM.gamma(1.5, np.exp(0.7 * X[:, 0] + np.sin(3 * X[:, 0]) - 0.5 * X[:, 1]))
WEIGHTS = RANDOM.uniform(0.5, 1.5, len(X))
LOG_LINK = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


def adaboost(n_iter_no_change=None, alpha=None, **settings):
    """AdaBoostRegressor by the other family's arguments."""
    if n_iter_no_change:
        settings |= {"early_stopping": True, "n_iter_no_change": n_iter_no_change}
    return AdaBoostRegressor(algorithm="gradient", quantile=alpha, **settings)


@pytest.fixture(params=[adaboost, GradientBoostingRegressor], ids=["adaboost", "gradient"])
def regressor(request):
    return partial(request.param, n_estimators=10, learning_rate=0.3, random_state=0)


def poisson(y, raw):
    return np.exp(raw) - y, np.exp(raw)


def squared_error(y, raw):
    return raw - y, np.ones(len(y))


@pytest.mark.parametrize("loss", LOG_LINK)
def test_a_log_link_equals_the_reference(regressor, loss):
    expected = reference_boosting.tweedie(X, Y, WEIGHTS, 10, 0.3, 2, LOG_LINK[loss])
    model = regressor(loss=loss, max_depth=2).fit(X, Y, WEIGHTS)
    assert_allclose(model.predict(X), expected)
    assert_allclose(list(model.staged_predict(X))[-1], expected)


@pytest.mark.parametrize("loss", LOG_LINK)
def test_a_log_link_keeps_the_total_after_early_stopping(regressor, loss):
    model = regressor(loss=loss, n_estimators=200, n_iter_no_change=5)
    model.fit(X[:400], Y[:400], WEIGHTS[:400], X_val=X[400:], y_val=Y[400:])
    assert model.stop_reason_ == "early_stopping"
    assert WEIGHTS[:400] @ model.predict(X[:400]) == pytest.approx(WEIGHTS[:400] @ Y[:400])


@pytest.mark.parametrize(
    "settings",
    [{"loss": "gamma"}, {"loss": "huber"}, {"loss": "quantile", "alpha": [0.1, 0.9]}],
    ids=repr,
)
def test_a_saved_model_resumes_as_one_longer_fit(regressor, settings, tmp_path):
    whole = regressor(subsample=0.7, **settings).fit(X, Y)
    save(clone(whole).set_params(n_estimators=4, warm_start=True).fit(X, Y), tmp_path / "model")
    resumed = load(tmp_path / "model").set_params(n_estimators=10).fit(X, Y)
    assert_array_equal(resumed.predict(X), whole.predict(X))
    for name in ("train_score_", "oob_scores_", "oob_improvement_"):
        assert_array_equal(getattr(resumed, name, 0), getattr(whole, name, 0))


def test_several_quantiles_are_the_single_ones_sorted(regressor):
    quantiles = [0.1, 0.5, 0.9]
    singles = [regressor(loss="quantile", alpha=each).fit(X, Y).predict(X) for each in quantiles]
    model, expected = (
        regressor(loss="quantile", alpha=quantiles).fit(X, Y),
        np.sort(singles, axis=0),
    )
    assert_allclose(model.predict(X), expected.T)
    scores = [
        d2_pinball_score(Y, own, alpha=at) for own, at in zip(expected, quantiles, strict=True)
    ]
    assert model.score(X, Y) == pytest.approx(np.mean(scores))


@pytest.mark.parametrize(("loss", "value"), [("poisson", -1), ("tweedie", -1), ("gamma", 0)])
def test_a_target_out_of_range_is_refused_with_its_row(regressor, loss, value):
    y, is_other = np.where(np.arange(len(Y)) == 7, value, Y), np.arange(len(Y)) != 7
    with pytest.raises(ValueError, match=f"row 7 has {value}"):
        regressor(loss=loss).fit(X, y)
    assert np.isfinite(regressor(loss=loss).fit(X, y, is_other * 1.0).predict(X)).all()


def test_a_function_gives_the_named_losss_model(regressor):
    stopping = {"n_iter_no_change": 3, "n_estimators": 100, "tol": 0}
    own, named = (regressor(loss=each, **stopping) for each in (squared_error, "squared_error"))
    assert_allclose(own.fit(X, Y, WEIGHTS).predict(X), named.fit(X, Y, WEIGHTS).predict(X))
    assert own.stop_reason_ == "early_stopping"
    own, named = (regressor(loss=each, min_samples_leaf=200) for each in (poisson, "poisson"))
    ratios = np.exp(own.fit(X, 1e3 * Y).predict(X)) / named.fit(X, 1e3 * Y).predict(X)
    assert_allclose(ratios, ratios[0])  # only the named loss restores the total


def log_loss(y, raw):
    shares = expit(raw) if raw.ndim == 1 else softmax(raw, axis=1)
    return shares - (y if raw.ndim == 1 else np.eye(raw.shape[1])[y]), shares * (1 - shares)


@pytest.mark.parametrize("edges", [[1], [0.7, 2]])
def test_a_classifiers_function_takes_newton_steps(edges):
    y, settings = np.digitize(Y, edges), {"n_estimators": 5, "max_depth": 2, "min_samples_leaf": 40}
    rate = 0.3 if len(edges) == 1 else 0.2  # without Friedman's factor of (K - 1) / K
    own = GradientBoostingClassifier(loss=log_loss, learning_rate=rate, **settings)
    named = AdaBoostClassifier(
        algorithm="logit", learning_rate=0.3, probability="sklearn", **settings
    )
    assert_allclose(*(model.fit(X, y, WEIGHTS).decision_function(X) for model in (own, named)))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, raw: raw - y, "must return a pair"),
        (lambda y, raw: (raw - y, 1.0), r"hessians of shape \(\)"),
        (lambda y, raw: (y * np.nan, y), "NaN or infinity among its gradients"),
        (lambda y, raw: (raw - y, 0 * y), "hessians above 0"),
        (lambda y, raw: (raw - y, -y), "hessians above 0"),
    ],
)
def test_a_faulty_function_is_named(regressor, function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        regressor(loss=function).fit(X, Y)


def assert_monotonic(predict):
    """Rising in the first column and falling in the second, for each of some rows."""
    for column, direction in enumerate([1, -1]):
        grid = np.repeat(X[:20], 50, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 50), 20)
        steps = direction * np.diff(predict(grid).reshape(20, 50, -1), axis=1)
        assert steps.min() >= -1e-12
        assert steps.max() > 0


@pytest.mark.parametrize(
    "settings",
    [{"loss": name} for name in ("absolute_error", "huber", "gamma")]
    + [{"loss": "quantile", "alpha": [0.1, 0.9]}],
    ids=repr,
)
def test_constraints_hold_where_leaves_are_replaced(regressor, settings):
    model = regressor(max_depth=5, subsample=0.7, monotonic_cst=[1, -1, 0], **settings)
    assert_monotonic(model.fit(X, Y).predict)


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
def test_constraints_hold_for_newton_leaves(loss):
    model = GradientBoostingClassifier(loss=loss, max_depth=5, monotonic_cst=[1, -1, 0])
    assert_monotonic(model.set_params(n_estimators=30).fit(X, Y > 3).decision_function)


def test_a_log_link_in_a_stack_and_after_a_linear_model(tmp_path):
    model = GradientBoostingRegressor(loss="poisson", init=PoissonRegressor(), learning_rate=0)
    linear = PoissonRegressor().fit(X, Y).predict(X)
    assert_allclose(model.set_params(n_estimators=2).fit(X, Y).predict(X), linear, rtol=1e-3)
    stack = StackingRegressor([("boost", model.set_params(learning_rate=0.3))], cv=2).fit(X, Y)
    save(stack, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(X), stack.predict(X))


def test_categories_and_missing_values_reach_the_trees_and_their_leaves():
    frame = pd.DataFrame({"size": np.where(Y > 4, np.nan, X[:, 0]), "kind": list("abcde") * 100})
    y = Y + 5 * frame["kind"].isin(["b", "d"])
    model = GradientBoostingRegressor(n_estimators=3).fit(frame, y)
    trees = model.estimators_[:, 0]
    assert_allclose(model.predict(frame), y.mean() + 0.1 * sum(t.predict(frame) for t in trees))
    assert_array_equal(model.apply(frame).T, [tree.apply(frame) for tree in trees])


def test_early_stopping_keeps_copies_and_groups_on_one_side():
    noise, groups = np.repeat(RANDOM.normal(size=250), 4), np.repeat(np.arange(250), 4)
    copied = np.repeat(X[:250], 4, axis=0)
    model = GradientBoostingRegressor(n_iter_no_change=5, max_depth=5, random_state=0)
    assert model.fit(copied, noise).n_estimators_ < 30
    jittered = copied + RANDOM.normal(scale=1e-3, size=copied.shape)
    assert model.fit(jittered, noise, groups=groups).n_estimators_ < 30


def test_a_monitor_sees_the_model_so_far():
    def monitor(number, model, state):
        assert_allclose(model.predict(X), state["raw_predictions"][:, 0])
        assert len(model.estimators_) == len(model.train_score_) == number + 1
        return number == 2

    model = GradientBoostingRegressor().fit(X, Y, monitor=monitor)
    assert (model.n_estimators_, model.stop_reason_) == (3, "monitor")


@pytest.mark.parametrize("size", [{"max_depth": 8}, {"max_leaf_nodes": 40}], ids=str)
def test_on_the_same_bins_the_model_is_that_of_scikit_learns_histogram_booster(size):
    X, y = make_classification(6_000, 8, n_informative=5, flip_y=0.1, random_state=0)
    X = (X * 8).round()
    shared = {"min_samples_leaf": 20, "l2_regularization": 1.0, "learning_rate": 0.1}
    shared |= {"max_depth": 99, "max_leaf_nodes": None} | size
    ours = AdaBoostClassifier(algorithm="logit", n_estimators=10, max_bins=255, **shared)
    theirs = HistGradientBoostingClassifier(max_iter=10, early_stopping=False, **shared)
    assert_allclose(*(m.fit(X, y).decision_function(X) for m in (ours, theirs)), atol=1e-5)


def test_importances_under_the_log_loss_are_shares_of_the_splits_gains():
    X, y = make_classification(1_500, 6, class_sep=2, random_state=0)
    model = AdaBoostClassifier(algorithm="logit", n_estimators=30, learning_rate=0.5).fit(X, y)
    trees, gains = model.ensemble_, np.zeros(6)
    before = [np.full(len(y), trees.baseline[0]), *model.staged_decision_function(X)]
    for root, raw in zip(trees.tree_start[:-1], before, strict=False):
        gradients, hessians = expit(raw) - y, expit(raw) * expit(-raw)
        is_left = X[:, trees.feature[root]] <= trees.threshold[root]
        left, right, both = (
            gradients[rows].sum() ** 2 / hessians[rows].sum() for rows in (is_left, ~is_left, ...)
        )
        gains[trees.feature[root]] += left + right - both
    assert_allclose(model.feature_importances_, gains / gains.sum(), atol=1e-5)
