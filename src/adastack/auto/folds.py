"""The default folds: shuffled, with groups kept whole or else the target spread evenly."""

import numpy as np
from numpy.typing import NDArray

from adastack.stacking.data import Data
from adastack.stacking.folds import Fold

N_FOLDS = 5
_FEWEST_FOLDS_AS_PARTS = 3
_MOST_HELD_OUT = 50_000


def deal(data: Data, n_hands: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Give each row a number below `n_hands`. Any class with two rows gets two numbers."""
    weights = np.ones(data.n_rows) if data.sample_weight is None else data.sample_weight
    if data.groups is None:
        owners, keys = np.arange(data.n_rows), (data.y, weights == 0)
    else:
        owners = np.unique(data.groups, return_inverse=True)[1]
        sizes = np.bincount(owners, weights > 0)
        keys = (np.bincount(owners, data.y) / np.bincount(owners), -sizes)
    shuffled = random.permutation(len(keys[0]))
    order = shuffled[np.lexsort([key[shuffled] for key in keys])]
    hands = np.empty(len(order), np.intp)
    hands[order] = np.arange(len(order)) % n_hands
    return hands[owners]


def k_folds(data: Data, n_folds: int, random: np.random.Generator) -> list[Fold]:
    """`n_folds` folds, or fewer if there are not that many rows or groups."""
    hands = deal(data, min(n_folds, _count_units(data)), random)
    return [_fold(hands == hand) for hand in range(hands.max() + 1)]


def one_fold(data: Data, random: np.random.Generator) -> list[Fold]:
    """A tenth of the rows held out, or less of a very large table."""
    n_hands = min(max(10, data.n_rows // _MOST_HELD_OUT), _count_units(data))
    return [_fold(deal(data, n_hands, random) == n_hands - 1)]


def tested_parts(folds: list[Fold], data: Data, random: np.random.Generator) -> NDArray[np.intp]:
    """Number the tested rows by part, and the others -1.

    A choice is judged on each part after being made on the others. The parts are the folds if there
    are enough of them.
    """
    parts = np.full(data.n_rows, -1)
    for number, fold in reversed(list(enumerate(folds))):
        parts[fold.test] = number % (2 * N_FOLDS)
    if len(folds) < _FEWEST_FOLDS_AS_PARTS:
        tested = np.flatnonzero(parts >= 0)
        parts[tested] = deal(data.take(tested), N_FOLDS, random)
    return parts


def _fold(is_tested: NDArray[np.bool_]) -> Fold:
    return Fold(np.flatnonzero(~is_tested), np.flatnonzero(is_tested))


def _count_units(data: Data) -> int:
    counts = np.ones(data.n_rows, bool) if data.sample_weight is None else data.sample_weight > 0
    if data.groups is None:
        n_units, noun = np.count_nonzero(counts), "sample"
    else:
        n_units, noun = len(np.unique(data.groups[counts])), "group"
    if n_units < 2:
        raise ValueError(f"Cross-validation needs at least 2 {noun}s, but there is only 1 {noun}.")
    return int(n_units)
