"""The report's scores, in the order that suits the rows, and its tables of decisions."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.explain.events import RARE_SHARE, Decision, Event
from adastack.explain.models import threshold_of
from adastack.report.evaluation import Evaluation
from adastack.validation.decisions import with_classes_swapped
from adastack.validation.metrics import METRICS, OF_SECOND_CLASS, Predictions

TOP_SHARE = 0.1
_MOST_CLASSES_IN_A_GRID = 15
_N_CONFUSIONS = 15
_DEVIANCE = "the error that the model was fitted to minimise"
_MEANINGS = {
    "accuracy": "the share of rows that are predicted correctly",
    "balanced_accuracy": "the mean recall of the classes, so that rare ones count as much",
    "f1": "precision and recall in one number, averaged over the classes",
    "binary_f1": "precision and recall of the event, in one number",
    "mcc": "the correlation between the given and the predicted class",
    "log_loss": "the error of the probabilities",
    "roc_auc": "the chance that two rows of different classes are ranked correctly",
    "rmse": "the typical error, in which large ones count more",
    "mae": "the mean size of the error",
    "r2": "the share of the variance that is explained",
    "pinball_loss": "the error of a quantile",
} | dict.fromkeys(["poisson_deviance", "gamma_deviance", "tweedie_deviance"], _DEVIANCE)


class Score(NamedTuple):
    """A metric of the model, beside that of a constant baseline. Either is NaN if undefined."""

    title: str
    value: float
    baseline: float
    meaning: str
    better: str = "higher"


def scores(
    evaluation: Evaluation, event: Event | None, has_probabilities: bool
) -> dict[str, Score]:
    """By name, with the metric that the model was tuned for first.

    Where one class is nearly all the rows, accuracy says little, and comes last.
    """
    predictions, labels = evaluation.predictions, evaluation.predicted_labels()
    judged, y_pred = predictions, labels
    if labels is not None and evaluation.metric_class == 0:
        judged, y_pred = with_classes_swapped(predictions, labels)

    def usual(first: str | None) -> dict[str, Score]:
        found = judged.beside_naive(first, has_probabilities=has_probabilities, labels=y_pred)
        return {
            name: Score(METRICS[name].title, *values, _MEANINGS.get(name, ""), METRICS[name].better)
            for name, values in found.items()
        }

    found = usual(evaluation.metric)
    if labels is None:
        return found
    added = _event_scores(event, labels, has_probabilities) if event else {}
    first = evaluation.metric
    if evaluation.cost:
        meaning = "the mean cost of mistakes; the baseline names the class that costs least"
        first, found = "cost", {"cost": Score("cost", *evaluation.cost, meaning, "lower")} | found
    is_of_other_class = event is not None and event.position != evaluation.metric_class
    if first in found and first in OF_SECOND_CLASS and is_of_other_class:
        title = f"{found[first].title} of the other class"
        found = {title: found.pop(first)._replace(title=title, meaning="")} | found
        first = title
    if not _is_imbalanced(predictions):
        return found | added
    if event is None and np.ptp(predictions.y_true):
        added = {"balanced_accuracy": usual("balanced_accuracy")["balanced_accuracy"]}
    found |= added
    if "accuracy" in found:
        meaning = "the share of correct rows, which says little when one class dominates"
        found["accuracy"] = found["accuracy"]._replace(meaning=meaning)
    order = [first, *added, "roc_auc", *(name for name in found if name != "accuracy"), "accuracy"]
    return {name: found[name] for name in order if name in found}


def _is_imbalanced(predictions: Predictions) -> bool:
    """Whether all classes but the commonest are, together, rare."""
    return bool(predictions.naive().y_pred[0].max() > 1 - RARE_SHARE)


def _event_scores(event: Event, labels: NDArray[Any], has_probabilities: bool) -> dict[str, Score]:
    own = event.decision(labels == event.position)
    naive = event.decision(np.full(len(labels), event.rate > 0.5))
    rows = [
        ("precision", own.precision, naive.precision, "the share of flagged rows that are events"),
        ("recall", own.recall, naive.recall, "the share of events that are flagged"),
    ]
    if has_probabilities:
        lift = event.recall_in_top(TOP_SHARE) / TOP_SHARE
        rows = [
            (
                "average precision",
                event.average_precision,
                event.rate,
                "precision, over all thresholds",
            ),
            *rows,
            (
                "lift",
                lift,
                1.0,
                "the event's rate in the highest-ranked tenth, over its overall rate",
            ),
            ("KS", event.ks, 0.0, "the widest gap between recall and the false positive rate"),
        ]
    return {row[0].lower().replace(" ", "_"): Score(*row) for row in rows}


def own_decision(model: Any, event: Event, labels: NDArray[Any]) -> Decision:
    """The decision of `predict`, with its threshold if the model has one or that is 0.5."""
    threshold = threshold_of(model) if event.position else 1 - threshold_of(model)
    is_flagged, is_clear = labels == event.position, np.abs(event.probability - threshold) > 1e-9
    agrees = (is_flagged == (event.probability > threshold))[is_clear].all()
    is_known = hasattr(model, "threshold_") or (agrees and hasattr(model, "predict_proba"))
    return event.decision(is_flagged, threshold if is_known else None)


def by_class(
    predictions: Predictions, labels: NDArray[Any], classes: list[Any]
) -> list[tuple[Any, int, float, float]]:
    """The rows, precision and recall of each class that has rows, from the lowest recall up."""
    y_true, _, weights, _ = predictions
    is_right, counts = (labels == y_true) * (1 if weights is None else weights), np.bincount(y_true)
    given, predicted, hits = (
        np.bincount(codes, each, len(classes)).tolist()
        for codes, each in ((y_true, weights), (labels, weights), (y_true, is_right))
    )
    rows = [
        (classes[at], counts[at], hits[at] / (predicted[at] or math.nan), hits[at] / given[at])
        for at in np.flatnonzero(given).tolist()
    ]
    return sorted(rows, key=lambda row: row[3])


def confusion(y_true: NDArray[Any], labels: Any, classes: list[Any]) -> dict[str, Any]:
    """All the counts as a `grid` or, with too many classes for that, the commonest `mistakes`."""
    n_classes = len(classes)
    pairs = y_true.astype(np.int64) * n_classes + labels
    if n_classes <= _MOST_CLASSES_IN_A_GRID:
        counts = np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes)
        return {"grid": list(zip(classes, counts.tolist(), strict=True))}
    found, counts = np.unique(pairs[pairs // n_classes != pairs % n_classes], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_N_CONFUSIONS]
    return {
        "mistakes": [
            (classes[found[at] // n_classes], classes[found[at] % n_classes], int(counts[at]))
            for at in commonest
        ]
    }
