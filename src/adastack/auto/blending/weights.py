"""Weighs the models by their out-of-fold margins, and estimates how well that will do.

A blend is the baseline plus a weighted sum of the models' margins. No weight is negative, so the
blend cannot exploit what out-of-fold predictions give away about their own fold. The weights need
not total 1: that calibrates the blend, and lets it fall back on the baseline on pure noise. There
is also an intercept, so that a model that is biased does not move the others' level.

Folds that go forward in time are the exception. There the weights total 1 at most and there is no
intercept, since both would learn the drift, which models that are refitted on all rows have seen.
And a few periods are little evidence, so the weights start from the first booster alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from adastack.auto.blending.scoring import OutOfFoldScorer
from adastack.auto.preparation.dataset import CVDataset, RawPredictions, Vector

_L2_PENALTY = 4.0  # towards the initial weights, in units of log likelihood
_INTERCEPT_PENALTY = 1.0
_TEMPERATURE = 0.2  # a model with this share more loss than the best starts at 1/e of its weight
_LEAST_WEIGHT = 0.03  # a lighter model is not worth its size
_MOST_VALUES = 100_000  # so many raw predictions are enough to settle a few weights


class Blend(NamedTuple):
    """The final weights and intercept, and raw predictions that foretell their score on new rows.

    Those of a row come from weights chosen without its tuning fold. Untested rows have NaN.
    """

    weights: Vector
    intercept: Vector
    oof_raw: RawPredictions


def fit_blend(
    dataset: CVDataset,
    margins: Sequence[RawPredictions],
    scorer: OutOfFoldScorer,
    fixed: Vector | None = None,
) -> Blend:
    """Choose a weight for each model from its out-of-fold `margins`, unless they are `fixed`."""
    plan, stacked = dataset.plan, np.stack(margins)
    fold_ids, raw = plan.tuning_fold_ids, np.full_like(dataset.oof_baselines, np.nan)
    counted = dataset.counted
    for fold in np.unique(fold_ids[plan.is_tested]):
        others, rows = counted[fold_ids[counted] != fold], fold_ids == fold
        weights, intercept = _choose(dataset, stacked, others, scorer, fixed)
        raw[rows] = dataset.oof_baselines[rows] + _weighted_sum(weights, stacked[:, rows])
        raw[rows] += intercept
    return Blend(*_choose(dataset, stacked, counted, scorer, fixed), raw)


def least_loss_weights(dataset: CVDataset, margins: Sequence[RawPredictions]) -> Vector:
    """Return the weights of least loss on the rows that `dataset` tests."""
    rows = _sample(dataset, dataset.counted)
    return _minimise_loss(dataset, np.stack([each[rows] for each in margins]), rows)[0]


def _sample(dataset: CVDataset, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    return dataset.sample(rows, max(_MOST_VALUES // dataset.n_outputs, 10 * dataset.n_outputs))


def _has_intercept(dataset: CVDataset) -> bool:
    """Huber's loss is compared as the absolute error, whose intercept would be the median's."""
    return not (dataset.plan.is_forward or dataset.objective.name == "huber")


def _weighted_sum(weights: Vector, margins: NDArray[np.float64]) -> RawPredictions:
    """`margins` has shape (models, rows, outputs), here and below."""
    return np.einsum("m,mro->ro", weights, margins)  # BLAS would round differently on more threads


def _choose(
    dataset: CVDataset,
    margins: NDArray[np.float64],
    rows: NDArray[np.intp],
    scorer: OutOfFoldScorer,
    fixed: Vector | None,
) -> tuple[Vector, Vector]:
    """The weights and intercept of least loss on `rows`, unless `scorer` prefers one model."""
    no_intercept = np.zeros(dataset.n_outputs)
    if not len(rows):
        return np.full(len(margins), 1 / len(margins)) if fixed is None else fixed, no_intercept
    sample = _sample(dataset, rows)
    weights, intercept = _minimise_loss(dataset, margins[:, sample], sample, fixed)
    margins, baselines = margins[:, rows], dataset.oof_baselines[rows]

    def with_intercept(weights: Vector, otherwise: Vector) -> tuple[Vector, Vector]:
        if not (_has_intercept(dataset) and dataset.objective.predicts_mean):
            return weights, otherwise
        raw = baselines + _weighted_sum(weights, margins)
        return weights, np.array([dataset.mean_shift(raw, rows)])

    options = [with_intercept(weights, intercept)]
    if scorer.agrees_with_loss or fixed is not None:
        return options[0]
    options += [with_intercept(alone, no_intercept) for alone in np.eye(len(margins))]
    try:
        scores = [
            scorer(baselines + _weighted_sum(weights, margins) + intercept, rows)
            for weights, intercept in options
        ]
    except ValueError:  # some scores need every class, and these rows may lack one
        return options[0]
    return options[int(np.nan_to_num(scores, nan=-np.inf).argmax())]


def _minimise_loss(
    dataset: CVDataset,
    margins: NDArray[np.float64],
    rows: NDArray[np.intp],
    fixed: Vector | None = None,
) -> tuple[Vector, Vector]:
    """Non-negative weights, shrunk towards a softmax of the models' losses, and the intercept."""
    loss, baselines, y = dataset.loss, dataset.oof_baselines[rows], dataset.y[rows]
    row_weights = dataset.weights[rows] / dataset.weights[rows].sum()
    own_losses = np.array(
        [np.sum(row_weights * loss.pointwise(y, baselines + each)) for each in margins]
    )
    least = own_losses.min()
    initial = np.exp((least - own_losses) / (_TEMPERATURE * least + np.finfo(np.float32).tiny))
    initial /= initial.sum()
    if least <= 0:
        return initial if fixed is None else fixed, np.zeros(dataset.n_outputs)
    row_weights *= len(y) / loss.dispersion(least)
    if dataset.plan.is_forward:
        initial = np.eye(len(margins))[0]
        errors = loss.gradient(y, baselines + margins[0])
        row_weights /= _design_effect(errors, dataset.plan.tuning_fold_ids[rows])
    # The logit of a class that these rows lack would fall without bound.
    intercept_penalty = _INTERCEPT_PENALTY * bool(dataset.n_classes)
    n_models, n_intercepts = len(margins), dataset.n_outputs * _has_intercept(dataset)

    def unpack(parameters: Vector) -> tuple[Vector, Vector]:
        intercept = parameters[n_models:] if n_intercepts else np.zeros(dataset.n_outputs)
        return parameters[:n_models], intercept

    def loss_and_gradient(parameters: Vector) -> tuple[float, Vector]:
        weights, intercept = unpack(parameters)
        raw, shift = baselines + intercept + _weighted_sum(weights, margins), weights - initial
        by_row = loss.gradient(y, raw) * row_weights[:, None]
        gradient = np.einsum("mro,ro->m", margins, by_row) + 2 * _L2_PENALTY * shift
        total = np.sum(row_weights * loss.pointwise(y, raw)) + _L2_PENALTY * np.sum(shift**2)
        total += intercept_penalty * np.sum(intercept**2)
        by_intercept = by_row.sum(axis=0) + 2 * intercept_penalty * intercept
        return total, np.append(gradient, by_intercept[:n_intercepts])

    start = np.append(initial, np.zeros(n_intercepts))
    bounds = [(0, None)] * n_models if fixed is None else list(zip(fixed, fixed, strict=True))
    bounds += [(None, None)] * n_intercepts
    weights, intercept = unpack(
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6).x
    )
    if fixed is not None:
        return fixed, intercept
    total = min(weights.sum(), 1.0) if dataset.plan.is_forward else weights.sum()
    kept = np.where(weights >= _LEAST_WEIGHT * weights.sum(), weights, 0.0)
    return kept * (total / (kept.sum() or 1.0)), intercept


def _design_effect(errors: NDArray[np.float64], fold_ids: NDArray[np.intp]) -> float:
    """How many rows are worth one independent row, where a fold's errors go together."""
    sizes = np.bincount(fold_ids)
    totals = np.array([np.bincount(fold_ids, column) for column in errors.T])
    between = np.sum(totals**2 / np.maximum(sizes, 1)) / np.count_nonzero(sizes)
    return max(1.0, float(between / (np.sum(errors**2) / len(errors) or 1.0)))
