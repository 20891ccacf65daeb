from pathlib import Path

import numpy as np
import pytest

from adastack.cli.arguments.choices import TaskType
from adastack.cli.arguments.dialect import Dialect
from adastack.cli.tables import open_table
from adastack.cli.training.data import Roles, prepare
from adastack.cli.training.folds import make_folds, rows_of


def prepared(y, task=None, time=None, **columns):
    columns = {"x": [n % 7 for n in range(len(y))], **columns, "y": y}
    lines = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
    Path("t.csv").write_text("\n".join([",".join(columns), *lines]))
    with open_table(Path("t.csv"), Dialect()) as table:
        return prepare(table, Dialect(), Roles("y", [], [], time=time), task)


@pytest.mark.parametrize(
    ("y", "task", "classes"),
    [
        ([10, 9, -1] * 5, None, [-1, 9, 10]),
        (["1", "1.0", "0", "-"] * 5, None, [0, 1]),
        (["TRUE", "FALSE"] * 5, None, ["FALSE", "TRUE"]),
        (["Yes", "Yes", "yes ", "No"] * 5, None, ["No", "Yes"]),
        (["b", "B"] * 5, None, ["B", "b"]),
        (["007", "07", "7"] * 2, None, ["007", "07", "7"]),
        ([0.5, 1.5, 2.5] * 5, TaskType.CLASSIFICATION, ["0.5", "1.5", "2.5"]),
        ([0.5, 1.5, 2.5] * 5, None, None),
        (list(range(30)) * 9, None, None),
        ([0, 1] * 5, TaskType.REGRESSION, None),
    ],
)
def test_the_task_and_the_classes(y, task, classes):
    found = prepared(y, task).target.classes
    assert (None if found is None else found.tolist()) == classes


def test_only_identifiers_by_name_and_by_value_are_left_out():
    rows = range(30)
    data = prepared(
        [0, 1] * 15,
        customer_id=[n * n for n in rows],
        PASSENGERID=rows,
        year=rows,
        paid=[n * n for n in rows],
        shop_id=[n % 3 for n in rows],
    )
    assert list(data.left_out) == ["customer_id", "PASSENGERID"]


def test_folds_in_time_never_split_a_moment():
    months = np.array([f"2024-{1 + n % 12:02}" for n in range(60)])
    folds = make_folds(rows_of(prepared([0, 1] * 30, time="month", month=months)), seed=0)
    assert len(folds) == 5
    assert all(max(months[train]) < min(months[test]) for train, test in folds)


def test_folds_keep_the_classes_shares():
    data = prepared([0] * 40 + [1] * 10)
    folds = make_folds(rows_of(data), seed=0)
    assert [data.target.values[test].sum() for _, test in folds] == [2] * 5
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(50))


def test_the_features_tell_a_mark_from_a_class_code():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 20, 400)
    assert prepared(y, earlier=y + rng.integers(-2, 3, 400)).target.classes is None
    assert len(prepared(y, **{f"is_{n}": 1 * (y == n) for n in range(20)}).target.classes) == 20
