"""Fixed-point quantization: turns the rows' weights and gradients into 64-bit integers.

Integer sums are exact in any order. So a tree does not depend on the number of threads or on how
rows are divided among processes, histogram subtraction has no cancellation, and a histogram can be
updated for many rounds without accumulating error. Each statistic has its own scale, chosen so that
its total nearly fills the integer. The price is a resolution of about 1e-17 of that total.
"""

import math
from functools import partial

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel, helper, inlined, kernel
from adastack.engine.params import COUNT_STAT, FIRST_GRADIENT_STAT, HESSIAN_STAT, SQUARE_STAT
from adastack.engine.partition import ACTIVE, INACTIVE, place_row
from adastack.engine.state import REBUILD, RowState

FULL_BITS = 60
REWEIGHTING_BITS = 57  # leaves a class's sum room to grow between rebuilds


def scale_for(total: float, bits: int = FULL_BITS) -> float:
    """The power-of-two scale at which `total` takes about `bits` bits."""
    # Totals are often 1 give or take rounding. The odd factor keeps the scale from flipping.
    return math.ldexp(1.0, max(math.frexp(total * 0.73)[1] - bits, -1000))


_compiled_scale_for = inlined(scale_for)


@kernel
def set_gradient_scales(
    scales: NDArray[np.float64], hessian: float, absolute_gradient: float, square: float
) -> None:
    """Fill in a regression tree's `scales` (n_stats,), from the sums of `gradient_totals`."""
    gradient_scale = _compiled_scale_for(absolute_gradient or 1.0)
    for stat in range(FIRST_GRADIENT_STAT, scales.size):
        scales[stat] = gradient_scale
    scales[HESSIAN_STAT], scales[COUNT_STAT] = _compiled_scale_for(hessian), 1.0
    smallest_square = gradient_scale * (gradient_scale / scales[HESSIAN_STAT])
    scales[SQUARE_STAT] = _compiled_scale_for(max(square, smallest_square))


@inlined
def quantize_weight(weight: float, inverse_scale: float) -> int:
    """Round a weight to fixed point. A positive one stays positive, so an empty bin has no rows."""
    return max(int64(weight * inverse_scale + 0.5), int64(weight > 0))


@fixed_kernel
def load_classes(
    rows: RowState, weights: NDArray[np.float64], counts: NDArray[np.int32], scale: float
) -> None:
    """Quantize the rows' weights for a classification tree, and total them by class.

    weights : (n_rows,).
    counts : (n_rows,), how often each row was drawn; empty for once each.
    scale : the weight of one fixed-point step.
    """
    quantized, labels, totals = rows.quantized, rows.labels, rows.totals
    for stat in range(totals.size):
        totals[stat] = 0
    for row in range(weights.size):
        quantized[row] = quantize_weight(weights[row], 1 / scale)
    for row in range(weights.size):
        totals[labels[row]] += quantized[row]
    for row in range(rows.counts.size):
        rows.counts[row] = (counts[row] if counts.size else 1) * (quantized[row] > 0)
        totals[-1] += rows.counts[row]
    _list_rows(rows, weights)


@partial(kernel, fastmath={"reassoc"})  # these sums only choose powers of two
def gradient_totals(
    hessians: NDArray[np.float64], negative_gradients: NDArray[np.float64]
) -> tuple[float, float, float, float]:
    """The sums of hessians, negative gradients, absolute gradients and gradient^2 / hessian.

    Rows whose hessian is zero are left out.

    hessians : (n_rows,), or the weights of a least-squares fit.
    negative_gradients : (n_outputs, n_rows), or the weights times the targets.
    """
    hessian, total, size, square = 0.0, 0.0, 0.0, 0.0
    for output in range(negative_gradients.shape[0]):
        hessian, source = 0.0, negative_gradients[output]
        for row in range(hessians.size):
            gradient = source[row]
            gradient = gradient if hessians[row] > 0 else 0.0
            hessian += hessians[row]
            total += gradient
            size += abs(gradient)
            square += gradient * gradient / (hessians[row] + 1e-300)
    return hessian, total, size, square


@fixed_kernel
def load_gradients(
    rows: RowState,
    hessians: NDArray[np.float64],
    negative_gradients: NDArray[np.float64],
    counts: NDArray[np.int32],
    scales: NDArray[np.float64],
    squares: NDArray[np.float64],
    block: NDArray[np.int64],
) -> None:
    """Quantize the rows' statistics for a regression tree, and total them.

    A block of rows is converted one statistic at a time, which vectorizes, and is then stored row
    by row, as histograms read it.

    hessians : (n_rows,).
    negative_gradients : (n_outputs, n_rows).
    counts : (n_rows,), how often each row was drawn; empty for once each.
    squares, block : (block_size,) and (n_stats, block_size), temporary.
    """
    quantized, totals, n_stats = rows.quantized, rows.totals, scales.size
    per_hessian, per_gradient = 1 / scales[HESSIAN_STAT], 1 / scales[FIRST_GRADIENT_STAT]
    per_square = scales[FIRST_GRADIENT_STAT] * per_hessian / (per_gradient * scales[SQUARE_STAT])
    quantized_hessians = block[HESSIAN_STAT]
    row_counts = block[COUNT_STAT]
    quantized_squares = block[SQUARE_STAT]
    for block_start in range(0, hessians.size, squares.size):
        size, source = min(squares.size, hessians.size - block_start), hessians[block_start:]
        for i in range(size):
            quantized_hessians[i] = quantize_weight(source[i], per_hessian)
            row_counts[i], squares[i] = source[i] > 0, 0.0
        draws = counts[block_start:]
        for i in range(min(size, draws.size)):
            row_counts[i] *= draws[i]
        for output in range(negative_gradients.shape[0]):
            source = negative_gradients[output][block_start:]
            converted = block[FIRST_GRADIENT_STAT + output]
            for i in range(size):
                gradient = np.rint(source[i] * per_gradient)
                gradient = gradient if quantized_hessians[i] > 0 else 0.0
                converted[i] = int64(gradient)
                squares[i] += gradient * gradient
        for i in range(size):  # rounded up, since the gain's upper bounds rely on it
            quantized_squares[i] = int64(
                np.ceil(squares[i] * per_square / max(quantized_hessians[i], 1))
            )
        for stat in range(FIRST_GRADIENT_STAT + negative_gradients.shape[0]):
            converted, at = block[stat], block_start * n_stats + stat
            total = totals[stat] if block_start else 0
            for i in range(size):
                total += converted[i]
                quantized[uint64(at + i * n_stats)] = converted[i]
            totals[stat] = total
    _list_rows(rows, hessians)


@helper
def _list_rows(rows: RowState, weights: NDArray[np.float64]) -> None:
    """Give the root its rows, active (positive `weights`) first, and mark its histogram stale."""
    row_ids, status, span, n_active = rows.indices[0], rows.status[0], rows.ranges[0], 0
    for row in range(row_ids.size):
        n_active += weights[row] > 0
    low, high = uint64(0), uint64(row_ids.size - 1)
    if not n_active == status.n_active == row_ids.size:  # else the last tree's list still holds
        for row in range(row_ids.size):
            low, high = place_row(row_ids, row, weights[row] > 0, low, high)
    status.n_active, status.n_pending = n_active, REBUILD
    status.ks_margin += 1  # the stored KS distances say nothing about new weights
    span[ACTIVE, 0] = 0
    span[ACTIVE, 1] = n_active
    span[INACTIVE, 0] = n_active
    span[INACTIVE, 1] = row_ids.size
