"""From raw predictions to predictions, and back. Two classes have one column, of log-odds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_EXPONENT = 700.0  # `exp` overflows a little above this


def probabilities(logits: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
    """Return the softmax along the last axis, of shape (..., classes). It overwrites `logits`."""
    if n_classes == 2:
        odds = np.exp(np.minimum(logits, MAX_EXPONENT, out=logits), out=logits)[..., 0]
        result = np.empty((*odds.shape, 2))
        first = np.reciprocal(odds + 1.0, out=result[..., 0])
        np.multiply(odds, first, out=result[..., 1])
        return result
    logits -= logits.max(axis=-1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=-1, keepdims=True)
    return logits


def log_probabilities(logits: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
    """Return the logarithms of `probabilities`, which stay finite where those round to 0."""
    if n_classes == 2:
        return -np.logaddexp(0.0, logits * np.array([1.0, -1.0]))
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def logits_of(shares: NDArray[Any]) -> NDArray[Any]:
    """Return the raw predictions for probabilities or counts, all above 0, along the last axis."""
    logs = np.log(shares)
    if (n_classes := logs.shape[-1]) == 2:
        return logs[..., 1:] - logs[..., :1]
    return logs - logs.sum(axis=-1, keepdims=True) / n_classes  # `mean` is slow on a few rows


def regression_values(raw: NDArray[np.float64], link: str) -> NDArray[np.float64]:
    """Return a regressor's predictions: of shape (rows,), or (rows, quantiles) for several.

    Sorting each row keeps quantiles from crossing, and never raises their pinball loss.
    """
    values = np.exp(np.minimum(raw, MAX_EXPONENT)) if link == "log" else raw
    return values[:, 0] if values.shape[1] == 1 else np.sort(values, axis=1)
