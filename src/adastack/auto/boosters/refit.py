"""Fits the boosters that the blend keeps on all rows, each in place of its folds' models.

The mean of the folds' models is smoother than any one of them, since their random thresholds
average out. A refit gets that from smaller steps and more of them, with a fraction of the trees.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adastack.auto.boosters.candidates import Candidate
from adastack.auto.boosters.fold_fit import fit_booster
from adastack.auto.boosters.search import BoosterResult, as_fitted, cross_validate_booster, seed_of
from adastack.auto.preparation.dataset import CVDataset, Vector
from adastack.auto.runner import AutoRunner
from adastack.boosting.params import BoostingParams

_SLOWDOWN = 1.5  # a booster's rounds grow, and its learning rate falls, by this times its weight
_HIGHEST_RATE = 0.3


def refit_boosters(
    dataset: CVDataset,
    boosters: Sequence[BoosterResult],
    weights: Vector,
    runner: AutoRunner,
    is_settled: bool = False,
) -> list[BoosterResult]:
    """Return the boosters, of which those with a weight have one ensemble, fitted on all rows.

    If the time that is left is too short, they keep their folds' models, unless those have not
    seen the latest rows. With `is_settled`, their rounds and rates are those for all rows already.
    """
    # More rows bear more rounds. But weights that total over 1 already make up for too few.
    growth = (dataset.n_rows / dataset.plan.most_training_rows) ** 0.5
    growth = max(1.0, growth / max(1.0, float(np.sum(weights))))

    def final_params(candidate: Candidate, weight: float) -> BoostingParams:
        if is_settled:
            return candidate.params
        slowdown = candidate.speedup * _slowdown(weight * (dataset.plan.n_folds > 1))
        return _slowed(candidate.params, 1.0 if runner.has_deadline else slowdown, growth)

    params = {
        number: final_params(booster.candidate, weight)
        for number, (booster, weight) in enumerate(zip(boosters, weights, strict=True))
        if weight > 0
    }
    seconds = sum(_seconds(dataset, boosters[number], each) for number, each in params.items())
    if seconds > runner.seconds_left and not dataset.plan.needs_refit:
        return list(boosters)
    deadlines = runner.deadlines(len(params))
    calls = [
        (each, None, seed_of(dataset, boosters[number].name, None), deadline)
        for (number, each), deadline in zip(params.items(), deadlines, strict=True)
    ]
    refitted = list(boosters)
    for number, fit in zip(params, runner.run_on(dataset, fit_booster, calls), strict=True):
        total = boosters[number].seconds + fit.seconds
        refitted[number] = boosters[number]._replace(
            candidate=as_fitted(boosters[number].candidate, fit.ensemble),
            ensembles=[fit.ensemble],
            seconds=total,
        )
    return refitted


def cross_validate_settled(
    dataset: CVDataset, candidate: Candidate, weight: float, runner: AutoRunner
) -> BoosterResult:
    """Score a booster whose settings are final. Several folds take the longer steps of a search."""
    params, speedup = candidate.params, _slowdown(weight * (dataset.plan.n_folds > 1))
    speedup = max(1.0, min(speedup, _HIGHEST_RATE / params.learning_rate))
    quicker = candidate._replace(params=_slowed(params, 1 / speedup))
    result = cross_validate_booster(dataset, quicker, runner, chooses_rounds=False)
    return result._replace(candidate=candidate)


def _slowdown(weight: float) -> float:
    """A heavier booster's noise matters more, so it is slowed more."""
    return 1 + _SLOWDOWN * min(float(weight), 1.0)


def _slowed(params: BoostingParams, slowdown: float, growth: float = 1.0) -> BoostingParams:
    n_rounds = max(1, round(params.n_rounds * growth * slowdown))
    return replace(params, n_rounds=n_rounds, learning_rate=params.learning_rate / slowdown)


def _seconds(dataset: CVDataset, booster: BoosterResult, params: BoostingParams) -> float:
    """An estimate of a refit's time, which errs on the long side."""
    n_rounds = sum(each.n_rounds for each in booster.ensembles)
    a_round = booster.seconds / n_rounds if n_rounds else math.inf
    return a_round * params.n_rounds * dataset.n_rows / dataset.plan.most_training_rows
