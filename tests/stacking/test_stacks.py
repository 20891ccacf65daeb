import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_digits, load_iris, make_multilabel_classification
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.multioutput import MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from stacking.spies import FITS, Spy, fits_of, numbered, numbers, plain_loop

from adastack import AdaBoostClassifier, StackingClassifier, StackingRegressor

X, y = load_iris(return_X_y=True)
X = scale(X)
NAMES = np.array(["setosa", "versicolor", "virginica"])
TREE = DecisionTreeClassifier(random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 2, 150)


def assert_same_as_scikit_learn(ours, X, y, methods, **fit_params):
    params = ours.get_params(deep=False)
    del params["refit"], params["memory"], params["scoring"]
    theirs = getattr(sklearn.ensemble, type(ours).__name__)(**params).fit(X, y, **fit_params)
    ours.fit(X, y, **fit_params)
    for method in ["transform", *methods]:
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
    if hasattr(theirs, "n_features_in_"):
        assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert ours.stack_method_ == theirs.stack_method_


@pytest.mark.parametrize("first_row", [0, 50], ids=["three classes", "two classes"])
@pytest.mark.parametrize(
    "settings", [{}, {"stack_method": "predict"}, {"passthrough": True}, {"cv": "prefit"}], ids=str
)
def test_classifier_equals_scikit_learns(settings, first_row):
    rows = X[first_row:], np.array([-5, 10, 50])[y[first_row:]]
    members = [("tree", TREE), ("ridge", RidgeClassifier()), ("regressor", Ridge())]
    if "cv" in settings:
        members = [(name, clone(member).fit(*rows)) for name, member in members]
    methods = ["predict", "predict_proba", "decision_function"]
    stack = StackingClassifier(members, **settings)
    assert_same_as_scikit_learn(stack, *rows, methods, sample_weight=WEIGHTS[first_row:])


def test_regressor_equals_scikit_learns():
    members = [("tree", DecisionTreeRegressor(random_state=0)), ("no", "drop"), ("ridge", Ridge())]
    stack = StackingRegressor(members, cv=KFold(3, shuffle=True, random_state=0))
    assert_same_as_scikit_learn(stack, *load_diabetes(return_X_y=True), ["predict"])


def test_texts_and_precomputed_kernels_equal_scikit_learns():
    texts = [f"{NAMES[label]} w{row % 7}" for row, label in enumerate(y)]
    words = StackingClassifier([("words", make_pipeline(CountVectorizer(), MultinomialNB()))])
    assert_same_as_scikit_learn(words, texts, y, ["predict_proba"])
    kernel = StackingClassifier([("svc", SVC(kernel="precomputed"))])
    assert_same_as_scikit_learn(kernel, X @ X.T, y, ["predict_proba"])
    with pytest.raises(ValueError, match="needs refit=True"):
        kernel.set_params(refit=False).fit(X @ X.T, y)


def test_an_unpruned_tree_gives_the_columns_of_a_plain_fold_loop():
    noise = np.random.default_rng(0).permutation(y)
    expected, _ = plain_loop(TREE, X, noise, X, StratifiedKFold().split(X, noise), "predict_proba")
    stack = StackingClassifier([("tree", TREE)])
    assert_array_equal(stack.fit_transform(X, noise), expected)
    assert_array_equal(stack.oof_predictions_, expected)
    assert stack.oof_names_ == [f"stackingclassifier_tree{i}" for i in range(3)]


def test_the_next_step_of_a_pipeline_learns_from_out_of_fold_columns():
    rows, target = numbered(20)
    stack = StackingRegressor([("tree", DecisionTreeRegressor())]).set_output(transform="pandas")
    make_pipeline(stack, Spy()).fit(rows, target)
    assert list(FITS[0].X_) == ["stackingregressor_tree"]
    assert (FITS[0].X_.iloc[:, 0] != target).all()


def test_refit_chooses_between_the_fold_average_and_one_more_fit():
    rows, target = numbered(7)[0], np.arange(7.0) ** 2
    stack = StackingRegressor([("mean", DummyRegressor()), ("spy", Spy())], Spy("final"), cv=3)
    assert_allclose(stack.fit(rows, target).transform(rows)[:, 0], target.mean())
    assert len(fits_of("spy")) == 3 + 1

    FITS.clear()
    fold_means = [target[train].mean() for train, _ in KFold(3).split(rows)]
    stack.set_params(refit=False).fit(rows, target)
    assert_allclose(stack.transform(rows)[:, 0], np.mean(fold_means))
    assert stack.named_estimators_.spy == fits_of("spy")
    assert len(fits_of("spy")) == 3


def test_labels_of_many_classes_are_voted_on_not_averaged():
    rows, labels = numbered(9)[0], np.array([0, 2, 2, 1, 1, 1, 0, 2, 1])
    cv = [([0, 3], [6]), ([1, 4], [7]), ([2, 5], [8])]  # at row 0 the models say 0, 2 and 2
    stack = StackingClassifier([("tree", TREE)], TREE, cv=cv, stack_method="predict", refit=False)
    assert stack.fit(rows, labels).transform(rows[:1]).tolist() == [[2.0]]


