"""Early stopping, warm starts, constraints, and the refusal of bad input."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from adastack import AdaBoostClassifier, AdaBoostRegressor
from adastack.validation.splitters.holdout import hold_out

X, Y = make_classification(600, 6, n_informative=4, flip_y=0.3, random_state=0)
MODELS = [
    *(AdaBoostClassifier(algorithm=name) for name in ("SAMME", "SAMME.R", "gentle", "logit")),
    AdaBoostClassifier(algorithm="logit", subsample=0.5, max_features=0.5, max_bins=32),
    AdaBoostClassifier(algorithm="gentle", sampling="resample", splitter="random", max_bins=64),
    AdaBoostRegressor(),
    AdaBoostRegressor(algorithm="gradient"),
]
FOREIGN = [
    AdaBoostClassifier(DecisionTreeClassifier(max_depth=2, criterion="entropy")),
    AdaBoostRegressor(Ridge()),
]


def configured(model, **settings):
    return clone(model).set_params(random_state=0, learning_rate=0.5, **settings)


def target_for(model):
    return Y if isinstance(model, AdaBoostClassifier) else Y + X[:, 0] + X[:, 1] ** 2


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("model", MODELS + FOREIGN, ids=repr)
def test_early_stopping_keeps_the_best_round(model):
    y, stopper = target_for(model), configured(model, early_stopping=True, n_estimators=500)
    stopper.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    best = stopper.validation_score_.argmax() + 1
    assert stopper.n_estimators_ == len(stopper) == best < 490
    if stopper.stop_reason_ != "no_better_than_chance":
        assert (stopper.stop_reason_, len(stopper.validation_score_)) == (
            "early_stopping",
            best + 10,
        )
    plain = configured(model, n_estimators=best).fit(X[:400], y[:400])
    assert_allclose(scores(stopper, X), scores(plain, X), atol=1e-9)


@pytest.mark.parametrize(
    ("algorithm", "scoring", "metric"),
    [("logit", "loss", lambda y, p: -log_loss(y, p)), ("SAMME", "roc_auc", roc_auc_score)],
)
def test_validation_scores_are_those_of_the_stages(algorithm, scoring, metric):
    model = AdaBoostClassifier(
        algorithm=algorithm, early_stopping=True, scoring=scoring, learning_rate=0.3
    )
    model.fit(X[:400], Y[:400], X_val=X[400:], y_val=Y[400:])
    expected = [metric(Y[400:], p[:, 1]) for p in model.staged_predict_proba(X[400:])]
    assert_allclose(model.validation_score_[: len(expected)], expected)


def test_r2_s_validation_scores_are_those_of_its_stages():
    model, y = AdaBoostRegressor(early_stopping=True, random_state=0), X[:, 0] + X[:, 1] ** 2
    model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    expected = [-np.mean((stage - y[400:]) ** 2) for stage in model.staged_predict(X[400:])]
    assert_allclose(model.validation_score_[: len(expected)], expected)


def test_a_score_that_is_never_defined_is_an_error():
    with pytest.raises(ValueError, match="nothing to go by"):
        AdaBoostClassifier(early_stopping=True, scoring=lambda *_: np.nan).fit(X, Y)


def test_a_warm_start_holds_out_the_same_rows():
    model = AdaBoostClassifier(early_stopping=True, warm_start=True, n_estimators=3)
    first = model.fit(X, Y).validation_score_[0]
    assert model.set_params(n_estimators=6).fit(X, Y).validation_score_[0] == pytest.approx(first)


def test_a_pipeline_gets_its_weights_with_metadata_routing_on():
    model = AdaBoostClassifier(make_pipeline(LogisticRegression()), n_estimators=3)
    with config_context(enable_metadata_routing=True):
        routed = model.fit(X, Y).estimator_weights_
    assert_array_equal(routed, model.fit(X, Y).estimator_weights_)


@given(
    st.lists(st.integers(0, 5), min_size=7, max_size=60), st.floats(0.01, 0.99), st.integers(0, 9)
)
def test_holding_out_keeps_groups_whole_and_classes_present(labels, share, seed):
    labels = np.array([*labels, 6], np.int32)
    kept = np.delete(labels, hold_out(len(labels), labels, None, share, seed))
    assert set(kept) == set(labels)
    rows = hold_out(len(labels), None, labels, share, seed)
    assert set(labels[rows]).isdisjoint(np.delete(labels, rows))


@pytest.mark.parametrize("model", MODELS + FOREIGN, ids=repr)
def test_a_warm_start_gives_the_model_of_one_fit(model):
    y = target_for(model)
    whole = configured(model, n_estimators=12).fit(X, y)
    warm = configured(model, n_estimators=5, warm_start=True).fit(X, y)
    warm.set_params(n_estimators=12).fit(X, y)
    assert_allclose(scores(warm, X), scores(whole, X), atol=1e-9)
    assert_allclose(warm.estimator_errors_, whole.estimator_errors_, atol=1e-9)
    with pytest.raises(ValueError, match="n_estimators=2 must be at least"):
        warm.set_params(n_estimators=2).fit(X, y)


def test_a_warm_start_with_categories_and_a_tree_for_each_class(titanic):
    frame, y = titanic[0].drop(columns="pclass"), titanic[0]["pclass"]
    warm = AdaBoostClassifier(algorithm="logit", max_depth=2, n_estimators=3, warm_start=True)
    expected = clone(warm).set_params(n_estimators=6).fit(frame, y).predict_proba(frame)
    assert_allclose(
        warm.fit(frame, y).set_params(n_estimators=6).fit(frame, y).predict_proba(frame), expected
    )
    with pytest.raises(ValueError, match="cannot change the algorithm"):
        warm.set_params(algorithm="gentle").fit(frame, y)


@settings(max_examples=40)
@given(st.sampled_from(MODELS), st.integers(0, 1000), st.sampled_from([1, 4]))
def test_monotonic_constraints_hold(model, seed, depth):
    random = np.random.default_rng(seed)
    data = random.normal(size=(200, 3))
    y = (np.sin(3 * data[:, 0]) + data[:, 0] - data[:, 1] + random.normal(size=200) > 0) * 1
    data[random.random(data.shape) < 0.05] = np.nan
    model = configured(model, max_depth=depth, n_estimators=15, monotonic_cst=[1, -1, 0]).fit(
        data, y
    )
    for feature, direction in ((0, 1), (1, -1)):
        lines = data[:20].repeat(50, axis=0)
        lines[:, feature] = np.tile(np.linspace(-3, 3, 50), 20)
        assert (direction * np.diff(scores(model, lines).reshape(20, 50)) >= -1e-12).all()


def test_leaf_size_and_subsample():
    model = AdaBoostClassifier(max_depth=5, min_samples_leaf=25, subsample=0.5, random_state=0)
    ensemble = model.fit(X, Y).ensemble_
    assert ensemble.n_samples.min() == 25
    assert ensemble.n_samples[ensemble.tree_start[:-1]].mean() == pytest.approx(300, abs=10)


def test_the_progress_bar_goes_to_stderr(capsys):
    AdaBoostClassifier(verbose=1).fit(X, Y)
    printed = capsys.readouterr()
    assert (printed.out, "50/50" in printed.err) == ("", True)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AdaBoostClassifier(n_estimators=0), r"'n_estimators' parameter .* Got 0"),
        (AdaBoostClassifier(learning_rate=np.nan), "'learning_rate' parameter"),
        (AdaBoostClassifier(algorithm="samme"), "among {'SAMME'"),
        (AdaBoostClassifier(max_bins=256), r"\[2, 255\]"),
        (AdaBoostClassifier("tree"), "implementing 'fit' and 'predict'"),
        (AdaBoostClassifier(DecisionTreeClassifier(max_depth=0)), "'max_depth' .* DecisionTree"),
        (AdaBoostClassifier(DecisionTreeClassifier(), max_depth=2), "set them on that estimator"),
        (AdaBoostClassifier(sampling="resample", subsample=0.5), "subsample needs"),
        (AdaBoostClassifier(l2_regularization=1.0), "l2_regularization .* needs"),
        (AdaBoostClassifier(algorithm="logit", max_weight=5), "max_weight caps"),
        (AdaBoostClassifier(multi_strategy="multi_output_tree"), "needs algorithm='logit'"),
        (AdaBoostClassifier(monotonic_cst=[1]), "each of the 6 columns"),
        (AdaBoostClassifier(monotonic_cst={"age": 1}), "does not have"),
        (AdaBoostClassifier(class_weight={"yes": 2}), "y lacks"),
        (AdaBoostClassifier(class_weight={0: -1}), "not negative"),
        (AdaBoostClassifier(class_weight={0: 0, 1: 0}), "No training row has a weight"),
        (AdaBoostClassifier(LogisticRegression(), max_bins=9), "applies to the built-in trees"),
        (AdaBoostClassifier(LogisticRegression(), algorithm="logit"), "needs a regressor"),
        (AdaBoostClassifier(Ridge()), "needs a classifier"),
        (AdaBoostRegressor(loss="huber"), "'R2' takes a loss among"),
        (AdaBoostRegressor(quantile=0.3), "quantile needs"),
        (AdaBoostRegressor(Ridge(), algorithm="gradient", loss="huber"), "built-in trees"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[:0], "y": Y[:0]}, "0 sample"),
        ({"X": np.where(X > 3, np.inf, X)}, "infinity"),
        ({"y": np.where(Y, np.nan, 1.0)}, "missing value"),
        ({"sample_weight": Y - 0.5}, "Negative"),
        ({"X_val": X}, "together"),
        ({"X_val": X, "y_val": Y}, "early_stopping=True"),
        ({"X": np.ones((600, 1)), "y": np.arange(600) % 2}, "worse than random"),
        ({"X": np.ones((10_001, 1)), "y": np.arange(10_001)}, "limit is 10,000"),
    ],
)
def test_bad_data_leaves_the_fitted_model_whole(arguments, message):
    model = AdaBoostClassifier(n_estimators=3).fit(X, Y)
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": Y, **arguments})
    assert_array_equal(model.predict_proba(X), expected)


def test_an_absent_column_is_named():
    frame = pd.DataFrame(X[:, :2], columns=["age", "fare"])
    with pytest.raises(ValueError, match="fare"):
        AdaBoostClassifier().fit(frame, Y).predict(frame.rename(columns={"fare": "fair"}))


def test_the_user_s_arrays_are_left_alone():
    arrays = [X.copy(), Y + 0.5, np.arange(600.0)]
    for array in arrays:
        array.flags.writeable = False
    assert AdaBoostRegressor(n_estimators=3, early_stopping=True).fit(*arrays).n_estimators_ >= 1
