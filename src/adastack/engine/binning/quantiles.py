"""Where `max_bins` cuts a feature: at quantiles, even in the bulk and dense in the tails."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

_FEWEST_BINS_FOR_TAILS = 16
_TAIL_SHARE = 1 / 8  # of the bins, at most, for each tail
_TAIL_RATIO = 1.4  # from one tail quantile to the next, where there are bins enough
_LEAST_REACH = 64  # an even bin is at least so many times the outermost one


def bin_quantiles(n_bins: int, n_values: int) -> NDArray[np.float64]:
    """The `n_bins - 1` increasing quantiles at which to cut about `n_values` values.

    Bins of equal size would hide a signal in a tail that is thinner than one bin. So the cuts are
    evenly spaced on a scale that is linear in the bulk and logarithmic within a bin or so of either
    end, where bins therefore shrink geometrically.
    """
    return _bin_quantiles(n_bins, 1 << int(n_values).bit_length() - 1)  # a power of two, to cache


@cache
def _bin_quantiles(n_bins: int, n_values: int) -> NDArray[np.float64]:
    if n_bins < _FEWEST_BINS_FOR_TAILS or n_values <= n_bins:
        return np.arange(1, n_bins) / n_bins
    even_bin, most_tail_bins = 1 / n_bins, _TAIL_SHARE * n_bins
    outermost = max(1 / n_values, even_bin / max(_LEAST_REACH, _TAIL_RATIO**most_tail_bins))
    lower_half = np.geomspace(outermost, 0.5, 1000)
    quantiles = np.r_[lower_half, 1 - lower_half[-2::-1]]
    tails = np.log1p(even_bin / (1 - quantiles)) - np.log1p(even_bin / quantiles)
    tail_bins = min(most_tail_bins, tails[-1] / np.log(_TAIL_RATIO))
    scale = (n_bins - 2 * tail_bins) * quantiles + tail_bins * tails / tails[-1]
    return np.interp(np.linspace(scale[0], scale[-1], n_bins - 1), scale, quantiles)
