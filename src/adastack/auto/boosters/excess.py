"""One tree that gives back what was capped off outlying targets, near the rows that had it.

So the model keeps the target's total, and rows unlike the outliers are predicted as if there were
none.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ONE_THREAD
from adastack.auto.boosters.candidates import SearchSpace
from adastack.auto.boosters.fold_fit import fit_booster
from adastack.auto.boosters.merging import with_features
from adastack.auto.preparation.dataset import RawPredictions, Vector, bin_features
from adastack.auto.preparation.objective import Objective
from adastack.boosting.algorithms import GradientBoosting
from adastack.boosting.params import BoostingParams
from adastack.columns import Matrix
from adastack.engine import TreeParams
from adastack.losses import SquaredError
from adastack.model.ensemble import Ensemble
from adastack.model.predict import apply, predict

_MAX_DEPTH = 8
_ROWS_A_LEAF = 20  # that share an excess which nothing foretells
_LEAST_FACTOR = 1e-3  # that a leaf may multiply by under a log link


class ExcessTree(NamedTuple):
    """The tree, and its out-of-fold margins. Both are in the unit of the user's target."""

    tree: Ensemble
    oof_margins: RawPredictions


def fit_excess_tree(
    space: SearchSpace, X: Matrix, used: NDArray[np.intp], excess: Vector, predictions: Vector
) -> ExcessTree | None:
    """Return the tree, or None if every feature has a monotonic constraint, which it would break.

    Parameters
    ----------
    X : all the features of the training rows, of which the dataset has those at `used`.
    excess : each target less its capped value.
    predictions : of the capped target.
    """
    dataset, n_features = space.dataset, X.shape[1]
    is_free = np.equal(space.monotonic or [0] * len(used), 0)
    if not is_free.any():
        return None
    X, n_categories, plan = X[:, used[is_free]], dataset.n_categories[is_free], dataset.plan
    binned = bin_features(X, n_categories, ONE_THREAD)
    of_excess = replace(
        dataset,
        n_categories=n_categories,
        binned=dict.fromkeys([*range(plan.n_folds), None], binned),
    ).with_target(excess, Objective("squared_error", SquaredError()))
    excess = np.where(dataset.weights > 0, excess, 0.0)

    def fit(fold: int | None, min_samples_leaf: int) -> Ensemble:
        depth = 1 if space.additive else _MAX_DEPTH
        shape = TreeParams(max_depth=depth, min_samples_leaf=min_samples_leaf)
        params = BoostingParams(GradientBoosting, 0, 1, 1.0, shape, loss=SquaredError())
        tree = fit_booster(of_excess, params, fold, dataset.seed, math.inf, 1).ensemble
        rows = plan.fold(fold).train
        leaves, weights = apply(tree, X[rows])[:, 0], dataset.weights[rows]
        is_log = dataset.loss.link == "log"
        sums, totals = (
            np.bincount(leaves, weights * each, len(tree.feature))
            for each in (excess[rows], predictions[rows] if is_log else 1.0)
        )
        means = np.divide(sums, totals, out=np.zeros_like(sums), where=totals > 0)[:, np.newaxis]
        values = np.log(np.maximum(1 + means, _LEAST_FACTOR)) if is_log else means
        no_impurity = np.zeros_like(tree.impurity)  # so that importances ignore the tree
        return replace(
            tree, baseline=np.zeros(1), value=values, fitted=values, impurity=no_impurity
        )

    def out_of_fold(min_samples_leaf: int) -> RawPredictions:
        trees = (fit(fold, min_samples_leaf) for fold in range(plan.n_folds))
        pairs = zip(trees, plan.folds, strict=True)
        return dataset.out_of_fold([predict(tree, X[fold.test]) for tree, fold in pairs])

    min_samples_leaf, margins = 1, out_of_fold(1)
    counted = dataset.counted
    is_outlier, is_flagged = excess[counted] != 0, margins[counted, 0] != 0
    if 2 * np.sum(is_outlier & is_flagged) <= np.sum(is_flagged):  # mostly false alarms, or none
        min_samples_leaf = max(1, min(_ROWS_A_LEAF, dataset.n_rows // 20))
        margins = out_of_fold(min_samples_leaf)
    return ExcessTree(
        with_features(fit(None, min_samples_leaf), used[is_free], n_features), margins
    )
