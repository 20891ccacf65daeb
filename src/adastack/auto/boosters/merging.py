"""Joins the boosters that the blend keeps into one ensemble."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from adastack.auto.boosters.search import BoosterResult
from adastack.auto.preparation.dataset import CVDataset
from adastack.model.ensemble import LEAF, Ensemble


def merge_boosters(
    dataset: CVDataset,
    boosters: Sequence[BoosterResult],
    weights: Iterable[float],
    used: NDArray[np.intp],
    n_features: int,
) -> Ensemble:
    """Return the baseline, plus each booster's weight times the mean of its folds' trees.

    The result reads `n_features` features, of which the dataset has those at the positions `used`.
    It predicts in the target's own unit.
    """
    scale = dataset.raw_scale
    weighted = [
        replace(each, tree_weight=each.tree_weight * (weight * scale / len(booster.ensembles)))
        for booster, weight in zip(boosters, weights, strict=True)
        for each in booster.ensembles
        if weight > 0
    ]
    merged = Ensemble.concatenate(weighted or [boosters[0].ensembles[0].take([])])
    baseline = np.mean([each.baseline for each in boosters[0].ensembles], axis=0)
    return with_features(
        replace(merged, baseline=dataset.unstandardise(baseline)), used, n_features
    )


def with_features(trees: Ensemble, used: NDArray[np.intp], n_features: int) -> Ensemble:
    """Return the same trees for a matrix of `n_features`, in which theirs are at `used`."""
    feature = np.where(trees.feature == LEAF, LEAF, used[trees.feature])
    return replace(trees, n_features=n_features, feature=feature.astype(np.int32))
