"""`warm_start`: brings the rows to the state in which an earlier fit left them.

A model keeps nothing about its training rows, so its learners are applied to the rows again.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from adastack.boosting.algorithms import Algorithm, Iteration
from adastack.boosting.data.shard import Shard
from adastack.boosting.data.training_set import TrainingSet
from adastack.boosting.learners.foreign import ForeignLearner
from adastack.boosting.loop import Callback
from adastack.engine import NODE, Tree
from adastack.model.ensemble import NUMERIC, Ensemble
from adastack.model.predict import apply

_SAME_FIELDS = ("feature", "left", "threshold", "midpoint", "missing_left", "n_samples", "impurity")


def replay(
    model: Any, algorithm: Algorithm, shard: Shard, data: TrainingSet, callbacks: Sequence[Callback]
) -> list[Iteration]:
    """Update `algorithm` by the rounds of the fitted `model`, and return them."""
    learner, ensemble, n_rounds = algorithm.learner, model.ensemble_, model.n_estimators_
    if isinstance(learner, ForeignLearner):
        fitted: Iterator[Any] = map(learner.adopt, ensemble.estimators)
    else:
        fitted = _trees(ensemble, model._tree_seeds, shard, data.matrix())
    iterations = []
    for number in range(n_rounds):
        weight, learners = float(model.estimator_weights_[number]), []
        algorithm.begin_round()
        for output in range(len(ensemble.tree_round) // n_rounds):
            learners.append(next(fitted))
            learner.skip()
            algorithm.update(learners[-1], weight, output)
        iterations.append(
            Iteration(tuple(learners), weight, float(model.estimator_errors_[number]))
        )
        for callback in callbacks:
            callback(algorithm, iterations[-1])
    return iterations


def _trees(ensemble: Ensemble, seeds: Any, shard: Shard, X: Any) -> Iterator[Tree]:
    """Yield each tree as the grower gave it, with the shard's rows in its leaves."""
    nodes = np.zeros(len(ensemble.feature), NODE)
    for name in _SAME_FIELDS:
        nodes[name] = getattr(ensemble, name)
    nodes["weight"] = ensemble.cover
    on_sets = ensemble.category_set != NUMERIC
    nodes["categories"][on_sets] = ensemble.category_sets[ensemble.category_set[on_sets]]
    for number, (start, stop) in enumerate(pairwise(ensemble.tree_start)):
        shard.given_leaves = apply(ensemble.take([number]), X).ravel()
        yield Tree(
            nodes[start:stop].tobytes(), ensemble.fitted[start:stop].tobytes(), seeds[number]
        )
