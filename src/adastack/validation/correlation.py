"""Correlations: of the members of a stack, and of ranks."""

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


def standard_ranks(values: np.ndarray) -> np.ndarray | None:
    """Midranks with mean 0 and variance 1, or None for a constant."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return None
    ranks = (counts.cumsum() - counts / 2)[positions]
    return (ranks - ranks.mean()) / ranks.std()
