"""Limits the bins of an additive model, by merging those whose effects are most alike.

Each feature's step function is replaced by the nearest one with fewer steps, in weighted squared
error. Dynamic programming finds it (Fisher, "On grouping for maximum homogeneity", 1958). A merged
bin gets the mean effect of its rows, so a monotonic function stays monotonic. Thresholds move to
round numbers.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack.auto.boosters.merging import with_features
from adastack.auto.boosters.search import BoosterResult
from adastack.auto.preparation.dataset import CVDataset, Vector
from adastack.columns import Matrix
from adastack.model.ensemble import LEAF, MISSING_CODE, NUMERIC, Ensemble
from adastack.model.predict import predict

_LEAST_BIN_SHARE = 0.02  # of the weight, where the rows allow it; a thinner bin shows no evidence
_LEAST_CHI_SQUARED = 3.0  # that a cut must earn


class _Limits(NamedTuple):
    max_bins: int
    least_gain: float  # in the variance of a feature's effects


def coarsen_folds(dataset: CVDataset, booster: BoosterResult, max_bins: int) -> BoosterResult:
    """Return a cross-validated booster with fewer bins, and with the margins that those give."""
    limits = _limits(dataset, booster, max_bins)
    ensembles = [
        _coarsened(dataset, trees, fold, limits) for fold, trees in enumerate(booster.ensembles)
    ]
    margins = [
        predict(trees, dataset.matrices[number][fold.test]) - trees.baseline
        for number, (trees, fold) in enumerate(zip(ensembles, dataset.plan.folds, strict=True))
    ]
    return booster._replace(ensembles=ensembles, margins=dataset.out_of_fold(margins))


def coarsen(dataset: CVDataset, booster: BoosterResult, max_bins: int) -> BoosterResult:
    """Return a booster whose one ensemble is the mean of its own, with fewer bins."""
    joined = Ensemble.concatenate(booster.ensembles)
    joined = replace(joined, tree_weight=joined.tree_weight / len(booster.ensembles))
    limits = _limits(dataset, booster, max_bins)
    return booster._replace(ensembles=[_coarsened(dataset, joined, None, limits)])


def _limits(dataset: CVDataset, booster: BoosterResult, max_bins: int) -> _Limits:
    """Variance of the effects turns into a chi-squared statistic by the Fisher information."""
    rows, loss = dataset.counted, dataset.loss
    y, raw = dataset.y[rows], dataset.oof_baselines[rows] + booster.margins[rows]
    squares = np.average(np.mean(loss.gradient(y, raw) ** 2, axis=1), weights=dataset.weights[rows])
    dispersion = loss.dispersion(np.average(loss.pointwise(y, raw), weights=dataset.weights[rows]))
    information = dataset.weights.sum() * squares
    return _Limits(max_bins, _LEAST_CHI_SQUARED * dispersion**2 / (information or 1.0))


def _coarsened(dataset: CVDataset, stumps: Ensemble, fold: int | None, limits: _Limits) -> Ensemble:
    """Return stumps within the limits. A feature's missing values have a further bin."""
    rows = dataset.plan.fold(fold).train
    X, weights = dataset.matrices[fold][rows], dataset.weights[rows] / dataset.weights[rows].sum()
    roots, shares = stumps.feature[stumps.tree_start[:-1]], stumps.impurity_decrease_shares()
    parts = [stumps.take(roots == LEAF)]
    stumps = replace(stumps, baseline=np.zeros(stumps.n_outputs))
    for feature in np.unique(roots[roots != LEAF]):
        own = with_features(stumps.take(roots == feature), np.zeros(X.shape[1], np.intp), 1)
        merged = _merged(own, _column(X, feature), weights, *limits)
        # Each new stump lowers the impurity by 1, so its estimator weight sets its importance.
        weight = max(float(shares[feature]), 1e-9) / merged.n_trees
        value = merged.value / weight
        merged = replace(merged, tree_weight=merged.tree_weight * weight, value=value, fitted=value)
        parts.append(with_features(merged, np.array([feature]), X.shape[1]))
    return Ensemble.concatenate(parts)


def _column(X: Matrix, feature: int) -> Vector:
    column: Any = X[:, [feature]]
    return np.asarray(column.toarray() if sparse.issparse(X) else column, np.float64)[:, 0]


def _merged(
    stumps: Ensemble, column: Vector, weights: Vector, max_bins: int, least_gain: float
) -> Ensemble:
    """`stumps` split their only feature, of which `column` has the training rows' values."""
    is_categorical, is_missing = stumps.category_set[0] != NUMERIC, np.isnan(column)
    edges = np.unique(stumps.threshold[stumps.tree_start[:-1]])
    points = np.arange(MISSING_CODE) if is_categorical else np.append(edges, np.inf)
    probe = np.append(np.minimum(points, np.finfo(np.float64).max), np.nan)
    effects = predict(stumps, probe[:, np.newaxis])
    old_bins = np.where(is_missing, len(points), points.searchsorted(column))
    sizes = np.bincount(old_bins, weights, len(probe)).astype(np.float64)
    order = np.flatnonzero(sizes[:-1])
    if is_categorical:
        order = order[np.argsort(_first_component(effects[order]), kind="stable")]
    cuts = best_cuts(effects[order], sizes[order], max_bins, least_gain)
    missing_bin = len(cuts) + 1
    if is_categorical:
        bin_of_code = np.full(len(probe), missing_bin)  # as for a level that these rows lack
        bin_of_code[order] = np.searchsorted(cuts, np.arange(len(order)), "right")
        bins, splits = bin_of_code[old_bins], bin_of_code[:-1]
    else:
        tolerance = _least_share(max_bins) / 4 * sizes[:-1].sum()
        splits = np.array(
            [_rounded(edges[order[at - 1]], column, weights, tolerance) for at in cuts]
        )
        bins = np.where(is_missing, missing_bin, splits.searchsorted(column))
    totals = np.bincount(bins, weights, missing_bin + 1).astype(np.float64)
    sums = np.column_stack(
        [np.bincount(bins, weights * each, len(totals)) for each in effects[old_bins].T]
    )
    # Without missing values to learn from, they get the mean effect.
    means = np.tile(sums.sum(axis=0), (len(totals), 1))
    np.divide(sums, totals[:, np.newaxis], out=means, where=totals[:, np.newaxis] > 0)
    return _stumps(splits, is_categorical, means, totals, np.bincount(bins, None, len(totals)))


