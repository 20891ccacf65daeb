"""Sends rows down trees, one node at a time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack.engine.jit import kernel

if TYPE_CHECKING:
    from adastack.model.ensemble import Ensemble

LEAF = -1
NUMERIC = -1
Matrix = Any  # a float array or a SciPy CSR or CSC matrix


class Walker:
    def __init__(self, ensemble: "Ensemble") -> None:
        self.ensemble = ensemble
        self.used = np.unique(ensemble.feature[ensemble.feature != LEAF])
        self.column = np.where(
            ensemble.feature == LEAF, LEAF, np.searchsorted(self.used, ensemble.feature)
        )

    def _chunks(self, X: Matrix, start: int, stop: int) -> Iterator[tuple[slice, Any]]:
        e = self.ensemble
        step = max(1, 2**19 // max(1, len(self.used), stop - start))
        for first in range(0, X.shape[0], step):
            rows = slice(first, first + step)
            part = X[rows][:, self.used]
            part = np.array(part.toarray() if sparse.issparse(part) else part, float, order="C")
            leaves = np.empty((len(part), stop - start), np.int32)
            _walk(
                part,
                e.tree_start[start:stop],
                self.column,
                e.left,
                e.threshold,
                e.missing_left,
                e.category_set,
                e.category_sets,
                leaves,
            )
            yield rows, leaves

    def leaves(self, X: Matrix) -> NDArray[np.int32]:
        leaves = np.empty((X.shape[0], self.ensemble.n_trees), np.int32)
        for rows, part in self._chunks(X, 0, self.ensemble.n_trees):
            leaves[rows] = part
        return leaves

    def add_scores(self, X: Matrix, start: int, stop: int, scores: NDArray[np.float64]) -> None:
        e = self.ensemble
        for rows, leaves in self._chunks(X, start, stop):
            for tree in range(start, stop):
                outputs = slice(e.tree_output[tree], e.tree_output[tree] + e.value.shape[1])
                nodes = e.tree_start[tree] + leaves[:, tree - start]
                scores[rows, outputs] += e.tree_weight[tree] * e.value[nodes]


@kernel
def _walk(X, roots, column, left, threshold, missing_left, category_set, sets, leaves):  # type: ignore[no-untyped-def]
    for row in range(len(X)):
        for tree in range(len(roots)):
            root = node = roots[tree]
            while column[node] != LEAF:
                x = X[row, column[node]]
                if category_set[node] == NUMERIC:
                    goes_left = missing_left[node] if x != x else x <= threshold[node]
                elif 0 <= x < 255:
                    goes_left = (sets[category_set[node], int(x) >> 3] >> (int(x) & 7)) & 1 == 1
                else:
                    goes_left = missing_left[node]
                node = root + left[node] + (not goes_left)
            leaves[row, tree] = node - root
