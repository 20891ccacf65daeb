"""Which rows are held back from which fit, so that a score is one of unseen rows."""

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from adastack.auto.folds import N_FOLDS, k_folds
from adastack.cli.messages import InputError
from adastack.cli.training.data import TrainingData
from adastack.validation.data import Data
from adastack.validation.folds import Fold


def make_folds(data: TrainingData, seed: int) -> list[Fold]:
    """Folds that keep to the past, or else the Auto estimators' own."""
    if data.times is None:
        y = data.target.values
        rows = Data.checked(y, y, classify=False, sample_weight=data.weights, groups=data.groups)
        return k_folds(rows, N_FOLDS, np.random.default_rng(seed))
    # A moment without weight can neither train a fold nor score one.
    moments = np.unique(data.times if data.weights is None else data.times[data.weights > 0])
    if len(moments) < 3:
        raise InputError("Making folds by time takes 3 moments whose rows have some weight.")
    splits = TimeSeriesSplit(min(N_FOLDS, len(moments) - 1)).split(moments)
    return [
        Fold(*(np.flatnonzero(np.isin(data.times, moments[part])) for part in pair))
        for pair in splits
    ]


def describe_folds(data: TrainingData, n_folds: int, n_tested: int) -> str:
    method = (
        f"cross-validated in {n_folds} folds" if n_folds > 1 else f"on {n_tested:,} rows held out"
    )
    if data.times is not None:
        return f"{method}, each later than the rows trained on"
    return method if data.groups is None else f"{method}, in whole groups"
