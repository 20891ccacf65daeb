"""Scores each member on its out-of-fold columns.

The stack itself gets no row: a final model scored on the columns that it was fitted on, even by
cross-validation, can read the target out of them.
"""

import math
from typing import Any

import numpy as np

from adastack.stacking.members.fitted import FittedMember
from adastack.validation.data import Data
from adastack.validation.metrics import Predictions


def rank_members(members: list[FittedMember], data: Data, rows: np.ndarray) -> list[dict[str, Any]]:
    """The leaderboard's rows, best first, from the predictions for `rows`."""
    weights = None if data.sample_weight is None else data.sample_weight[rows]
    board = []
    for member in members:
        predictions = Predictions(
            data.y[rows], member.oof[rows].astype(np.float64, copy=False), weights
        )
        if data.classes is None:
            predictions = _point_predictions(predictions)
            scores = {"score": predictions.measure("r2"), "rmse": predictions.measure("rmse")}
        elif data.y.ndim > 1:
            scores = {"score": _subset_accuracy(predictions, member.method)}
        else:
            scores = _class_scores(predictions, member, data.classes)
        board.append({"member": member.name, **scores, "seconds": member.seconds})
    return sorted(board, key=lambda row: math.inf if math.isnan(row["score"]) else -row["score"])


def _point_predictions(predictions: Predictions) -> Predictions:
    """One value a row. Of several columns, such as quantiles: the best one, or their median."""
    columns = predictions.y_pred
    if columns.shape[1] == 1:
        return predictions._replace(y_pred=columns[:, 0])
    candidates = (predictions._replace(y_pred=each) for each in [np.median(columns, 1), *columns.T])
    return min(candidates, key=lambda each: each.measure("rmse"))


def _subset_accuracy(predictions: Predictions, method: str) -> float:
    """The share of the rows that have all their labels right."""
    if predictions.y_pred.shape != predictions.y_true.shape:
        return math.nan
    return predictions.mean(
        ((predictions.y_pred > _threshold(method)) == predictions.y_true).all(axis=1)
    )


def _class_scores(
    predictions: Predictions, member: FittedMember, classes: np.ndarray
) -> dict[str, float]:
    scores, columns = {"score": math.nan, "log_loss": math.nan}, predictions.y_pred
    if columns.shape[1] == 1 and member.method == "predict":
        is_right = _nearest_class(columns[:, 0], member, classes) == predictions.y_true
        return scores | {"score": predictions.mean(is_right)}
    if member.seen_classes[0] is None and len(
        getattr(member.models[0], "classes_", classes)
    ) != len(classes):
        return scores  # fitted beforehand on other classes, so its columns are not these
    if columns.shape[1] == 1 and len(classes) == 2:
        columns = np.hstack([2 * _threshold(member.method) - columns, columns])
    if columns.shape[1] == len(classes):  # unlike the scores of pairs of classes, for instance
        predictions = predictions._replace(y_pred=columns)
        scores["score"] = predictions.measure("accuracy")
        if member.method == "predict_proba":
            scores["log_loss"] = predictions.measure("log_loss")
    return scores


def _nearest_class(values: np.ndarray, member: FittedMember, classes: np.ndarray) -> np.ndarray:
    # A classifier that was fitted beforehand predicts the user's numbers, not their codes.
    own = getattr(member.models[0], "classes_", [])
    as_given = classes.dtype.kind in "iuf" and np.array_equal(own, classes)
    class_values = classes if as_given else np.arange(len(classes))
    return np.searchsorted((class_values[:-1] + class_values[1:]) / 2, values)


def _threshold(method: str) -> float:
    return 0.0 if method == "decision_function" else 0.5
