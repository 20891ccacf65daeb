"""Weighs the models by their out-of-fold margins, and estimates how well that will do.

A blend is the baseline plus a weighted sum of the models' margins. No weight is negative, so the
blend cannot exploit what out-of-fold predictions give away about their own fold. The weights need
not total 1: that calibrates the blend, and lets it fall back on the baseline on pure noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from adastack.auto.blending.scoring import OutOfFoldScorer
from adastack.auto.preparation.dataset import CVDataset, RawPredictions, Vector

_L2_PENALTY = 4.0  # towards the initial weights, in units of log likelihood
_TEMPERATURE = 0.2  # a model with this share more loss than the best starts at 1/e of its weight
_LEAST_WEIGHT = 0.03  # a lighter model is not worth its size
_MOST_VALUES = 100_000  # so many raw predictions are enough to settle a few weights


class Blend(NamedTuple):
    """The final weights, and raw predictions that estimate how well they do on new rows.

    Those of a row come from weights chosen without its tuning fold. Untested rows have NaN.
    """

    weights: Vector
    oof_raw: RawPredictions


def fit_blend(
    dataset: CVDataset, margins: Sequence[RawPredictions], scorer: OutOfFoldScorer
) -> Blend:
    """Choose a weight for each model, from its out-of-fold `margins`."""
    plan, stacked = dataset.plan, np.stack(margins)
    fold_ids, raw = plan.tuning_fold_ids, np.full_like(dataset.oof_baselines, np.nan)
    counted = np.flatnonzero(plan.is_tested & (dataset.weights > 0))
    for fold in np.unique(fold_ids[plan.is_tested]):
        weights = _choose_weights(dataset, stacked, counted[fold_ids[counted] != fold], scorer)
        rows = fold_ids == fold
        raw[rows] = dataset.oof_baselines[rows] + _weighted_sum(weights, stacked[:, rows])
    return Blend(_choose_weights(dataset, stacked, counted, scorer), raw)


def _weighted_sum(weights: Vector, margins: NDArray[np.float64]) -> RawPredictions:
    """`margins` has shape (models, rows, outputs), here and below."""
    return np.einsum("m,mro->ro", weights, margins)  # BLAS would round differently on more threads


def _choose_weights(
    dataset: CVDataset,
    margins: NDArray[np.float64],
    rows: NDArray[np.intp],
    scorer: OutOfFoldScorer,
) -> Vector:
    """The weights of least loss on `rows`, unless the user's scoring prefers one model alone."""
    if not len(rows):
        return np.full(len(margins), 1 / len(margins))
    n_wanted = max(_MOST_VALUES // dataset.n_outputs, 10 * dataset.n_outputs)
    if len(rows) > n_wanted:
        rows = np.sort(np.random.default_rng(dataset.seed).choice(rows, n_wanted, replace=False))
    margins, baselines = margins[:, rows], dataset.oof_baselines[rows]
    weights = _minimise_loss(dataset, margins, rows)
    if scorer.agrees_with_loss:
        return weights
    options = [weights, *np.eye(len(margins))]
    try:
        scores = [
            scorer(dataset.unstandardise(baselines + _weighted_sum(option, margins)), rows)
            for option in options
        ]
    except ValueError:  # some scores need every class, and these rows may lack one
        return weights
    return options[int(np.nan_to_num(scores, nan=-np.inf).argmax())]


def _minimise_loss(
    dataset: CVDataset, margins: NDArray[np.float64], rows: NDArray[np.intp]
) -> Vector:
    """Non-negative weights, shrunk towards a softmax of the models' own losses."""
    loss, baselines, y = dataset.loss, dataset.oof_baselines[rows], dataset.y[rows]
    row_weights = dataset.weights[rows] / dataset.weights[rows].sum()
    own_losses = np.array(
        [np.sum(row_weights * loss.pointwise(y, baselines + each)) for each in margins]
    )
    least = own_losses.min()
    initial = np.exp((least - own_losses) / (_TEMPERATURE * least + np.finfo(np.float32).tiny))
    initial /= initial.sum()
    if not least:
        return initial
    row_weights *= len(y) / loss.dispersion(least)

    def loss_and_gradient(weights: Vector) -> tuple[float, Vector]:
        raw, shift = baselines + _weighted_sum(weights, margins), weights - initial
        gradient = np.einsum("mro,ro->m", margins, loss.gradient(y, raw) * row_weights[:, None])
        total = np.sum(row_weights * loss.pointwise(y, raw))
        return total + _L2_PENALTY * np.sum(shift**2), gradient + 2 * _L2_PENALTY * shift

    bounds = [(0, None)] * len(margins)
    weights = minimize(
        loss_and_gradient, initial, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6
    ).x
    kept = np.where(weights >= _LEAST_WEIGHT * weights.sum(), weights, 0.0)
    return kept * (weights.sum() / (kept.sum() or 1.0))
