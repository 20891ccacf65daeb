"""A copy of a stack that is fitted without some rows, so that it can be measured on them."""

import warnings
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import indexable

from adastack.explain.frames import sample_rows
from adastack.explain.predictions import leak_free_folds
from adastack.validation.data import take_rows

FEWEST_ROWS_TO_HOLD_OUT = 100
_HELD_OUT_ROWS = 2_000
_FEWEST_FOLDS, _MOST_FOLDS = 3, 10
_MOST_TRAINING_ROWS = 50_000


def fit_with_holdout(
    stack: Any, X: Any, y_true: NDArray[Any], sample_weight: Any, groups: Any
) -> tuple[Any, NDArray[np.intp]]:
    """Return the copy, which has the same classes, and its held-out rows.

    `y_true` is as `encode_target` returns it.
    """
    y = stack.classes_[y_true] if is_classifier(stack) else y_true
    n_folds = int(np.clip(len(y) // _HELD_OUT_ROWS, _FEWEST_FOLDS, _MOST_FOLDS))
    cv, _ = leak_free_folds(stack, X, y, _at_most(n_folds, groups), sample_weight, groups, 0)
    *_, (train, test) = check_cv(cv).split(y, y, groups)  # in a time series, the latest rows
    train = train[sample_rows(len(train), _MOST_TRAINING_ROWS)]
    if is_classifier(stack):
        of_absent_classes = np.flatnonzero(~np.isin(y_true, y_true[train]))
        train, test = np.union1d(train, of_absent_classes), np.setdiff1d(test, of_absent_classes)
    per_row = {"sample_weight": sample_weight, "groups": groups}
    per_row = {name: np.asarray(each)[train] for name, each in per_row.items() if each is not None}
    if _at_most(2, per_row.get("groups")) < 2:
        del per_row["groups"]
    n_folds = min(stack.cv, _FEWEST_FOLDS) if isinstance(stack.cv, int) else _FEWEST_FOLDS
    stack = copy(stack).set_params(cv=_at_most(n_folds, per_row.get("groups")))
    if getattr(stack, "random_state", 0) is None:
        stack.set_params(random_state=0)
    # An Auto stack repeats its own choices, unless it is from a file that did not record them.
    can_refit = callable(stack.refit) and "params" in stack.leaderboard_[0]
    fit = stack.refit if can_refit else clone(stack).fit
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the stack's own fit has given them
        return fit(take_rows(indexable(X)[0], train), y[train], **per_row), test


def _at_most(n_folds: int, groups: Any) -> int:
    """No more folds than there are groups."""
    return n_folds if groups is None else min(n_folds, len(np.unique(groups)))
