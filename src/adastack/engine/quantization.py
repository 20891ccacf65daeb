"""Fixed-point quantization: turns the rows' weights and gradients into 64-bit integers.

Integer sums are exact in any order. So a tree does not depend on the number of threads or on how
rows are divided among processes, histogram subtraction has no cancellation, and a histogram can be
updated for many rounds without accumulating error. Each statistic has its own scale, chosen so that
its total nearly fills the integer. The price is a resolution of about 1e-17 of that total.

For binned trees, hessians and gradients may be rounded further, so that they can be packed.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import Records, fixed_kernel, helper, inlined
from adastack._jit.parallel import ALONE, Team, for_each_task
from adastack._jit.row_kernel import row_kernel
from adastack.engine.packing import store_rows
from adastack.engine.params import COUNT_STAT, FIRST_GRADIENT_STAT, HESSIAN_STAT, SQUARE_STAT
from adastack.engine.partition import place_row
from adastack.engine.state import ACTIVE, INACTIVE, QUANTIZED_AT_ONCE, REBUILD, RowState

FULL_BITS = 60
REWEIGHTING_BITS = 57  # leaves a class's sum room to grow between rebuilds
# Rounding for packing may change the rows by this share on average, and on few rows by far less:
# by no more than so many times the share for a row of average size.
_ROUNDING_ERROR, _ROUNDING_SPREAD = 1e-3, 2.0**16

# See `gradient_totals`. A plain tuple is quicker to make than a named one.
GradientTotals: TypeAlias = tuple[float, ...]


class GradientScales(NamedTuple):
    """How a regression tree's rows are quantized."""

    scales: NDArray[np.float64]  # (n_stats,)
    hessian_multiple: int  # quantized values are rounded to multiples of these powers of two
    gradient_multiple: int


def scale_for(total: float, bits: int = FULL_BITS) -> float:
    """The power-of-two scale at which `total` takes about `bits` bits."""
    # Totals are often 1 give or take rounding. The odd factor keeps the scale from flipping.
    return math.ldexp(1.0, max(math.frexp(total * 0.73)[1] - bits, -1000))


_compiled_scale_for = inlined(scale_for)


@fixed_kernel
def set_gradient_scales(
    scales: NDArray[np.float64], totals: GradientTotals, n_rows: int, multiple: int
) -> tuple[int, int]:
    """Fill in a regression tree's `scales` (n_stats,). Return the multiples of `GradientScales`.

    Each is `multiple`, which packing needs, if that hardly changes the rows, and otherwise 1. The
    mean relative error follows from the sum of inverses, which even a few tiny values dominate. So
    vanishing hessians, uneven weights and the rows beside a huge outlier keep their precision.
    """
    hessian, _, absolute_gradient, square, inverse_hessian, inverse_gradient = totals
    gradient_scale = _compiled_scale_for(absolute_gradient or 1.0)
    for stat in range(FIRST_GRADIENT_STAT, scales.size):
        scales[stat] = gradient_scale
    scales[HESSIAN_STAT], scales[COUNT_STAT] = _compiled_scale_for(hessian), 1.0
    smallest_square = gradient_scale * (gradient_scale / scales[HESSIAN_STAT])
    scales[SQUARE_STAT] = _compiled_scale_for(max(square, smallest_square))
    most = n_rows * min(_ROUNDING_ERROR, _ROUNDING_SPREAD * n_rows * (multiple / 2.0**FULL_BITS))
    return (
        multiple if multiple * scales[HESSIAN_STAT] * inverse_hessian < most else 1,
        multiple if multiple * gradient_scale * inverse_gradient < most else 1,
    )


@inlined
def quantize_weight(weight: float, inverse_scale: float) -> int:
    """Round a weight to fixed point. A positive one stays positive, so an empty bin has no rows."""
    return max(int64(weight * inverse_scale + 0.5), int64(weight > 0))


@fixed_kernel
def load_classes(
    team: Team,
    rows: RowState,
    weights: NDArray[np.float64],
    counts: NDArray[np.int32],
    scale: float,
) -> None:
    """Quantize the rows' weights for a classification tree, and total them by class.

    weights : (n_rows,).
    counts : (n_rows,), how often each row was drawn; empty for once each.
    scale : the weight of one fixed-point step.
    """
    for_each_task(team, len(rows.ranges), _load_class_block, (rows, weights, counts, scale))
    _sum_blocks(rows)


