"""Carries a time series' latest level forward, which forecasters call an intercept correction.

A few forward folds settle the rounds only roughly, so the trees may stop short of the level at
which the series ends. Every later row would inherit that error.
"""

import numpy as np
from numpy.typing import NDArray

from adastack.auto.preparation.dataset import CVDataset, RawPredictions
from adastack.model.ensemble import LEAF, NUMERIC, Ensemble

_MOST_PERIODS, _FEWEST_PERIODS, _FEWEST_ROWS = 100, 10, 10


def latest_level_stump(
    dataset: CVDataset,
    times: NDArray[np.floating],
    raw: RawPredictions,
    column: int,
    like: Ensemble,
) -> Ensemble | None:
    """Return a stump on the date `column` that corrects the last period and all after it.

    The correction is that period's mean residual, times the share of a period's residual that
    lasted into the next one in training. `raw` is standardised, and `like` is the model so far.
    """
    rows = np.flatnonzero(dataset.weights > 0)
    n_periods = min(_MOST_PERIODS, len(rows) // _FEWEST_ROWS)
    ends = np.unique(np.quantile(times[rows], np.linspace(0, 1, n_periods + 1)[1:], method="lower"))
    if len(ends) < _FEWEST_PERIODS:
        return None
    period_of = ends.searchsorted(times[rows])
    periods = [rows[period_of == number] for number in range(len(ends))]
    shifts = np.array([dataset.mean_shift(raw[period], period) for period in periods])
    shifts -= shifts.mean()
    persistence = min(1.0, shifts[1:] @ shifts[:-1] / (shifts[:-1] @ shifts[:-1] or 1.0))
    if persistence < 2 / np.sqrt(len(ends)):  # no more than chance
        return None
    share, step = len(periods[-1]) / len(rows), dataset.raw_scale * persistence * shifts[-1]
    threshold, value = np.array([ends[-2], 0, 0], np.float64), np.array([[0.0], [0.0], [step]])
    return Ensemble(
        n_features=like.n_features,
        combine="sum",
        baseline=np.zeros(1),
        tree_start=np.array([0, 3], np.int64),
        tree_round=np.zeros(1, np.int32),
        tree_output=np.zeros(1, np.int32),
        tree_weight=np.ones(1),
        feature=np.array([column, LEAF, LEAF], np.int32),
        left=np.array([1, LEAF, LEAF], np.int32),
        threshold=threshold,
        midpoint=threshold,
        missing_left=np.array([True, False, False]),
        category_set=np.full(3, NUMERIC, np.int32),
        category_sets=like.category_sets[:0],
        value=value,
        fitted=value,
        cover=np.array([1, 1 - share, share]),
        n_samples=np.array([len(rows), len(rows) - len(periods[-1]), len(periods[-1])], np.int64),
        impurity=np.zeros(3),
    )
