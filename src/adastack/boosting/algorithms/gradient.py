"""Gradient boosting of any `Loss`. On the log loss it is LogitBoost.

See Friedman, "Greedy function approximation", 2001, and Friedman, Hastie and Tibshirani,
"Additive logistic regression", 2000.
"""

import math
from collections.abc import Mapping
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.decorators import helper, kernel
from adastack._jit.parallel import Team, for_each_task
from adastack._jit.row_kernel import row_kernel
from adastack.boosting.algorithms.base import Algorithm, Iteration, Status
from adastack.boosting.data.shard import LearnerTargets, Shard
from adastack.boosting.learners.base import FittedLearner, LeafUpdate
from adastack.engine import Tree
from adastack.losses import REGRESSION_LOSSES, LogLoss, Loss, regression_loss, regression_values

_DIVERGED = 1e30  # times the lowest error so far
_log_loss = cache(LogLoss)  # asked for after every tree


class GradientBoosting(Algorithm):
    """Each learner takes a Newton step on the loss, from the raw predictions so far."""

    classifier_name = "logit"
    regressor_name = "gradient"
    # "linear" is the default of `loss`, so it has to mean something with every algorithm.
    loss_names: ClassVar[Mapping[str, float | None]] = {
        **dict.fromkeys(["linear", *REGRESSION_LOSSES]),
        "huber": 0.9,
        "quantile": 0.5,
    }
    takes_loss_function = weighs_by_hessians = True
    has_learner_per_output = has_multi_output_trees = is_calibrated = True

    @classmethod
    def make_loss(cls, n_classes: int, name: Any = "linear", **options: Any) -> Loss:
        if n_classes:
            return LogLoss(n_classes)
        return regression_loss("squared_error" if name == "linear" else name, **options)

    @classmethod
    def raw_outputs(cls, values: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
        """A regressor's leaves are limited as they are fitted, since its loss is not saved."""
        return _log_loss(n_classes).limit_steps(values) if n_classes else values

    def fit_baseline(self) -> NDArray[np.float64]:
        return self.loss.fit_baseline(partial(self.dataset.total, _target_summary, self.loss))

    def start(self) -> None:
        self._lowest_error = math.inf
        self._is_multi_output, self._n_outputs = self.params.is_multi_output, self.params.n_outputs
        self.dataset.apply(_allocate)

    def begin_round(self) -> None:
        if self.loss.needs_leaf_update:
            self.loss = self.dataset.total(_loss_for_round, self.loss)

    def fit_iteration(self, attempt: int) -> Iteration:
        rate, learners = self.params.learning_rate, []
        error = self.dataset.total(_differentiate, self.loss)
        if self._is_multi_output:
            learners.append(self.learner.fit(_all_outputs, leaf_update=self._newton_steps))
            self.update(learners[0], rate)
        else:
            for output in range(self._n_outputs):
                learners.append(self._fit_output(output))
                self.update(learners[-1], rate, output)
        return Iteration(tuple(learners), rate, error, self._status(error))

    def _fit_output(self, output: int) -> FittedLearner:
        return self.learner.fit(_one_output, output, leaf_update=self._leaf_update(output))

    def intercept_step(self) -> float:
        """On a log link, the step that makes the training rows' predictions add up to their total.

        Shrinking the logarithms of means towards each other lowers their sum (Jensen's inequality),
        so a model that is stopped before it overfits would predict too little in all.
        """
        if self.loss.link != "log":
            return 0.0
        observed, predicted = self.dataset.total(_log_link_totals)
        return math.log(observed / predicted) if observed > 0 and 0 < predicted < math.inf else 0.0

    def _status(self, error: float) -> Status:
        if self.params.n_classes:  # steps are bounded, and no probability is ever quite right
            return Status.OK
        self._lowest_error = min(self._lowest_error, error)
        if error > _DIVERGED * self._lowest_error:  # above a rate of 2, each round overshoots more
            return Status.OVERFLOW
        return Status.OK if error else Status.PERFECT_FIT

    def _leaf_update(self, output: int) -> LeafUpdate | None:
        loss = self.loss
        if loss.needs_leaf_update:
            return lambda tree, values, l2: self.dataset.total(
                _leaf_values, loss, len(values), output
            )
        if self.params.tree and not self.params.n_classes and loss.max_step < math.inf:
            return lambda tree, values, l2: loss.limit_steps(values)
        return None

    def _newton_steps(
        self, tree: Tree, values: NDArray[np.float64], l2: float
    ) -> NDArray[np.float64]:
        """A multi-output tree splits on the outputs' mean hessian, but each steps by its own."""
        sums, hessians = self.dataset.total(_leaf_sums, len(values), self.params.refits_leaves)
        return np.divide(sums, hessians + l2, out=values.copy(), where=hessians > 0)


def _target_summary(shard: Shard, loss: Loss, *arguments: Any) -> NDArray[np.float64]:
    return loss.target_summary(shard.y, shard.sample_weight, *arguments)


def _log_link_totals(shard: Shard) -> NDArray[np.float64]:
    columns = shard.y, regression_values(shard.raw.T, "log")
    return np.array([(each * shard.sample_weight).sum() for each in columns])


def _allocate(shard: Shard) -> None:
    shard.state["buffers"] = np.empty((2, *shard.raw.shape))


def _loss_for_round(shard: Shard, loss: Loss) -> Loss:
    return loss.for_round(shard.y, shard.raw.T, shard.sample_weight, shard.team())


def _differentiate(shard: Shard, loss: Loss) -> float:
    derivatives = loss.derivatives(
        shard.y, shard.raw.T, shard.sample_weight, shard.state["buffers"], shard.team()
    )
    shard.state["derivatives"] = derivatives
    return derivatives.error


def _one_output(shard: Shard, output: int) -> LearnerTargets:
    negative_gradients, hessians, _ = shard.state["derivatives"]
    return LearnerTargets(hessians[output], negative_gradients[output : output + 1])


def _all_outputs(shard: Shard) -> LearnerTargets:
    negative_gradients, hessians, _ = shard.state["derivatives"]
    means = np.empty(len(shard.y))
    _mean_of_outputs(shard.team(), hessians, means)
    return LearnerTargets(means, negative_gradients)


def _leaf_values(shard: Shard, loss: Loss, n_nodes: int, output: int) -> NDArray[np.float64]:
    return loss.leaf_values(
        shard.y, shard.raw.T, shard.targets.weights, shard.leaves(), n_nodes, output, shard.team()
    )[:, np.newaxis]


def _leaf_sums(shard: Shard, n_nodes: int, of_all_rows: bool) -> NDArray[np.float64]:
    """Each leaf's sums of negative gradients and of hessians: (2, nodes, outputs)."""
    negative_gradients, hessians, _ = shard.state["derivatives"]
    sums = np.zeros((2, len(hessians), n_nodes))
    rows = shard.leaves(), shard.targets.weights, -1.0 if of_all_rows else 0.0
    _sum_by_leaf(shard.team(), sums, negative_gradients, hessians, *rows)
    return sums.transpose(0, 2, 1)


@row_kernel
def _mean_of_outputs(
    values: NDArray[np.float64], means: NDArray[np.float64], start: int, stop: int
) -> None:
    """Fill `means` (rows,) from `values` (outputs, rows)."""
    means = means[start:stop]
    for output in range(len(values)):
        own = values[output][start:]
        for row in range(means.size):
            means[row] = means[row] + own[row] if output else own[row]
    for row in range(means.size):
        means[row] /= len(values)


@kernel
def _sum_by_leaf(
    team: Team,
    sums: NDArray[np.float64],
    negative_gradients: NDArray[np.float64],
    hessians: NDArray[np.float64],
    leaves: NDArray[np.int32],
    weights: NDArray[np.float64],
    lightest: float,
) -> None:
    """Add the derivatives of the rows that weigh more than `lightest` to their leaves' sums.

    sums : (2, outputs, nodes).
    negative_gradients, hessians : (outputs, rows).
    """
    arguments = sums, negative_gradients, hessians, leaves, weights, lightest
    for_each_task(team, len(hessians), _sum_output_by_leaf, arguments)


@helper
def _sum_output_by_leaf(
    sums: NDArray[np.float64],
    negative_gradients: NDArray[np.float64],
    hessians: NDArray[np.float64],
    leaves: NDArray[np.int32],
    weights: NDArray[np.float64],
    lightest: float,
    output: int,
) -> None:
    gradient_sums, hessian_sums = sums[0][output], sums[1][output]
    own_gradients, own_hessians = negative_gradients[output], hessians[output]
    for row in range(leaves.size):
        leaf, is_counted = uint64(leaves[row]), np.float64(weights[row] > lightest)
        gradient_sums[leaf] += own_gradients[row] * is_counted
        hessian_sums[leaf] += own_hessians[row] * is_counted
