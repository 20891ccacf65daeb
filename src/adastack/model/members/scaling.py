"""Feature scaling and one-hot encoding, for the members that need complete, comparable numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numba import uint64
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from adastack._jit.decorators import fixed_kernel
from adastack._jit.shuffles import plain_loop
from adastack._jit.simd import scratch
from adastack._utils.arrays import starts_of
from adastack.model.ensemble import PicklesFields

FLAG_HEIGHT = 2**0.5  # gives an even split of two levels the variance of a scaled number
_ROWS = 64  # that are scaled together, a feature at a time


@dataclass(frozen=True, eq=False)
class FeatureScaler(PicklesFields):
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
        return self._tables.transform(X)[0]

    @cached_property
    def slopes(self) -> NDArray[np.float64]:
        """The slope from each knot to the next, and 0 beyond a curve's last."""
        with np.errstate(all="ignore"):
            slopes = np.nan_to_num(np.append(np.diff(self.knot_values) / np.diff(self.knots), 0.0))
        slopes[self.curve_start[1:] - 1] = 0.0
        return slopes

    @cached_property
    def _tables(self) -> "ScalerTables":
        return ScalerTables([self])


class ScalerTables:
    """Applies several scalers at once, with one search for each run of curves on a feature.

    A piecewise linear encoding has several curves for a feature. Between two neighbours among all
    their knots each is a straight line, whose start and slope a table holds.
    """

    def __init__(self, scalers: Sequence[FeatureScaler]) -> None:
        self._n_scalers, self._width = len(scalers), max(each.n_outputs for each in scalers)
        curve_runs, knots, lines, flag_runs = [], [], [], []
        for number, scaler in enumerate(scalers):
            runs = _runs(scaler.curve_feature, number, 0)
            own_knots, n_knots, own_lines = _merge_curves(scaler, runs[:, -1])
            curve_runs.append(np.column_stack([runs, n_knots]))
            knots.append(own_knots)
            lines.append(own_lines)
            flag_runs.append(_runs(scaler.flag_feature, number, max(1, len(scaler.curve_feature))))
        flag_values = [each.flag_value for each in scalers]
        parts: tuple[Any, ...] = curve_runs, knots, lines, flag_runs, flag_values
        self._tables = [np.concatenate(each) for each in parts]

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Return shape (scalers, rows, most outputs). Past a scaler's own outputs it has zeros."""
        X = np.array(X.toarray() if sparse.issparse(X) else X, np.float64, order="C")
        scaled = np.zeros((self._n_scalers, len(X), self._width))
        _scale(X, *self._tables, scaled)
        return scaled


def _runs(features: NDArray[np.int64], scaler: int, first_output: int) -> NDArray[np.int64]:
    """For each run of outputs that read one feature: that feature, `scaler`, its start and size."""
    starts = np.flatnonzero(np.diff(features, prepend=-1))
    fields = features[starts], np.full(len(starts), scaler), first_output + starts
    return np.stack([*fields, np.diff(starts, append=len(features))], axis=1, dtype=np.int64)


def _merge_curves(
    scaler: FeatureScaler, n_curves: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.float64]]:
    """Merge the knots of each run of `n_curves` curves.

    Return all the runs' distinct knots; how many each has; and, of shape (lines, 2), the value and
    slope of each of a run's curves at each of its knots, knot by knot.
    """
    curve = np.arange(len(scaler.curve_feature)).repeat(np.diff(scaler.curve_start))
    values, ranks = np.unique(scaler.knots, return_inverse=True)
    run_of_curve = np.arange(len(n_curves)).repeat(n_curves)
    run, rank = np.divmod(np.unique(run_of_curve[curve] * len(values) + ranks), len(values) or 1)

    n_lines = n_curves[run]
    line_rank, line_curve = rank.repeat(n_lines), np.arange(n_lines.sum())
    line_curve += (starts_of(n_curves)[run] - starts_of(n_lines)).repeat(n_lines)
    first, last = scaler.curve_start[line_curve], scaler.curve_start[line_curve + 1] - 1
    within = np.clip(line_rank, ranks[first], ranks[last])
    own = (
        np.searchsorted(curve * len(values) + ranks, line_curve * len(values) + within, "right") - 1
    )
    value = scaler.slopes[own] * (values[within] - scaler.knots[own]) + scaler.knot_values[own]
    lines = np.stack([value, scaler.slopes[own] * (within == line_rank)], axis=1)
    return values[rank], np.bincount(run, minlength=len(n_curves)), lines


@fixed_kernel
def _scale(
    X: NDArray[np.float64],
    curve_runs: NDArray[np.int64],
    knots: NDArray[np.float64],
    lines: NDArray[np.float64],
    flag_runs: NDArray[np.int64],
    flag_value: NDArray[np.float64],
    scaled: NDArray[np.float64],
) -> None:
    """The kernel of `ScalerTables`. Several rows' bisections take turns, so that none waits.

    Parameters
    ----------
    X : shape (rows, features).
    curve_runs : shape (runs, 5). Their `_runs`, and each one's number of knots.
    knots, lines : those of `_merge_curves`, run by run.
    flag_runs, flag_value : the flags' `_runs`, and their values.
    scaled : shape (scalers, rows, outputs). The output, zero on entry.
    """
    values, segments = scratch(np.float64, _ROWS), scratch(np.uint64, _ROWS)
    for first in range(0, len(X), _ROWS):
        n_rows, first_knot, first_line, first_flag = min(_ROWS, len(X) - first), 0, 0, 0
        for number in range(len(curve_runs)):
            run = curve_runs[number]
            feature, scaler, start, n_curves, n_knots = run[0], run[1], run[2], run[3], run[4]
            own, n_left = knots[first_knot:], n_knots
            lowest, highest = own[0], own[n_knots - 1]
            for row in range(n_rows):
                plain_loop()
                value = X[uint64(first + row), uint64(feature)]
                value = lowest if value < lowest else value  # NaN stays
                values[row], segments[row] = highest if value > highest else value, 0
            while n_left > 1:
                half = uint64(n_left >> 1)
                for row in range(n_rows):
                    plain_loop()
                    segments[row] += half * uint64(own[segments[row] + half] <= values[row])
                n_left -= n_left >> 1
            for row in range(n_rows):
                offset = values[row] - own[segments[row]]
                line = uint64(first_line) + segments[row] * uint64(n_curves)
                outputs = scaled[uint64(scaler), uint64(first + row)]
                for curve in range(uint64(n_curves if values[row] == values[row] else 0)):
                    plain_loop()
                    value = lines[line + curve, 1] * offset + lines[line + curve, 0]
                    outputs[uint64(start) + curve] = value
            first_knot, first_line = first_knot + n_knots, first_line + n_knots * n_curves
        for number in range(len(flag_runs)):
            run = flag_runs[number]
            feature, scaler, start, n_flags = run[0], run[1], run[2], run[3]
            for row in range(n_rows):
                value = X[uint64(first + row), uint64(feature)]
                outputs = scaled[uint64(scaler), uint64(first + row)]
                for flag in range(n_flags):
                    wanted = flag_value[uint64(first_flag + flag)]
                    is_set = (value == wanted) | ((value != value) & (wanted != wanted))
                    outputs[uint64(start + flag)] = FLAG_HEIGHT * is_set
            first_flag += n_flags
