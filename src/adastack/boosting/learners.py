"""What a rule asks of a learner, and the built-in tree as one."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.recipe import Recipe
from adastack.boosting.rows import Dataset, Shard, Step
from adastack.boosting.sampling import Chance, pose_and_draw
from adastack.engine.grower import Tree, grow
from adastack.engine.memory import MemorySource
from adastack.engine.state import COUNT_LANE, SQUARE_LANE, WEIGHT_LANE
from adastack.engine.statistics import measure_values, unit_for

_SAFE_SIZE = 1e60
_LEAST_VARIANCE = 1e-6  # as a share of the mean square


class Fitted(Protocol):
    """A fitted learner. Row `r` of a shard gets the output `means[shard.leaves()[r]]`."""

    @property
    def means(self) -> NDArray[np.float64]: ...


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

    def __init__(self, dataset: Dataset, recipe: Recipe, chance: Chance, total_weight: float):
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
            self.load_classes(unit_for(totals.weight))
            tree = self.grow(seed)
        else:
            tree = self._fit_values(totals, seed)
        return self._refitted(tree, pose, *arguments) if self.recipe.refits_leaves else tree

    def _refitted(self, tree: Tree, pose: Step, *arguments: Any) -> Tree:
        nodes, means = tree.nodes, tree.means.copy()
        sums, weights = np.split(
            self.dataset.total(_leaf_sums, means.shape, pose, *arguments), [-1], 1
        )
        np.divide(sums, weights + self.shape.l2, out=means, where=weights > 0)
        means[:, -1] = means[:, -1].clip(nodes["lowest"], nodes["highest"])
        if self.shape.n_classes == 2:
            means[:, 0] = 1 - means[:, 1]
        return tree.with_means(means)

    def skip(self) -> None:
        self.chance.seed()
        self.chance.draws()

    def load_classes(self, unit: float, will_reweigh: bool = False) -> None:
        """Hand the engine each shard's `task`, in steps of `unit`."""
        self.source.growth.units[: self.shape.n_classes] = unit
        self.dataset.apply(_load_classes, unit, will_reweigh)

    def grow(self, seed: int) -> Tree:
        if isinstance(self.source, MemorySource) and self.source.is_small:
            return self.source.grow_at_once(seed)
        return grow(self.source, self.shape.max_depth, seed)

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

        units = self.source.growth.units
        units[:] = pull_unit = unit_for(totals.size or 1.0)
        units[WEIGHT_LANE] = weight_unit = unit_for(totals.weight)
        units[SQUARE_LANE] = unit_for(max(totals.square, pull_unit * (pull_unit / weight_unit)))
        units[COUNT_LANE] = 1.0
        self.dataset.apply(_load_values, units.copy())
        tree = self.grow(seed)
        return tree.with_means((tree.means + centre) * scale) if centre or scale != 1 else tree


def _pose(shard: Shard, *arguments: Any) -> NDArray[np.float64]:
    task = pose_and_draw(shard, *arguments)
    if task.pulls is None:
        return np.array([task.weights.sum(), 0.0, 0.0, 0.0])
    return np.array(measure_values(task.weights, task.pulls))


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
    return np.array(measure_values(weights, shard.task.pulls))


def _load_classes(shard: Shard, unit: float, will_reweigh: bool) -> None:
    shard.given_leaves = None
    weights, _, counts = shard.task
    shard.source.load_classes(weights, unit, counts, will_reweigh)


def _load_values(shard: Shard, units: NDArray[np.float64]) -> None:
    shard.given_leaves = None
    weights, pulls, counts = shard.task
    assert pulls is not None
    shard.source.load_values(weights, pulls, units, counts)
