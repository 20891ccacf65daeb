"""The rows that early stopping watches, and that a fit therefore leaves alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._utils.arrays import starts_of


def hold_out(
    n_rows: int,
    labels: NDArray[np.integer] | None,
    groups: Any,
    share: float,
    seed: int,
    remedy: str = "Pass X_val and y_val.",
) -> NDArray[np.intp]:
    """About `share` of the rows: whole groups, or else from each class. No class goes entirely."""
    random = np.random.default_rng(seed)
    labels = np.zeros(n_rows, np.int32) if labels is None else labels
    if groups is None:
        rows, cause = _from_each_class(labels, share, random), f"X has {n_rows} sample(s)"
    else:
        names, group_of = np.unique(np.asarray(groups), return_inverse=True)
        if group_of.shape != (n_rows,):
            raise ValueError(f"groups has shape {group_of.shape}, but X has {n_rows} rows.")
        rows = _whole_groups(labels, random.permutation(len(names))[group_of], share)
        cause = "there is only one group" if len(names) == 1 else "each group is needed for a class"
    if not len(rows):
        raise ValueError(f"Early stopping cannot hold out any rows: {cause}. {remedy}")
    return rows


def _from_each_class(
    labels: NDArray[np.integer], share: float, random: np.random.Generator
) -> NDArray[np.intp]:
    order, sizes = random.permutation(len(labels)), np.bincount(labels)
    by_class = order[np.argsort(labels[order], kind="stable")]
    place = np.arange(len(labels)) - np.repeat(starts_of(sizes), sizes)
    quotas = np.minimum(sizes - 1, np.ceil(share * sizes))
    return np.sort(by_class[place < np.repeat(quotas, sizes)])


def _whole_groups(
    labels: NDArray[np.integer], turns: NDArray[np.intp], share: float
) -> NDArray[np.intp]:
    """Groups go in the order of their `turns`, but the last one of each class stays."""
    n_groups, last = turns.max() + 1, np.full(labels.max() + 1, -1)
    np.maximum.at(last, labels, turns)
    spare = np.setdiff1d(np.arange(n_groups), last)
    return np.flatnonzero(np.isin(turns, spare[: int(np.ceil(share * n_groups))]))
