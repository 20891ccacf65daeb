"""Whether a target holds classes or a quantity, where the user has not said."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, chdtri

from adastack.validation.correlation import standard_ranks

TaskName = Literal["classification", "regression"]

_FEW_VALUES = 10
_MAX_CLASS_CODES = 100
_MIN_ROWS_PER_CLASS = 5
_THIN_TAIL = 0.05  # of the rows that hold the commonest value
_MAX_ROWS = 20_000
_MAX_FEATURES = 100


def infer_task(y: ArrayLike, X: ArrayLike | None = None) -> TaskName:
    """Tell class labels from a quantity.

    Text, booleans and any two values are classes, and fractions are a quantity. Other whole
    numbers could be class codes, or counts and ratings. What separates them is order: the
    numbering of classes is arbitrary, while the neighbouring values of a quantity are alike. So
    they are a quantity if the features follow their order, or if their frequencies rise to one
    peak and tail off. With no evidence either way, up to ten values are classes, since a
    classifier does little harm to a short scale and a regressor ruins class codes.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The target, with no missing values.
    X : array-like of shape (n_rows, n_features), optional
        The numeric features, with NaN for a missing value.

    Examples
    --------
    >>> infer_task([0, 1, 2] * 50), infer_task(np.random.default_rng(0).poisson(2, 1000))
    ('classification', 'regression')
    """
    y = np.asarray(y).ravel()
    if y.dtype.kind not in "iuf":
        return "classification"
    values, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    if len(values) <= 2:
        return "classification"
    if (values != values.round()).any():
        return "regression"
    if len(values) > min(_MAX_CLASS_CODES, max(3, len(y) / _MIN_ROWS_PER_CLASS)):
        return "regression"

    share = None if X is None else _trend_share(np.asarray(X), codes)
    if share is not None and share > _chance_trend_share(counts):
        return "regression"
    is_consecutive = bool((np.diff(values) == 1).all())
    is_unordered = share is not None and share < 0.3
    if len(values) > _FEW_VALUES:
        if share is None and len(values) <= 2 * _FEW_VALUES:
            is_unordered = _second_peak_height(counts) > 4
        # Many classes are numbered in a run; a price list is just as unordered, but has gaps.
        is_codes = is_unordered and (is_consecutive or len(values) <= 2 * _FEW_VALUES)
        return "classification" if is_codes else "regression"
    return "regression" if _tails_off(values, counts) and not is_unordered else "classification"


def _tails_off(values: NDArray[Any], counts: NDArray[np.intp]) -> bool:
    """Whether the frequencies are those of a count or a rating: one peak, and a thin tail."""
    if len(values) < 4 or (np.diff(values[:4]) != 1).any():
        return False
    return _second_peak_height(counts) <= 1.5 and bool(counts[-1] < _THIN_TAIL * counts.max())


def _second_peak_height(counts: NDArray[np.intp]) -> float:
    """The steepest rise in frequency on the way out from the peak, in standard errors."""
    outwards = np.where(np.arange(len(counts) - 1) < counts.argmax(), -1, 1)
    return float((np.diff(counts) * outwards / np.sqrt(counts[:-1] + counts[1:])).max())


def _trend_share(X: NDArray[Any], codes: NDArray[np.intp]) -> float | None:
    """The share of the features' variation between target values that is a linear trend.

    This is one-way analysis of variance with a linear contrast, on ranks. The share is near 1 for
    a quantity and near 1 / (classes - 1) for class codes. None if no feature varies with the
    target by more than chance.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(codes))[:_MAX_ROWS]
    features = rng.permutation(X.shape[1])[:_MAX_FEATURES]
    between, trend = 0.0, 0.0
    for column in X[np.ix_(rows, features)].astype(np.float64).T:
        is_known = ~np.isnan(column)
        known_codes = codes[rows[is_known]]
        x, target = standard_ranks(column[is_known]), standard_ranks(known_codes)
        if x is None or target is None:
            continue
        counts = np.bincount(known_codes)
        # With unit variance and no signal, this sum of squares is chi-squared.
        squares = (np.bincount(known_codes, x) ** 2 / np.maximum(counts, 1)).sum()
        degrees_of_freedom = np.count_nonzero(counts) - 1
        if squares > chdtri(degrees_of_freedom, 1e-4 / len(features)):
            between += squares - degrees_of_freedom
            trend += float(x @ target) ** 2 / len(x) - 1
    return min(trend / between, 1.0) if between else None


def _chance_trend_share(counts: NDArray[np.intp]) -> float:
    """The trend share that one numbering of classes in a hundred reaches by chance."""
    shares = counts / counts.sum()
    n_classes = np.exp(-shares @ np.log(shares))  # rare classes hardly weigh in the trend
    # Three or four classes line up too often for a trend to prove anything.
    return 1.0 if n_classes < 4.5 else max(0.5, betaincinv(0.5, (n_classes - 2) / 2, 0.99))
