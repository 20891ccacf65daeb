import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from stacking.spies import FITS, Spy, numbered, numbers, plain_loop

from adastack import out_of_fold

X, y = load_iris(return_X_y=True)


@settings(derandomize=True, deadline=None, max_examples=20, database=None)
@given(st.integers(0, 1000), st.integers(5, 40), st.integers(1, 6))
def test_any_random_folds_equal_a_plain_loop(seed, n_rows, n_folds):
    *columns, target = np.random.default_rng(seed).normal(size=(3, n_rows))
    rows, cv = np.column_stack(columns), ShuffleSplit(n_folds, test_size=0.4, random_state=seed)
    found = out_of_fold(Ridge(), rows, target, -rows, cv=cv)
    assert_allclose(found, plain_loop(Ridge(), rows, target, -rows, cv.split(rows)))


def test_two_classes_give_the_probability_of_the_second():
    folds = StratifiedKFold().split(X, y == 1)
    expected, _ = plain_loop(GaussianNB(), X, y == 1, X, folds, "predict_proba")
    train, test = out_of_fold(GaussianNB(), X, y == 1)
    assert_allclose(train, expected[:, 1:])
    assert test is None


def test_labels_become_shares_of_the_votes():
    tree = DecisionTreeClassifier(random_state=0)  # unpruned: its probabilities are its votes
    rows = np.random.default_rng(0).normal(size=(150, 2))
    expected = plain_loop(tree, rows, y, -rows, StratifiedKFold().split(X, y), "predict_proba")
    labels = np.array(["a", "b", "c"])[y]
    assert_allclose(out_of_fold(tree, rows, labels, -rows, method="predict"), expected)


def test_weights_and_groups_reach_each_fold():
    rows, target = numbered(12)
    out_of_fold(Spy(), rows, target, cv=3, sample_weight=target + 1, groups=target // 4)
    assert len(FITS) == 3
    for spy in FITS:
        assert_array_equal(spy.weights_ - 1, numbers(spy.X_))
        assert len(set(spy.groups_)) == 2


def test_an_absent_method_is_refused():
    with pytest.raises(ValueError, match="Ridge does not implement the method predict_proba"):
        out_of_fold(Ridge(), X, y, method="predict_proba")
