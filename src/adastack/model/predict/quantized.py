"""Sums of quantized leaf values, as the Auto estimators' trees have.

Such values are small multiples of a power of two, so their sum is exact in any order, and the
bitvector predictor can add them as 16-bit integers, several times as fast as floats. A tree's
weight would spoil that. So the trees of each weight are summed first, and the sum is weighted.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel
from adastack.model.ensemble import Ensemble
from adastack.model.predict.matrix import Evaluator, MatrixView

_LOW_BITS = (1 << 32) - 1  # of a float64. They are zeros in a quantized value
_MIN_TREES_PER_SUM = 16
_MAX_SUMS = 1024  # for each row, which bounds the work space


class SumsByWeight:
    """Trees regrouped by their weight.

    Attributes
    ----------
    ensemble : the trees with weights of 1, and with a run of outputs for each former weight.
    """

    def __init__(self, ensemble: Ensemble, weights: NDArray[np.float64]) -> None:
        self._weights = weights
        runs = weights.searchsorted(ensemble.tree_weight).astype(np.int32)
        self.ensemble = replace(
            ensemble,
            baseline=np.zeros(len(weights) * ensemble.n_outputs),
            tree_output=ensemble.tree_output + runs * ensemble.n_outputs,
            tree_weight=np.ones(ensemble.n_trees),
        )

    @classmethod
    def of(cls, ensemble: Ensemble) -> "SumsByWeight | None":
        """None unless the values look quantized, and many trees share each weight."""
        if ensemble.n_trees < _MIN_TREES_PER_SUM:
            return None
        if np.bitwise_or.reduce(ensemble.value.view(np.int64), axis=None) & _LOW_BITS:
            return None
        weights = np.unique(ensemble.tree_weight)
        most = min(_MAX_SUMS, ensemble.n_trees * ensemble.value.shape[1] // _MIN_TREES_PER_SUM)
        return cls(ensemble, weights) if len(weights) * ensemble.n_outputs <= most else None

    @cached_property
    def grid(self) -> float | None:
        """A power of two that divides each value, if every sum is under `2 ** 53` times it."""
        value = self.ensemble.value
        bound = float(np.abs(value).max()) * self.ensemble.n_trees
        if not 2.0**-900 < bound < math.inf:
            return None
        grid = math.ldexp(1, math.frexp(bound)[1] - 53)
        return grid if (np.rint(value / grid) * grid == value).all() else None

    def weighted(self, evaluator: Evaluator) -> Evaluator:
        """Make an evaluator of the original trees from one of `ensemble`."""
        weights, n_sums = self._weights, self.ensemble.n_outputs

        def add(matrix: MatrixView, start: int, stop: int, raw: NDArray[np.float64]) -> None:
            sums = np.zeros((n_sums, stop - start))
            evaluator((matrix[0] + start * matrix[1], *matrix[1:]), 0, stop - start, sums)
            _add_weighted(sums, weights, raw, start)

        return add


@fixed_kernel
def _add_weighted(
    sums: NDArray[np.float64], weights: NDArray[np.float64], raw: NDArray[np.float64], start: int
) -> None:
    """Add `sums`, of shape (weights * outputs, rows), times their weight to `raw[:, start:]`."""
    for number in range(len(sums)):
        output, weight = np.uint64(number % len(raw)), weights[number // len(raw)]
        for row in range(sums.shape[1]):
            raw[output, np.uint64(start + row)] += weight * sums[number, row]