def test_weights_reach_the_last_step_of_a_pipeline_and_the_final_model():
    rows, target = numbered(12)
    member = make_pipeline("passthrough", make_pipeline("passthrough", Spy()))
    stack = StackingRegressor([("pipe", member)], make_pipeline(StandardScaler(), Spy("final")))
    stack.fit(rows, target, sample_weight=WEIGHTS[:12])
    assert len(fits_of("spy")) == 6
    for spy in fits_of("spy"):
        assert_array_equal(spy.weights_, WEIGHTS[numbers(spy.X_)])
    assert_array_equal(stack.final_estimator_[-1].weights_, WEIGHTS[:12])


def test_a_member_without_weights_is_named_before_any_fit():
    stack = StackingRegressor([("spy", Spy()), ("near", make_pipeline(KNeighborsRegressor()))])
    with pytest.raises(TypeError, match=r"KNeighborsRegressor does not support .* 'near'"):
        stack.fit(X, y, sample_weight=WEIGHTS)
    assert not FITS


def test_routed_metadata_is_cut_to_the_fold():
    rows, target = numbered(12)
    with config_context(enable_metadata_routing=True):
        member = Spy().set_fit_request(sample_weight="trust", groups=False)
        stack = StackingRegressor([("spy", member)], Spy("final"), cv=3)
        stack.fit(rows, target, trust=WEIGHTS[:12], groups=target // 2)
    assert len(fits_of("spy")) == 4
    for spy in fits_of("spy"):
        assert_array_equal(spy.weights_, WEIGHTS[numbers(spy.X_)])
        assert spy.groups_ is None


def test_stacks_nest_and_pickle():
    inner = StackingClassifier([("bayes", GaussianNB()), ("tree", TREE)], refit=False, cv=2)
    top = StackingClassifier([("line", LogisticRegression())], cv=2)
    outer = StackingClassifier([("inner", inner), ("tree", TREE)], top, cv=3)
    outer = pickle.loads(pickle.dumps(outer.fit(X, NAMES[y], sample_weight=WEIGHTS)))
    assert outer.stack_method_ == ["predict_proba", "predict_proba"]
    assert outer.score(X, NAMES[y]) > 0.9


def test_multilabel_probabilities_are_those_of_the_positive_class():
    rows, marks = make_multilabel_classification(60, n_classes=3, random_state=0)
    marks[:, 1], marks[:, 2] = 1, np.arange(60) == 0  # always set, and set in one fold alone
    stack = StackingClassifier([("tree", TREE)], KNeighborsClassifier()).fit(rows, marks)
    assert_array_equal(stack.predict_proba(rows) > 0.5, stack.predict(rows))
    assert_array_equal(stack.predict_proba(rows)[:, 1], 1)
    assert stack.leaderboard_[0]["score"] == pytest.approx(
        (stack.oof_predictions_ == marks).all(axis=1).mean()
    )


def test_two_regression_targets_are_refused_with_a_remedy_that_works():
    stack = StackingRegressor([("ridge", Ridge())])
    with pytest.raises(ValueError, match="MultiOutputRegressor"):
        stack.fit(X, X[:, :2])
    assert MultiOutputRegressor(stack).fit(X, X[:, :2]).predict(X).shape == (150, 2)


def test_default_adaboost_is_about_as_good_stacked_as_alone():
    train, test, known, truth = train_test_split(*load_digits(return_X_y=True), random_state=0)
    member = AdaBoostClassifier(random_state=0)
    stack = StackingClassifier([("ada", member)]).fit(train, known)
    assert stack.score(test, truth) > member.fit(train, known).score(test, truth) - 0.03


@pytest.mark.parametrize(
    ("settings", "labels", "error", "message"),
    [
        ({"stack_method": "transform"}, y, ValueError, "method must be 'auto' or one of"),
        ({"refit": "no"}, y, TypeError, "'refit' .* must be"),
        ({"n_jobs": 1.5}, y, TypeError, "'n_jobs' .* must be"),
        ({"cv": "five"}, y, ValueError, "Got five"),
        ({"memory": 3}, y, ValueError, "'memory' should be"),
        ({"final_estimator": Ridge()}, y, ValueError, "should be a classifier"),
        ({"tree": DecisionTreeClassifier}, y, TypeError, "'tree' must be an estimator instance"),
        ({"estimators": [TREE]}, y, ValueError, "list of \\(name, estimator\\)"),
        ({}, y[:10], ValueError, "inconsistent numbers"),
        ({}, pd.Series([None, *NAMES[y[1:]]]), ValueError, "missing"),
    ],
)
def test_bad_input_names_its_cause(settings, labels, error, message):
    with pytest.raises(error, match=message):
        StackingClassifier([("tree", TREE)]).set_params(**settings).fit(X, labels)


def test_a_failed_final_model_leaves_no_mix_of_two_fits():
    stack = StackingClassifier([("tree", TREE)]).fit(X, y)
    with pytest.raises(ValueError, match="The final estimator failed"):
        stack.set_params(final_estimator=LogisticRegression(max_iter=-1)).fit(X, y)
    with pytest.raises(NotFittedError):
        stack.predict(X)
