"""Turns features into the complete, comparable numbers that members other than boosters need."""

from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from adastack.model.members import FeatureScaler

Curve: TypeAlias = tuple[NDArray[np.float64], NDArray[np.float64]]  # knots, and values at them

_N_KNOTS = 65
_FEWEST_PIECES, _MOST_PIECES = 4, 8  # of one number
MOST_FLAGS = 24
_FEWEST_ROWS_A_LEVEL = 2
_MOST_DEVIATIONS = 5.0
_UNIFORM_DEVIATION = 12**-0.5


class Scaler(TransformerMixin, BaseEstimator):
    """Standardises and clips numbers, and one-hot encodes common levels and missing values.

    Parameters
    ----------
    is_categorical : ndarray of bool, one for each column
    rank_share : float
        0 keeps a number's distances, and 1 only its rank. Values between mix the two.
    most_flags : int
        How many of a category's commonest levels get a column.
    most_pieces : int
        The most columns for a piecewise linear encoding of the numbers (Gorishniy, Rubachev and
        Babenko, 2022), with which a network learns steps and bends as readily as trees do.
    """

    def __init__(
        self,
        is_categorical: Any,
        rank_share: float = 0.0,
        most_flags: int = MOST_FLAGS,
        most_pieces: int = 0,
    ) -> None:
        self.is_categorical = is_categorical
        self.rank_share = rank_share
        self.most_flags = most_flags
        self.most_pieces = most_pieces

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each number's scale, and the levels and missing values that get a column."""
        X = X.toarray() if sparse.issparse(X) else X
        curves: list[tuple[int, NDArray[np.float64], NDArray[np.float64]]] = []
        flags: list[tuple[int, float]] = []
        n_numbers = max(1, X.shape[1] - np.count_nonzero(self.is_categorical))
        n_pieces = min(_MOST_PIECES, self.most_pieces // n_numbers)
        for position, column in enumerate(X.T):
            values = column[~np.isnan(column)].astype(np.float64)
            if self.is_categorical[position]:
                flags += [(position, level) for level in _common_levels(values, self.most_flags)]
            elif len(values):
                curve = _curve(values := np.sort(values), self.rank_share)
                curves += [(position, *each) for each in (curve, *_pieces(values, curve, n_pieces))]
            if 0 < len(values) < len(column):
                flags.append((position, np.nan))
        flag_features, flag_values = (
            [feature for feature, _ in flags],
            [value for _, value in flags],
        )
        self.scaler_ = FeatureScaler.from_curves(curves, flag_features, flag_values)
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Return the scaled numbers, with 0 for a missing one, and then the flags."""
        return self.scaler_.transform(X)


def _common_levels(codes: NDArray[np.float64], most: int) -> list[int]:
    counts = np.bincount(codes.astype(np.intp))
    commonest = np.argsort(-counts, kind="stable")[:most]
    return commonest[counts[commonest] >= _FEWEST_ROWS_A_LEVEL].tolist()


def _curve(values: NDArray[np.float64], rank_share: float) -> Curve:
    """Points of a rising curve from sorted values to scaled values. Beyond the ends it is flat."""
    size = np.abs(values).max() or 1.0  # so that squares stay finite
    mean, deviation = (values / size).mean(), (values / size).std() or 1.0
    reach = np.clip(
        mean + deviation * np.array([-1, 1]) * _MOST_DEVIATIONS, *values[[0, -1]] / size
    )
    knots = np.union1d(values[np.linspace(0, len(values) - 1, _N_KNOTS).astype(int)], reach * size)
    standard = (np.clip(knots / size, *reach) - mean) / deviation
    ranks = (values.searchsorted(knots) + values.searchsorted(knots, "right")) / (2 * len(values))
    return knots, (1 - rank_share) * standard + rank_share * (ranks - 0.5) / _UNIFORM_DEVIATION


def _pieces(values: NDArray[np.float64], curve: Curve, n_pieces: int) -> list[Curve]:
    """The parts of a curve between quantiles of the sorted values. Each rises by 1, about 0."""
    knots, heights = curve
    quantiles = values[np.linspace(0, len(values) - 1, n_pieces + 1).astype(int)]
    edges = np.unique(knots.searchsorted(quantiles))
    if n_pieces < _FEWEST_PIECES or len(edges) <= 3:
        return []
    pieces = []
    for first, last in pairwise(edges.tolist()):
        own = slice(first, last + 1)
        rising = (heights[own] - heights[first]) / (heights[last] - heights[first])
        pieces.append((knots[own], rising - np.interp(values, knots[own], rising).mean()))
    return pieces
