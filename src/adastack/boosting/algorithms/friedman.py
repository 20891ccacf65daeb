"""Gradient boosting as Friedman states it, and as scikit-learn's exact version runs it.

See "Greedy function approximation", 2001, and "Stochastic gradient boosting", 2002.
"""

from functools import partial

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.decorators import Records, helper, kernel
from adastack._jit.parallel import Team, for_each_task
from adastack._jit.row_kernel import row_kernel
from adastack.boosting.algorithms.base import Status
from adastack.boosting.algorithms.gradient import GradientBoosting
from adastack.boosting.data.sampling import draw_bag, multiply_weights
from adastack.boosting.data.shard import LearnerTargets, Shard
from adastack.boosting.learners.base import FittedLearner
from adastack.engine import Tree
from adastack.losses import ExponentialLoss, LogLoss, Loss

_NO_HESSIAN = 1e-150
_N_PARTS = 4  # rows take turns among partial sums, so that one does not wait for the one before
_CHUNK_ROWS, _MOST_CHUNKS = 8192, 128
_NO_VARIANCE = float(np.finfo(np.float64).eps)


class FriedmanBoosting(GradientBoosting):
    """`GradientBoosting` with three differences, for built-in trees on rows in one process.

    A classifier's trees split on the squared error of the gradients, and then take Newton steps of
    any size. The trees of a round share one *bag* of rows, of a fixed size. And a perfect fit does
    not end boosting.
    """

    weighs_by_hessians = False  # scikit-learn's importances take each tree's weights to total 1

    @classmethod
    def raw_outputs(cls, values: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
        return values

    def start(self) -> None:
        super().start()
        self._splits_on_gradients = isinstance(self.loss, LogLoss | ExponentialLoss)
        self._n_bags, self.first_out_of_bag_loss = 0, 0.0  # the loss before the first round
        self.dataset.apply(_bag_all)

    def begin_round(self) -> None:
        super().begin_round()
        if self.params.bag_fraction < 1:
            while not self.dataset.total(_bag, self.params.bag_fraction, self.learner.random.bag()):
                pass  # a small bag can hold only rows without weight
            self._n_bags += 1
            if self._n_bags == 1:
                self.first_out_of_bag_loss = self.mean_losses()[1]

    def _fit_output(self, output: int) -> FittedLearner:
        if self._splits_on_gradients:
            newton_leaves = partial(self._newton_leaves, output)
            return self.learner.fit(_targets, output, False, leaf_update=newton_leaves)
        return self.learner.fit(_targets, output, True, leaf_update=self._leaf_update(output))

    def _newton_leaves(
        self, output: int, tree: Tree, values: NDArray[np.float64], l2: float
    ) -> NDArray[np.float64]:
        n_classes = self.params.n_classes
        factor = (n_classes - 1) / n_classes if n_classes > 2 else 1.0  # all classes step at once
        return self.dataset.total(_newton_values, tree, output, l2, factor)

    def _status(self, error: float) -> Status:
        status = super()._status(error)
        return Status.OK if status is Status.PERFECT_FIT else status

    def mean_losses(self) -> tuple[float, float]:
        """Return the mean loss so far of the rows in the latest bag, and of those out of it."""
        return self.dataset.total(_mean_losses, self.loss)


def _bag_all(shard: Shard) -> None:
    shard.state["bag weights"], shard.state["in bag"] = shard.sample_weight, None
    shard.state["split weights"] = np.empty((2, len(shard.y)))  # untouched unless there are bags


def _bag(shard: Shard, fraction: float, draws: NDArray[np.float64]) -> bool:
    """Choose the round's rows, and return whether they have any weight."""
    in_bag, weights = np.zeros(len(shard.y), bool), shard.state["split weights"]
    in_bag[shard.training_order] = draw_bag(draws, fraction)
    totals = _split_weights(shard.team(), weights, shard.sample_weight, in_bag)
    shard.state |= {"bag weights": weights[0], "in bag": in_bag, "split totals": totals}
    return totals[0] > 0


def _targets(shard: Shard, output: int, uses_hessians: bool) -> LearnerTargets:
    negative_gradients, hessians, _ = shard.state["derivatives"]
    weights, in_bag = shard.state["bag weights"], shard.state["in bag"]
    if uses_hessians:
        weights = hessians[output]
        if in_bag is not None:
            weights = multiply_weights(shard.team(), weights, in_bag)
    return LearnerTargets(weights, negative_gradients[output : output + 1])


def _mean_losses(shard: Shard, loss: Loss) -> tuple[float, float]:
    if shard.state["in bag"] is None:
        return loss.total(shard.y, shard.raw.T, shard.sample_weight, shard.pool), 0.0
    parts = zip(shard.state["split weights"], shard.state["split totals"], strict=True)
    inside, outside = (
        loss.total(shard.y, shard.raw.T, weights, shard.pool) / (total or np.nan)
        for weights, total in parts
    )
    return inside, outside


def _newton_values(
    shard: Shard, tree: Tree, output: int, l2: float, factor: float
) -> NDArray[np.float64]:
    negative_gradients, hessians, _ = shard.state["derivatives"]
    rows = shard.leaves(), negative_gradients[output], hessians[output], shard.state["bag weights"]
    nodes = tree.nodes
    values = np.empty((len(nodes), 1))
    # The chunks do not depend on the threads, so neither do the last digits of the sums.
    n_chunks = min(_MOST_CHUNKS, 1 + len(shard.y) // (_CHUNK_ROWS + 32 * len(nodes)))
    parts = np.zeros((n_chunks, len(nodes), _N_PARTS, 3))
    _newton_steps(shard.team(), values, parts, nodes, *rows, l2, factor)
    return values


@row_kernel
def _split_weights(
    weights: NDArray[np.float64],
    sample_weight: NDArray[np.float64],
    in_bag: NDArray[np.bool_],
    start: int,
    stop: int,
) -> tuple[float, float]:
    """Fill `weights` (2, rows) with those in the bag and those out of it. Return their totals."""
    inside, outside, inside_total, outside_total = weights[0], weights[1], 0.0, 0.0
    for row in range(uint64(start), uint64(stop)):
        inside[row] = sample_weight[row] if in_bag[row] else 0.0
        outside[row] = 0.0 if in_bag[row] else sample_weight[row]
        inside_total += inside[row]
        outside_total += outside[row]
    return inside_total, outside_total


@kernel
def _newton_steps(
    team: Team,
    values: NDArray[np.float64],
    parts: NDArray[np.float64],
    nodes: Records,
    leaves: NDArray[np.int32],
    negative_gradients: NDArray[np.float64],
    hessians: NDArray[np.float64],
    weights: NDArray[np.float64],
    l2: float,
    factor: float,
) -> None:
    """Set each node's value to `factor` times the Newton step of its rows that have weight.

    scikit-learn does not split a node whose gradients hardly vary, so all below it take its step.

    Parameters
    ----------
    values : (nodes, 1). Output.
    parts : (chunks, nodes, _N_PARTS, 3). Zeros; then in the very first part a node's negative
        gradients, its hessians, and 1 if it hands its step down.
    nodes : (nodes,). The tree, parents first.
    leaves, negative_gradients, hessians, weights : (rows,).
    """
    for_each_task(
        team, len(parts), _sum_chunk, (parts, leaves, negative_gradients, hessians, weights)
    )
    sums = parts[0, :, 0]
    for node in range(nodes.size - 1, -1, -1):
        for statistic in range(2):
            for part in range(1, _N_PARTS * len(parts)):
                sums[node, statistic] += parts[part // _N_PARTS, node, part % _N_PARTS, statistic]
            if node:
                sums[nodes[node].parent, statistic] += sums[node, statistic]
    for node in range(nodes.size):
        parent, hessian = nodes[node].parent, sums[node, 1] + l2
        if sums[parent, 2]:
            values[node, 0], sums[node, 2] = values[parent, 0], 1.0
        else:
            values[node, 0] = factor * sums[node, 0] / hessian if hessian > _NO_HESSIAN else 0.0
            sums[node, 2] = nodes[node].impurity <= _NO_VARIANCE


@helper
def _sum_chunk(
    parts: NDArray[np.float64],
    leaves: NDArray[np.int32],
    negative_gradients: NDArray[np.float64],
    hessians: NDArray[np.float64],
    weights: NDArray[np.float64],
    chunk: int,
) -> None:
    sums = parts[chunk]
    start, stop = leaves.size * chunk // len(parts), leaves.size * (chunk + 1) // len(parts)
    for row in range(uint64(start), uint64(stop)):
        own, is_counted = sums[uint64(leaves[row]), row % uint64(_N_PARTS)], weights[row] > 0
        own[0] += negative_gradients[row] * is_counted
        own[1] += hessians[row] * is_counted
