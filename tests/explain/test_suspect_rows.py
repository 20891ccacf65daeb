import numpy as np
import pytest
from sklearn.datasets import load_digits, make_friedman1
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier

from adastack import AutoBoostClassifier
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


def test_rows_are_ranked_within_their_class():
    random = np.random.default_rng(0)
    X = random.normal(size=(3_000, 1))
    y = (X[:, 0] + random.logistic(size=3_000) > 3.2) * 1
    wrong = np.argsort(-X[:, 0])[:3]
    y[wrong] = 0
    table = suspects(X, y, estimator=LogisticRegression())
    assert table.sort("suspicion", descending=True)["given"][:20].to_list() == [1] * 20
    assert table["given"][:20].sum() <= 16
    assert set(wrong) <= set(table["row"][:20])
    for (_,), own in table.group_by("given"):
        assert own["rank"].to_list() == list(range(1, len(own) + 1))
        assert own["suspicion"].is_sorted(descending=True)


def test_the_class_with_more_wrong_labels_takes_more_turns():
    random = np.random.default_rng(0)
    X = random.normal(size=(2_000, 1))
    is_flipped = random.random(2_000) < 0.02
    table = suspects(X, (X[:, 0] + 0.1 * random.normal(size=2_000) > 1.5) ^ is_flipped)
    assert is_flipped[table["row"][: is_flipped.sum()]].mean() > 0.7


def test_a_class_without_suspects_takes_no_turn():
    y = np.arange(90) // 30
    X, y[:4] = y[:, None] * 1.0, 1
    assert sorted(suspects(X, y)["row"][:4]) == [0, 1, 2, 3]


def test_the_predicted_class_follows_an_auto_model_s_threshold():
    X = np.random.default_rng(0).normal(size=(80, 1))
    table = suspects(X, X[:, 0] > 1, estimator=AutoBoostClassifier(threshold=0, cv=2), cv=2)
    assert table["predicted"].all()
