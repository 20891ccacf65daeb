"""How alike the members of a stack are."""

import math

import numpy as np


def correlate(blocks: list[np.ndarray]) -> np.ndarray:
    """The correlation of each pair of members' columns; NaN if constant, or of unlike widths."""
    normalised = []
    for block in blocks:
        centred = block - block.mean(axis=0, dtype=np.float64)
        is_varied = np.ptp(block, axis=0).any()
        scaled = centred / (np.abs(centred).max() if is_varied else math.nan)
        normalised.append(scaled / np.linalg.norm(scaled))
    return np.array(
        [
            [np.vdot(a, b) if a.shape == b.shape else math.nan for b in normalised]
            for a in normalised
        ]
    )
