"""Feature scaling and one-hot encoding, for the members that need complete, comparable numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numba import uint64
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from adastack._jit.decorators import kernel

FLAG_HEIGHT = 2**0.5  # gives an even split of two levels the variance of a scaled number


@dataclass(frozen=True, eq=False)
class FeatureScaler:
    """Maps each numeric feature through a piecewise linear curve, and appends one-hot flags.

    The output has a column for each curve, or one column of zeros if there is no curve, and then a
    column for each flag. A curve is flat beyond its ends, and maps a missing value to 0.

    Attributes
    ----------
    curve_feature : the feature that each curve reads.
    curve_start : curve `c` owns `knots[curve_start[c]:curve_start[c + 1]]`, at least one.
    knots : a curve's inputs, ascending.
    knot_values : its output at each knot.
    flag_feature : the feature that each flag reads.
    flag_value : a flag is `FLAG_HEIGHT` where its feature equals this, and else 0. NaN stands for
        a missing value.
    """

    curve_feature: NDArray[np.int64]
    curve_start: NDArray[np.int64]
    knots: NDArray[np.float64]
    knot_values: NDArray[np.float64]
    flag_feature: NDArray[np.int64]
    flag_value: NDArray[np.float64]

    @classmethod
    def from_curves(
        cls,
        curves: Sequence[tuple[int, NDArray[np.float64], NDArray[np.float64]]],
        flag_feature: ArrayLike = (),
        flag_value: ArrayLike = (),
    ) -> Self:
        """Build a scaler from each curve's feature, knots and values at the knots."""
        return cls(
            curve_feature=np.array([feature for feature, _, _ in curves], np.int64),
            curve_start=np.cumsum([0, *(len(knots) for _, knots, _ in curves)], dtype=np.int64),
            knots=np.concatenate([np.empty(0), *(knots for _, knots, _ in curves)]),
            knot_values=np.concatenate([np.empty(0), *(values for _, _, values in curves)]),
            flag_feature=np.array(flag_feature, np.int64),
            flag_value=np.array(flag_value, np.float64),
        )

    @property
    def n_outputs(self) -> int:
        return max(1, len(self.curve_feature)) + len(self.flag_feature)

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Return the scaled numbers and then the flags, as a dense matrix."""
        X = X.toarray() if sparse.issparse(X) else X
        X = np.require(X, np.float64, ["C", "W"])
        scaled, first_flag = np.zeros((len(X), self.n_outputs)), max(1, len(self.curve_feature))
        _scale(X, *self._curves, self.flag_feature, self.flag_value, first_flag, scaled)
        return scaled

    @cached_property
    def slopes(self) -> NDArray[np.float64]:
        """The slope from each knot to the next, and 0 beyond a curve's last."""
        with np.errstate(all="ignore"):
            slopes = np.nan_to_num(np.append(np.diff(self.knot_values) / np.diff(self.knots), 0.0))
        slopes[self.curve_start[1:] - 1] = 0.0
        return slopes

    @property
    def _curves(self) -> tuple[NDArray[Any], ...]:
        return self.curve_feature, self.curve_start, self.knots, self.knot_values, self.slopes


@kernel
def _scale(
    X: NDArray[np.float64],
    curve_feature: NDArray[np.int64],
    curve_start: NDArray[np.int64],
    knots: NDArray[np.float64],
    knot_values: NDArray[np.float64],
    slopes: NDArray[np.float64],
    flag_feature: NDArray[np.int64],
    flag_value: NDArray[np.float64],
    first_flag: int,
    scaled: NDArray[np.float64],
) -> None:
    """Fill `scaled`, of shape (rows, outputs) and all zeros. Segments are found by bisection."""
    for row in range(X.shape[0]):
        for curve in range(curve_feature.size):
            value = X[row, curve_feature[curve]]
            if value != value:
                continue
            first, last = curve_start[curve], curve_start[curve + 1] - 1
            value, n_left = min(max(value, knots[first]), knots[last]), last - first + 1
            while n_left > 1:
                half = n_left >> 1
                first += half * (knots[uint64(first + half)] <= value)
                n_left -= half
            scaled[row, curve] = slopes[first] * (value - knots[first]) + knot_values[first]
        for flag in range(flag_feature.size):
            value, wanted = X[row, flag_feature[flag]], flag_value[flag]
            is_set = (value == wanted) | ((value != value) & (wanted != wanted))
            scaled[row, first_flag + flag] = FLAG_HEIGHT * is_set
