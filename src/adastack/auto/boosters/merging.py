"""Joins the boosters that the blend keeps into one ensemble."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from adastack.auto.boosters.compression import compress
from adastack.auto.boosters.search import BoosterResult
from adastack.auto.preparation.dataset import CVDataset
from adastack.model.ensemble import LEAF, Ensemble

_PRECISION = 0.01  # of the merged raw predictions: in logits, or as a share of a typical error


def merge_boosters(
    dataset: CVDataset,
    boosters: Sequence[BoosterResult],
    weights: Iterable[float],
    used: NDArray[np.intp],
    n_features: int,
) -> Ensemble:
    """Return the baseline, plus each booster's weight times the mean of its ensembles, compressed.

    The result reads `n_features` features, of which the dataset has those at the positions `used`.
    It predicts in the target's own unit.
    """
    kept = [pair for pair in zip(boosters, weights, strict=True) if pair[1] > 0]
    weighted = [
        replace(each, tree_weight=each.tree_weight * (weight / len(booster.ensembles)))
        for booster, weight in kept
        for each in booster.ensembles
    ]
    merged = Ensemble.concatenate(weighted or [boosters[0].ensembles[0].take([])])
    merged = replace(merged, baseline=dataset.baseline(None))
    tolerance = _PRECISION * min(_typical_error(dataset, booster) for booster in boosters)
    merged = compress(merged, tolerance, dataset.seed)
    in_own_unit = replace(
        merged,
        baseline=dataset.unstandardise(merged.baseline),
        tree_weight=merged.tree_weight * dataset.raw_scale,
    )
    return with_features(in_own_unit, used, n_features)


def _typical_error(dataset: CVDataset, booster: BoosterResult) -> float:
    """The median size of a regressor's out-of-fold errors, as raw predictions, and at most 1."""
    if dataset.n_classes:
        return 1.0
    rows = dataset.counted
    raw, y = dataset.oof_baselines[rows] + booster.margins[rows], dataset.y[rows, np.newaxis]
    errors = y * np.exp(-raw) - 1 if dataset.loss.link == "log" else y - raw
    return min(1.0, float(np.median(np.abs(errors), axis=0).min()))


def with_features(trees: Ensemble, used: NDArray[np.intp], n_features: int) -> Ensemble:
    """Return the same trees for a matrix of `n_features`, in which theirs are at `used`."""
    feature = np.where(trees.feature == LEAF, LEAF, used[trees.feature])
    return replace(trees, n_features=n_features, feature=feature.astype(np.int32))
