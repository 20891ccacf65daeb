"""Splits on sets of categories: put the categories in order, then cut that order like a number.

For one output, the order of the means holds the best of all subsets (Fisher, 1958). For several,
the means are projected on the direction in which the most telling category departs from the node.
"""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.decorators import Record, helper
from adastack.engine.gains import LEFT, RIGHT, noise_of, ranked, weight_of


@helper
def order_categories(
    settings: Record,
    sums: NDArray[np.int64],
    units: NDArray[np.float64],
    bins: NDArray[np.int64],
    n_bins: int,
    to_beat: int,
    floats: NDArray[np.float64],
    order: NDArray[np.int64],
    ordered_bins: NDArray[np.int64],
) -> int:
    """Fill `order` with the bins that have rows, and `ordered_bins` with their sums. Count them.

    Count none if even a leaf for every category would score below `to_beat`.
    """
    n_lanes, weights, places = units.size, floats[LEFT], floats[RIGHT]
    total, first_lane = weight_of(settings, sums, units), settings.first_output_lane
    anchor, anchor_gain, between = -1, -1.0, 0.0
    for code in range(n_bins):
        own = bins[code * n_lanes :]
        weight = weights[code] = weight_of(settings, own, units)
        if weight > 0:
            gain = _alignment(settings, sums, units, own, weight / total, own, weight / total)
            between += gain / weight
            if weight < total and gain / weight > anchor_gain * (total - weight) * (1 + 1e-9):
                anchor, anchor_gain = code, gain / (weight * (total - weight))
    most = between * (total + 2 * settings.l2) * (1 + 1e-6) + 1e6 * noise_of(settings, sums, units)
    if settings.l2:  # scores are then measured from a mean that is shrunk as well
        most += (
            _alignment(settings, sums, units, sums, 0.0, sums, 0.0) * 2.001 * settings.l2 / total
        )
    if ranked(most) < to_beat:
        return 0
    anchor = anchor if settings.stop_output_lane - first_lane > 1 else -1

    count = 0
    for code in range(n_bins):
        if weights[code] <= 0:
            continue
        own, share = bins[code * n_lanes :], weights[code] / total
        place = (own[first_lane] - sums[first_lane] * share) * units[first_lane]
        if anchor >= 0:
            other = bins[anchor * n_lanes :]
            place = _alignment(settings, sums, units, own, share, other, weights[anchor] / total)
        # Rounded, so that categories with equal means stay in the order of their codes.
        place = np.float64(np.float32(place / (weights[code] + settings.l2)))
        at = count
        while at > 0 and places[at - 1] > place:
            places[at], order[at] = places[at - 1], order[at - 1]
            at -= 1
        places[at], order[at] = place, code
        count += 1
    for at in range(count):
        source = order[at] * n_lanes
        for lane in range(n_lanes):
            ordered_bins[uint64(at * n_lanes + lane)] = bins[uint64(source + lane)]
    return count


@helper
def _alignment(
    settings: Record,
    sums: NDArray[np.int64],
    units: NDArray[np.float64],
    one: NDArray[np.int64],
    one_share: float,
    other: NDArray[np.int64],
    other_share: float,
) -> float:
    """The dot product of two bins' departures from their shares of the node's sums."""
    product = 0.0
    for lane in range(uint64(settings.first_output_lane), uint64(settings.stop_output_lane)):
        total, unit = np.float64(sums[lane]), units[lane]
        product += (
            (one[lane] - total * one_share) * unit * ((other[lane] - total * other_share) * unit)
        )
    return product


@helper
def mark_categories(
    split: Record, order: NDArray[np.int64], count: int, missing: int, left_is_heavier: bool
) -> None:
    """Write the set of a split that cuts `order` at `split.cut`.

    Categories that the node has no rows of go where its missing values go, and those go to the
    heavier side if it has none.
    """
    split.missing_left, split.saw_missing = left_is_heavier, True
    for at in range(count):
        if order[at] == missing:
            split.missing_left = at < split.cut
    marks = split.categories
    for byte in range(32):
        marks[byte] = 255 * split.missing_left
    for at in range(count):
        if (at < split.cut) != split.missing_left:
            marks[order[at] >> 3] ^= 1 << (order[at] & 7)
