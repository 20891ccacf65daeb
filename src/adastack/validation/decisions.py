"""The decision rule: from each class's probability to the predicted class."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Threshold: TypeAlias = float | NDArray[np.float64]
DEFAULT_THRESHOLD = 0.5


def is_default(threshold: Threshold) -> bool:
    """Whether it predicts the most probable class, however many classes there are."""
    return not isinstance(threshold, np.ndarray) and threshold == DEFAULT_THRESHOLD


def decide(probabilities: NDArray[np.float64], threshold: Threshold) -> NDArray[np.intp]:
    """Return the position of each row's predicted class.

    A number is the probability of the second class from which that class is predicted. Given one
    for each class, the class with the greatest ratio of probability to threshold wins.

    >>> decide(np.array([[0.9, 0.1], [0.8, 0.2]]), 0.2).tolist()
    [0, 1]
    >>> decide(np.array([[0.6, 0.3, 0.1]]), np.array([0.7, 0.2, 0.1])).tolist()
    [1]
    """
    if isinstance(threshold, np.ndarray):
        return (probabilities / threshold).argmax(axis=1)
    if is_default(threshold):
        return probabilities.argmax(axis=1)
    return (probabilities[:, 1] >= threshold).astype(np.intp)
