"""Weighs the models by their out-of-fold scores, and estimates how well that will do.

A blend is the prior plus a weighted sum of what each model adds to it. No weight is negative, so
the blend cannot exploit what out-of-fold scores give away about their own fold.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from adastack.auto.losses import Scores, predictions_of, row_losses
from adastack.auto.study import Study

_PULL = 4.0  # towards equal weights, in units of one row's log loss
_LEAST_WEIGHT = 0.02

# Scores of the given rows to a number that is higher for better ones.
Judge = Callable[[Scores, NDArray[np.intp]], float]


class Blend(NamedTuple):
    """`scores` are out of fold, and also of weights that were chosen without the row's part."""

    weights: NDArray[np.float64]
    scores: Scores


def blend(study: Study, gains: list[Scores], judge: Judge | None) -> Blend:
    """`judge`, if given, may prefer a single model to the weights of least loss."""
    stacked = np.stack(gains)
    scores = np.full_like(study.priors, np.nan)
    is_counted = (study.parts >= 0) & (study.weights > 0)
    for part in np.unique(study.parts[study.parts >= 0]):
        rows, others = study.parts == part, np.flatnonzero(is_counted & (study.parts != part))
        weights = _choose(study, stacked, others, judge)
        scores[rows] = study.priors[rows] + np.tensordot(weights, stacked[:, rows], 1)
    return Blend(_choose(study, stacked, np.flatnonzero(is_counted), judge), scores)


def _choose(
    study: Study, gains: NDArray[np.float64], rows: NDArray[np.intp], judge: Judge | None
) -> NDArray[np.float64]:
    if not len(rows):
        return np.full(len(gains), 1 / len(gains))
    gains, priors = gains[:, rows], study.priors[rows]
    weights = _least_loss(gains, priors, study.y[rows], study.weights[rows], study.n_classes)
    if judge is None:
        return weights
    options = [weights, *np.eye(len(gains))]
    marks = [judge(priors + np.tensordot(option, gains, 1), rows) for option in options]
    return options[int(np.nan_to_num(marks, nan=-np.inf).argmax())]


def _least_loss(
    gains: NDArray[np.float64],
    priors: Scores,
    y: NDArray[np.generic],
    row_weights: NDArray[np.float64],
    n_classes: int,
) -> NDArray[np.float64]:
    n_models = len(gains)
    even, flat = np.full(n_models, 1 / n_models), gains.reshape(n_models, -1)
    wanted = np.eye(n_classes)[y][:, -priors.shape[1] :] if n_classes else y[:, np.newaxis]
    unit = 1.0
    if not n_classes:  # a squared error over twice the variance is a log loss too
        errors = row_losses(priors + gains.mean(axis=0), y, 0)
        unit = 2 * np.average(errors, weights=row_weights)
        if not unit:
            return even
    shares = row_weights / (unit * len(y))

    def loss_and_slope(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores = priors + (weights @ flat).reshape(priors.shape)
        if n_classes:
            slopes = predictions_of(scores, n_classes)[:, -scores.shape[1] :] - wanted
        else:
            slopes = 2 * (scores - wanted)
        gap, pull = weights - even, _PULL / len(y)
        loss = shares @ row_losses(scores, y, n_classes) + pull * gap @ gap
        return loss, flat @ (slopes * shares[:, np.newaxis]).ravel() + 2 * pull * gap

    bounds = [(0, None)] * n_models
    weights = minimize(loss_and_slope, even, jac=True, method="L-BFGS-B", bounds=bounds).x
    kept = np.where(weights >= _LEAST_WEIGHT * weights.sum(), weights, 0.0)
    return kept * (weights.sum() / (kept.sum() or 1.0))
