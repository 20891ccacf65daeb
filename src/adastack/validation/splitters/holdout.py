"""The validation rows of early stopping, which a fit does not train on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._utils.arrays import starts_of
from adastack.validation.data import Data
from adastack.validation.splitters.grouping import group_ids


def hold_out(
    n_rows: int,
    labels: NDArray[np.integer] | None,
    groups: Any,
    share: float,
    seed: int,
    remedy: str = "Pass X_val and y_val.",
) -> NDArray[np.intp]:
    """Return about `share` of the rows: whole groups, or else a stratified sample.

    Every class keeps a training row. `remedy` ends the error if no row can be spared.
    """
    random = np.random.default_rng(seed)
    labels = np.zeros(n_rows, np.int32) if labels is None else labels
    if groups is None:
        rows, cause = _stratified(labels, share, random), f"X has {n_rows} sample(s)"
    else:
        names, group_of = np.unique(np.asarray(groups), return_inverse=True)
        if group_of.shape != (n_rows,):
            raise ValueError(f"groups has shape {group_of.shape}, but X has {n_rows} rows.")
        rows = _whole_groups(labels, random.permutation(len(names))[group_of], share)
        cause = "there is only one group" if len(names) == 1 else "each group is needed for a class"
    if not len(rows):
        raise ValueError(f"Early stopping cannot hold out any rows: {cause}. {remedy}")
    return rows


def validation_rows(
    data: Data, share: float, seed: int, remedy: str = "Pass X_val and y_val."
) -> NDArray[np.intp]:
    """`hold_out` for rows that may have copies, or times: then the latest are held out."""
    labels = data.y if data.n_classes else None
    if data.times is None:
        return hold_out(data.n_rows, labels, group_ids(data), share, seed, remedy)
    latest_first = np.unique(-data.times, return_inverse=True)[1]
    rows = _whole_groups(
        np.zeros_like(latest_first) if labels is None else labels, latest_first, share
    )
    return rows if len(rows) else hold_out(data.n_rows, labels, None, share, seed, remedy)


def _stratified(
    labels: NDArray[np.integer], share: float, random: np.random.Generator
) -> NDArray[np.intp]:
    order, sizes = random.permutation(len(labels)), np.bincount(labels)
    codes = labels.astype(np.min_scalar_type(len(sizes)))  # NumPy sorts small integers by radix
    by_class = order[np.argsort(codes[order], kind="stable")]
    place = np.arange(len(labels)) - np.repeat(starts_of(sizes), sizes)
    quotas = np.minimum(sizes - 1, np.ceil(share * sizes))
    return np.sort(by_class[place < np.repeat(quotas, sizes)])


def _whole_groups(
    labels: NDArray[np.integer], ranks: NDArray[np.intp], share: float
) -> NDArray[np.intp]:
    """Hold out groups in the order of their `ranks`, but never the last one of a class."""
    n_groups, last = ranks.max() + 1, np.full(labels.max() + 1, -1)
    np.maximum.at(last, labels, ranks)
    spare = np.setdiff1d(np.arange(n_groups), last)
    return np.flatnonzero(np.isin(ranks, spare[: int(np.ceil(share * n_groups))]))
