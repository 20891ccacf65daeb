"""k nearest neighbours, by Euclidean distance."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adastack._jit.decorators import kernel

GRID_STEPS = 2.0**20  # in a unit; see `on_grid`
_BLOCK_CELLS = 1 << 17  # so many distances stay in the CPU's cache


@dataclass(frozen=True, eq=False)
class NeighboursModel:
    """The mean of the `targets` of the `n_neighbours` nearest `points`.

    Of points that are equally near, the earlier ones count, as in ONNX's `TopK`.

    Attributes
    ----------
    points : shape (points, features). The scaled training rows.
    targets : shape (points, outputs). A point's value, or its class in one-hot form.
    n_neighbours : from 1 to the number of points.
    """

    points: NDArray[np.float64]
    targets: NDArray[np.float64]
    n_neighbours: int

    predicts_logits: ClassVar[bool] = False

    @classmethod
    def from_training_rows(
        cls, X: ArrayLike, y: ArrayLike, n_neighbours: int, n_classes: int = 0
    ) -> Self:
        """Build from scaled rows and their values or, with `n_classes`, their class codes."""
        targets = np.reshape(y, (-1, 1))
        if n_classes > 2:
            targets = targets == np.arange(n_classes)
        return cls(np.ascontiguousarray(X, np.float64), targets.astype(np.float64), n_neighbours)

    @cached_property
    def grid_points(self) -> NDArray[np.float64]:
        return on_grid(self.points)

    @cached_property
    def half_norms(self) -> NDArray[np.float64]:
        return np.einsum("pf,pf->p", self.grid_points, self.grid_points) / 2

    def predict(self, X: NDArray[np.float64], n_threads: int = 1) -> NDArray[np.float64]:
        if not 1 <= self.n_neighbours <= len(self.points):
            raise ValueError(f"Cannot find {self.n_neighbours} of {len(self.points)} neighbours.")
        X, points, half_norms = on_grid(X), self.grid_points, self.half_norms
        outputs = np.empty((len(X), self.targets.shape[1]))
        n_rows = max(1, _BLOCK_CELLS // len(self.points))
        for start in range(0, len(X), n_rows):
            products = X[start : start + n_rows] @ points.T
            nearest = np.zeros((len(products), self.n_neighbours), np.int64)
            _find_nearest(products, half_norms, nearest, np.empty(self.n_neighbours))
            outputs[start : start + n_rows] = self.targets[nearest].sum(axis=1)
        return outputs / self.n_neighbours


def on_grid(X: NDArray[np.float64]) -> NDArray[np.float64]:
    """Round scaled features to multiples of 2^-20, so that their dot products are exact.

    Otherwise the order of a matrix product's sums, which varies with the batch size and the
    library, would choose among equally near points.
    """
    return np.rint(X * GRID_STEPS) / GRID_STEPS


@kernel
def _find_nearest(
    products: NDArray[np.float64],
    half_norms: NDArray[np.float64],
    nearest: NDArray[np.int64],
    distances: NDArray[np.float64],
) -> None:
    """Keep each row's k nearest points in order, by insertion.

    Insertions mispredict branches. So each of k groups of points first gives its nearest, and no
    point beyond the farthest of those is tried. Half the squared distance is
    `|x|²/2 - x·p + |p|²/2`, and its first term does not affect the order.

    products : (rows, points), the dot product of each row and point.
    half_norms : (points,), half of each point's squared length.
    nearest : (rows, k), filled with the points' indices.
    distances : (k,), scratch space.
    """
    last = len(distances) - 1
    for row in range(len(products)):
        for place in range(len(distances)):
            distances[place] = np.inf
        for first in range(0, len(half_norms) - last, len(distances)):
            for place in range(len(distances)):
                own = np.uint64(first + place)
                distance = half_norms[own] - products[row, own]
                distances[place] = distance if distance < distances[place] else distances[place]
        farthest = -np.inf
        for place in range(len(distances)):
            farthest, distances[place] = max(farthest, distances[place]), np.inf
        farthest = np.nextafter(farthest, np.inf)
        for point in range(len(half_norms)):
            distance = half_norms[point] - products[row, point]
            if distance < farthest:
                place = last
                while place > 0 and distances[place - 1] > distance:
                    distances[place] = distances[place - 1]
                    nearest[row, place] = nearest[row, place - 1]
                    place -= 1
                distances[place], nearest[row, place] = distance, point
                farthest = min(farthest, distances[last])
