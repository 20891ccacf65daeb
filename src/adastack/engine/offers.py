"""Keeps the best of the splits that a search comes across."""

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Record, helper


@helper
def offer(
    best: Record,
    best_sums: NDArray[np.int64],
    key: int,
    feature: int,
    missing_left: bool,
    cut: int,
    prefix: NDArray[np.int64],
    edge: int,
) -> bool:
    """Take the split at `edge` of `prefix` if it is better, or as good and comes first."""
    place = (feature << 33) + (missing_left << 32) + cut
    best_place = (best.feature << 33) + (best.missing_left << 32) + best.cut
    if key < best.key or (key == best.key and place >= best_place):
        return False
    best.key, best.feature, best.missing_left, best.cut = key, feature, missing_left, cut
    for lane in range(best_sums.size):
        best_sums[lane] = prefix[lane, edge]
    return True
