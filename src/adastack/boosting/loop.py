"""The boosting loop. Every algorithm, learner and back end runs through it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.algorithms import Algorithm, Iteration, Status
from adastack.boosting.data.sampling import RandomStream
from adastack.boosting.data.shard import Dataset, Shard
from adastack.boosting.learners.base import Learner
from adastack.boosting.learners.tree import TreeLearner
from adastack.boosting.params import BoostingParams

MAX_ATTEMPTS = 25

# Called after each round that is kept. It returns a reason to stop, or None.
Callback = Callable[[Algorithm, Iteration], str | None]
LearnerFactory = Callable[[Dataset, BoostingParams, RandomStream, float], Learner]


class BoostingResult(NamedTuple):
    """The rounds start from `baseline`, and the model adds `intercept_step` to it afterwards."""

    iterations: list[Iteration]
    baseline: NDArray[np.float64]
    stop_reason: str
    intercept_step: float = 0.0


class NoBetterThanChanceError(ValueError):
    """The first classifier was useless, so there is no ensemble."""


def start(
    dataset: Dataset,
    params: BoostingParams,
    random: np.random.RandomState,
    make_learner: LearnerFactory = TreeLearner,
    is_validated: bool = False,
    baseline: NDArray[np.float64] | None = None,
) -> Algorithm:
    """Return the algorithm, with its learner, ready for the first round. See `Algorithm`."""
    # In two steps, since the sum of very large weights can overflow.
    heaviest = dataset.largest(_heaviest)
    if not heaviest:
        raise ValueError("No training row has a weight above zero.")
    total = float(dataset.total(_divide_weights, heaviest))
    dataset.apply(_divide_weights, total)
    stream = RandomStream(random, params, dataset.n_rows)
    learner = make_learner(dataset, params, stream, heaviest * total)
    assert issubclass(params.algorithm, Algorithm)
    return params.algorithm(
        dataset, params, learner, is_validated or params.has_callbacks, baseline
    )


def boost(
    algorithm: Algorithm, callbacks: Sequence[Callback] = (), earlier: Iterable[Iteration] = ()
) -> BoostingResult:
    """Fit rounds, after any `earlier` ones, until the last or until something says stop."""
    params, iterations = algorithm.params, list(earlier)
    n_attempts = MAX_ATTEMPTS if algorithm.may_retry and params.is_random else 1
    reason: Any = None
    attempts, ok, useless = range(n_attempts), Status.OK, Status.NO_BETTER_THAN_CHANCE
    while len(iterations) < params.n_rounds and reason is None:
        algorithm.begin_round()
        for attempt in attempts:
            latest = algorithm.fit_iteration(attempt)
            if latest.status is not useless:
                break
        else:
            iterations = iterations or [_last_resort(params, latest)]
            return BoostingResult(iterations, algorithm.baseline, latest.status.value)
        iterations.append(latest)
        for callback in callbacks:
            reason = callback(algorithm, latest) or reason
        if latest.status is not ok:
            is_last = len(iterations) == params.n_rounds  # weights that go unused may overflow
            if not (is_last and latest.status is Status.OVERFLOW):
                reason = latest.status.value
    return BoostingResult(iterations, algorithm.baseline, reason or Status.OK.value)


def _last_resort(params: BoostingParams, useless: Iteration) -> Iteration:
    """A regressor keeps a first learner however bad it is, with no weight. A classifier cannot."""
    if params.n_classes:
        raise NoBetterThanChanceError(
            f"The first learner is no better than guessing, or worse than random: its weighted "
            f"error is {useless.error:.3g} with {params.n_classes} classes. The ensemble cannot be "
            "fitted. Try a larger max_depth, and check that X has columns that vary."
        )
    return useless._replace(error=1.0)


def _heaviest(shard: Shard) -> float:
    return float(shard.sample_weight.max(initial=0.0))


def _divide_weights(shard: Shard, divisor: float) -> float:
    if divisor != 1:
        shard.sample_weight /= divisor
        shard.held_out_weight /= divisor
    return float(shard.sample_weight.sum())
