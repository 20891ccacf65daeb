"""Which rows each fit learns from, and which it is tested on."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.validation.data import Data
from adastack.validation.folds import Fold, make_folds

N_FOLDS = 5
MOST_ROWS_TO_CROSS_VALIDATE = 100_000
_N_FOLDS_IF_SMALL = 10  # each model then learns from more rows, which matters when they are few
_MOST_ROWS_IF_SMALL, _MOST_CELLS_IF_SMALL = 6_000, 400_000
_FEWEST_ROWS_TO_HOLD_OUT = 5_000
_MOST_HELD_OUT = 50_000
_CELLS_A_SECOND = 100_000  # about what five folds of one booster get through
_FEWEST_FOLDS_AS_PARTS = 3


class Plan(NamedTuple):
    """The folds of a fit.

    `parts` numbers the tested rows, and has -1 for the others. Every choice is judged on each part
    after being made on the rest. The parts are the folds, if there are enough of them.

    `refits` says that the folds leave rows that no model learns from, as a time series' do. The
    boosters that are kept are then fitted again, on all rows.
    """

    folds: list[Fold]
    parts: NDArray[np.intp]
    refits: bool

    @property
    def whole(self) -> int:
        """The number of the fold that trains on all rows and tests none."""
        return len(self.folds)

    def fold(self, number: int) -> Fold:
        if number == self.whole:
            return _fold(np.zeros(len(self.parts), bool))
        return self.folds[number]


def make_plan(cv: Any, data: Data, n_features: int, time_limit: float | None, seed: int) -> Plan:
    """Follow the user's `cv`, or else choose folds by the table's size and the time there is."""
    random, refits = np.random.default_rng(seed), False
    n_cells = data.n_rows * n_features * max(1, data.n_classes / 4)
    is_hurried = n_cells > _CELLS_A_SECOND * (time_limit or math.inf)
    if isinstance(cv, Integral):
        folds = k_folds(data, int(cv), random)
    elif cv is not None:
        folds = make_folds(cv, data)
        _require_weights(folds, data)
        refits = len(np.unique(np.concatenate([fold.train for fold in folds]))) < data.n_rows
    elif data.n_rows > (_FEWEST_ROWS_TO_HOLD_OUT if is_hurried else MOST_ROWS_TO_CROSS_VALIDATE):
        folds = _one_fold(data, random)
    else:
        is_small = data.n_rows <= _MOST_ROWS_IF_SMALL and n_cells <= _MOST_CELLS_IF_SMALL
        folds = k_folds(data, _N_FOLDS_IF_SMALL if is_small and not time_limit else N_FOLDS, random)
    return Plan(folds, _parts(folds, data, random), refits)


def k_folds(data: Data, n_folds: int, random: np.random.Generator) -> list[Fold]:
    """`n_folds` folds, or fewer if there are not that many rows or groups."""
    hands = deal(data, min(n_folds, _count_units(data)), random)
    return [_fold(hands == hand) for hand in range(hands.max() + 1)]


def deal(
    data: Data, n_hands: int, random: np.random.Generator, rows: NDArray[np.intp] | None = None
) -> NDArray[np.intp]:
    """Number all rows, or those given, from 0 to below `n_hands`.

    Groups stay whole. Otherwise the target is spread evenly, so no class is in one hand if it
    could be in two.
    """
    data = data if rows is None else replace(data, X=data.y).take(rows)
    is_weightless = np.zeros(data.n_rows) if data.sample_weight is None else data.sample_weight == 0
    if data.groups is None:
        owners, keys = np.arange(data.n_rows), (data.y, is_weightless)
    else:
        owners = np.unique(data.groups, return_inverse=True)[1]
        sizes = np.bincount(owners, 1 - is_weightless)
        keys = (np.bincount(owners, data.y) / np.bincount(owners), -sizes)
    shuffled = random.permutation(len(keys[0]))
    order = shuffled[np.lexsort([key[shuffled] for key in keys])]
    hands = np.empty(len(order), np.intp)
    hands[order] = np.arange(len(order)) % n_hands
    return hands[owners]


def _one_fold(data: Data, random: np.random.Generator) -> list[Fold]:
    """A tenth of the rows held out, or less of a very large table."""
    n_hands = min(max(10, data.n_rows // _MOST_HELD_OUT), _count_units(data))
    is_tested = deal(data, n_hands, random) == n_hands // 2
    if data.n_classes and data.groups is None:  # the only model must meet every class
        is_tested &= np.bincount(data.y, ~is_tested)[data.y] > 0
    return [_fold(is_tested)]


def _parts(folds: list[Fold], data: Data, random: np.random.Generator) -> NDArray[np.intp]:
    parts = np.full(data.n_rows, -1)
    for number, fold in enumerate(folds):
        parts[fold.test] = number % _N_FOLDS_IF_SMALL
    if len(folds) < _FEWEST_FOLDS_AS_PARTS:
        tested = np.flatnonzero(parts >= 0)
        parts[tested] = deal(data, N_FOLDS, random, tested)
    return parts


def _fold(is_tested: NDArray[np.bool_]) -> Fold:
    return Fold(np.flatnonzero(~is_tested), np.flatnonzero(is_tested))


def _count_units(data: Data) -> int:
    counts = np.ones(data.n_rows, bool) if data.sample_weight is None else data.sample_weight > 0
    if data.groups is None:
        n_units, noun = int(counts.sum()), "sample"
    else:
        n_units, noun = len(np.unique(data.groups[counts])), "group"
    if n_units < 2:
        raise ValueError(f"Cross-validation needs at least 2 {noun}s, but there is only 1 {noun}.")
    return n_units


def _require_weights(folds: list[Fold], data: Data) -> None:
    if (weights := data.sample_weight) is None:
        return
    if not all(weights[fold.train].any() for fold in folds):
        raise ValueError("A fold of cv has no training row with a weight above zero.")
    if not any(weights[fold.test].any() for fold in folds):
        raise ValueError("No test row of cv has a weight above zero.")
