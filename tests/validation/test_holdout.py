import numpy as np
import pytest

from adastack.validation.splitters.holdout import hold_out


def test_each_class_gives_its_share_and_keeps_a_row():
    labels = np.repeat([0, 1, 2], [80, 19, 1])
    assert np.bincount(labels[hold_out(100, labels, None, 0.1, 0)]).tolist() == [8, 2]


@pytest.mark.parametrize("seed", range(10))
def test_groups_go_whole_but_never_with_all_of_a_class(seed):
    groups = np.repeat(np.arange(6), 5)
    labels = (groups == 3).astype(np.intp)
    rows = hold_out(30, labels, groups, 0.5, seed)
    assert (len(rows), len(set(groups[rows]))) == (15, 3)
    assert not labels[rows].any()


def test_one_group_is_refused():
    with pytest.raises(ValueError, match="only one group"):
        hold_out(3, None, ["a"] * 3, 0.1, 0)
