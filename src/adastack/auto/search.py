"""Boosts each candidate on each fold, chooses its rounds, and merges the trees that are kept."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adastack.auto.features import Features
from adastack.auto.losses import Scores
from adastack.auto.portfolio import Candidate, Portfolio
from adastack.auto.queue import Queue
from adastack.auto.study import Study
from adastack.auto.trials import Checkpoint, Trial, run_trial
from adastack.boosting.params import BoostingParams
from adastack.model.ensemble import LEAF, Ensemble

_LEAST_SHARE = 0.5  # of the pilot's time; with less, another booster would add nothing
_REFIT_TURNS = 1.5  # a fit on all rows, beside one on a fold


class Booster(NamedTuple):
    """A candidate that has been through the folds.

    `gains` is what it adds to each tested row's prior, with the rounds chosen without that row.
    """

    candidate: Candidate  # with the rounds that were chosen
    gains: Scores
    loss: float
    seconds: float
    ensembles: list[Ensemble]  # one for each fold, or the one that was fitted on all rows

    @property
    def name(self) -> str:
        return self.candidate.name


def try_pilot(portfolio: Portfolio, queue: Queue) -> Booster:
    """The one model that every fit gets, however little time there is."""
    return _try(portfolio.study, portfolio.pilot(), queue)


def try_followers(portfolio: Portfolio, pilot: Booster, queue: Queue) -> list[Booster]:
    """Try the other candidates while time lasts. If deeper trees do better, skip shallower ones."""
    study, tried = portfolio.study, [pilot]
    needed = _LEAST_SHARE * pilot.seconds / min(queue.n_workers, len(study.plan.folds))
    for candidate in portfolio.followers(pilot.candidate.recipe.n_rounds):
        best = min(tried, key=lambda booster: booster.loss)
        is_wrong_way = candidate.depth < pilot.candidate.depth < best.candidate.depth
        if queue.seconds_left > needed and not is_wrong_way:
            tried.append(_try(study, candidate, queue))
    return tried[1:]


def _try(study: Study, candidate: Candidate, queue: Queue) -> Booster:
    plan, n_workers = study.plan, queue.n_workers
    # Under a time limit, the folds that run together get an equal share of it.
    n_turns = math.ceil(len(plan.folds) / n_workers) + _REFIT_TURNS * plan.refits
    now, turn = time.time(), queue.seconds_left / n_turns

    def run(recipe: BoostingParams, deadlines: dict[int, float]) -> list[Trial]:
        calls = [
            (queue.share(study), recipe, number, _seed(study, candidate.name, number), deadline)
            for number, deadline in deadlines.items()
        ]
        return queue.run(run_trial, calls)

    deadlines = {number: now + turn * (1 + number // n_workers) for number in range(plan.whole)}
    booster = _choose_rounds(study, candidate, run(candidate.recipe, deadlines))
    if not plan.refits:
        return booster
    (trial,) = run(booster.candidate.recipe, {plan.whole: queue.deadline})
    return booster._replace(ensembles=[trial.ensemble], seconds=booster.seconds + trial.seconds)


def _seed(study: Study, name: str, number: int) -> int:
    return int(np.random.SeedSequence([study.seed, number, *name.encode()]).generate_state(1)[0])


def _choose_rounds(study: Study, candidate: Candidate, trials: list[Trial]) -> Booster:
    """All folds keep the same number of rounds, or all that they have if they stopped before."""
    options = sorted({each.n_rounds for trial in trials for each in trial.checkpoints})
    states = [[_latest(trial.checkpoints, n_rounds) for trial in trials] for n_rounds in options]
    losses = np.array([sum(each.losses for each in state) for state in states])
    totals = losses.sum(axis=1, keepdims=True)
    best_without = (totals - losses).argmin(axis=0)
    gains, parts = np.zeros((study.n_rows, study.n_outputs)), study.plan.parts
    for option in np.unique(best_without):
        rows = (parts >= 0) & (best_without[parts] == option)
        gains[rows] = study.gather([each.gains for each in states[option]])[rows]
    n_rounds = options[totals.argmin()]
    ensembles = [trial.ensemble.take(slice(n_rounds)) for trial in trials]
    seconds = sum(trial.seconds for trial in trials)
    chosen = candidate._replace(recipe=replace(candidate.recipe, n_rounds=n_rounds))
    return Booster(chosen, gains, float(totals.min()), seconds, ensembles)


def _latest(checkpoints: list[Checkpoint], n_rounds: int) -> Checkpoint:
    return next((each for each in checkpoints[::-1] if each.n_rounds <= n_rounds), checkpoints[0])


def merge(
    study: Study, features: Features, boosters: Sequence[Booster], weights: Iterable[float]
) -> Ensemble:
    """One ensemble: the prior, plus each booster's weight times the mean of its folds' trees."""
    parts = [
        replace(each, tree_weight=each.tree_weight * (weight * study.unit / len(booster.ensembles)))
        for booster, weight in zip(boosters, weights, strict=True)
        for each in booster.ensembles
        if weight > 0
    ]
    merged = Ensemble.concatenate(parts or [boosters[0].ensembles[0].take([])])
    prior = np.mean([each.baseline for each in boosters[0].ensembles], axis=0)
    feature = np.where(merged.feature == LEAF, LEAF, features.used[merged.feature])
    return replace(
        merged,
        n_features=len(features.schema.features),
        baseline=study.restore(prior),
        feature=feature.astype(np.int32),
    )
