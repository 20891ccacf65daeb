"""Calibrates a regressor's prediction intervals on its out-of-fold residuals.

A small booster learns the size of the residuals. It is cross-fitted on the tuning folds, which keep
groups and periods whole, so the scale that a residual is divided by was learned without it.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ONE_THREAD
from adastack.auto.boosters.candidates import scale_candidate
from adastack.auto.boosters.merging import merge_boosters
from adastack.auto.boosters.search import cross_validate_booster
from adastack.auto.preparation.dataset import CVDataset, Vector, bin_features
from adastack.auto.preparation.features import Features
from adastack.auto.preparation.objective import Objective
from adastack.auto.runner import AutoRunner
from adastack.losses import TweedieLoss, regression_values
from adastack.model.intervals import ConformalIntervals, centers_of, with_column
from adastack.validation.splitters.folds import Fold
from adastack.validation.splitters.plan import FoldPlan

_MOST_ROWS = 20_000
_MOST_FEATURES = 50
_MOST_SCORES = 1_999
_N_FOLDS = 3
_LEAST_ERROR, _LARGEST_ERRORS = 0.01, 0.005  # as a share of the mean error, and of the rows
_LEAST_TIES = 0.01  # so large a share of the rows at the target's extreme shows that it is a limit


def fit_intervals(
    dataset: CVDataset,
    features: Features,
    importances: Vector,
    y: Vector,
    oof_predictions: Vector,
    runner: AutoRunner,
) -> ConformalIntervals:
    """`y` and `oof_predictions` are in the unit of the user's target.

    Of a wide table, the scale depends on the features with the highest `importances` alone.
    """
    rows = dataset.sample(dataset.counted, _MOST_ROWS)
    rows = np.resize(rows, max(2, len(rows)))  # cross-fitting takes two
    centers, weights = centers_of(oof_predictions[rows]), dataset.row_weights[rows]
    residuals = y[rows] - centers
    used = np.sort(np.argsort(-importances[features.used], kind="stable")[:_MOST_FEATURES])
    X = with_column(features.cross_fitted()[:, used][rows], centers)
    n_categories = np.append(features.n_categories[used], 0)
    plan = _plan(dataset.plan.tuning_fold_ids[rows])
    binned = bin_features(X, n_categories, ONE_THREAD)
    errors = replace(
        dataset,
        plan=plan,
        row_weights=weights,
        n_categories=n_categories,
        binned=dict.fromkeys(range(plan.n_folds), binned),
        matrices={},
    ).with_target(_bounded(np.abs(residuals)), Objective("gamma", TweedieLoss(2.0)))
    booster = cross_validate_booster(errors, scale_candidate(errors), runner)
    scales = regression_values(errors.unstandardise(errors.oof_baselines + booster.margins), "log")
    n_features = len(features.schema.features)
    columns = np.append(features.used[used], n_features)
    return ConformalIntervals(
        merge_boosters(errors, [booster], [1.0], columns, n_features + 1),
        _scores(residuals / scales, weights),
        _limits(y[dataset.weights > 0], dataset.objective.bounds),
    )


def _plan(tuning_fold_ids: NDArray[np.intp]) -> FoldPlan:
    fold_ids = np.unique(tuning_fold_ids, return_inverse=True)[1] % _N_FOLDS
    if not fold_ids.any():  # one group, or folds that all test the same rows
        fold_ids = np.arange(len(fold_ids)) % _N_FOLDS
    folds = [Fold.from_mask(fold_ids == number) for number in range(fold_ids.max() + 1)]
    return FoldPlan(folds, fold_ids, needs_refit=False)


def _bounded(errors: Vector) -> Vector:
    """The Gamma loss needs errors above 0, and a few huge ones would be all that it saw."""
    capped = np.minimum(errors, np.quantile(errors, 1 - _LARGEST_ERRORS, method="lower"))
    return np.maximum(capped, float(np.sum(capped * (_LEAST_ERROR / len(errors)))) or 1.0)


def _scores(scores: Vector, weights: Vector) -> Vector:
    """With equal weights and few rows, these quantiles are the sorted scores themselves."""
    n_scores = min(len(scores), _MOST_SCORES)
    shares = np.arange(1, n_scores + 1) / (n_scores + 1)
    return np.quantile(scores, shares, weights=weights, method="inverted_cdf")


def _limits(y: Vector, bounds: tuple[float, float]) -> tuple[float, float]:
    """The target's range: that of its sign or, where it is censored or a rating, of its values."""
    low, high = y.min(), y.max()
    n_ties = max(5, _LEAST_TIES * len(y))
    return (
        float(low) if np.sum(y == low) >= n_ties else 0.0 if bounds[0] >= 0 else -math.inf,
        float(high) if np.sum(y == high) >= n_ties else bounds[1],
    )