def _least_share(max_bins: int) -> float:
    return min(_LEAST_BIN_SHARE, 0.5 / max_bins)


def _rounded(edge: float, column: Vector, weights: Vector, tolerance: float) -> float:
    """The threshold of fewest digits that moves rows of no more weight than `tolerance`."""
    for n_digits in range(1, 17):
        rounded = float(f"{edge:.{n_digits}g}")
        if weights[(column <= rounded) != (column <= edge)].sum() <= tolerance:
            return rounded
    return edge


def _first_component(effects: NDArray[np.float64]) -> Vector:
    centred = effects - effects.sum(axis=0) / max(len(effects), 1)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]


def best_cuts(
    values: NDArray[np.float64], weights: Vector, max_bins: int, least_gain: float = 0.0
) -> list[int]:
    """Return where each run but the first starts, for the runs of rows of least squared error.

    `values` has shape (rows, outputs), and every weight is above zero. Each cut adds `least_gain`
    to the error.
    """
    n_rows = len(weights)
    weight = np.append(0, np.cumsum(weights))
    total = np.vstack([np.zeros(values.shape[1]), np.cumsum(values * weights[:, None], axis=0)])
    sizes = weight - weight[:, np.newaxis]  # of the run from one row to before another
    is_run = sizes >= _least_share(max_bins) * weight[-1]
    squares = sum((each - each[:, np.newaxis]) ** 2 for each in total.T)
    gains = np.divide(squares, sizes, out=np.full_like(sizes, -np.inf), where=is_run & (sizes > 0))
    best, starts = [gains[0]], []
    for _ in range(1, min(max_bins, n_rows)):
        extended = best[-1][:, np.newaxis] + gains
        starts.append(extended.argmax(axis=0))
        best.append(extended.max(axis=0))
    cost = max(least_gain, 1e-12 * best[-1][-1])  # of cuts that do equally well, the fewest
    n_cuts = int(np.argmax([each[-1] - cost * number for number, each in enumerate(best)]))
    cuts = [n_rows]
    for start_of in reversed(starts[:n_cuts]):
        cuts.append(int(start_of[cuts[-1]]))
    return cuts[:0:-1]


def _stumps(
    splits: NDArray[Any],
    is_categorical: bool,
    effects: NDArray[np.float64],
    totals: Vector,
    counts: NDArray[Any],
) -> Ensemble:
    """A stump on feature 0 for each cut, and one that parts the missing values from the rest.

    `splits` has the thresholds, or each code's bin. The other arrays have a row for each bin, of
    which the last is that of the missing values.
    """
    n_trees = len(effects) - 1
    is_left = np.tri(n_trees, n_trees + 1, dtype=bool)
    is_left[:-1, -1] = True
    value = np.zeros((n_trees, 3, effects.shape[1]))
    value[:-1, 2], value[-1, 1:] = np.diff(effects[:-1], axis=0), effects[[0, -1]]
    if is_categorical:
        thresholds, bits = np.zeros(n_trees), np.packbits(is_left[:, splits], 1, bitorder="little")
    else:
        thresholds, bits = np.append(splits, np.inf), np.zeros((0, 32), np.uint8)

    def nodes(root: Any, left: Any, right: Any, dtype: Any = np.float64) -> NDArray[Any]:
        parts = np.broadcast_arrays(np.zeros(n_trees), root, left, right)[1:]
        return np.stack(parts, axis=1).astype(dtype).ravel()

    return Ensemble(
        n_features=1,
        combine="sum",
        baseline=np.zeros(value.shape[2]),
        tree_start=3 * np.arange(n_trees + 1),
        tree_round=np.arange(n_trees, dtype=np.int32),
        tree_output=np.zeros(n_trees, np.int32),
        tree_weight=np.ones(n_trees),
        feature=nodes(0, LEAF, LEAF, np.int32),
        left=nodes(1, LEAF, LEAF, np.int32),
        threshold=nodes(thresholds, 0, 0),
        midpoint=nodes(thresholds, 0, 0),
        missing_left=nodes(is_left[:, -1], False, False, bool),
        category_set=nodes(
            np.arange(n_trees) if is_categorical else NUMERIC, NUMERIC, NUMERIC, np.int32
        ),
        category_sets=np.ascontiguousarray(bits),
        value=value.reshape(3 * n_trees, -1),
        fitted=value.reshape(3 * n_trees, -1),
        cover=nodes(1, is_left @ totals, ~is_left @ totals),
        n_samples=nodes(counts.sum(), is_left @ counts, ~is_left @ counts, np.int64),
        impurity=nodes(1, 0, 0),
    )
