import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adastack.validation.data import Data
from adastack.validation.splitters.plan import plan_folds


def rows(y, **more):
    return Data.checked(np.zeros((len(y), 1)), y, classify=True, **more)


@given(st.lists(st.integers(0, 4), min_size=2, max_size=60), st.integers(2, 10))
def test_each_row_is_tested_once_and_each_class_spread_evenly(y, n_folds):
    data = rows(y)
    plan = plan_folds(n_folds, data, 1, None, seed=0)
    assert sorted(np.concatenate([fold.test for fold in plan.folds])) == list(range(len(y)))
    counts = [np.bincount(data.y[fold.test], minlength=data.n_classes) for fold in plan.folds]
    assert np.ptp(counts, axis=0).max() <= 1
    assert not plan.needs_refit


@given(st.lists(st.integers(0, 12), min_size=2, max_size=60).filter(lambda g: len(set(g)) > 1))
def test_groups_stay_whole_in_folds_and_in_tuning_folds(groups):
    groups = np.array(groups)
    plan = plan_folds(None, rows(np.arange(len(groups)) % 2, groups=groups), 1, None, seed=0)
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in plan.folds)
    assert len(set(zip(groups, plan.tuning_fold_ids, strict=True))) == len(set(groups))


@pytest.mark.parametrize(
    ("n_rows", "time_limit", "n_folds"),
    [(10_000, None, 5), (1_000, 1, 5), (10_001, None, 3), (20_000, 1, 1), (150_000, None, 1)],
)
def test_folds_suit_the_size_and_the_time(n_rows, time_limit, n_folds):
    assert len(plan_folds(None, rows(np.arange(n_rows) % 2), 10, time_limit, 0).folds) == n_folds


def test_a_single_fold_trains_on_every_class():
    data = rows([*range(1, 21), *[0] * 6_000])
    (fold,) = plan_folds(None, data, 10, 0.1, seed=0).folds
    assert len(set(data.y[fold.train])) == 21


def test_what_cannot_be_split_is_refused():
    with pytest.raises(ValueError, match="only 1 group"):
        plan_folds(None, rows([0, 1], groups=["a", "a"]), 1, None, seed=0)
    with pytest.raises(ValueError, match="no training row with a weight"):
        plan_folds([([0], [1])], rows([0, 1], sample_weight=[0, 1]), 1, None, seed=0)


@pytest.mark.parametrize(
    ("n_rows", "one_in", "n_folds"),
    [(40_000, 2, 3), (40_005, 2, 1), (40_005, 5, 3), (40_005, 21, 5)],
)
def test_many_rows_are_held_out_once_if_their_events_are_many(n_rows, one_in, n_folds):
    plan = plan_folds(None, rows(np.arange(n_rows) % one_in == 0), 10, None, seed=0)
    assert plan.n_folds == n_folds
    assert len(plan.folds[0].test) == pytest.approx(n_rows / (3 if n_folds == 3 else 5), abs=1)
