"""Caps targets that lie far beyond all others, which would otherwise be all that a fit learned."""

import numpy as np
from numpy.typing import NDArray

_LEAST_GAP = 5.0  # as a multiple of the range of the values on its near side
_FEWEST_ROWS = 20
_MOST_SHARE, _MOST_IF_FEW = 0.01, 2  # of the rows, at each end
_TAIL_SHARE = 0.2  # of the distinct values, at each end


def cap_outliers(y: NDArray[np.float64], has_weight: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return `y` with the few values beyond a wide gap moved to its near side, or `y` itself.

    A heavy tail has no such gap, and is left as it is.

    Examples
    --------
    >>> y = np.append(np.arange(30.0), 9_999)
    >>> float(cap_outliers(y, np.ones(31, bool)).max())
    29.0
    """
    values, counts = np.unique(y[has_weight], return_counts=True)
    if counts.sum() < _FEWEST_ROWS:
        return y
    low, high = -_upper_cap(-values[::-1], counts[::-1]), _upper_cap(values, counts)
    return y if (low, high) == (values[0], values[-1]) else np.clip(y, low, high)


def _upper_cap(values: NDArray[np.float64], counts: NDArray[np.intp]) -> float:
    """The lowest of the ascending distinct `values` that has a wide gap and few rows above it."""
    n_rows, n_tail = counts.sum(), max(1, int(_TAIL_SHARE * len(values)))
    ranges = values[:-1] - values[min(n_tail, len(values) // 4)]
    is_cap = (np.diff(values) / _LEAST_GAP > ranges) & (ranges > 0)
    is_cap &= n_rows - counts.cumsum()[:-1] <= max(_MOST_IF_FEW, _MOST_SHARE * n_rows)
    is_cap[:-n_tail] = False
    return float(values[is_cap.argmax()] if is_cap.any() else values[-1])
