"""No row's prediction comes from a model that saw that row, its group or its future."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from stacking.spies import FITS, Spy, decode, fits_of, numbered, numbers, plain_loop

from adastack import StackingClassifier, StackingRegressor, out_of_fold

SIX_GROUPS = np.tile(list("abcdef"), 5)


def spy_stack(member=None, **settings):
    return StackingRegressor(
        [("spy", Spy() if member is None else member)], Spy("final"), **settings
    )


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.lists(st.integers(0, 9), min_size=8, max_size=50).filter(lambda g: len(set(g)) > 3))
def test_a_prediction_never_saw_its_row_or_group(groups):
    X, y = numbered(len(groups))
    alone = spy_stack(cv=KFold(3, shuffle=True, random_state=0)).fit(X, y)
    grouped = spy_stack(cv=3).fit(X, y, groups=groups)
    for row, group in enumerate(groups):
        assert row not in decode(alone.oof_predictions_[row, 0])
        seen_groups = {groups[seen] for seen in decode(grouped.oof_predictions_[row, 0])}
        assert seen_groups
        assert group not in seen_groups


def test_time_series_trains_on_the_past_and_keeps_early_rows_from_the_final_model():
    X, y = numbered(12)
    stack = spy_stack(cv=TimeSeriesSplit(3)).fit(X, y, sample_weight=y + 1)
    assert np.isnan(stack.oof_predictions_[:3]).all()
    for row in range(3, 12):
        assert decode(stack.oof_predictions_[row, 0]) == set(range(row - row % 3))
    assert_array_equal(stack.final_estimator_.y_, y[3:])
    assert_array_equal(stack.final_estimator_.weights_, y[3:] + 1)


@pytest.mark.parametrize(
    "cv",
    [
        ShuffleSplit(3, test_size=0.2, random_state=0),
        RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        [(np.arange(10, 30), np.array([7, 2, 5]))],
        [([0, 1, 2], [3, 3, 4]), ([0, 9, 20], [4, 29])],
    ],
    ids=["shuffle", "repeated", "holdout", "pairs"],
)
def test_uncovered_rows_are_left_out_and_repeats_averaged(cv):
    X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30.0)
    tree = DecisionTreeRegressor(random_state=0)
    stack = spy_stack(tree, cv=cv, refit=False).fit(X, y)
    oof, test = plain_loop(tree, X, y, -X, cv if isinstance(cv, list) else cv.split(X))
    assert_allclose(stack.oof_predictions_, oof)
    assert_allclose(stack.transform(-X), test)
    assert_array_equal(stack.final_estimator_.y_, y[~np.isnan(oof[:, 0])])


def test_masks_and_generators_serve_as_pairs():
    X, y = numbered(6)
    oof, _ = out_of_fold(Spy(), X, y, cv=((y != row, y == row) for row in y))
    assert decode(oof[2, 0]) == {0, 1, 3, 4, 5}


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(2)])
def test_members_and_the_final_model_get_their_own_rows_groups(cv):
    X, y = numbered(30)
    stack = spy_stack(make_pipeline("passthrough", Spy()), cv=cv).fit(X, y, groups=SIX_GROUPS)
    assert len(fits_of("spy")) > 2
    for spy in fits_of("spy"):
        assert_array_equal(spy.groups_, SIX_GROUPS[numbers(spy.X_)])
        assert len(spy.groups_) == 5 * len(set(spy.groups_))
    assert_array_equal(stack.final_estimator_.groups_, SIX_GROUPS)


@pytest.mark.parametrize(
    "member",
    [
        StackingRegressor([("inner", Spy())], DummyRegressor(), cv=2),
        GridSearchCV(Spy(), {"tag": ["spy"]}, cv=GroupKFold(2)),
    ],
    ids=["stack", "search"],
)
def test_folds_inside_a_member_keep_groups_whole(member):
    spy_stack(member, cv=3).fit(*numbered(30), groups=SIX_GROUPS)
    assert len(fits_of("spy")) == 4 * 3
    for spy in fits_of("spy"):
        assert len(spy.y_) == 5 * len(set(SIX_GROUPS[numbers(spy.X_)]))


def test_grouped_folds_of_a_classifier_are_stratified():
    groups = np.repeat(np.arange(6), 5)
    X, y = numbered(30)[0], groups % 3 == 0
    stack = StackingClassifier([("prior", DummyClassifier())], cv=2).fit(X, y, groups=groups)
    assert_allclose(stack.oof_predictions_, 1 / 3)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (KFold(3), SIX_GROUPS, "Fold 1 of cv has the same groups on both sides"),
        ([([0], [1]), ([0, 1], [1, 2])], None, "Fold 2 of cv has the same rows on both sides"),
        ([([0, 29], [-1])], None, "same rows on both sides"),
        ([([], [1])], None, "no training rows"),
        ([], None, "no test rows"),
        (3, SIX_GROUPS[:5], "groups needs one value a row"),
        (3, [None, *SIX_GROUPS[1:]], "groups has missing values"),
        (3, [np.nan, *range(29)], "groups has missing values"),
    ],
)
def test_folds_that_would_leak_are_refused_before_any_fit(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        spy_stack(cv=cv).fit(*numbered(30), groups=groups)
    assert not FITS


def test_an_unseeded_splitter_is_untouched_and_gives_all_members_the_same_folds():
    cv = KFold(4, shuffle=True)
    stack = StackingRegressor([("a", Spy()), ("b", Spy())], Spy(), cv=cv).fit(*numbered(40))
    assert cv.random_state is None
    assert_array_equal(*stack.oof_predictions_.T)


def test_a_splitters_random_state_does_not_advance():
    stack = spy_stack(cv=KFold(4, shuffle=True, random_state=np.random.RandomState(0)))
    first = stack.fit(*numbered(40)).oof_predictions_
    assert_array_equal(stack.fit(*numbered(40)).oof_predictions_, first)


def test_fit_transform_refuses_uncovered_rows():
    stack = StackingRegressor([("line", LinearRegression())], cv=TimeSeriesSplit(3))
    with pytest.raises(ValueError, match="leaves 3 of 12 rows uncovered"):
        stack.fit_transform(*numbered(12))
