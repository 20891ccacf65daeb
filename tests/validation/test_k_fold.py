import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adastack.validation.data import Data
from adastack.validation.splitters.k_fold import k_folds


def dated(times, **more):
    y = np.zeros(len(times))
    return Data(y, y, times=np.array(times), **more)


@given(st.lists(st.integers(0, 20), max_size=40).map(lambda times: [*times, 3, 9, 5]))
def test_rows_with_times_are_tested_only_after_all_training_rows(times):
    data = dated(times)
    folds = k_folds(data, 5, np.random.default_rng(0))
    assert len(folds) == min(5, len(set(times)) - 1)
    assert all(data.times[train].max() < data.times[test].min() for train, test in folds)


def test_times_without_weight_do_not_count():
    with pytest.raises(ValueError, match="3 moments"):
        k_folds(dated([1, 2, 3], sample_weight=np.array([1, 0, 1])), 5, np.random.default_rng(0))
