"""Puts rows' weights and targets into fixed point, afresh or by a small update."""

import math
from functools import partial

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel, helper, inlined, kernel
from adastack._jit.intrinsics import prefetch
from adastack.engine.histograms import list_of
from adastack.engine.partition import ACTIVE, NOT_SORTED, PASSIVE, place
from adastack.engine.state import (
    COUNT_LANE,
    FIRST_VALUE_LANE,
    LEAF,
    REBUILD,
    SQUARE_LANE,
    WEIGHT_LANE,
    Growth,
    Rows,
)
from adastack.engine.table import BinnedData

FULL_BITS = 60
RUNNING_BITS = 57  # leaves a class's sum room to grow between rebuilds
_COARSEST_UNIT = 2.0**-53
_LARGEST_SUM = 2.0**62
_AHEAD = 48


def scale_for(total: float, bits: int = FULL_BITS) -> float:
    """The power of two in which `total` takes about `bits` bits."""
    # Totals are often 1 give or take rounding. The odd factor keeps them off the step.
    return math.ldexp(1.0, max(math.frexp(total * 0.73)[1] - bits, -1000))


@inlined
def _fixed_weight(weight: float, per_unit: float) -> int:
    """Any weight above zero keeps at least one unit, so an empty bin is one with no rows."""
    return max(int64(weight * per_unit + 0.5), int64(weight > 0))


@fixed_kernel
def load_classes(
    rows: Rows, weights: NDArray[np.float64], counts: NDArray[np.int32], unit: float
) -> None:
    """Load each row's weight. `counts` says how often each was drawn, or is empty for once."""
    amounts, labels, totals = rows.amounts, rows.labels, rows.totals
    for lane in range(totals.size):
        totals[lane] = 0
    for row in range(weights.size):
        amounts[row] = _fixed_weight(weights[row], 1 / unit)
    for row in range(weights.size):
        totals[labels[row]] += amounts[row]
    for row in range(rows.counts.size):
        rows.counts[row] = (counts[row] if counts.size else 1) * (amounts[row] > 0)
        totals[-1] += rows.counts[row]
    _list_rows(rows, weights)


@partial(kernel, fastmath={"reassoc"})  # these sums only choose powers of two
def gradient_totals(
    weights: NDArray[np.float64], pulls: NDArray[np.float64]
) -> tuple[float, float, float, float]:
    """The totals of weight, pull, absolute pull and square. A pull is weight times target."""
    weight, total, size, square = 0.0, 0.0, 0.0, 0.0
    for output in range(pulls.shape[0]):
        weight, own = 0.0, pulls[output]
        for row in range(weights.size):
            pull = own[row]
            pull = pull if weights[row] > 0 else 0.0
            weight += weights[row]
            total += pull
            size += abs(pull)
            square += pull * pull / (weights[row] + 1e-300)
    return weight, total, size, square


@fixed_kernel
def load_gradients(
    rows: Rows,
    weights: NDArray[np.float64],
    pulls: NDArray[np.float64],
    counts: NDArray[np.int32],
    units: NDArray[np.float64],
    squares: NDArray[np.float64],
    lanes: NDArray[np.int64],
) -> None:
    """Load weights and pulls. `squares` and `lanes` are work space for a block of rows.

    Each block is converted lane by lane, which vectorises, and then stored row by row.
    """
    amounts, totals, n_lanes = rows.amounts, rows.totals, units.size
    per_weight, per_pull = 1 / units[WEIGHT_LANE], 1 / units[FIRST_VALUE_LANE]
    per_square = units[FIRST_VALUE_LANE] * per_weight / (per_pull * units[SQUARE_LANE])
    fixed, counted, rounded_up = lanes[WEIGHT_LANE], lanes[COUNT_LANE], lanes[SQUARE_LANE]
    for top in range(0, weights.size, squares.size):
        size, own = min(squares.size, weights.size - top), weights[top:]
        for i in range(size):
            fixed[i] = _fixed_weight(own[i], per_weight)
            counted[i], squares[i] = own[i] > 0, 0.0
        drawn = counts[top:]
        for i in range(min(size, drawn.size)):
            counted[i] *= drawn[i]
        for output in range(pulls.shape[0]):
            own, lane = pulls[output][top:], lanes[FIRST_VALUE_LANE + output]
            for i in range(size):
                pull = np.rint(own[i] * per_pull)
                pull = pull if fixed[i] > 0 else 0.0
                lane[i] = int64(pull)
                squares[i] += pull * pull
        for i in range(size):  # up, since bounds on the gain rest on it
            rounded_up[i] = int64(np.ceil(squares[i] * per_square / max(fixed[i], 1)))
        for number in range(FIRST_VALUE_LANE + pulls.shape[0]):
            lane, total, at = lanes[number], totals[number] if top else 0, top * n_lanes + number
            for i in range(size):
                total += lane[i]
                amounts[uint64(at + i * n_lanes)] = lane[i]
            totals[number] = total
    _list_rows(rows, weights)


