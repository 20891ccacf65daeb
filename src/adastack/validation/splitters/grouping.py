"""Which rows must stay on the same side of every split."""

import numpy as np
from numpy.typing import NDArray

from adastack.validation.data import Data


def group_ids(data: Data) -> NDArray[np.intp] | None:
    """Number the groups from 0, and return each row's. None if every row stands alone."""
    groups = data.copies if data.groups is None else data.groups
    return None if groups is None else np.unique(groups, return_inverse=True)[1]


def max_folds(data: Data) -> int:
    """The number of groups, or else rows, that have weight. Fewer than two are refused."""
    groups, has_weight = group_ids(data), data.has_weight
    if groups is None:
        count, noun = int(has_weight.sum()), "sample"
    else:
        count, noun = len(np.unique(groups[has_weight])), "group"
    if count < 2:
        raise ValueError(f"Cross-validation needs at least 2 {noun}s, but there is only 1 {noun}.")
    return count
