"""Keeps a search, such as `GridSearchCV`, from leaking in the splits that it makes itself.

Left alone, its default folds part groups and copies of a row. And it gives its candidates neither
groups nor validation rows, so a booster would stop early on leaked rows, or not at all.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV

from adastack.validation.data import Data
from adastack.validation.fitting.introspection import components_of, fit_takes, unfitted_copy
from adastack.validation.splitters.dependence import with_copies
from adastack.validation.splitters.from_cv import folds_from_cv, is_number_of_folds
from adastack.validation.splitters.grouping import group_ids
from adastack.validation.splitters.k_fold import N_FOLDS

Fit = Callable[[Any, Data, dict[str, Any]], None]
_SPLITTING_PARAMETERS = ("eval_set", "X_val", "groups")


def is_search(estimator: Any) -> bool:
    return isinstance(estimator, GridSearchCV.__base__)  # which has no public name


@contextmanager
def guarded(search: Any, data: Data, fit: Fit) -> Iterator[dict[str, Any]]:
    """Yield more parameters for the search's `fit`. Afterwards it holds the user's objects again.

    `fit(estimator, rows, params)` fits one candidate as a member would be fitted.
    """
    if data.copies is None and data.times is None:
        data = with_copies(data)
    cv, estimator, groups = search.cv, search.estimator, group_ids(data)
    is_wrapped = any(
        fit_takes(each, name) for each in components_of(search) for name in _SPLITTING_PARAMETERS
    )
    numbers = np.arange(data.n_rows)
    try:
        if groups is not None and is_number_of_folds(cv) and (n_groups := len(set(groups))) > 1:
            search.cv = folds_from_cv(min(cv or N_FOLDS, n_groups), replace(data, groups=groups))
        if is_wrapped:
            search.estimator = _Candidate(estimator, replace(data, X=numbers, X_test=None), fit)
        is_routed = get_config()["enable_metadata_routing"]  # then nothing unrequested may pass
        yield {"row_numbers": numbers} if is_wrapped and not is_routed else {}
    finally:
        if search.cv is not cv:  # a copy of the folds, which only `fit` reads
            vars(search).pop("_checked_cv_orig", None)
        search.cv, search.estimator = cv, estimator
    if is_wrapped:
        if hasattr(search, "best_estimator_"):
            search.best_estimator_ = search.best_estimator_.estimator
        if search.scoring is None:  # the default scorer holds the estimator
            search.scorer_ = check_scoring(estimator)


class _Candidate:
    """Stands in for the search's estimator. A fit finds its rows' groups by their `row_numbers`."""

    def __init__(self, estimator: Any, rows: Data, fit: Fit) -> None:
        self.estimator, self._rows, self._fit = estimator, rows, fit

    def __getattr__(self, name: str) -> Any:
        if name == "estimator":  # not yet set, during unpickling
            raise AttributeError(name)
        return getattr(self.estimator, name)

    def __sklearn_clone__(self) -> "_Candidate":
        return _Candidate(unfitted_copy(self.estimator), self._rows, self._fit)

    def set_params(self, **params: Any) -> Self:
        self.estimator.set_params(**params)
        return self

    def fit(self, X: Any, y: Any, row_numbers: Any = None, **params: Any) -> Self:
        rows = Data(X, y, self._rows.classes)
        if row_numbers is not None:
            rows = replace(self._rows.take(row_numbers), X=X, y=y, sample_weight=None)
        self._fit(self.estimator, rows, params)
        return self
