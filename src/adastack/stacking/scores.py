"""Scores each member on its out-of-fold columns.

The stack itself gets no row: a final model scored on the columns that it was fitted on, even by
cross-validation, can read the target out of them.
"""

import math
from typing import Any

import numpy as np

from adastack.stacking.runner import FittedMember
from adastack.validation.data import Data
from adastack.validation.metrics import Predictions


def rank_members(members: list[FittedMember], data: Data, rows: np.ndarray) -> list[dict[str, Any]]:
    """The leaderboard's rows, best first, from the predictions for `rows`."""
    weights = None if data.sample_weight is None else data.sample_weight[rows]
    board = []
    for member in members:
        answers = Predictions(
            data.y[rows], member.oof[rows].astype(np.float64, copy=False), weights
        )
        if data.classes is None:
            answers = answers._replace(y_pred=answers.y_pred[:, 0])
            scores = {"score": answers.measure("r2"), "rmse": answers.measure("rmse")}
        elif data.y.ndim > 1:
            scores = {"score": _share_wholly_right(answers, member.method)}
        else:
            scores = _class_scores(answers, member, data.classes)
        board.append({"member": member.name, **scores, "seconds": member.seconds})
    return sorted(board, key=lambda row: math.inf if math.isnan(row["score"]) else -row["score"])


def correlate(blocks: list[np.ndarray]) -> np.ndarray:
    """The correlation of each pair of members' columns; NaN if constant, or of unlike widths."""
    units = []
    for block in blocks:
        centred = block - block.mean(axis=0, dtype=np.float64)
        is_varied = np.ptp(block, axis=0).any()
        scaled = centred / (np.abs(centred).max() if is_varied else math.nan)
        units.append(scaled / np.linalg.norm(scaled))
    return np.array(
        [[np.vdot(a, b) if a.shape == b.shape else math.nan for b in units] for a in units]
    )


def _share_wholly_right(answers: Predictions, method: str) -> float:
    """The accuracy, for several labels a row."""
    if answers.y_pred.shape != answers.y_true.shape:
        return math.nan
    return answers.mean(((answers.y_pred > _threshold(method)) == answers.y_true).all(axis=1))


def _class_scores(
    answers: Predictions, member: FittedMember, classes: np.ndarray
) -> dict[str, float]:
    scores, columns = {"score": math.nan, "log_loss": math.nan}, answers.y_pred
    if columns.shape[1] == 1 and member.method == "predict":
        is_right = _nearest_class(columns[:, 0], member, classes) == answers.y_true
        return scores | {"score": answers.mean(is_right)}
    if member.seen[0] is None and len(getattr(member.models[0], "classes_", classes)) != len(
        classes
    ):
        return scores  # fitted beforehand on other classes, so its columns are not these
    if columns.shape[1] == 1 and len(classes) == 2:
        columns = np.hstack([2 * _threshold(member.method) - columns, columns])
    if columns.shape[1] == len(classes):  # unlike the scores of pairs of classes, for instance
        answers = answers._replace(y_pred=columns)
        scores["score"] = answers.measure("accuracy")
        if member.method == "predict_proba":
            scores["log_loss"] = answers.measure("log_loss")
    return scores


def _nearest_class(values: np.ndarray, member: FittedMember, classes: np.ndarray) -> np.ndarray:
    # A classifier that was fitted beforehand predicts the user's numbers, not their codes.
    own = getattr(member.models[0], "classes_", [])
    as_given = classes.dtype.kind in "iuf" and np.array_equal(own, classes)
    levels = classes if as_given else np.arange(len(classes))
    return np.searchsorted((levels[:-1] + levels[1:]) / 2, values)


def _threshold(method: str) -> float:
    return 0.0 if method == "decision_function" else 0.5
