"""Scores, and what they cost. A score is a predicted value, log-odds, or a logit for each class."""

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.scores import probabilities

Scores = NDArray[np.floating]  # (rows, outputs)


def row_losses(scores: Scores, y: NDArray[np.generic], n_classes: int) -> NDArray[np.float64]:
    """Each row's log loss or, with no classes, squared error."""
    if not n_classes:
        return (scores[:, 0] - y) ** 2
    if n_classes == 2:
        return np.logaddexp(0.0, np.where(y, -scores[:, 0], scores[:, 0]))
    shifted = scores - scores.max(axis=1, keepdims=True)
    return np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(y)), y]


def predictions_of(scores: Scores, n_classes: int) -> NDArray[np.float64]:
    """Probabilities of shape (rows, classes), or values of shape (rows,)."""
    copy = scores.astype(np.float64)
    return probabilities(copy, n_classes) if n_classes else copy[:, 0]


def logits_of(shares: NDArray[np.floating]) -> Scores:
    """The scores of probabilities, or of counts, that are all above zero."""
    logs = np.log(shares)
    return logs[:, 1:] - logs[:, :1] if logs.shape[1] == 2 else logs - logs.mean(1, keepdims=True)
