"""Random numbers addressed by position, so that no draw depends on threads or partitions."""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack.engine.jit import inlined, kernel


@inlined
def uniform(seed: int, position: int) -> float:
    """The number in [0, 1) at `position` of the SplitMix64 stream that starts at `seed`."""
    bits = uint64(seed) + uint64(position + 1) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return (bits >> uint64(11)) * 2.0**-53


@kernel
def keep_at_random(counts: NDArray[np.int32], share: float, seed: int, first_row: int) -> None:
    """Set each count to 1 with probability `share`, else to 0."""
    for row in range(counts.size):
        counts[row] = uniform(seed, first_row + row) < share


@kernel
def count_draws(
    weights: NDArray[np.float64],
    draws: NDArray[np.float64],
    ranges: NDArray[np.float64],
    guide: NDArray[np.int32],
    counts: NDArray[np.int32],
) -> None:
    """Give each row a slice of [0, 1) by its weight, and count the `draws` that fall in each.

    `ranges` gets the slices' upper ends. This is `searchsorted(ranges, draws, "right")`, but a
    guide to where each part of [0, 1) begins replaces the binary search. `guide` and `counts`
    arrive as zeros.
    """
    total, n_slices = 0.0, guide.size - 2
    for row in range(weights.size):
        total += weights[row]
        ranges[row] = total
    for row in range(weights.size):
        ranges[row] /= total
    for row in range(weights.size):
        guide[uint64(int64(ranges[row] * n_slices) + 1)] += 1
    passed = 0
    for cell in range(guide.size):
        guide[cell] = passed = passed + guide[cell]
    for draw in draws:
        row = uint64(guide[uint64(int64(draw * n_slices))])
        for _ in range(2):  # nearly all searches end here, with no branch to mispredict
            row += uint64(ranges[row] <= draw)
        while ranges[row] <= draw:
            row += uint64(1)
        counts[row] += 1
