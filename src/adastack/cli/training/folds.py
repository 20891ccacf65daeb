"""Which rows are held back from which fit, so that a score is one of unseen rows."""

import numpy as np

from adastack.cli.messages import InputError
from adastack.cli.training.data import TrainingData
from adastack.validation.data import Data
from adastack.validation.splitters.folds import Fold
from adastack.validation.splitters.k_fold import N_FOLDS, TooFewTimesError, k_folds


def make_folds(data: TrainingData, seed: int) -> list[Fold]:
    """The Auto estimators' own folds, which go forward in time if the rows have times."""
    y = data.target.values
    rows = Data(y, y, sample_weight=data.weights, groups=data.groups, times=data.times)
    try:
        return k_folds(rows, N_FOLDS, np.random.default_rng(seed))
    except TooFewTimesError as error:
        raise InputError(str(error)) from None


def describe_folds(data: TrainingData, n_folds: int, n_tested: int) -> str:
    method = (
        f"cross-validated in {n_folds} folds" if n_folds > 1 else f"on {n_tested:,} rows held out"
    )
    if data.times is not None:
        return f"{method}, each later than the rows trained on"
    return method if data.groups is None else f"{method}, in whole groups"