@helper
def _list_rows(rows: Rows, weights: NDArray[np.float64]) -> None:
    """List the active rows, then the passive ones, and mark the root's histogram as stale."""
    listed = rows.lists[0]
    low, high = uint64(0), uint64(listed.size - 1)
    for row in range(listed.size):
        low, high = place(listed, row, weights[row] > 0, low, high)
    status, span = rows.status[0], rows.spans[0]
    status.n_active, status.n_pending = low, REBUILD
    status.drift += 1  # nothing is known of the new weights' shape
    span[ACTIVE, 0], span[ACTIVE, 1], span[PASSIVE, 0], span[PASSIVE, 1] = 0, low, low, listed.size


@fixed_kernel
def wrong_share(growth: Growth) -> float:
    """The share of the weight that the tree's leaves vote against."""
    settings, wrong = growth.settings[0], 0.0
    for index in range(settings.n_nodes):
        node = growth.nodes[index]
        for label in range(settings.n_classes if node.feature == LEAF else 0):
            wrong += growth.sums[index, label] * growth.units[label] * (label != node.vote)
    return wrong / growth.nodes[0].weight


@fixed_kernel
def rescale_classes(growth: Growth, factor: float, shrink: float) -> int:
    """Begin to multiply the weights of the tree's wrong rows by `factor`, and all by `shrink`.

    Most rows lie in leaves with one and the same vote. Changing each class's unit does for all of
    those at no cost, and leaves the others to `reweigh_rows`. Return that vote; or REBUILD, with
    nothing changed, if a sum would overflow or lose precision.
    """
    settings, nodes, units = growth.settings[0], growth.nodes, growth.units
    common, most = 0, 0
    for label in range(settings.n_classes):
        size = 0
        for index in range(settings.n_nodes):
            if nodes[index].feature == LEAF and nodes[index].vote == label:
                size += nodes[index].n_samples
        if size > most:
            common, most = label, size
    right = shrink / nodes[0].weight  # which is 1 but for rounding
    for label in range(settings.n_classes):
        unit, total = units[label] * right * (1.0 if label == common else factor), 0.0
        for index in range(settings.n_nodes):
            if nodes[index].feature == LEAF:
                total += growth.sums[index, label] * _ratio(
                    label, nodes[index].vote, common, factor
                )
        if not (total < _LARGEST_SUM and unit < _COARSEST_UNIT):
            return REBUILD
    for label in range(settings.n_classes):
        units[label] *= right * (1.0 if label == common else factor)
    return common


@inlined
def _ratio(label: int, vote: int, common: int, factor: float) -> float:
    """A row's factor in a leaf with this vote, over the factor that its class's unit took."""
    return (1.0 if label == vote else factor) / (1.0 if label == common else factor)


@fixed_kernel
def reweigh_rows(
    table: BinnedData,
    rows: Rows,
    growth: Growth,
    weights: NDArray[np.float64],
    common: int,
    factor: float,
) -> None:
    """Finish `rescale_classes` on the leaves with other votes. `weights` are in class units."""
    status, amounts, labels = rows.status[0], rows.amounts, rows.labels
    count = uint64(0)
    for index in range(growth.settings[0].n_nodes):
        node = growth.nodes[index]
        if node.feature != LEAF or node.vote == common:
            continue
        listed = rows.lists[list_of(node.depth)]
        if status.sorted_by != NOT_SORTED:
            listed = table.order[table.columns[status.sorted_by].first_entry :]
        listed = listed[rows.spans[index, ACTIVE, 0] : rows.spans[index, ACTIVE, 1]]
        vote, change_of_vote, change_of_common = node.vote, 0, 0
        for i in range(listed.size):
            coming = uint64(listed[uint64(min(i + _AHEAD, listed.size - 1))])
            prefetch(labels, coming)
            prefetch(weights, coming)
            prefetch(amounts, coming)
            row = listed[i]
            is_vote, is_common = labels[row] == vote, labels[row] == common
            weights[row] *= (factor if is_common else 1.0) * (1 / factor if is_vote else 1.0)
            change = _fixed_weight(weights[row], 1.0) - amounts[row]
            amounts[row] += change
            rows.pending_rows[count], rows.pending_amounts[count] = row, change
            count += uint64(change != 0)
            change_of_vote += change * is_vote
            change_of_common += change * is_common
        rows.totals[vote] += change_of_vote
        rows.totals[common] += change_of_common
    status.drift += math.log(factor) / 4
    status.n_pending = int64(count) if growth.nodes[0].is_summed else REBUILD
