"""The folds of an Auto estimator: the user's, or as many as suit the table and the time."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import BaseShuffleSplit

from adastack.validation.data import Data
from adastack.validation.splitters.folds import Fold
from adastack.validation.splitters.from_cv import folds_from_cv, is_number_of_folds
from adastack.validation.splitters.k_fold import N_FOLDS, assign_folds, k_folds, single_fold

MOST_ROWS_TO_CROSS_VALIDATE = 100_000
# With more rows and events, a fifth of them settles the choices, in a fifth of the time.
MOST_ROWS_IF_MEDIUM, _FEWEST_EVENTS_TO_HOLD_OUT = 40_000, 10_000
# From these numbers on, three folds make the same choices as five, in half of the time.
_MOST_ROWS_IF_SMALL, _FEWEST_EVENTS_FOR_FEW_FOLDS, _FEW_FOLDS = 10_000, 2_000, 3
_FEWEST_ROWS_TO_HOLD_OUT = 5_000
CELLS_A_SECOND = 100_000  # about what five folds of one booster get through
_FEWEST_TUNING_FOLDS, _MOST_TUNING_FOLDS = 3, 10


class FoldPlan(NamedTuple):
    """The folds that models are fitted on, and those that the choices among models are made on.

    Attributes
    ----------
    folds : list of Fold
    tuning_fold_ids : each tested row's tuning fold, and -1 for the others. The rounds and the blend
        that predict one tuning fold are chosen on the others, so that the choice does not bias the
        score. The tuning folds are `folds` themselves, if there are enough.
    needs_refit : whether some rows are in no fold's training rows, as in a time series. The
        models that are kept must then be fitted on all rows, however little time there is.
    method : the same in words.
    is_forward : whether the folds may go forward in time, so that their errors include a drift.
    """

    folds: list[Fold]
    tuning_fold_ids: NDArray[np.intp]
    needs_refit: bool
    method: str = ""
    is_forward: bool = False

    @property
    def n_folds(self) -> int:
        return len(self.folds)

    @property
    def is_tested(self) -> NDArray[np.bool_]:
        return self.tuning_fold_ids >= 0

    @property
    def most_training_rows(self) -> int:
        return max(len(fold.train) for fold in self.folds)

    def first_folds(self, n_folds: int) -> "FoldPlan":
        """Return the plan of the first folds alone, in which the others' rows are not tested."""
        folds, fold_ids = self.folds[:n_folds], np.full_like(self.tuning_fold_ids, -1)
        for fold in folds:
            fold_ids[fold.test] = self.tuning_fold_ids[fold.test]
        return self._replace(folds=folds, tuning_fold_ids=fold_ids)

    def fold(self, number: int | None) -> Fold:
        """Return a fold. None stands for the refit, which trains on all rows and tests none."""
        if number is None:
            return Fold.from_mask(np.zeros(len(self.tuning_fold_ids), bool))
        return self.folds[number]


def plan_folds(
    cv: Any, data: Data, n_features: int, time_limit: float | None, seed: int
) -> FoldPlan:
    """Follow the user's `cv`, or else choose folds by the table's size and the time there is."""
    random, needs_refit = np.random.default_rng(seed), False
    n_cells = data.n_rows * n_features * max(1, data.n_classes / 4)
    is_hurried = n_cells > CELLS_A_SECOND * (time_limit or math.inf)
    if isinstance(cv, Integral):
        folds = k_folds(data, int(cv), random)
    elif cv is not None:
        folds = folds_from_cv(cv, data)
        _require_weights(folds, data)
        needs_refit = len(np.unique(np.concatenate([fold.train for fold in folds]))) < data.n_rows
    elif data.n_rows > (_FEWEST_ROWS_TO_HOLD_OUT if is_hurried else MOST_ROWS_TO_CROSS_VALIDATE):
        folds = [single_fold(data, random)]
    elif data.n_rows > MOST_ROWS_IF_MEDIUM and _has_events(data, _FEWEST_EVENTS_TO_HOLD_OUT):
        folds = k_folds(data, N_FOLDS, random)[-1:]
    elif data.n_rows > _MOST_ROWS_IF_SMALL and _has_events(data, _FEWEST_EVENTS_FOR_FEW_FOLDS):
        folds = k_folds(data, _FEW_FOLDS, random)
    else:
        folds = k_folds(data, N_FOLDS, random)
    if data.times is not None:
        needs_refit = True
    method = describe_folds(data, len(folds), is_own=is_number_of_folds(cv))
    is_forward = needs_refit and not isinstance(cv, BaseShuffleSplit)
    return FoldPlan(folds, _tuning_fold_ids(folds, data, random), needs_refit, method, is_forward)


def count_events(y: NDArray[Any]) -> int:
    """Return how many targets are not the commonest one. It is these that inform a score."""
    return len(y) - int(np.unique(y, return_counts=True)[1].max(initial=0))


def _has_events(data: Data, fewest: int) -> bool:
    """Never with groups, of which a fold may have few, or with times, where it is one period."""
    is_shuffled = data.groups is None and data.times is None
    return is_shuffled and count_events(data.y[data.has_weight]) >= fewest


def describe_folds(data: Data, n_folds: int, is_own: bool = True) -> str:
    """Say in words how the rows were split, as in "5 folds, shuffled"."""
    count = f"{n_folds} folds" if n_folds > 1 else "one held-out part"
    if not is_own:
        return f"{count}, as given by cv"
    if data.times is not None:
        by = "" if data.time_column is None else f" by {data.time_column!r}, as the target drifts"
        return f"{count}, forward in time{by}"
    if data.groups is not None:
        return f"{count}, in whole groups"
    if data.copies is not None:
        n_copies = data.n_rows - len(np.unique(data.copies))
        return f"{count}, shuffled, with {n_copies:,} copied rows kept beside their originals"
    return f"{count}, shuffled"


def _tuning_fold_ids(
    folds: list[Fold], data: Data, random: np.random.Generator
) -> NDArray[np.intp]:
    fold_ids = np.full(data.n_rows, -1)
    for number, fold in enumerate(folds):
        fold_ids[fold.test] = number % _MOST_TUNING_FOLDS
    if len(folds) < _FEWEST_TUNING_FOLDS:
        tested = np.flatnonzero(fold_ids >= 0)
        fold_ids[tested] = assign_folds(data, N_FOLDS, random, tested)
    return fold_ids


def _require_weights(folds: list[Fold], data: Data) -> None:
    has_weight = data.has_weight
    if not all(has_weight[fold.train].any() for fold in folds):
        raise ValueError("A fold of cv has no training row with a weight above zero.")
    if not any(has_weight[fold.test].any() for fold in folds):
        raise ValueError("No test row of cv has a weight above zero.")
