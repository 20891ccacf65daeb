"""LogitBoost (Friedman, Hastie and Tibshirani, "Additive logistic regression", 2000)."""

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.algorithms.base import Algorithm, Round, class_weights
from adastack.boosting.kernels import logit_derivatives, sum_by_leaf
from adastack.boosting.learners import TreeLearner
from adastack.boosting.rows import Shard, Task
from adastack.engine import Tree

_LEAST_CURVATURE = 1e-12
_LEAST_SHARE = 1e-12


class Logit(Algorithm):
    """Each learner takes a Newton step on the log loss, so the scores are log-odds.

    A wrong row's pull is bounded, where the exponential loss lets it grow without limit.
    """

    needs_scores = True

    def first_guess(self) -> NDArray[np.float64]:
        shares = self.dataset.total(class_weights, self.recipe.n_classes)
        logs = np.log(np.maximum(shares, _LEAST_SHARE))
        return logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean()

    def start(self) -> None:
        self.dataset.apply(_start)

    def play(self, attempt: int) -> Round:
        error, say, learner = (
            self.dataset.total(_differentiate),
            self.recipe.learning_rate,
            self.learner,
        )
        members = []
        if isinstance(learner, TreeLearner) and learner.shape.n_values > 1:
            members.append(self._newton_leaves(learner.fit(_pose_all), learner.shape.l2))
            self.absorb(members[0], say)
        else:
            for output in range(self.recipe.n_outputs):
                members.append(learner.fit(_pose, output))
                self.absorb(members[-1], say, output)
        return Round(tuple(members), say, float(error))

    def _newton_leaves(self, tree: Tree, l2: float) -> Tree:
        """One tree for all classes splits on their mean curvature, but each steps by its own."""
        pulls, curvatures = self.dataset.total(
            _leaf_sums, len(tree.values), self.recipe.refits_leaves
        )
        steps = np.divide(pulls, curvatures + l2, out=tree.values.copy(), where=curvatures > 0)
        return tree.with_values(steps)

    def held_out_loss(self) -> float:
        return float(self.dataset.total(_held_out_loss))


def _start(shard: Shard) -> None:
    shard.arrays["pulls"], shard.arrays["curvatures"] = np.empty((2, *shard.scores.shape))


def _differentiate(shard: Shard) -> float:
    """Store the loss's derivatives. Return the mean probability that goes to wrong classes."""
    scores, pulls, curvatures = shard.scores, shard.arrays["pulls"], shard.arrays["curvatures"]
    if len(scores) == 1:
        np.minimum(scores, 700.0, out=pulls)
    else:
        np.subtract(scores, scores.max(axis=0), out=pulls)
    np.exp(pulls, out=pulls)
    totals = pulls[0] + 1 if len(scores) == 1 else pulls.sum(axis=0)
    logit_derivatives(pulls, curvatures, totals, shard.y, shard.sample_weight, _LEAST_CURVATURE)
    return float(totals.sum())


def _pose(shard: Shard, output: int) -> Task:
    return Task(shard.arrays["curvatures"][output], shard.arrays["pulls"][output : output + 1])


def _pose_all(shard: Shard) -> Task:
    return Task(shard.arrays["curvatures"].mean(axis=0), shard.arrays["pulls"])


def _leaf_sums(shard: Shard, n_nodes: int, of_all_rows: bool) -> NDArray[np.float64]:
    drawn = ((shard.task.weights > 0) | of_all_rows).astype(np.float64)
    sums = np.zeros((2, n_nodes, len(shard.scores)))
    for totals, name in zip(sums, ("pulls", "curvatures"), strict=True):
        sum_by_leaf(totals, shard.leaves(), shard.arrays[name], drawn)
    return sums


def _held_out_loss(shard: Shard) -> float:
    scores, labels = shard.scores.take(shard.held_out, axis=1), shard.y[shard.held_out]
    if len(scores) == 1:
        margins = scores[0] * (1 - 2 * labels)
        losses = np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))
    else:
        scores -= scores.max(axis=0)
        losses = np.log(np.exp(scores).sum(axis=0)) - scores[labels, np.arange(len(labels))]
    return float((losses * shard.held_out_weight).sum())
