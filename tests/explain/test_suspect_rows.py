import numpy as np
import pytest
from sklearn.datasets import load_digits, make_friedman1
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier

from adastack.explain import suspects


def test_flipped_labels_come_first():
    X, y = load_digits(n_class=4, return_X_y=True)
    is_flipped = np.random.default_rng(0).random(len(y)) < 0.05
    labels = np.array(list("abcd"))
    table = suspects(X, labels[(y + is_flipped) % 4])
    assert sorted(table["row"]) == list(range(len(y)))
    assert roc_auc_score(is_flipped[table["row"]], table["suspicion"]) > 0.98
    assert table["predicted"][:10].to_list() == labels[y[table["row"][:10]]].tolist()


def test_outlying_values_come_first():
    X, y = make_friedman1(600, noise=1, random_state=0)
    y[[3, 400]] += [1e6, -25]
    assert suspects(X, y)["row"][:2].to_list() == [3, 400]


def test_no_row_is_judged_by_its_own_group():
    groups = np.arange(40) // 2
    X, y, nearest = groups[:, None] ** 1.1, groups % 2, KNeighborsClassifier(1)
    assert suspects(X, y, estimator=nearest, cv=40)["suspicion"].max() == 0
    assert suspects(X, y, estimator=nearest, cv=20, groups=groups)["suspicion"].min() == 1


def test_rows_that_no_fold_covers_are_left_out():
    table = suspects(np.arange(40)[:, None] % 2, np.arange(40) % 2, cv=TimeSeriesSplit(3))
    assert sorted(table["row"]) == list(range(10, 40))


def test_a_label_of_its_own_is_the_most_suspect():
    X = np.arange(30)[:, None]
    table = suspects(X, ["low"] * 15 + ["high"] * 14 + ["hihg"])
    assert table.row(0)[:3] == (29, "hihg", "high")


def test_whole_numbers_are_classes_or_a_quantity_by_the_shared_rule():
    X, codes = np.arange(60)[:, None], np.arange(60) // 20
    assert suspects(X, np.arange(60))["predicted"].dtype.is_float()
    assert suspects(X, codes)["predicted"].dtype.is_integer()
    assert suspects(X, codes, task="regression")["predicted"].dtype.is_float()


def test_one_label():
    with pytest.raises(ValueError, match="none stands out"):
        suspects(np.arange(9)[:, None], ["a"] * 9)
