"""A trial: a model is fitted on the first folds, and on the others only if the blend wants it."""

from collections.abc import Sequence
from dataclasses import replace

from adastack.auto.blending.weights import least_loss_weights
from adastack.auto.preparation.dataset import CVDataset, RawPredictions
from adastack.validation.splitters.plan import count_events

_FEWEST_ROWS, _FEWEST_EVENTS = 1_000, 200


def trial_of(dataset: CVDataset, size: float = 1.0) -> CVDataset | None:
    """Return it with the fewest folds that test enough rows to judge by, unless that is over half.

    The first folds of a time series have too few training rows to tell. With a `size` under 1,
    that share of the usual rows and events is enough.
    """
    plan = dataset.plan
    for n_folds in range(1, 0 if plan.is_forward else plan.n_folds // 2 + 1):
        trial = replace(dataset, plan=plan.first_folds(n_folds))
        y = dataset.y[trial.counted]
        if len(y) >= size * _FEWEST_ROWS and count_events(y) >= size * _FEWEST_EVENTS:
            return trial
    return None


def earn_weights(
    trial: CVDataset,
    rivals: Sequence[RawPredictions],
    margins: Sequence[RawPredictions],
    least_share: float,
) -> list[bool]:
    """Whether each of `margins` gets over that share of the weight in a blend with `rivals`."""
    weights = least_loss_weights(trial, [*rivals, *margins])
    return (weights[len(rivals) :] > least_share * weights.sum()).tolist()
