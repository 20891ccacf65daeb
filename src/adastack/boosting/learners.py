"""What a rule asks of a learner, and the built-in tree as one."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.params import BoostingParams
from adastack.boosting.rows import Dataset, Shard, Step
from adastack.boosting.sampling import RandomStream, pose_and_draw
from adastack.engine import (
    Tree,
    gradient_totals,
)

_SAFE_SIZE = 1e60
_LEAST_VARIANCE = 1e-6  # as a share of the mean square


class Fitted(Protocol):
    """A fitted learner. Row `r` of a shard gets the output `means[shard.leaves()[r]]`."""

    @property
    def values(self) -> NDArray[np.float64]: ...


class Learner(Protocol):
    def fit(self, pose: Step, *arguments: Any, is_even: bool = False) -> Any:
        """Return a `Fitted` for the `Task` that the step `pose` gives.

        `is_even` is for balanced sampling: whether the classes are to weigh the same.
        """

    def skip(self) -> None:
        """Use up the random numbers of one fit."""


class Totals(NamedTuple):
    weight: float
    pull: float
    size: float
    square: float


class TreeLearner:
    """Grows the engine's trees. Weights total about 1; `total_weight` is what the user's did."""

    def __init__(
        self, dataset: Dataset, recipe: BoostingParams, chance: RandomStream, total_weight: float
    ):
        assert recipe.shape is not None
        self.dataset, self.recipe, self.chance = dataset, recipe, chance
        self.shape = replace(recipe.shape, l2=recipe.shape.l2 / total_weight)
        self.source = dataset.open_source(self.shape)

    def fit(self, pose: Step, *arguments: Any, is_even: bool = False) -> Tree:
        totals = Totals(0.0, 0.0, 0.0, 0.0)
        while not totals.weight:  # a small subsample can be empty
            seed, draws = self.chance.seed(), self.chance.draws()
            sampling = self.recipe, seed, draws, is_even
            totals = Totals(*self.dataset.total(_pose, *sampling, pose, *arguments).tolist())
        if self.shape.n_classes:
            self.load_classes(totals.weight)
            tree = self.grow(seed)
        else:
            tree = self._fit_values(totals, seed)
        return self._refitted(tree, pose, *arguments) if self.recipe.refits_leaves else tree

    def _refitted(self, tree: Tree, pose: Step, *arguments: Any) -> Tree:
        nodes, means = tree.nodes, tree.values.copy()
        sums, weights = np.split(
            self.dataset.total(_leaf_sums, means.shape, pose, *arguments), [-1], 1
        )
        np.divide(sums, weights + self.shape.l2, out=means, where=weights > 0)
        means[:, -1] = means[:, -1].clip(nodes["lower_bound"], nodes["upper_bound"])
        if self.shape.n_classes == 2:
            means[:, 0] = 1 - means[:, 1]
        return tree.with_values(means)

    def skip(self) -> None:
        self.chance.seed()
        self.chance.draws()

    def load_classes(self, total_weight: float, will_reweight: bool = False) -> None:
        """Hand the engine each shard's `task`."""
        scale = self.source.choose_class_scale(total_weight, will_reweight)
        self.dataset.apply(_load_classes, scale, will_reweight)

    def grow(self, seed: int) -> Tree:
        return self.source.grow(seed)

    def _fit_values(self, totals: Totals, seed: int) -> Tree:
        # Squares of very large or small targets leave the range of floats, and those of targets
        # far from zero lose their variance to rounding. Both are rare, so are mended on demand.
        scale, centre = 1.0, 0.0
        if totals.size and not 1 / _SAFE_SIZE < totals.size < _SAFE_SIZE:
            scale = math.ldexp(1.0, max(math.frexp(totals.size)[1] - 1, -1000))
            totals = Totals(*self.dataset.total(_rescale, scale, 0.0).tolist())
        is_offset = totals.pull**2 > totals.weight * totals.square * (1 - _LEAST_VARIANCE)
        if is_offset and not self.shape.l2 and self.shape.n_values == 1:
            centre = totals.pull / totals.weight
            totals = Totals(*self.dataset.total(_rescale, 1.0, centre).tolist())

        scales = self.source.choose_gradient_scales(totals.weight, totals.size, totals.square)
        self.dataset.apply(_load_values, scales)
        tree = self.grow(seed)
        return tree.with_values((tree.values + centre) * scale) if centre or scale != 1 else tree


def _pose(shard: Shard, *arguments: Any) -> NDArray[np.float64]:
    task = pose_and_draw(shard, *arguments)
    if task.pulls is None:
        return np.array([task.weights.sum(), 0.0, 0.0, 0.0])
    return np.array(gradient_totals(task.weights, task.pulls))


def _leaf_sums(
    shard: Shard, shape: tuple[int, int], pose: Step, *arguments: Any
) -> NDArray[np.float64]:
    """For each node that is a leaf, the sum of each output over all its rows, then their weight."""
    (n_nodes, n_outputs), leaves = shape, shard.leaves()
    weights, pulls, _ = pose(shard, *arguments)
    if pulls is None:
        sums = np.bincount(leaves * n_outputs + shard.y, weights, n_nodes * n_outputs).reshape(
            shape
        )
    else:
        sums = np.column_stack([np.bincount(leaves, pull, n_nodes) for pull in pulls])
    return np.column_stack([sums, np.bincount(leaves, weights, n_nodes)])


def _rescale(shard: Shard, scale: float, centre: float) -> NDArray[np.float64]:
    weights, pulls, _ = shard.task
    assert pulls is not None
    shard.task = shard.task._replace(pulls=pulls / scale - centre * weights)
    return np.array(gradient_totals(weights, shard.task.pulls))


def _load_classes(shard: Shard, unit: float, will_reweigh: bool) -> None:
    shard.given_leaves = None
    weights, _, counts = shard.task
    shard.source.load_classes(weights, unit, counts, will_reweigh)


def _load_values(shard: Shard, units: NDArray[np.float64]) -> None:
    shard.given_leaves = None
    weights, pulls, counts = shard.task
    assert pulls is not None
    shard.source.load_gradients(weights, pulls, units, counts)
