"""The effective row weight, which says how noisy a weighted mean is.

The mean of rows with total weight W has about the variance of `W / u` equal rows, where

    u = sum(w^2 * residual^2) / sum(w * residual^2)

This is the sandwich estimate. With equal weights, `u` is one row's. It grows when SAMME's weights
get uneven or a bootstrap draws rows several times, but not merely because hessians differ, as rows
with small hessians have large residuals. Only the shrinkage of categories needs it.
"""

import math

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.decorators import Records, fixed_kernel, helper, summing
from adastack._jit.parallel import Team, for_row_chunks
from adastack.engine.params import FIRST_GRADIENT_STAT, HESSIAN_STAT, SQUARE_STAT
from adastack.engine.splitting.gains import total_weight
from adastack.engine.state import TreeState


@fixed_kernel
def sum_weighted_stats(
    team: Team,
    quantized: NDArray[np.int64],
    labels: NDArray[np.uint16],
    weighted_totals: NDArray[np.float64],
) -> None:
    """Fill `weighted_totals` (n_stats,) with the sums of each statistic times the row's weight.

    quantized, labels : as in `RowState`. The result is in the same fixed-point steps.
    """
    n_stats = weighted_totals.size
    for stat in range(n_stats):
        weighted_totals[stat] = 0.0
    for row in range(labels.size):
        weighted_totals[labels[row]] += np.float64(quantized[row]) * quantized[row]
    for stat in range(FIRST_GRADIENT_STAT, 0 if labels.size else n_stats):
        arguments = quantized, n_stats, stat
        sums = for_row_chunks(team, quantized.size // n_stats, _sum_times_hessians, arguments)
        weighted_totals[HESSIAN_STAT], weighted_totals[SQUARE_STAT], weighted_totals[stat] = sums


@summing
def _sum_times_hessians(
    quantized: NDArray[np.int64], n_stats: int, stat: int, start: int, stop: int
) -> tuple[float, float, float]:
    hessians, squares, gradients = 0.0, 0.0, 0.0
    for row in range(start, stop):
        first = uint64(row * n_stats)
        hessian = np.float64(quantized[first + uint64(HESSIAN_STAT)])
        hessians += hessian * hessian
        squares += hessian * quantized[first + uint64(SQUARE_STAT)]
        gradients += hessian * quantized[first + uint64(stat)]
    return hessians, squares, gradients


@fixed_kernel
def set_root_row_weight(
    all_settings: Records,
    scales: NDArray[np.float64],
    totals: NDArray[np.int64],
    weighted_totals: NDArray[np.float64],
) -> None:
    """Set `row_weight` in the settings, from the sums (n_stats,) over all rows."""
    settings = all_settings[0]
    is_class, weight = settings.n_classes > 0, total_weight(settings, totals, scales)
    error, weighted_error, squared_weights = 0.0, 0.0, 0.0
    for stat in range(settings.n_weight_stats):
        squared_weights += weighted_totals[stat] * scales[stat] * scales[stat]
    if not is_class:
        error = totals[SQUARE_STAT] * scales[SQUARE_STAT]
        weighted_error = weighted_totals[SQUARE_STAT] * scales[SQUARE_STAT] * scales[HESSIAN_STAT]
    for stat in range(settings.first_output_stat, settings.stop_output_stat):
        mean = totals[stat] * scales[stat] / weight
        weighted = weighted_totals[stat] * scales[stat] * scales[stat if is_class else HESSIAN_STAT]
        error += (is_class - mean) * mean * weight  # an indicator is its own square
        weighted_error += (is_class - 2 * mean) * weighted + mean * mean * squared_weights
    row_weight = weighted_error / error if weighted_error > 0 < error else squared_weights / weight
    # Sums of floats differ in their last digits with the order of the rows, so keep four digits.
    fraction, exponent = math.frexp(row_weight)
    settings.row_weight = math.ldexp(np.rint(fraction * 2**14), exponent - 14)


@helper
def node_row_weight(tree: TreeState, node_id: int) -> float:
    """A node's effective row weight: the root's, kept within reach of the node's mean weight.

    A node whose rows are all light or all heavy is taken to be no more uneven than the root.
    """
    root, node, row_weight = tree.nodes[0], tree.nodes[node_id], tree.settings[0].row_weight
    mean_weight = node.weight / node.n_samples
    rescaled = row_weight * mean_weight * root.n_samples / root.weight
    return min(max(row_weight, min(mean_weight, rescaled)), max(mean_weight, rescaled))
