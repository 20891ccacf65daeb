"""From a learner's outputs to the ensemble's scores, and from scores to probabilities."""

import numpy as np
from numpy.typing import NDArray

# The algorithms whose scores are a weighted mean over the learners, and those that add them up.
AVERAGED = ("SAMME", "SAMME.R")
ADDED = ("gentle", "logit", "gradient")
MAX_NEWTON_STEP = 4.0
_SMOOTHING = 0.05
_EPSILON = float(np.finfo(np.float64).eps)


def learner_scores(
    algorithm: str, n_classes: int, means: NDArray[np.float64]
) -> NDArray[np.float64]:
    """What a learner with a say of 1 adds to the scores, for each row of its outputs.

    Two classes have one score, which is the second's less the first's.
    """
    if algorithm == "logit":
        # A leaf of confidently wrong rows has next to no curvature, and would step without bound.
        steps = np.clip(means, -MAX_NEWTON_STEP, MAX_NEWTON_STEP)
        return steps if n_classes == 2 else steps * ((n_classes - 1) / n_classes)
    if algorithm not in AVERAGED:
        return means
    if n_classes == 1:
        return np.zeros_like(means)
    if algorithm == "SAMME":
        is_vote = means.argmax(axis=1)[:, None] == np.arange(n_classes)
        scores = np.where(is_vote, 1.0, -1 / (n_classes - 1))
    else:
        # With many classes most leaves lack some, whose logarithms would drown all else.
        smoothed = means + _SMOOTHING / n_classes if n_classes > 2 else means
        logs = np.log(np.maximum(smoothed, _EPSILON))
        scores = (n_classes - 1) * (logs - logs.mean(axis=1, keepdims=True))
    return scores[:, 1:] - scores[:, :1] if n_classes == 2 else scores


def plain_scale(algorithm: str, n_classes: int) -> float:
    """The factor from scores to log-odds that the algorithm's own theory, or scikit-learn, uses."""
    if algorithm in AVERAGED:
        return 1 / max(1, n_classes - 1)
    return 2.0 if algorithm == "gentle" else 1.0


def probabilities(logits: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
    """The softmax of each row. `logits` is overwritten. Two classes have one column of log-odds."""
    if n_classes == 2:
        odds = np.exp(np.minimum(logits, 700.0, out=logits), out=logits)[:, 0]
        result = np.empty((len(logits), 2))
        np.reciprocal(odds + 1.0, out=result[:, 0])
        np.multiply(odds, result[:, 0], out=result[:, 1])
        return result
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def log_probabilities(logits: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
    if n_classes == 2:
        return -np.logaddexp(0.0, logits * np.array([1.0, -1.0]))
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
