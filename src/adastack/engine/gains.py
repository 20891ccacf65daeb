"""The gain of a split at each edge between bins, and a bound on the gain inside each bin.

Gini impurity is the squared error of class indicators, and a Newton step is a weighted squared
error, so one formula serves every tree. With weights `a` and `b` on the two sides (each plus the
L2 penalty) and sums `L` and `R` of an output, a split scores

    sum over outputs of (L * b - R * a)^2 / (a * b)

which is the drop in squared error times `a + b`. It has no cancellation in a very light side, and
gives the same bits for a split and its mirror image. The loops run along the edges, to vectorise.
"""

import math

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Record, helper, inlined
from adastack._jit.intrinsics import float_bits
from adastack.engine.state import SQUARE_LANE

NO_SPLIT = -1
LEFT, RIGHT, _CROSS, _SQUARES, _MASS, _TRAVEL, _REACH, _SPREAD = range(8)
TIE_BITS = 16
HALVING = 1 << (52 - TIE_BITS)  # what a ranked score loses when the score is halved
_TINY = 1e-300
UNKNOWN_DRIFT = 1e30


@inlined
def ranked(score: float) -> int:
    """A score as an integer of the same order, rounded to 11 digits.

    Scores that differ by rounding alone then tie, and a tie goes to the first feature and the
    lowest cut. Unlike a tolerance, this is a total order, so the order of search cannot matter.
    """
    return (float_bits(score) + (1 << (TIE_BITS - 1))) >> TIE_BITS


@inlined
def noise_of(settings: Record, sums: NDArray[np.int64], units: NDArray[np.float64]) -> float:
    """A score that fixed-point rounding alone could produce in this node."""
    weight = weight_of(settings, sums, units)
    return (
        1e-22 * weight * (weight if settings.n_classes else sums[SQUARE_LANE] * units[SQUARE_LANE])
    )


@helper
def weight_of(settings: Record, sums: NDArray[np.int64], units: NDArray[np.float64]) -> float:
    weight = 0.0
    for lane in range(settings.n_weight_lanes):
        weight += sums[lane] * units[lane]
    return weight


@helper
def accumulate(
    prefix: NDArray[np.int64], before: NDArray[np.int64], bins: NDArray[np.int64], n_bins: int
) -> None:
    """Fill `prefix[lane, j]` with the sums to the left of edge `j`, for `n_bins + 1` edges."""
    n_lanes = before.size
    for lane in range(n_lanes):
        running, sums, at = before[lane], prefix[lane], np.uint64(lane)
        sums[0] = running
        for j in range(n_bins):
            running += bins[at]
            sums[j + 1] = running
            at += np.uint64(n_lanes)


@helper
def score_edges(
    settings: Record,
    sums: NDArray[np.int64],
    units: NDArray[np.float64],
    prefix: NDArray[np.int64],
    n_edges: int,
    direction: int,
    floats: NDArray[np.float64],
    keys: NDArray[np.int64],
) -> int:
    """Fill `keys` with each edge's ranked score, or NO_SPLIT if it is barred. Return the best."""
    left, right, cross, squares = floats[LEFT], floats[RIGHT], floats[_CROSS], floats[_SQUARES]
    l2, min_weight = settings.l2, settings.min_weight_leaf
    for lane in range(settings.n_weight_lanes):
        below, total, unit = prefix[lane], sums[lane], units[lane]
        for j in range(n_edges):
            left[j] = (left[j] if lane else 0.0) + below[j] * unit
            right[j] = (right[j] if lane else 0.0) + (total - below[j]) * unit
    for lane in range(settings.first_output_lane, settings.stop_output_lane):
        below, total, unit = prefix[lane], sums[lane], units[lane]
        is_first = lane == settings.first_output_lane
        for j in range(n_edges):
            gap = (below[j] * (right[j] + l2) - (total - below[j]) * (left[j] + l2)) * unit
            cross[j] = gap
            squares[j] = (0.0 if is_first else squares[j]) + gap * gap

    noise = noise_of(settings, sums, units)
    counts, fewest, most = prefix[0], np.iinfo(np.int64).min, np.iinfo(np.int64).max
    if settings.min_samples_leaf > 1:
        counts, fewest = prefix[settings.count_lane], settings.min_samples_leaf
        most = sums[settings.count_lane] - fewest
    best = NO_SPLIT
    for j in range(n_edges):
        a, b = left[j], right[j]
        is_allowed = (a >= min_weight) & (b >= min_weight) & (direction * cross[j] <= 0.0)
        is_allowed &= (counts[j] >= fewest) & (counts[j] <= most)
        key = ranked(squares[j] / ((a + l2) * (b + l2)) + noise)
        key = key if is_allowed else NO_SPLIT
        keys[j] = key
        best = max(best, key)
    return best


