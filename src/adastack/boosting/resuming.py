"""`warm_start`: brings the rows to the state in which an earlier fit left them.

A model keeps nothing about its training rows, so its learners are played over the rows again.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from adastack.boosting.algorithms import Algorithm, Round
from adastack.boosting.foreign import ForeignLearner
from adastack.boosting.loop import Callback
from adastack.boosting.rows import Shard
from adastack.boosting.training import Problem
from adastack.engine import NODE, Tree
from adastack.model.ensemble import NUMERIC, Ensemble
from adastack.model.predict import apply


def replay(
    model: Any, rule: Algorithm, shard: Shard, problem: Problem, callbacks: Sequence[Callback]
) -> list[Round]:
    """Let `rule` absorb the rounds of the fitted `model`, and return them."""
    learner, ensemble, n_rounds = rule.learner, model.ensemble_, model.n_estimators_
    if isinstance(learner, ForeignLearner):
        members: Iterator[Any] = map(learner.adopt, ensemble.estimators)
    else:
        members = _trees(ensemble, model._tree_seeds, shard, problem.matrix())
    rounds = []
    for number in range(n_rounds):
        say, played = float(model.estimator_weights_[number]), []
        for output in range(len(ensemble.tree_round) // n_rounds):
            played.append(next(members))
            learner.skip()
            rule.absorb(played[-1], say, output)
        rounds.append(Round(tuple(played), say, float(model.estimator_errors_[number])))
        for callback in callbacks:
            callback(rule, rounds[-1])
    return rounds


def _trees(ensemble: Ensemble, seeds: Any, shard: Shard, X: Any) -> Iterator[Tree]:
    """Yield each tree as the grower gave it, with the shard's rows in its leaves."""
    nodes = np.zeros(len(ensemble.feature), NODE)
    for name in (
        "feature",
        "left",
        "threshold",
        "midpoint",
        "missing_left",
        "n_samples",
        "impurity",
    ):
        nodes[name] = getattr(ensemble, name)
    nodes["weight"] = ensemble.cover
    on_sets = ensemble.category_set != NUMERIC
    nodes["categories"][on_sets] = ensemble.category_sets[ensemble.category_set[on_sets]]
    for number, (start, stop) in enumerate(pairwise(ensemble.tree_start)):
        shard.given_leaves = apply(ensemble.take([number]), X).ravel()
        yield Tree(
            nodes[start:stop].tobytes(), ensemble.fitted[start:stop].tobytes(), seeds[number]
        )
