"""Turns a user's `cv` into folds, as scikit-learn does, and refuses those that would leak."""

from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from adastack.validation.data import Data
from adastack.validation.splitters.dependence import with_copies
from adastack.validation.splitters.folds import Fold
from adastack.validation.splitters.grouping import group_ids
from adastack.validation.splitters.k_fold import N_FOLDS

# StratifiedGroupKFold is slow on many groups, where chance balances the classes anyway.
MOST_GROUPS_TO_STRATIFY = 1_000


def is_number_of_folds(cv: Any) -> bool:
    """Whether the user has left the kind of folds to us."""
    return cv is None or isinstance(cv, Integral)


def folds_from_cv(cv: Any, data: Data) -> list[Fold]:
    """Split once, so that all members get the same folds. Test rows may repeat or be missing."""
    groups = group_ids(with_copies(data) if is_number_of_folds(cv) else data)
    given = groups if data.groups is None else data.groups
    pairs = _splitter(cv, data, groups).split(
        data.X, data.y, **({} if given is None else {"groups": given})
    )
    positions = np.arange(data.n_rows)  # turns masks and negative indices into plain ones
    folds = [Fold(positions[train], positions[test]) for train, test in pairs if len(test)]
    if not folds:
        raise ValueError("cv gave no test rows. If it is a generator, pass a list: it runs once.")
    _refuse_overlap(folds, positions, "rows", "Their predictions would not be out of fold.")
    if groups is not None:
        remedy = "Pass a number of folds as cv, or a splitter that reads groups, like GroupKFold."
        _refuse_overlap(folds, groups, "groups", remedy)
    return folds


def _splitter(cv: Any, data: Data, groups: np.ndarray | None) -> Any:
    if groups is not None and is_number_of_folds(cv):
        stratify = data.n_classes and groups.max() < MOST_GROUPS_TO_STRATIFY
        return (StratifiedGroupKFold if stratify else GroupKFold)(N_FOLDS if cv is None else cv)
    if hasattr(cv, "split"):
        cv = deepcopy(cv)  # splitting would advance a RandomState of the user's
    return check_cv(cv, data.y, classifier=data.n_classes > 0)


def _refuse_overlap(folds: list[Fold], ids: np.ndarray, noun: str, remedy: str) -> None:
    for number, (train, test) in enumerate(folds, start=1):
        if not len(train):
            raise ValueError(f"Fold {number} of cv has no training rows.")
        in_training = np.zeros(len(ids), dtype=bool)
        in_training[ids[train]] = True
        if in_training[ids[test]].any():
            raise ValueError(f"Fold {number} of cv has the same {noun} on both sides. {remedy}")
