"""Weighted quantiles of all rows, or of the rows of each leaf, in linear time."""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel, helper, summing
from adastack._jit.parallel import ALONE, Team, for_each_task
from adastack._jit.random import uniform
from adastack._jit.row_kernel import row_kernel
from adastack.losses.base import Floats

_BLOCK_ROWS, _MOST_BLOCKS = 8192, 128
_NEARLY_ALL = 1 - 1e-12  # of the weight that is wanted, so that rounding does not decide a tie
_SAMPLED_ROWS = 8192
_MARGIN = 0.02  # over three standard errors of a quantile of that sample, with equal weights


class _Rows(NamedTuple):
    """The rows, and room to group them by leaf."""

    leaves: NDArray[np.int32]  # (rows,), as are the next two
    values: Floats
    weights: Floats
    ends: NDArray[np.int64]  # (blocks, nodes): where each block's rows of a leaf end in `grouped`
    grouped: Floats  # (4, rows): values and weights by leaf, then those still to be searched


def weighted_quantile(
    values: Floats, weights: Floats, quantile: float, team: Team = ALONE
) -> float:
    """`weighted_quantiles` for all rows as one leaf, which only one thread can search.

    So a sample gives two values that the quantile is likely to lie between (Floyd and Rivest,
    1975). If it does, the other rows are left out of the search.
    """
    if (step := len(values) // _SAMPLED_ROWS) >= 8:
        sample = values[::step].copy(), weights[::step].copy()
        low, high = (
            weighted_quantiles(*sample, quantile + each)[0] for each in (-_MARGIN, _MARGIN)
        )
        kept = np.empty(len(values))
        below, between, total = _keep_between(team, kept, values, weights, low, high)
        if 0 < (wanted := total * quantile * _NEARLY_ALL - below) <= between:
            weights, quantile = kept, wanted / between
    return float(weighted_quantiles(values, weights, quantile, team=team)[0])


def weighted_quantiles(
    values: Floats,
    weights: Floats,
    quantile: float,
    leaves: NDArray[np.int32] | None = None,
    n_nodes: int = 1,
    team: Team = ALONE,
    huber_delta: float = 0.0,
) -> Floats:
    """Return each leaf's lowest value at which its weights, in order, reach the quantile.

    A node with no weight gets 0. With `huber_delta`, each result then takes one step of Huber's
    M-estimate: the mean difference of the leaf's values from it, each clipped to that size.
    """
    n_rows = len(values)
    n_blocks = min(_MOST_BLOCKS, 1 + n_rows // (_BLOCK_ROWS + 32 * n_nodes))
    rows = _Rows(
        np.zeros(n_rows, np.int32) if leaves is None else np.require(leaves, np.int32, ["C", "W"]),
        np.require(values, np.float64, ["C", "W"]),
        np.require(weights, np.float64, ["C", "W"]),
        np.zeros((n_blocks, n_nodes), np.int64),
        np.empty((4, n_rows)),
    )
    results = np.zeros(n_nodes)
    _find_quantiles(team, rows, results, float(quantile), float(huber_delta))
    return results


@row_kernel
def _keep_between(
    kept: Floats, values: Floats, weights: Floats, low: float, high: float, start: int, stop: int
) -> tuple[float, float, float]:
    """Fill `kept` with the weights of the values from `low` to `high`, and 0 for the others.

    Return the weight below `low`, the weight that is kept, and the total.
    """
    below = between = total = 0.0
    for row in range(uint64(start), uint64(stop)):
        value, weight = values[row], weights[row]
        kept[row] = weight if (low <= value) & (value <= high) else 0.0
        below += weight if value < low else 0.0
        between += kept[row]
        total += weight
    return below, between, total


@fixed_kernel
def _find_quantiles(
    team: Team, rows: _Rows, results: Floats, quantile: float, huber_delta: float
) -> None:
    """Group the rows by leaf with a counting sort, and then fill in `results` (nodes,)."""
    ends, start = rows.ends, 0
    for_each_task(team, len(ends), _count_block, (rows,))
    for node in range(results.size):
        for block in range(len(ends)):
            ends[block, node], start = start, start + ends[block, node]
    for_each_task(team, len(ends), _group_block, (rows,))
    for_each_task(team, results.size, _solve_leaf, (rows, results, quantile, huber_delta))


@helper
def _count_block(rows: _Rows, block: int) -> None:
    leaves, _, weights, ends, _ = rows
    counts, size = ends[block], leaves.size
    for row in range(uint64(size * block // len(ends)), uint64(size * (block + 1) // len(ends))):
        counts[uint64(leaves[row])] += weights[row] > 0


@helper
def _group_block(rows: _Rows, block: int) -> None:
    leaves, values, weights, ends, grouped = rows
    places, size, own_values, own_weights = ends[block], leaves.size, grouped[0], grouped[1]
    for row in range(uint64(size * block // len(ends)), uint64(size * (block + 1) // len(ends))):
        if weights[row] > 0:
            place = places[uint64(leaves[row])]
            own_values[uint64(place)], own_weights[uint64(place)] = values[row], weights[row]
            places[uint64(leaves[row])] = place + 1


@summing
def _solve_leaf(
    rows: _Rows, results: Floats, quantile: float, huber_delta: float, node: int
) -> None:
    grouped, ends = rows.grouped, rows.ends[-1]
    start, stop = ends[node - 1] if node else 0, ends[node]
    values, weights, total, step = grouped[0][start:stop], grouped[1][start:stop], 0.0, 0.0
    for i in range(weights.size):
        total += weights[i]
    wanted = total * quantile * _NEARLY_ALL
    found = _select(values, weights, wanted, grouped[2][start:], grouped[3][start:])
    for i in range(weights.size if huber_delta else 0):
        step += weights[i] * min(max(values[i] - found, -huber_delta), huber_delta)
    results[node] = found + step / total if step else found


@summing
def _select(
    values: Floats, weights: Floats, wanted: float, kept_values: Floats, kept_weights: Floats
) -> float:
    """Quickselect: the lowest of `values` whose weight, with that of lower ones, reaches `wanted`.

    kept_values, kept_weights : temporary, at least as long as `values`.
    """
    pivot, n_passes = 0.0, 0
    while values.size:
        # At a random place, so that no order of the rows takes quadratic time.
        pivot = values[int(uniform(values.size, n_passes) * values.size)]
        below, equal, n_passes = 0.0, 0.0, n_passes + 1
        for i in range(values.size):
            below += weights[i] if values[i] < pivot else 0.0
            equal += weights[i] if values[i] == pivot else 0.0
        if below < wanted <= below + equal:
            break
        sign = -1.0 if wanted <= below else 1.0
        wanted -= 0.0 if wanted <= below else below + equal
        size = uint64(0)
        for i in range(values.size):
            value = values[i]
            kept_values[size], kept_weights[size] = value, weights[i]
            size += uint64(sign * value > sign * pivot)
        values, weights = kept_values[:size], kept_weights[:size]
    return pivot
