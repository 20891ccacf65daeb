"""Scores each member on its out-of-fold columns.

The stack itself gets no row: a final model scored on the columns that it was fitted on, even by
cross-validation, can read the target out of them.
"""

import math
from typing import Any

import numpy as np

from adastack.stacking.members.fitted import FittedMember
from adastack.stacking.members.scorers import Responses, Scorers, apply_scorers
from adastack.validation.data import Data
from adastack.validation.metrics import Predictions


def rank_members(
    members: list[FittedMember], data: Data, rows: np.ndarray, scorers: Scorers
) -> list[dict[str, Any]]:
    """The leaderboard's rows, best first, from the predictions for `rows`."""
    if len(rows) < data.n_rows:
        data = data.take(rows)
    board = []
    for member in members:
        columns = member.oof[rows].astype(np.float64, copy=False)
        if data.classes is None:
            responses = {"predict": _point_predictions(columns, data)}
        elif data.y.ndim > 1:
            responses = _multilabel_responses(columns, member.method, data)
        else:
            responses = _class_responses(columns, member, data.classes)
        scores = _usual_scores(responses, data)
        if scorers:
            if data.classes is not None and responses:
                responses["predict"] = data.classes[responses["predict"]]
            scores |= apply_scorers(scorers, member.name, responses, data)
        board.append({"member": member.name, **scores, "seconds": member.seconds})
    return sorted(board, key=lambda row: math.inf if math.isnan(row["score"]) else -row["score"])


def _usual_scores(responses: Responses, data: Data) -> dict[str, float]:
    """R squared and RMSE, or accuracy and log loss. With several labels, all must be right."""
    predictions = Predictions(data.y, responses.get("predict", data.y), data.sample_weight)
    if data.classes is None:
        return {"score": predictions.measure("r2"), "rmse": predictions.measure("rmse")}
    is_right = (predictions.y_pred == data.y).reshape(data.n_rows, -1).all(axis=1)
    scores = {"score": predictions.mean(is_right) if responses else math.nan}
    if data.y.ndim > 1:
        return scores
    if "predict_proba" not in responses:
        return scores | {"log_loss": math.nan}
    predictions = predictions._replace(y_pred=responses["predict_proba"])
    return scores | {"log_loss": predictions.measure("log_loss")}


def _point_predictions(columns: np.ndarray, data: Data) -> np.ndarray:
    """One value a row. Of several columns, such as quantiles: the best one, or their median."""
    if columns.shape[1] == 1:
        return columns[:, 0]
    return min(
        [np.median(columns, 1), *columns.T],
        key=lambda each: Predictions(data.y, each, data.sample_weight).measure("rmse"),
    )


def _multilabel_responses(columns: np.ndarray, method: str, data: Data) -> Responses:
    if columns.shape != data.y.shape:
        return {}
    return {method: columns, "predict": (columns > _threshold(method)).astype(np.intp)}


def _class_responses(columns: np.ndarray, member: FittedMember, classes: np.ndarray) -> Responses:
    """What the member's method returned, and under "predict" the positions of the best classes."""
    if columns.shape[1] == 1 and member.method == "predict":
        return {"predict": _nearest_class(columns[:, 0], member, classes)}
    if member.seen_classes[0] is None and len(
        getattr(member.models[0], "classes_", classes)
    ) != len(classes):
        return {}  # fitted beforehand on other classes, so its columns are not these
    if columns.shape[1] == 1 and len(classes) == 2:
        if member.method == "decision_function":
            return {member.method: columns[:, 0], "predict": (columns[:, 0] > 0).astype(np.intp)}
        columns = np.hstack([1 - columns, columns])
    if columns.shape[1] != len(classes):  # the scores of pairs of classes, for instance
        return {}
    return {member.method: columns, "predict": columns.argmax(axis=1)}


def _nearest_class(values: np.ndarray, member: FittedMember, classes: np.ndarray) -> np.ndarray:
    # A classifier that was fitted beforehand predicts the user's numbers, not their codes.
    own = getattr(member.models[0], "classes_", [])
    as_given = classes.dtype.kind in "iuf" and np.array_equal(own, classes)
    class_values = classes if as_given else np.arange(len(classes))
    return np.searchsorted((class_values[:-1] + class_values[1:]) / 2, values)


def _threshold(method: str) -> float:
    return 0.0 if method == "decision_function" else 0.5
