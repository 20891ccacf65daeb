"""A stratified sample, divided in thirds, for a small cross-validation of a calibration."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._utils.arrays import starts_of

SAMPLE_ROWS = 2_250
_MIN_ROWS_PER_CLASS, _MIN_ROWS_IF_RARE = 30, 300
_MAX_ROWS = 100_000
SEED = np.random.SeedSequence(0)  # hashing a seed takes longer than drawing a small sample


class StratifiedSample(NamedTuple):
    """The sample, class by class. It depends on the classes' sizes alone, wherever the rows are."""

    positions: NDArray[np.intp]  # among the training rows, once sorted stably by class
    weights: NDArray[np.float64]
    fold_ids: NDArray[np.intp]  # 0, 1 or 2
    n_rows: int  # drawn from


def stratified_sample(sizes: NDArray[np.int64], n_wanted: int = SAMPLE_ROWS) -> StratifiedSample:
    """Draw about `n_wanted` rows from classes of these sizes.

    A rare class gets more than its share of rows, and their weights make up for that. The rarer
    it is, the fewer rows of the common class resemble it, so the sample grows until it has some.
    """
    n_rows = int(sizes.sum())
    enough = _MIN_ROWS_PER_CLASS * n_rows // max(1, n_rows - int(sizes.max()))
    fewest = _MIN_ROWS_PER_CLASS if enough <= SAMPLE_ROWS else _MIN_ROWS_IF_RARE
    n_wanted = max(n_wanted, min(enough, _MAX_ROWS))
    fewest = min(fewest, 3 + n_wanted // len(sizes))
    quotas = np.minimum(sizes, np.maximum(sizes * n_wanted // n_rows, fewest))
    random, starts = np.random.default_rng(SEED), starts_of(sizes)
    picks = [
        first + (random.choice(size, quota, False) if quota < size else random.permutation(size))
        for first, size, quota in zip(starts.tolist(), sizes.tolist(), quotas.tolist(), strict=True)
    ]
    fold_ids = (np.arange(quotas.sum()) - starts_of(quotas).repeat(quotas) + 2) % 3
    weights = (sizes / np.maximum(quotas, 1) * (quotas.sum() / n_rows)).repeat(quotas)
    return StratifiedSample(np.concatenate(picks), weights, fold_ids, n_rows)
