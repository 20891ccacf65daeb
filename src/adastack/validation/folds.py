"""Turns `cv` into index pairs, and refuses those that would leak."""

from copy import deepcopy
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from adastack.validation.data import Data

DEFAULT_FOLDS = 5
# StratifiedGroupKFold is slow on many groups, where chance balances the classes anyway.
MOST_GROUPS_TO_STRATIFY = 1_000


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def make_folds(cv: Any, data: Data) -> list[Fold]:
    """Split once, so that all members get the same folds. Test rows may repeat or be missing."""
    splitter = _splitter(cv, data)
    pairs = splitter.split(
        data.X, data.y, **({} if data.groups is None else {"groups": data.groups})
    )
    positions = np.arange(data.n_rows)  # turns masks and negative indices into plain ones
    folds = [Fold(positions[train], positions[test]) for train, test in pairs if len(test)]
    if not folds:
        raise ValueError("cv gave no test rows. If it is a generator, pass a list: it runs once.")
    _refuse_overlap(folds, positions, "rows", "Their predictions would not be out of fold.")
    if data.groups is not None:
        codes = np.unique(data.groups, return_inverse=True)[1]
        remedy = "Pass a number of folds as cv, or a splitter that reads groups, like GroupKFold."
        _refuse_overlap(folds, codes, "groups", remedy)
    return folds


def count_tests(folds: list[Fold], n_rows: int) -> np.ndarray:
    """How many folds predict each row. A row that one fold lists twice counts once."""
    counts = np.zeros(n_rows, dtype=np.intp)
    for fold in folds:
        counts[fold.test] += 1
    return counts


def _splitter(cv: Any, data: Data) -> Any:
    if data.groups is not None and (cv is None or isinstance(cv, Integral)):
        stratify = data.n_classes and len(np.unique(data.groups)) <= MOST_GROUPS_TO_STRATIFY
        return (StratifiedGroupKFold if stratify else GroupKFold)(
            DEFAULT_FOLDS if cv is None else cv
        )
    if hasattr(cv, "split"):
        cv = deepcopy(cv)  # splitting would advance a RandomState of the user's
    return check_cv(cv, data.y, classifier=data.n_classes > 0)


def _refuse_overlap(folds: list[Fold], owners: np.ndarray, noun: str, remedy: str) -> None:
    for number, (train, test) in enumerate(folds, start=1):
        if not len(train):
            raise ValueError(f"Fold {number} of cv has no training rows.")
        in_training = np.zeros(len(owners), dtype=bool)
        in_training[owners[train]] = True
        if in_training[owners[test]].any():
            raise ValueError(f"Fold {number} of cv has the same {noun} on both sides. {remedy}")
