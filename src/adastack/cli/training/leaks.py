"""Columns that give the target away, because they were filled in after the event."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.stats import rankdata

from adastack.cli.arguments.choices import TaskType
from adastack.cli.messages import quote
from adastack.cli.training.target import Target

_SAMPLE_SIZE = 5_000
_MIN_ROWS = 30
_N_BINS = 32
# The share of the target's variance that one honest column seldom explains.
_SUSPICIOUS = {TaskType.CLASSIFICATION: 0.85, TaskType.REGRESSION: 0.98}
_BEYOND_CHANCE = 1e-9


def find_leaks(X: pl.DataFrame, target: Target) -> dict[str, str]:
    """Map each suspect column to the evidence against it."""
    if X.height < _MIN_ROWS:
        return {}
    sample = np.random.default_rng(0).permutation(X.height)[:_SAMPLE_SIZE]
    y = target.values[sample]
    if target.task == TaskType.REGRESSION:
        y = rankdata(y)  # a long tail would hide a leak
    leaks = {}
    for values in X[sample]:
        share = _share_explained(_bins(values), y, target.task)
        if share >= _SUSPICIOUS[target.task]:
            leaks[values.name] = f"alone it explains {share:.0%} of the variation"
        elif target.classes is not None and (label := _implied_class(values, y)) is not None:
            leaks[values.name] = (
                f"wherever it is filled in, the target is {quote(target.classes[label])}"
            )
    return leaks


def _bins(values: pl.Series) -> NDArray[np.intp]:
    """A code for each category, or for each range of numbers. Missing values have their own."""
    if values.dtype in (pl.String, pl.Categorical, pl.Enum):
        codes = values.cast(pl.String).rank("dense")
    elif values.n_unique() <= _N_BINS:
        codes = values.rank("dense")
    else:
        n_bins = min(_N_BINS, len(values) // 3)
        codes = 1 + values.rank("min") * n_bins // (values.count() + 1)
    return codes.fill_null(0).to_numpy().astype(np.intp)


def _share_explained(bins: NDArray[np.intp], y: NDArray, task: TaskType) -> float:
    """R squared of guessing each row from the other rows of its bin.

    For classes it is taken over their indicators, which makes it the Brier skill score.
    """
    sizes = np.bincount(bins)
    if task == TaskType.REGRESSION:
        total = y.var() * len(y)
        squares = np.bincount(bins, y**2)
        squared_sums = np.bincount(bins, y) ** 2
    else:
        total = len(y) - (np.bincount(y) ** 2).sum() / len(y)
        squares = sizes
        pairs, counts = np.unique(y * len(sizes) + bins, return_counts=True)
        squared_sums = np.bincount(pairs % len(sizes), counts**2, minlength=len(sizes))
    shared = sizes > 1
    n = sizes[shared]
    left_out = (squares[shared] - squared_sums[shared] / n) * (n / (n - 1)) ** 2
    alone = total * np.count_nonzero(sizes == 1) / len(y)  # nothing to guess those rows from
    return float(1 - (left_out.sum() + alone) / total) if total else 0.0


def _implied_class(values: pl.Series, y: NDArray) -> int | None:
    """The class of all the rows that have a value, if that can hardly be chance."""
    labels = y[values.is_not_null().to_numpy()]
    if not len(labels) or (labels != labels[0]).any():
        return None
    chance = np.mean(y == labels[0]) ** len(labels)
    return int(labels[0]) if chance < _BEYOND_CHANCE else None
