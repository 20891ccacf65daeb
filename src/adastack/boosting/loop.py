"""The boosting loop. Every algorithm, learner and back end runs through it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.algorithms import ALGORITHMS, Algorithm, Round, Verdict
from adastack.boosting.learners import Learner, TreeLearner
from adastack.boosting.params import BoostingParams
from adastack.boosting.rows import Dataset, Shard
from adastack.boosting.sampling import RandomStream

MAX_ATTEMPTS = 25

# Called after each round that is kept. It returns a reason to stop, or None.
Callback = Callable[[Algorithm, Round], str | None]
LearnerFactory = Callable[[Dataset, BoostingParams, RandomStream, float], Learner]


class Outcome(NamedTuple):
    rounds: list[Round]
    baseline: NDArray[np.float64]
    stop_reason: str


class NoBetterThanChanceError(ValueError):
    """The first classifier was useless, so there is no ensemble."""


def start(
    dataset: Dataset,
    recipe: BoostingParams,
    random: np.random.RandomState,
    make_learner: LearnerFactory = TreeLearner,
    is_watched: bool = False,
    baseline: NDArray[np.float64] | None = None,
) -> Algorithm:
    """The algorithm, with its learner, ready for the first round. See `Algorithm` for the rest."""
    # In two steps, since the sum of very large weights can overflow.
    heaviest = dataset.largest(_heaviest)
    if not heaviest:
        raise ValueError("No training row has a weight above zero.")
    total = float(dataset.total(_divide_weights, heaviest))
    dataset.apply(_divide_weights, total)
    learner = make_learner(
        dataset, recipe, RandomStream(random, recipe, dataset.n_rows), heaviest * total
    )
    return ALGORITHMS[recipe.algorithm](dataset, recipe, learner, is_watched, baseline)


def boost(
    rule: Algorithm, callbacks: Sequence[Callback] = (), earlier: Iterable[Round] = ()
) -> Outcome:
    """Play rounds, after any `earlier` ones, until the recipe, the rule or a watcher says stop."""
    recipe, rounds = rule.recipe, list(earlier)
    n_attempts = MAX_ATTEMPTS if rule.may_redraw and recipe.is_random else 1
    reason: Any = None
    while len(rounds) < recipe.n_rounds and reason is None:
        for attempt in range(n_attempts):
            played = rule.play(attempt)
            if played.verdict is not Verdict.USELESS:
                break
        else:
            return Outcome(
                rounds or [_last_resort(recipe, played)], rule.baseline, played.verdict.value
            )
        rounds.append(played)
        for callback in callbacks:
            reason = callback(rule, played) or reason
        is_last = len(rounds) == recipe.n_rounds  # weights that nobody will use may overflow
        if played.verdict is Verdict.PERFECT or (
            played.verdict is Verdict.OVERFLOW and not is_last
        ):
            reason = played.verdict.value
    return Outcome(rounds, rule.baseline, reason or Verdict.GOOD.value)


def _last_resort(recipe: BoostingParams, useless: Round) -> Round:
    """A regressor keeps a first learner however bad it is, with no say. A classifier cannot."""
    if recipe.n_classes:
        raise NoBetterThanChanceError(
            f"The first learner is no better than guessing, or worse than random: its weighted "
            f"error is {useless.error:.3g} with {recipe.n_classes} classes. The ensemble cannot be "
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
