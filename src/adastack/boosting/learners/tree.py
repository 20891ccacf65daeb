"""The engine's tree as a learner."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.data.sampling import RandomStream, sample_rows, sum_weights
from adastack.boosting.data.shard import Dataset, Shard, ShardFunction
from adastack.boosting.learners.base import LeafUpdate
from adastack.boosting.learners.monotonic import clip_to_monotonic
from adastack.boosting.params import BoostingParams
from adastack.engine import GradientScales, GradientTotals, Tree, gradient_totals

_SAFE_SIZE = 1e60
_MIN_VARIANCE = 1e-6  # as a share of the mean square


class TreeLearner:
    """Grows built-in trees. The weights total about 1; `total_weight` is what the user's did."""

    def __init__(
        self, dataset: Dataset, params: BoostingParams, random: RandomStream, total_weight: float
    ) -> None:
        assert params.tree is not None
        self.dataset, self.params, self.random = dataset, params, random
        # A later tree fits what rounding leaves of a gradient, but not of a reweighted target.
        may_round = not params.algorithm.has_row_weights
        self.tree_params = replace(
            params.tree, l2=params.tree.l2 / total_weight, may_round=may_round
        )
        self._refits_leaves = params.refits_leaves
        self.source = dataset.open_source(self.tree_params)

    def fit(
        self,
        make_targets: ShardFunction,
        *arguments: Any,
        equal_classes: bool = False,
        leaf_update: LeafUpdate | None = None,
    ) -> Tree:
        weight = 0.0
        while not weight:  # a small subsample can be empty
            seed, draws = self.random.seed(), self.random.draws()
            sampling = self.params, seed, draws, equal_classes
            sums = self.dataset.total(_sample, sampling, make_targets, arguments).tolist()
            weight = sums[0]
        centre, scale = 0.0, 1.0
        if self.tree_params.n_classes:
            self.load_classes(weight)
        else:
            centre, scale = self._load_gradients(tuple(sums))
        tree = self.source.grow(seed)

        # The one place where leaf values change after growth.
        is_standardized = centre or scale != 1
        if not (is_standardized or self._refits_leaves or leaf_update):
            return tree
        values = tree.values
        if is_standardized:
            values = (values + centre) * scale
        if self._refits_leaves:
            values = self._values_of_all_rows(tree, values, make_targets, *arguments)
        if leaf_update is not None:
            values = leaf_update(tree, values, self.tree_params.l2)
            if self.tree_params.monotonic:
                values = clip_to_monotonic(tree, values, self.tree_params.monotonic)
        return tree.with_values(values)

    def skip(self) -> None:
        self.random.seed()
        self.random.draws()

    def load_classes(self, total_weight: float, will_reweight: bool = False) -> None:
        """Hand the engine each shard's `targets`, for a classification tree."""
        scale = self.source.choose_class_scale(total_weight, will_reweight)
        self.dataset.apply(_load_classes, scale, will_reweight)

    def _load_gradients(self, totals: GradientTotals) -> tuple[float, float]:
        """The same for a regression tree. Return the centre and scale taken out of the targets.

        Squares of very large or small targets leave the range of floats, and those of targets far
        from zero lose their variance to rounding. Both are rare, so they are mended on demand.
        """
        centre, scale = 0.0, 1.0
        _, _, size = totals[:3]
        if size and not 1 / _SAFE_SIZE < size < _SAFE_SIZE:
            scale = math.ldexp(1.0, max(math.frexp(size)[1] - 1, -1000))
            totals = tuple(self.dataset.total(_standardize, scale, 0.0).tolist())
        weight, total, _, square = totals[:4]
        is_offset = total**2 > weight * square * (1 - _MIN_VARIANCE)
        if is_offset and not self.tree_params.l2 and not self.params.is_multi_output:
            centre = total / weight
            totals = tuple(self.dataset.total(_standardize, 1.0, centre).tolist())
        self.dataset.apply(_load_gradients, self.source.choose_gradient_scales(totals))
        return centre, scale

    def _values_of_all_rows(
        self, tree: Tree, values: NDArray[np.float64], *targets: Any
    ) -> NDArray[np.float64]:
        """The leaf values that all rows give, drawn or not, within any monotonic bounds."""
        sums, weights = np.split(self.dataset.total(_leaf_sums, values.shape, *targets), [-1], 1)
        values = np.divide(
            sums, weights + self.tree_params.l2, out=values.copy(), where=weights > 0
        )
        values[:, -1] = values[:, -1].clip(tree.nodes["lower_bound"], tree.nodes["upper_bound"])
        if self.tree_params.n_classes == 2:
            values[:, 0] = 1 - values[:, 1]
        return values


def _sample(
    shard: Shard, sampling: tuple[Any, ...], make_targets: ShardFunction, arguments: tuple[Any, ...]
) -> NDArray[np.float64]:
    weights, negative_gradients, _ = sample_rows(shard, make_targets(shard, *arguments), *sampling)
    if negative_gradients is None:
        return np.array([sum_weights(shard.team(), weights)])
    return np.array(gradient_totals(weights, negative_gradients, shard.team()))


def _leaf_sums(
    shard: Shard, shape: tuple[int, int], make_targets: ShardFunction, *arguments: Any
) -> NDArray[np.float64]:
    """For each node that is a leaf, the sum of each output over all its rows, then their weight."""
    (n_nodes, n_outputs), leaves = shape, shard.leaves()
    weights, negative_gradients, _ = make_targets(shard, *arguments)
    if negative_gradients is None:
        cells = leaves * n_outputs + shard.y
        sums = np.bincount(cells, weights, n_nodes * n_outputs).reshape(shape)
    else:
        sums = np.column_stack([np.bincount(leaves, each, n_nodes) for each in negative_gradients])
    return np.column_stack([sums, np.bincount(leaves, weights, n_nodes)])


def _standardize(shard: Shard, scale: float, centre: float) -> NDArray[np.float64]:
    weights, negative_gradients, _ = shard.targets
    assert negative_gradients is not None
    negative_gradients = negative_gradients / scale - centre * weights
    shard.targets = shard.targets._replace(negative_gradients=negative_gradients)
    return np.array(gradient_totals(weights, negative_gradients, shard.team()))


def _load_classes(shard: Shard, scale: float, will_reweight: bool) -> None:
    shard.given_leaves = None
    weights, _, counts = shard.targets
    shard.source.load_classes(weights, scale, counts, will_reweight)


def _load_gradients(shard: Shard, scales: GradientScales) -> None:
    shard.given_leaves = None
    weights, negative_gradients, counts = shard.targets
    assert negative_gradients is not None
    shard.source.load_gradients(weights, negative_gradients, scales, counts)
