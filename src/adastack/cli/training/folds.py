"""Which rows are held back from which fit, so that a score is one of unseen rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from adastack.cli.training.data import TrainingData

N_FOLDS = 5


class Fold(NamedTuple):
    train: NDArray[np.intp]
    test: NDArray[np.intp]


def make_folds(data: TrainingData, seed: int) -> list[Fold]:
    """Folds that keep to the past, or keep groups whole, or else keep the classes' shares."""
    if data.times is not None:
        moments = np.arange(data.times.max() + 1)
        splits = TimeSeriesSplit(min(N_FOLDS, len(moments) - 1)).split(moments)
        return [
            Fold(*(np.flatnonzero(np.isin(data.times, part)) for part in pair)) for pair in splits
        ]
    if data.groups is not None:
        splitter = GroupKFold(min(N_FOLDS, data.groups.max() + 1), shuffle=True, random_state=seed)
        return [Fold(*pair) for pair in splitter.split(data.groups, groups=data.groups)]
    order = np.random.default_rng(seed).permutation(data.X.height)
    if data.target.classes is not None:
        order = order[np.argsort(data.target.values[order].astype(np.int16), kind="stable")]
    turns = np.empty(len(order), np.int8)
    turns[order] = np.arange(len(order)) % N_FOLDS
    return [Fold(np.flatnonzero(turns != k), np.flatnonzero(turns == k)) for k in range(N_FOLDS)]


def describe_folds(data: TrainingData) -> str:
    """The words that follow "cross-validated" or "held out"."""
    if data.times is not None:
        return ", each later than the rows trained on"
    return "" if data.groups is None else ", in whole groups"