@helper
def _load_class_block(
    rows: RowState,
    weights: NDArray[np.float64],
    counts: NDArray[np.int32],
    scale: float,
    block: int,
) -> None:
    start, stop, n_stats = rows.block_starts[block], rows.block_starts[block + 1], rows.totals.size
    quantized, labels, totals = (
        rows.quantized[start:],
        rows.labels[start:],
        rows.block_totals[block],
    )
    weights, row_counts, counts = weights[start:stop], rows.counts[start:stop], counts[start:]
    for stat in range(n_stats):
        totals[stat] = 0
    for row in range(weights.size):
        quantized[row] = quantize_weight(weights[row], 1 / scale)
    for row in range(weights.size):
        totals[labels[row]] += quantized[row]
    for row in range(row_counts.size):
        row_counts[row] = (counts[row] if counts.size else 1) * (quantized[row] > 0)
        totals[n_stats - 1] += row_counts[row]
    _list_rows(rows, weights, block)


def gradient_totals(
    hessians: NDArray[np.float64], negative_gradients: NDArray[np.float64], team: Team = ALONE
) -> GradientTotals:
    """The sums from which the scales are chosen, over the rows whose hessian is not zero.

    They are those of hessians, negative gradients, absolute gradients, gradient^2 / hessian,
    1 / hessian, and 1 / |gradient| where that is finite. The sums of several shards add up.

    hessians : (n_rows,), or the weights of a least-squares fit.
    negative_gradients : (n_outputs, n_rows), or the weights times the targets.
    """
    return _gradient_totals(team, hessians, negative_gradients)


@row_kernel
def _gradient_totals(
    hessians: NDArray[np.float64], negative_gradients: NDArray[np.float64], start: int, stop: int
) -> tuple[float, ...]:
    hessian = total = size = square = inverse_hessian = inverse_gradient = 0.0
    hessians = hessians[start:stop]
    for output in range(negative_gradients.shape[0]):
        hessian, source = 0.0, negative_gradients[output][start:]
        for row in range(hessians.size):
            gradient, inverse = source[row], 1 / (hessians[row] + 1e-300)
            gradient = gradient if hessians[row] > 0 else 0.0
            hessian += hessians[row]
            total += gradient
            size += abs(gradient)
            square += gradient * gradient * inverse
            inverse_hessian += inverse if hessians[row] > 0 else 0.0
            inverse_gradient += 1 / abs(gradient) if gradient else 0.0
    return hessian, total, size, square, inverse_hessian, inverse_gradient


@fixed_kernel
def load_gradients(
    team: Team,
    rows: RowState,
    all_settings: Records,
    hessians: NDArray[np.float64],
    negative_gradients: NDArray[np.float64],
    counts: NDArray[np.int32],
    chosen: GradientScales,
    n_words: int,
    has_equal_hessians: bool,
) -> bool:
    """Quantize the rows' statistics for a regression tree, and total them.

    Return False if `has_equal_hessians` proves wrong, so that it has to be redone.

    hessians : (n_rows,).
    negative_gradients : (n_outputs, n_rows).
    counts : (n_rows,), how often each row was drawn; empty for once each.
    n_words : `n_stats`, or fewer to pack them.
    has_equal_hessians : whether packing is to leave the hessians out.
    """
    settings, first = all_settings[0], 0
    settings.n_words, settings.hessian = n_words, 0
    settings.count_mask = max(chosen.hessian_multiple, chosen.gradient_multiple) - 1
    while has_equal_hessians and not settings.hessian and first < hessians.size:
        per_hessian = 1 / (chosen.scales[HESSIAN_STAT] * chosen.hessian_multiple)
        settings.hessian = quantize_weight(hessians[first], per_hessian) * chosen.hessian_multiple
        first += 1
    arguments = rows, all_settings, hessians, negative_gradients, counts, chosen
    for_each_task(team, len(rows.ranges), _load_gradient_block, arguments)
    _sum_blocks(rows)
    differences = 0
    for block in range(len(rows.ranges)):
        differences |= rows.block_totals[block, rows.totals.size]
    return not differences


