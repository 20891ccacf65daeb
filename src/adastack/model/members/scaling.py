"""Feature scaling and one-hot encoding, for the members that need complete, comparable numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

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
        numbers = np.zeros((len(X), max(1, len(self.curve_feature))), order="F")
        for curve, (start, stop) in enumerate(pairwise(self.curve_start.tolist())):
            column = X[:, self.curve_feature[curve]]
            scaled = np.interp(column, self.knots[start:stop], self.knot_values[start:stop])
            numbers[:, curve] = np.where(np.isnan(column), 0.0, scaled)
        cells = X[:, self.flag_feature]
        flags = (cells == self.flag_value) | (np.isnan(cells) & np.isnan(self.flag_value))
        return np.hstack([numbers, flags * FLAG_HEIGHT])
