"""Empirical Bayes shrinkage of a node's categories, so that noise in many levels earns no gain.

Sorting K levels by their means and splitting them gains about 0.64 K noise variances when the
levels mean nothing, where a numeric feature gains about 5. So the search is run on a histogram in
which each level's mean is its posterior mean under a random-effects model. The variance between
levels is estimated in the node, as the part of their means' spread that noise does not explain.
Well supported levels and strong effects stay nearly as they are, while pure noise gains a variance
or two, whatever K.

The noise in a level's mean depends on how many rows it has in effect, which is its weight over the
*effective row weight*. See `effective_weight.py`.
"""

import math

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from adastack._jit.decorators import Record, helper
from adastack.engine.params import SQUARE_STAT

# Noise in so many levels gains no more than noise in a numeric feature does.
MOST_UNSHRUNK_LEVELS = 8
# The rows of `floats`.
WEIGHTS, _DISTANCES, _SQUARED_ERRORS, _POOLED_SHARES = 0, 2, 3, 4


@helper
def shrink_levels(
    settings: Record,
    scales: NDArray[np.float64],
    bins: NDArray[np.int64],
    n_bins: int,
    row_weight: float,
    floats: NDArray[np.float64],
    shrunk: NDArray[np.int64],
) -> bool:
    """Shrink the levels' means towards each other. Return False if they are too few for that.

    Each level puts a share of its sums into a pool, and takes the same weight out again. That keeps
    every level's weight and the node's totals. Missing values are no level and stay as they are, so
    they may be most of the rows.

    bins : (at least (n_bins + 1) * n_stats,), the feature's histogram; missing values come last.
    row_weight : the node's effective row weight.
    floats : (8, MAX_EDGES), temporary, with each bin's weight in `floats[WEIGHTS]`.
    shrunk : (MAX_EDGES * n_stats,), filled with the shrunk histogram.
    """
    weights = floats[WEIGHTS]
    distances = floats[_DISTANCES]  # squared, of a level's sums from those that the mean gives
    errors = floats[_SQUARED_ERRORS]  # of a level's rows from the mean
    shares = floats[_POOLED_SHARES]
    n_stats, is_class = scales.size, settings.n_classes > 0
    n_levels, total, squared_total, noise_weight = 0, 0.0, 0.0, 0.0
    for j in range(n_bins):
        n_levels += weights[j] > 0
        total += weights[j]
        squared_total += weights[j] * weights[j]
        noise_weight += min(weights[j], row_weight)
        distances[j] = 0.0
        errors[j] = (
            0.0 if is_class else bins[uint64(j * n_stats + SQUARE_STAT)] * scales[SQUARE_STAT]
        )
    if n_levels <= MOST_UNSHRUNK_LEVELS:
        return False

    for stat in range(settings.first_output_stat, settings.stop_output_stat):
        mean = 0.0
        for j in range(n_bins):
            mean += bins[uint64(j * n_stats + stat)]
        mean *= scales[stat] / total
        for j in range(n_bins):
            own = bins[uint64(j * n_stats + stat)] * scales[stat]
            residual = own - mean * weights[j]
            distances[j] += residual * residual
            errors[j] += own * is_class - mean * (own + residual)  # an indicator is its own square
    between, variance = 0.0, 0.0
    for j in range(n_bins):
        between += distances[j] / (weights[j] + 1e-300)
        variance += errors[j]
    variance = max(variance, between) / total
    if variance <= 0:
        return False

    # A moment estimate as James and Stein's, with the first levels free. It is at least its own
    # standard error, so that the levels keep their order and can be split when nothing else can.
    noise = variance * (n_levels - MOST_UNSHRUNK_LEVELS) / (n_levels - 1)
    expected = noise * noise_weight * (n_levels - 1) / n_levels
    excess = max(between - expected, expected * math.sqrt(2 / (n_levels - 1)))
    prior_variance = excess / max(total - squared_total / total, 1e-12 * total)
    log_levels, pool_weight = math.log(n_levels), 1e-300
    for j in range(n_bins):
        weight, own_row_weight = weights[j] + 1e-300, min(weights[j], row_weight)
        share = noise * own_row_weight / (noise * own_row_weight + prior_variance * weight + 1e-300)
        # Limited translation (Efron and Morris, 1972): no level moves further than chance could put
        # the furthest of them, so one that stands out among many dull ones stays. The second term
        # is that of Bernstein's inequality, for skewed targets such as a rare class.
        distance = math.sqrt(distances[j]) + 1e-300
        by_chance = math.sqrt(2 * log_levels * variance * own_row_weight * weight)
        by_chance += log_levels * own_row_weight * abs(errors[j]) / distance
        shares[j] = min(share, by_chance / distance) if weights[j] > 0 else 0.0
    for j in range(n_bins):  # apart, so that the loop above vectorizes
        pool_weight += shares[j] * weights[j]

    for i in range((n_bins + 1) * n_stats):
        shrunk[uint64(i)] = bins[uint64(i)]
    for stat in range(0 if is_class else settings.first_output_stat, settings.stop_output_stat):
        pool = 0.0
        for j in range(n_bins):
            pool += shares[j] * bins[uint64(j * n_stats + stat)]
        for j in range(n_bins):
            at = uint64(j * n_stats + stat)
            shrunk[at] += int64(shares[j] * (pool / pool_weight * weights[j] - bins[at]))
    return True
