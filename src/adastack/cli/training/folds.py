"""Which rows are held back from which fit, so that a score is one of unseen rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from adastack.cli.messages import InputError
from adastack.cli.training.data import TrainingData
from adastack.columns import learn_schema
from adastack.validation.data import Data
from adastack.validation.splitters.dependence import with_dependence
from adastack.validation.splitters.folds import Fold
from adastack.validation.splitters.k_fold import N_FOLDS, TooFewTimesError, k_folds


def rows_of(data: TrainingData) -> Data:
    """The rows as `validation` takes them, with the groups and times that the user named."""
    target = data.target
    return Data(data.X, target.values, target.classes, data.weights, data.groups, times=data.times)


def dependent_rows(data: TrainingData) -> Data:
    """The same with the copies, or the order in time, that an Auto estimator would find."""
    return with_dependence(rows_of(data), *learn_schema(data.X))


def make_folds(rows: Data, seed: int) -> list[Fold]:
    """The Auto estimators' own folds, which go forward in time if the rows have times."""
    try:
        return k_folds(rows, N_FOLDS, np.random.default_rng(seed))
    except TooFewTimesError as error:
        raise InputError(str(error)) from None


def latest_fold(data: TrainingData) -> tuple[str, Fold] | None:
    """The first date column that can be split, and the last of the folds forward in its time."""
    rows = rows_of(data)
    for dates in data.X.select(pl.selectors.datetime()):
        is_usable = dates.is_not_null().to_numpy() & rows.has_weight
        times = dates.to_physical().fill_null(0).to_numpy()
        if len(np.unique(times[is_usable])) >= 3:
            fold = make_folds(replace(rows, times=times, sample_weight=is_usable * 1.0), 0)[-1]
            return dates.name, Fold(*(side[is_usable[side]] for side in fold))
    return None


def describe_score(folds: str, n_folds: int, n_tested: int) -> str:
    """Where a score comes from, given `describe_folds`' words for the folds."""
    if n_folds > 1:
        return f"cross-validated in {folds}"
    return f"on {n_tested:,} rows held out, {folds.partition(', ')[2]}"
