"""Turns fitted models into numeric columns that line up, whichever classes each model saw."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from adastack.validation.fitting.thread_budget import predict_within_budget

METHODS = ("predict_proba", "decision_function", "predict")


def choose_method(name: str, estimator: Any, method: str) -> str:
    """The method that gives a member's columns: for "auto", the first of `METHODS` that it has."""
    if method != "auto" and method not in METHODS:
        raise ValueError(f"The stacking method must be 'auto' or one of {METHODS}; got {method!r}.")
    wanted = METHODS if method == "auto" else (method,)
    for candidate in wanted:
        if hasattr(estimator, candidate):
            return candidate
    raise ValueError(
        f"Underlying estimator {name} does not implement the method {' or '.join(wanted)}."
    )


def in_column_order(model: Any, classes: np.ndarray) -> np.ndarray:
    """Put ascending `classes` in the order of the model's `classes_`, which its columns follow."""
    own = getattr(model, "classes_", None)
    if own is None or len(own) != len(classes):
        return classes
    return classes[np.argsort(np.argsort(own))]


def predict_columns(
    model: Any, seen: np.ndarray | None, method: str, X: Any, n_classes: int
) -> np.ndarray:
    """A model's output as 2-D floats that can be averaged.

    `seen` lists the classes that the model's columns stand for; None leaves its output as it is.
    Two classes give one column, for the second. More give one each, so a label becomes a vote.
    """
    output = predict_aligned(model, seen, method, X, n_classes)
    if is_vote(seen, method, n_classes):
        output = output[:, np.newaxis] == np.arange(n_classes)
    elif output.dtype.kind in "OSU":  # the labels of a model that was fitted beforehand
        output = np.searchsorted(np.sort(model.classes_), output)
    elif method == "predict_proba" and n_classes == 2:
        output = output[:, 1:]
    columns = output[:, np.newaxis] if output.ndim == 1 else output
    return columns if columns.dtype.kind == "f" else columns.astype(np.float64)


def predict_aligned(
    model: Any, seen: np.ndarray | None, method: str, X: Any, n_classes: int, **params: Any
) -> np.ndarray:
    """What the method would return had the model seen every class."""
    if seen is not None and len(seen) == 1 < n_classes and method == "decision_function":
        return _align_scores(model.predict_proba(X), seen, n_classes)  # a stand-in, without scores
    output = predict_within_budget(model, method, X, params)
    if isinstance(output, list) and method == "predict_proba" and np.ndim(output[0]) == 2:
        return _positive_columns(output, model.classes_)
    output = np.asarray(output)
    if seen is None:
        return output
    if method == "predict":
        return np.sort(seen)[_codes(model, output.ravel(), len(seen))]
    if seen.tolist() == list(range(n_classes)):
        return output
    if method == "decision_function":
        return _align_scores(output, seen, n_classes)
    return _spread(output, seen, n_classes, fill=0.0)


def is_vote(seen: np.ndarray | None, method: str, n_classes: int) -> bool:
    """Whether `predict_columns` spreads a label over several columns."""
    return seen is not None and method == "predict" and n_classes > 2


def average(outputs: Iterable[np.ndarray]) -> np.ndarray:
    """The mean of the arrays, holding only one of them at a time."""
    remaining = iter(outputs)
    total, count = next(remaining), 1
    for output in remaining:
        total, count = total + output, count + 1
    return total if count == 1 else total / count


def _codes(model: Any, labels: np.ndarray, n_seen: int) -> np.ndarray:
    """Predicted labels are codes already, unless the model is frozen and so kept the user's."""
    own = getattr(model, "classes_", None)
    if own is None or len(own) != n_seen:
        return labels.astype(np.intp)
    own = np.sort(own)
    if np.array_equal(own, np.arange(n_seen)):
        return labels.astype(np.intp)
    return np.searchsorted(own, labels)


def _positive_columns(probabilities: list[np.ndarray], classes: list[np.ndarray]) -> np.ndarray:
    """For several labels a row: the probability of each, also where a label never varied."""
    return np.column_stack(
        [
            block[:, -1] if len(labels) > 1 or labels[0] == 1 else np.zeros(len(block))
            for block, labels in zip(probabilities, classes, strict=True)
        ]
    )


def _align_scores(scores: np.ndarray, seen: np.ndarray, n_classes: int) -> np.ndarray:
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    # Last in its row, yet on the scale of the others, so that the final model can still be fitted.
    lowest = np.minimum(scores.min(axis=1, keepdims=True), 0) - 1
    aligned = _spread(scores, seen, n_classes, fill=lowest)
    return aligned[:, 1] if n_classes == 2 else aligned


def _spread(output: np.ndarray, seen: np.ndarray, n_classes: int, fill: Any) -> np.ndarray:
    if output.shape[1] != len(seen):
        raise ValueError(
            f"Some classes are missing from the training rows, and {output.shape[1]} output "
            f"columns cannot be matched to the {len(seen)} classes that are left."
        )
    spread = np.full((len(output), n_classes), fill, dtype=output.dtype)
    spread[:, seen] = output
    return spread
