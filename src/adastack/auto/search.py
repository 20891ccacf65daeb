"""Boosts each candidate on each fold, chooses its rounds, and merges the trees that are kept."""

import math
import time
from bisect import bisect_right
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.auto.losses import Scores, row_losses
from adastack.auto.portfolio import Candidate
from adastack.auto.queue import Queue
from adastack.auto.study import Study
from adastack.auto.trials import Trial, run_trial
from adastack.model.ensemble import LEAF, Ensemble


class Booster(NamedTuple):
    """A candidate that has been through the folds.

    `gains` is what it adds to each tested row's prior, with the rounds chosen without that row.
    """

    candidate: Candidate
    gains: Scores
    seconds: float
    n_rounds: int
    ensembles: list[Ensemble]  # one for each kept fold

    @property
    def name(self) -> str:
        return self.candidate.name


def search(study: Study, candidates: list[Candidate], queue: Queue) -> list[Booster]:
    """Try the candidates: all at once or, under a time limit, in turn for as long as it allows."""
    study = study.without_matrices()
    if not queue.is_timed:
        return _try(study, candidates, queue)
    boosters: list[Booster] = []
    needed = 0.0
    for candidate in candidates:
        if boosters and queue.seconds_left < needed / 2:
            break
        started = time.time()
        boosters += _try(study, [candidate], queue)
        needed = time.time() - started
    return boosters


def _try(study: Study, candidates: list[Candidate], queue: Queue) -> list[Booster]:
    n_folds = len(study.folds)
    n_turns = math.ceil(n_folds / queue.n_workers) + 1.5 * bool(study.final)
    now, turn = time.time(), queue.seconds_left / n_turns
    calls = [
        (study, each.recipe, number, _seed(study, each, number), deadline)
        for each in candidates
        for number in range(n_folds)
        for deadline in [now + turn * (1 + number // queue.n_workers)]
    ]
    trials = queue.run(run_trial, calls)
    boosters = [_choose_rounds(study, each, list(islice(trials, n_folds))) for each in candidates]
    next(trials, None)
    return _refit(study, boosters, queue) if study.final else boosters


def _refit(study: Study, boosters: list[Booster], queue: Queue) -> list[Booster]:
    number = len(study.folds)
    calls = [
        (
            study,
            replace(each.candidate.recipe, n_rounds=each.n_rounds),
            number,
            _seed(study, each.candidate, number),
            queue.deadline,
        )
        for each in boosters
    ]
    return [
        each._replace(ensembles=[trial.ensemble], seconds=each.seconds + trial.seconds)
        for each, trial in zip(boosters, queue.run(run_trial, calls), strict=True)
    ]


def _seed(study: Study, candidate: Candidate, number: int) -> int:
    entropy = [study.seed, number, *candidate.name.encode()]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def _choose_rounds(study: Study, candidate: Candidate, trials: list[Trial]) -> Booster:
    """All folds keep the same number of rounds, or all that they have if they stopped before."""
    options = sorted({n_rounds for trial in trials for n_rounds in trial.rounds})
    n_parts = study.parts.max() + 1
    losses = np.zeros((len(options), n_parts))
    for number, (fold, trial) in enumerate(zip(study.folds, trials, strict=True)):
        y, weights, parts = study.y[fold.test], study.weights[fold.test], study.parts[fold.test]
        prior = study.prior(number)
        own = [
            np.bincount(parts, weights * row_losses(prior + gains, y, study.n_classes), n_parts)
            for gains in trial.gains
        ]
        losses += [own[_checkpoint(trial, n_rounds)] for n_rounds in options]
    totals = losses.sum(axis=1, keepdims=True)
    gains = np.zeros((study.n_rows, study.n_outputs))
    for part, option in enumerate((totals - losses).argmin(axis=0)):
        blocks = [trial.gains[_checkpoint(trial, options[option])] for trial in trials]
        gains[study.parts == part] = study.gather(blocks)[study.parts == part]
    n_rounds = options[totals.argmin()]
    ensembles = [t.ensemble.take(np.flatnonzero(t.ensemble.tree_round < n_rounds)) for t in trials]
    return Booster(candidate, gains, sum(trial.seconds for trial in trials), n_rounds, ensembles)


def _checkpoint(trial: Trial, n_rounds: int) -> int:
    return max(0, bisect_right(trial.rounds, n_rounds) - 1)


def merge(
    study: Study,
    boosters: list[Booster],
    weights: NDArray[np.float64],
    used: NDArray[np.intp],
    n_features: int,
) -> Ensemble:
    """One ensemble: the prior, plus each booster's weight times the mean of its folds' trees.

    The trees were grown on the columns `used` of a matrix with `n_features`.
    """
    parts = [
        replace(ensemble, tree_weight=ensemble.tree_weight * (weight / len(booster.ensembles)))
        for booster, weight in zip(boosters, weights, strict=True)
        for ensemble in booster.ensembles
        if weight > 0
    ]
    merged = Ensemble.concatenate(parts or [boosters[0].ensembles[0].take([])])
    return replace(
        merged,
        n_features=n_features,
        baseline=np.mean([study.prior(number) for number in study.kept_folds], axis=0),
        feature=np.where(merged.feature == LEAF, LEAF, used[merged.feature]).astype(np.int32),
    )
