"""Passes over all rows that would take NumPy several passes and temporaries."""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack._jit.random import uniform


@kernel
def scale_by_leaf(
    weights: NDArray[np.float64],
    leaves: NDArray[np.int32],
    labels: NDArray[np.int32],
    roots: NDArray[np.float64],
) -> None:
    """Multiply each weight by the square of `roots[leaf, label]`, which may itself overflow."""
    for row in range(weights.size):
        root = roots[uint64(leaves[row]), uint64(labels[row])]
        weights[row] = weights[row] * root * root if weights[row] > 0 else 0.0


@kernel
def scale_by_class(
    weights: NDArray[np.float64], labels: NDArray[np.int32], factors: NDArray[np.float64]
) -> None:
    for row in range(weights.size):
        weights[row] *= factors[uint64(labels[row])]


@kernel
def normalise(
    weights: NDArray[np.float64], total: float, floor: float, sample_weight: NDArray[np.float64]
) -> None:
    """Divide by `total`, then raise to `floor` the rows that have a sample weight."""
    for row in range(weights.size):
        weights[row] = max(weights[row] / total, floor) if sample_weight[row] > 0 else 0.0


@kernel
def add_by_leaf(
    scores: NDArray[np.float64], first: int, leaves: NDArray[np.int32], steps: NDArray[np.float64]
) -> None:
    """Add `steps[leaf]` to `scores[first:, row]`."""
    for output in range(steps.shape[1]):
        own = scores[first + output]
        for row in range(own.size):
            own[row] += steps[uint64(leaves[row]), output]


@kernel
def sum_by_leaf(
    sums: NDArray[np.float64],
    leaves: NDArray[np.int32],
    amounts: NDArray[np.float64],
    factors: NDArray[np.float64],
) -> None:
    """Add `amounts[:, row] * factors[row]` to `sums[leaf]`."""
    for row in range(leaves.size):
        own = sums[uint64(leaves[row])]
        for output in range(own.size):
            own[output] += amounts[output, row] * factors[row]


@kernel
def quantile_by_leaf(
    quantiles: NDArray[np.float64],
    remaining: NDArray[np.float64],
    leaves: NDArray[np.int32],
    values: NDArray[np.float64],
    weights: NDArray[np.float64],
    order: NDArray[np.int64],
) -> None:
    """Find each leaf's first value, in `order`, at which its `remaining` weight is used up."""
    for row in order:
        leaf = uint64(leaves[uint64(row)])
        if remaining[leaf] > 0 and weights[uint64(row)] > 0:
            quantiles[leaf] = values[uint64(row)]
            remaining[leaf] -= weights[uint64(row)]


@kernel
def logit_derivatives(
    pulls: NDArray[np.float64],
    curvatures: NDArray[np.float64],
    totals: NDArray[np.float64],
    labels: NDArray[np.int32],
    weights: NDArray[np.float64],
    least_curvature: float,
) -> None:
    """The weighted derivatives of the log loss, given probabilities as `pulls / totals`.

    Both are overwritten: `totals` with each row's weighted probability of the wrong classes.
    """
    is_binary = pulls.shape[0] == 1
    for row in range(labels.size):
        totals[row] = 1 / totals[row]
    for output in range(pulls.shape[0]):
        label, pull, curvature = output + is_binary, pulls[output], curvatures[output]
        for row in range(labels.size):
            share = pull[row] * totals[row]
            pull[row] = ((labels[row] == label) - share) * weights[row]
            curvature[row] = max(share * (1 - share), least_curvature) * weights[row]
    for row in range(labels.size):
        totals[row] = abs(pulls[uint64(0 if is_binary else labels[row]), row])


@kernel
def insert_into_medians(
    history: NDArray[np.float64], count: int, values: NDArray[np.float64], weight: float
) -> None:
    """Insert each row's value, and overwrite it with the row's new weighted median.

    `history[row, :count]` holds the row's values in order, each with the weight up to and at it.
    """
    for row in range(values.size):
        own, at = history[row], count
        while at and own[uint64(at - 1), 0] > values[row]:
            own[uint64(at), 0] = own[uint64(at - 1), 0]
            own[uint64(at), 1] = own[uint64(at - 1), 1] + weight
            at -= 1
        own[at, 0], own[at, 1] = values[row], weight + (own[at - 1, 1] if at else 0.0)
        low, high = 0, count
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if 2 * own[middle, 1] >= own[count, 1] else (middle + 1, high)
        values[row] = own[low, 0]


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
