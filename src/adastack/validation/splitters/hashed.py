"""Validation rows for a table in partitions, which no one process sees whole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def hold_out_by_hash(keys: NDArray[np.integer], share: float, seed: int) -> NDArray[np.intp]:
    """Return the positions of about `share` of the keys: row numbers, or hashes of groups.

    Each is chosen by a hash of its own, so the choice does not depend on the partitioning.
    """
    return np.flatnonzero(_mix(_mix(keys.astype(np.uint64)) + np.uint64(seed)) < share * 2.0**64)


def _mix(bits: NDArray[Any]) -> NDArray[Any]:
    """The finaliser of SplitMix64."""
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> 31
