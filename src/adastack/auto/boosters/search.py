"""Cross-validates each candidate booster, and chooses its number of rounds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from adastack.auto.blending.trials import earn_weights, trial_of
from adastack.auto.boosters.candidates import Candidate, SearchSpace
from adastack.auto.boosters.fold_fit import BoosterFit, Checkpoint, fit_booster, fit_every_round
from adastack.auto.preparation.dataset import CVDataset, RawPredictions
from adastack.auto.runner import AutoRunner
from adastack.model.ensemble import Ensemble

_LEAST_TIME_SHARE = 0.5  # of the first booster's time; with less, another would add nothing
_TRIAL_SIZE = 1 / 3  # boosters are much alike, so a wrong verdict costs less than on a member
_LEAST_TRIAL_SHARE = 0.15  # of the blend's weight


class BoosterResult(NamedTuple):
    """A cross-validated booster.

    Attributes
    ----------
    candidate : with the number of rounds that was chosen.
    margins : out of fold, each row's at the rounds that were chosen without its tuning fold.
    loss : the total over the tested rows, at the chosen rounds.
    ensembles : one for each fold, or the one that was fitted on all rows.
    history : the mean out-of-fold loss by round.
    """

    candidate: Candidate
    margins: RawPredictions
    loss: float
    seconds: float
    ensembles: list[Ensemble]
    history: dict[str, list[Any]]

    @property
    def name(self) -> str:
        return self.candidate.name


def try_first_booster(space: SearchSpace, runner: AutoRunner) -> BoosterResult:
    """Cross-validate the one model that every fit gets, however little time there is."""
    return cross_validate_booster(space.dataset, space.first_candidate(), runner)


def try_later_boosters(
    space: SearchSpace, first: BoosterResult, runner: AutoRunner
) -> list[BoosterResult]:
    """Try the other candidates: together in a trial, or else in turn while time lasts."""
    dataset, tried = space.dataset, [first]
    candidates = space.later_candidates(first.candidate.params.n_rounds, first.loss)
    if not runner.has_deadline and (trial := trial_of(dataset, _TRIAL_SIZE)):
        return _after_trial(dataset, trial, first, candidates, runner)
    needed = _LEAST_TIME_SHARE * first.seconds / min(runner.n_workers, dataset.plan.n_folds)
    for candidate in candidates:
        best = min(tried, key=lambda booster: booster.loss)
        is_wrong_way = candidate.max_depth < first.candidate.max_depth < best.candidate.max_depth
        if runner.seconds_left > needed and not is_wrong_way:
            tried.append(cross_validate_booster(dataset, candidate, runner))
    return tried[1:]


def _after_trial(
    dataset: CVDataset,
    trial: CVDataset,
    first: BoosterResult,
    candidates: list[Candidate],
    runner: AutoRunner,
) -> list[BoosterResult]:
    """Cross-validate those that earn a weight in one blend of them all, on the trial's folds.

    Beside the first booster alone, a costly one often earns a weight that a cheaper one would take.
    """
    started = [_fit_folds(dataset, each, range(trial.plan.n_folds), runner) for each in candidates]
    margins = [_best_margins(trial, fits) for fits in started]
    passes = earn_weights(trial, [first.margins], margins, _LEAST_TRIAL_SHARE)
    rest = range(trial.plan.n_folds, dataset.plan.n_folds)
    return [
        _result(dataset, candidate, fits + _fit_folds(dataset, candidate, rest, runner))
        for candidate, fits, has_passed in zip(candidates, started, passes, strict=True)
        if has_passed
    ]


def cross_validate_booster(
    dataset: CVDataset, candidate: Candidate, runner: AutoRunner, chooses_rounds: bool = True
) -> BoosterResult:
    task = fit_booster if chooses_rounds else fit_every_round
    fits = _fit_folds(dataset, candidate, range(dataset.plan.n_folds), runner, task)
    return _result(dataset, candidate, fits, chooses_rounds)


def _fit_folds(
    dataset: CVDataset,
    candidate: Candidate,
    folds: range,
    runner: AutoRunner,
    task: Callable[..., BoosterFit] = fit_booster,
) -> list[BoosterFit]:
    calls = [
        (candidate.params, fold, seed_of(dataset, candidate.name, fold), deadline)
        for fold, deadline in zip(folds, runner.deadlines(len(folds)), strict=True)
    ]
    return runner.run_on(dataset, task, calls)


def _best_margins(trial: CVDataset, fits: list[BoosterFit]) -> RawPredictions:
    best = (min(fit.checkpoints, key=lambda each: each.losses.sum()) for fit in fits)
    return trial.out_of_fold([each.margins for each in best])


def seed_of(dataset: CVDataset, name: str, fold: int | None) -> int:
    """From the name, so that a candidate's fits do not depend on which others are tried."""
    entropy = [dataset.seed, dataset.plan.n_folds if fold is None else fold, *name.encode()]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def _result(
    dataset: CVDataset, candidate: Candidate, fits: list[BoosterFit], chooses_rounds: bool = True
) -> BoosterResult:
    """All folds keep the same number of rounds, or all that they have if they stopped before.

    It is a number that half of the folds reached. Beyond it the loss would seem to fall for ever,
    as only the folds that still gain go on.
    """
    reached = np.median([fit.checkpoints[-1].n_rounds for fit in fits])
    taken = {each.n_rounds for fit in fits for each in fit.checkpoints}
    options = sorted(n_rounds for n_rounds in taken if n_rounds <= reached)
    checkpoints = [[_latest(fit.checkpoints, n_rounds) for fit in fits] for n_rounds in options]
    losses = np.array([sum(each.losses for each in of_option) for of_option in checkpoints])
    weight = sum(dataset.weights[fold.test].sum() for fold in dataset.plan.folds)
    # The squared error and the deviance are twice the losses that are minimised.
    unit = dataset.loss_unit * (2 if dataset.objective.predicts_mean else 1) / float(weight)
    means = [unit * total for total in losses.sum(axis=1).tolist()]
    history = {"round": options, "validation_loss": means}
    if not chooses_rounds:
        options, checkpoints, losses = options[-1:], checkpoints[-1:], losses[-1:]
    totals = losses.sum(axis=1, keepdims=True)
    best_without_fold = (totals - losses).argmin(axis=0)
    plan, margins = dataset.plan, np.zeros((dataset.n_rows, dataset.n_outputs))
    for option in np.unique(best_without_fold):
        rows = plan.is_tested & (best_without_fold[plan.tuning_fold_ids] == option)
        margins[rows] = dataset.out_of_fold([each.margins for each in checkpoints[option]])[rows]
    n_rounds = options[totals.argmin()]
    ensembles = [fit.ensemble.take(fit.ensemble.tree_round < n_rounds) for fit in fits]
    seconds = sum(fit.seconds for fit in fits)
    chosen = as_fitted(candidate, max(ensembles, key=lambda each: each.n_rounds))
    return BoosterResult(chosen, margins, float(totals.min()), seconds, ensembles, history)


def as_fitted(candidate: Candidate, trees: Ensemble) -> Candidate:
    """Return it with the trees' number of rounds, and their rate, which a time limit may raise."""
    rate = float(trees.tree_weight.max())
    params = replace(candidate.params, n_rounds=trees.n_rounds, learning_rate=rate)
    return candidate._replace(params=params)


def _latest(checkpoints: list[Checkpoint], n_rounds: int) -> Checkpoint:
    return next((each for each in checkpoints[::-1] if each.n_rounds <= n_rounds), checkpoints[0])
