"""From raw predictions to calibrated logits, of which the predicted class's is the largest."""

import numpy as np
from numpy.typing import NDArray

# A logit that had to be raised leads by this share of the scaled raw lead, so rows do not tie.
KEPT_LEAD = 0.01


def calibrated_logits(
    raw: NDArray[np.float64], scale: float, offset: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return `offset + scale * raw`, of shape (rows, outputs). `raw` is overwritten.

    Where the offset would put another class first, the predicted class is raised to just above it.
    """
    raw *= scale
    if not offset.any():
        return raw
    logits = raw + offset
    if raw.shape[1] == 1:
        least = KEPT_LEAD * raw
        return np.where(raw > 0, np.maximum(logits, least), np.minimum(logits, least))
    predicted = np.arange(len(raw)), raw.argmax(axis=1)
    leads = raw[predicted][:, np.newaxis] - raw
    logits[predicted] = (logits + KEPT_LEAD * leads).max(axis=1)
    return logits
