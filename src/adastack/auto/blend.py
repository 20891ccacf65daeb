"""Weighs the models by their out-of-fold scores, and estimates how well that will do.

A blend is the prior plus a weighted sum of what each model adds to it. No weight is negative, so
the blend cannot exploit what out-of-fold scores give away about their own fold. The weights need
not total 1: that calibrates the blend, and lets it fall back on the prior on pure noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from adastack.auto.judging import Judge
from adastack.auto.losses import Scores, Vector
from adastack.auto.study import Study

_PULL = 4.0  # towards the first guess, in units of log likelihood
_EXCESS = 0.2  # a model with this share more loss than the best gets 1/e of its first guess
_LEAST_WEIGHT = 0.03  # a lighter model is not worth its size
_MOST_SCORES = 100_000  # a few weights are settled by this many


class Blend(NamedTuple):
    """`scores` come from weights that were chosen without the row's part. Untested rows are NaN."""

    weights: Vector
    scores: Scores


def blend(study: Study, gains: Sequence[Scores], judge: Judge) -> Blend:
    parts, stacked = study.plan.parts, np.stack(gains)
    scores = np.full_like(study.priors, np.nan)
    counted = np.flatnonzero((parts >= 0) & (study.weights > 0))
    for part in np.unique(parts[parts >= 0]):
        weights = _choose(study, stacked, counted[parts[counted] != part], judge)
        rows = parts == part
        scores[rows] = study.priors[rows] + _mix(weights, stacked[:, rows])
    return Blend(_choose(study, stacked, counted, judge), scores)


def _mix(weights: Vector, gains: NDArray[np.float64]) -> Scores:
    return np.einsum("m,mro->ro", weights, gains)  # BLAS would round differently on more threads


def _choose(study: Study, gains: Vector, rows: NDArray[np.intp], judge: Judge) -> Vector:
    """The weights of least loss on `rows`, unless the user's scoring prefers one model alone."""
    if not len(rows):
        return np.full(len(gains), 1 / len(gains))
    n_wanted = max(_MOST_SCORES // study.n_outputs, 10 * study.n_outputs)
    if len(rows) > n_wanted:
        rows = np.sort(np.random.default_rng(study.seed).choice(rows, n_wanted, replace=False))
    gains = gains[:, rows]
    weights = _least_loss(study, gains, rows)
    if judge.is_loss:
        return weights
    options = [weights, *np.eye(len(gains))]
    try:
        marks = [judge(study.restore(study.priors[rows] + _mix(w, gains)), rows) for w in options]
    except ValueError:  # some scores need every class, and these rows may lack one
        return weights
    return options[int(np.nan_to_num(marks, nan=-np.inf).argmax())]


def _least_loss(study: Study, gains: Vector, rows: NDArray[np.intp]) -> Vector:
    loss, priors, y = study.loss, study.priors[rows], study.y[rows]
    shares = study.weights[rows] / study.weights[rows].sum()
    alone = np.array([np.sum(shares * loss.of_rows(priors + each, y)) for each in gains])
    guess = np.exp((alone.min() - alone) / (_EXCESS * alone.min() + np.finfo(np.float32).tiny))
    guess /= guess.sum()
    if not alone.min():
        return guess
    shares *= len(y) / loss.unit(alone.min())

    def loss_and_slope(weights: Vector) -> tuple[float, Vector]:
        scores, gap = priors + _mix(weights, gains), weights - guess
        slope = np.einsum("mro,ro->m", gains, loss.slopes(scores, y) * shares[:, np.newaxis])
        total = np.sum(shares * loss.of_rows(scores, y))
        return total + _PULL * np.sum(gap**2), slope + 2 * _PULL * gap

    bounds = [(0, None)] * len(gains)
    weights = minimize(
        loss_and_slope, guess, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6
    ).x
    kept = np.where(weights >= _LEAST_WEIGHT * weights.sum(), weights, 0.0)
    return kept * (weights.sum() / (kept.sum() or 1.0))