@helper
def bound_bins(
    settings: Record,
    sums: NDArray[np.int64],
    units: NDArray[np.float64],
    prefix: NDArray[np.int64],
    n_bins: int,
    floats: NDArray[np.float64],
    bounds: NDArray[np.int64],
    wander: NDArray[np.float64],
    drift: float,
) -> None:
    """Fill `bounds` with a ranked score that no split inside each bin exceeds.

    Call it after `score_edges`. In terms of D, the left sum of (output - node mean), a score is
    `T^2 * D^2 / (a * b)` with `T = a + b`. D is known at both edges of a bin, and inside it can
    travel no further than the bin's absolute deviations add up to. For classes that sum is known;
    for values, Cauchy-Schwarz bounds it through the sum of squares. And D strays from the straight
    line between the edges by at most the share `wander + drift` of that sum.
    """
    left, right, gaps, inside = floats[LEFT], floats[RIGHT], floats[_CROSS], floats[_SQUARES]
    mass, travel, reach, spread = floats[_MASS], floats[_TRAVEL], floats[_REACH], floats[_SPREAD]
    l2 = settings.l2
    total = weight_of(settings, sums, units) + 2 * l2
    for j in range(n_bins):
        mass[j] = reach[j] = spread[j] = 0.0
    for lane in range(settings.n_weight_lanes):
        below, unit = prefix[lane], units[lane]
        for j in range(n_bins):
            mass[j] += (below[j + 1] - below[j]) * unit
    for lane in range(settings.first_output_lane, settings.stop_output_lane):
        below, unit, is_class = prefix[lane], units[lane], settings.n_classes > 0
        square_lane = lane if is_class else SQUARE_LANE  # an indicator is its own square
        squares, square_unit = prefix[square_lane], units[square_lane] * (1 + 1e-14)
        mean = sums[lane] * unit / total
        rounding = 1e-15 * abs(mean) * total
        # Many small loops, because the compiler vectorises those and not one large one.
        for j in range(n_bins):
            inside[j] = (below[j + 1] - below[j]) * unit
        for j in range(n_bins):
            square = (squares[j + 1] - squares[j]) * square_unit
            travel[j] = max(0.0, square - 2 * mean * inside[j] + mean * mean * mass[j])
        for j in range(n_bins):
            spread[j] += travel[j]
        for j in range(n_bins if is_class else 0):
            travel[j] = inside[j] * (1 - 2 * mean) + mean * mass[j]
        for j in range(0 if is_class else n_bins):
            travel[j] = math.sqrt(mass[j] * travel[j])
        for j in range(n_bins + 1):
            gaps[j] = below[j] * unit - mean * (left[j] + l2)
        for j in range(n_bins):
            middle, rise, own = abs(gaps[j] + gaps[j + 1]), abs(gaps[j + 1] - gaps[j]), travel[j]
            furthest = (middle + min(own, rise + 2 * (wander[j] + drift) * own)) / 2 + rounding
            reach[j] += furthest * furthest

    noise, factor = noise_of(settings, sums, units), total * total * (1 + 1e-9)
    for j in range(n_bins):
        a, b, squared, deviation = left[j] + l2, right[j + 1] + l2, reach[j], spread[j]
        product = min(a * (right[j] + l2), (left[j + 1] + l2) * b)
        # In a node's first or last bin that product is 0. There, D^2 <= a * spread. In its only
        # bin, a + b is 0 too, and the bound is infinite.
        is_inner = product > 0
        ratio = (squared if is_inner else deviation + _TINY) / (product if is_inner else a + b)
        key = ranked(ratio * factor + noise)
        bounds[j] = key if mass[j] > 0 else NO_SPLIT
