"""The decision rule: from each class's probability to the predicted class."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import make_scorer

from adastack.validation.data import Data
from adastack.validation.metrics import Predictions
from adastack.validation.scorers import metric_of

Threshold: TypeAlias = float | NDArray[np.float64]
DEFAULT_THRESHOLD = 0.5
_RARE_SHARE_OF_MEAN = 0.4
_NEGATIVE_AND_POSITIVE = {
    *(("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y")),
    ("negative", "positive"),
}
_OF_ONE_CLASS = {
    **dict.fromkeys(["f1", "precision", "recall", "jaccard"], "predict"),
    "average_precision": "predict_proba",
}  # the scorers' names, and the methods that they call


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


def positive_class(classes: Sequence[Any], totals: NDArray[Any], *, by_name: bool = False) -> int:
    """Return the position of the one of two classes that is the event, given their sizes.

    That is 1, true or yes beside its opposite, and otherwise the rarer class. But the precision and
    recall of nearly all the rows say little, so a rare class is the event under any name, unless
    the choice is to go `by_name`.

    >>> positive_class(["bad", "good"], np.array([30, 70]))
    0
    >>> positive_class(["No", "Yes"], np.array([30, 70]))
    1
    >>> positive_class([0, 1], np.array([5, 95])), positive_class([0, 1], [5, 95], by_name=True)
    (0, 1)
    """
    if by_name or not has_rare_class(totals):
        words = tuple(str(label).lower().removesuffix(".0") for label in classes)
        for position in 1, 0:
            if (words[1 - position], words[position]) in _NEGATIVE_AND_POSITIVE:
                return position
    return int(totals[1] <= totals[0])


def scorer_of_class(name: str, label: Any) -> Any:
    """Return the scorer that a name such as "f1" stands for, with `label` as its positive class."""
    return make_scorer(metric_of(name)[0], response_method=_OF_ONE_CLASS[name], pos_label=label)


def with_positive_label(scoring: Any, data: Data) -> Any:
    """Names such as "f1" judge the label 1. Of two classes without it, judge the positive one."""
    classes = [] if data.classes is None else data.classes.tolist()
    is_of_one_class = isinstance(scoring, str) and scoring in _OF_ONE_CLASS
    if not is_of_one_class or len(classes) != 2 or 1 in classes:
        return scoring
    position = positive_class(classes, np.bincount(data.y, minlength=2), by_name=True)
    return scorer_of_class(scoring, classes[position])


def with_classes_swapped(
    predictions: Predictions, labels: NDArray[Any]
) -> tuple[Predictions, NDArray[Any]]:
    """For judging the first of two classes, since the metrics take the second to be positive."""
    y_true, y_pred, weights, _ = predictions
    return Predictions(1 - y_true, y_pred[:, ::-1], weights), 1 - labels


def has_rare_class(totals: NDArray[Any]) -> bool:
    """Whether a class is so small, under a fifth of two classes, that accuracy says little."""
    return bool(totals.min() < _RARE_SHARE_OF_MEAN * totals.mean())
