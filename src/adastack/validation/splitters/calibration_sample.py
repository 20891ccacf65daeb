"""A stratified sample, divided in thirds, for a small cross-validation of a calibration."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SAMPLE_ROWS = 2_250
_MIN_ROWS_PER_CLASS, _MIN_ROWS_IF_RARE = 30, 300
_MAX_ROWS = 100_000
SEED = np.random.SeedSequence(0)  # hashing a seed takes longer than drawing a small sample


class StratifiedSample(NamedTuple):
    """The sample, class by class. It depends on the classes' sizes alone, wherever the rows are."""

    positions: NDArray[np.intp]  # among the training rows, once sorted stably by class
    weights: NDArray[np.float64]
    fold_ids: NDArray[np.intp]  # 0, 1 or 2
    sizes: NDArray[np.int64]  # of the classes that it is drawn from
    n_rows: int  # their total


def stratified_sample(sizes: NDArray[np.int64], n_wanted: int = SAMPLE_ROWS) -> StratifiedSample:
    """Draw about `n_wanted` rows from classes of these sizes.

    A rare class gets more than its share of rows, and their weights make up for that. The rarer
    it is, the fewer rows of the common class resemble it, so the sample grows until it has some.
    """
    counts = sizes.tolist()  # for a few classes, Python is quicker than NumPy
    n_rows = sum(counts)
    enough = _MIN_ROWS_PER_CLASS * n_rows // max(1, n_rows - max(counts))
    fewest = _MIN_ROWS_PER_CLASS if enough <= SAMPLE_ROWS else _MIN_ROWS_IF_RARE
    n_wanted = max(n_wanted, min(enough, _MAX_ROWS))
    fewest = min(fewest, 3 + n_wanted // len(counts))
    quotas = [min(size, max(size * n_wanted // n_rows, fewest)) for size in counts]
    random, n_sampled = np.random.default_rng(SEED), sum(quotas)
    picks, weights, first = [], [], 0
    for size, quota in zip(counts, quotas, strict=True):
        own = random.choice(size, quota, False) if quota < size else random.permutation(size)
        picks.append(first + own)
        weights.append(size / max(quota, 1) * (n_sampled / n_rows))
        first += size
    thirds = np.arange(2, 2 + max(quotas)) % 3
    fold_ids = np.concatenate([thirds[:quota] for quota in quotas])
    return StratifiedSample(
        np.concatenate(picks), np.array(weights).repeat(quotas), fold_ids, sizes, n_rows
    )
