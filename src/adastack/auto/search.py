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
from adastack.boosting.recipe import Recipe
from adastack.model.ensemble import LEAF, Ensemble

_REFIT_TURNS = 1.5  # a fit on all rows, beside one on a fold


class Booster(NamedTuple):
    """A candidate that has been through the folds.

    `gains` is what it adds to each tested row's prior, with the rounds chosen without that row.
    """

    name: str
    gains: Scores
    seconds: float
    recipe: Recipe  # with the rounds that were chosen
    ensembles: list[Ensemble]  # one for each fold, or the one that was fitted on all rows


def search(portfolio: Portfolio, queue: Queue) -> list[Booster]:
    """Try the pilot, then the others: at once or, under a time limit, in turn while time lasts."""
    study, started = portfolio.study, time.time()
    boosters = _try(study, [portfolio.pilot()], queue)
    followers = portfolio.followers(boosters[0].recipe.n_rounds)
    if not queue.is_timed:
        return boosters + _try(study, followers, queue)
    needed = (time.time() - started) / 2
    for candidate in followers:
        if queue.seconds_left > needed:
            boosters += _try(study, [candidate], queue)
    return boosters


def _try(study: Study, candidates: list[Candidate], queue: Queue) -> list[Booster]:
    plan, n_workers, shared = study.plan, queue.n_workers, queue.share(study)
    n_turns = math.ceil(len(plan.folds) / n_workers) + _REFIT_TURNS * plan.refits
    now, turn = time.time(), queue.seconds_left / n_turns
    calls = [
        (shared, recipe, number, _seed(study, name, number), now + turn * (1 + number // n_workers))
        for name, recipe in candidates
        for number in range(len(plan.folds))
    ]
    boosters: list[Booster] = []
    trials = []
    for trial in queue.run(run_trial, calls):
        trials.append(trial)
        if len(trials) == len(plan.folds):
            boosters.append(_choose_rounds(study, candidates[len(boosters)], trials))
            trials = []
    if not plan.refits:
        return boosters
    calls = [
        (shared, each.recipe, plan.whole, _seed(study, each.name, plan.whole), queue.deadline)
        for each in boosters
    ]
    return [
        each._replace(ensembles=[trial.ensemble], seconds=each.seconds + trial.seconds)
        for each, trial in zip(boosters, queue.run(run_trial, calls), strict=True)
    ]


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
    recipe = replace(candidate.recipe, n_rounds=n_rounds)
    return Booster(candidate.name, gains, seconds, recipe, ensembles)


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
