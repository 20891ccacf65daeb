"""Keeps the best split of a node, with ties broken so that the order of search cannot matter."""

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Record, helper


@helper
def update_best_split(
    best: Record,
    best_sums: NDArray[np.int64],
    gain: int,
    feature: int,
    missing_left: bool,
    cut: int,
    prefix: NDArray[np.int64],
    edge: int,
) -> bool:
    """Replace `best` if the new split gains more. Return whether it did.

    A tie goes to the lower feature, then to missing values on the right, then to the lower cut.

    best, best_sums : a SPLIT record, and the sums (n_stats,) of its left side.
    gain, feature, missing_left, cut : the new split.
    prefix, edge : the sums of the new split's left side are `prefix[:, edge]`.
    """
    position = (feature << 33) + (missing_left << 32) + cut
    best_position = (best.feature << 33) + (best.missing_left << 32) + best.cut
    if gain < best.gain or (gain == best.gain and position >= best_position):
        return False
    best.gain, best.feature, best.missing_left, best.cut = gain, feature, missing_left, cut
    for stat in range(best_sums.size):
        best_sums[stat] = prefix[stat, edge]
    return True