@helper
def _load_gradient_block(
    rows: RowState,
    all_settings: Records,
    hessians: NDArray[np.float64],
    negative_gradients: NDArray[np.float64],
    counts: NDArray[np.int32],
    chosen: GradientScales,
    block: int,
) -> None:
    """`load_gradients` for one block. The entry after its totals is not 0 if the hessians differ.

    A few rows are converted one statistic at a time, which vectorizes, and are then stored row by
    row, as histograms read them.
    """
    (scales, hessian_multiple, gradient_multiple), n_outputs = chosen, len(negative_gradients)
    per_hessian, per_gradient = 1 / scales[HESSIAN_STAT], 1 / scales[FIRST_GRADIENT_STAT]
    per_square = scales[FIRST_GRADIENT_STAT] * per_hessian / (per_gradient * scales[SQUARE_STAT])
    per_hessian, per_gradient = per_hessian / hessian_multiple, per_gradient / gradient_multiple
    stats, totals = rows.block_stats[block], rows.block_totals[block]
    quantized_hessians, row_counts = stats[HESSIAN_STAT], stats[COUNT_STAT]
    squares, quantized_squares = simd.scratch(np.float64, QUANTIZED_AT_ONCE), stats[SQUARE_STAT]
    for stat in range(scales.size + 1):
        totals[stat] = 0
    first_row, stop = rows.block_starts[block], rows.block_starts[block + 1]
    for start in range(first_row, stop, QUANTIZED_AT_ONCE):
        size, source, draws = min(QUANTIZED_AT_ONCE, stop - start), hessians[start:], counts[start:]
        for i in range(size):
            quantized_hessians[i] = quantize_weight(source[i], per_hessian) * hessian_multiple
            row_counts[i], squares[i] = source[i] > 0, 0.0
        for i in range(min(size, draws.size)):
            row_counts[i] *= draws[i]
        for output in range(n_outputs):
            source, converted = (
                negative_gradients[output][start:],
                stats[FIRST_GRADIENT_STAT + output],
            )
            for i in range(size):
                gradient = np.rint(source[i] * per_gradient) * gradient_multiple
                gradient = gradient if quantized_hessians[i] > 0 else 0.0
                converted[i] = int64(gradient)
                squares[i] += gradient * gradient
        for i in range(size):  # rounded up, since the gain's upper bounds rely on it
            quantized_squares[i] = int64(
                np.ceil(squares[i] * per_square / max(quantized_hessians[i], 1))
            )
        for stat in range(FIRST_GRADIENT_STAT + n_outputs):
            converted, total = stats[stat], 0
            for i in range(size):
                total += converted[i]
            totals[stat] += total
        totals[scales.size] |= store_rows(all_settings[0], rows, stats, start, size)
    _list_rows(rows, hessians[first_row:stop], block)


@helper
def _list_rows(rows: RowState, weights: NDArray[np.float64], block: int) -> None:
    """Give the root a block's rows, active (positive `weights`) first."""
    start, span, n_active = rows.block_starts[block], rows.ranges[block, 0], 0
    row_ids, stop = rows.indices[0][start:], start + weights.size
    for row in range(weights.size):
        n_active += weights[row] > 0
    low, high = uint64(0), uint64(weights.size - 1)
    if not start + n_active == span[ACTIVE, 1] == stop:  # else the last tree's list still holds
        for row in range(weights.size):
            low, high = place_row(row_ids, start + row, weights[row] > 0, low, high)
    span[ACTIVE, 0], span[ACTIVE, 1] = start, start + n_active
    span[INACTIVE, 0], span[INACTIVE, 1] = start + n_active, stop


@helper
def _sum_blocks(rows: RowState) -> None:
    """Total what the blocks have loaded, and mark the root's histogram stale."""
    status, totals = rows.status[0], rows.totals
    status.n_active, status.n_pending = 0, REBUILD
    status.ks_margin += 1  # the stored KS distances say nothing about new weights
    for block in range(len(rows.ranges)):
        status.n_active += rows.ranges[block, 0, ACTIVE, 1] - rows.ranges[block, 0, ACTIVE, 0]
        for stat in range(totals.size):
            totals[stat] = rows.block_totals[block, stat] + (totals[stat] if block else 0)
