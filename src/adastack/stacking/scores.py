"""Scores each member on its out-of-fold columns.

The stack itself gets no row: a final model scored on the columns that it was fitted on, even by
cross-validation, can read the target out of them.
"""

import math
from typing import Any

import numpy as np

from adastack.stacking.data import Data
from adastack.stacking.runner import FittedMember

SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)


def rank_members(members: list[FittedMember], data: Data, rows: np.ndarray) -> list[dict[str, Any]]:
    """The leaderboard's rows, best first, from the predictions for `rows`."""
    weights = np.ones(len(rows)) if data.sample_weight is None else data.sample_weight[rows]
    shares, y = weights / (weights.sum() or math.nan), data.y[rows]
    board = []
    for member in members:
        columns = member.oof[rows].astype(np.float64, copy=False)
        if data.classes is None:
            scores = _regression_scores(columns[:, 0], y, shares)
        elif y.ndim > 1:
            scores = _multilabel_scores(columns, member.method, y, shares)
        else:
            scores = _class_scores(columns, member, y, shares, data.classes)
        board.append({"member": member.name, **scores, "seconds": member.seconds})
    return sorted(board, key=lambda row: math.inf if math.isnan(row["score"]) else -row["score"])


def _regression_scores(values: np.ndarray, y: np.ndarray, shares: np.ndarray) -> dict[str, float]:
    error = float(np.sum(shares * (y - values) ** 2))
    variance = float(np.sum(shares * (y - np.sum(shares * y)) ** 2))
    return {"score": 1 - error / variance if variance else math.nan, "rmse": math.sqrt(error)}


def _multilabel_scores(
    columns: np.ndarray, method: str, y: np.ndarray, shares: np.ndarray
) -> dict[str, float]:
    if columns.shape != y.shape:
        return {"score": math.nan}
    right = (columns > _threshold(method)) == y
    return {"score": float(shares[right.all(axis=1)].sum())}


def _class_scores(
    columns: np.ndarray,
    member: FittedMember,
    y: np.ndarray,
    shares: np.ndarray,
    classes: np.ndarray,
) -> dict[str, float]:
    scores = {"score": math.nan, "log_loss": math.nan}
    if columns.shape[1] == 1 and member.method == "predict":
        right = _nearest_class(columns[:, 0], member, classes) == y
    else:
        if columns.shape[1] == 1 and len(classes) == 2:
            columns = np.hstack([2 * _threshold(member.method) - columns, columns])
        if columns.shape[1] != len(classes):  # scores of pairs of classes, for instance
            return scores
        right = columns.argmax(axis=1) == y
    scores["score"] = float(shares[right].sum())
    if member.method == "predict_proba":
        given = np.maximum(columns[np.arange(len(y)), y], SMALLEST_PROBABILITY)
        scores["log_loss"] = float(np.sum(shares * -np.log(given)))
    return scores


def _nearest_class(values: np.ndarray, member: FittedMember, classes: np.ndarray) -> np.ndarray:
    # A classifier that was fitted beforehand predicts the user's numbers, not their codes.
    own = getattr(member.models[0], "classes_", [])
    as_given = classes.dtype.kind in "iuf" and np.array_equal(own, classes)
    levels = classes if as_given else np.arange(len(classes))
    return np.searchsorted((levels[:-1] + levels[1:]) / 2, values)


def _threshold(method: str) -> float:
    return 0.0 if method == "decision_function" else 0.5
