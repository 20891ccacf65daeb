"""Score a saved model on a table, a batch of rows at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.cli.arguments.choices import MetricName, TaskType
from adastack.cli.arguments.decision import DecisionOptions
from adastack.cli.arguments.dialect import Dialect
from adastack.cli.messages import InputError, quote
from adastack.cli.prediction.features import FeatureReader
from adastack.cli.prediction.labelled import LabelledRows, labelled_batches
from adastack.cli.prediction.saved import SavedModel
from adastack.cli.results.decision import Decision
from adastack.cli.results.scores import Scores, score
from adastack.cli.tables import Table
from adastack.validation.metrics import (
    Predictions,
    loss_of,
    predict_labels,
    predict_response,
    tuned_metric,
)


def score_table(
    model: SavedModel,
    table: Table,
    dialect: Dialect,
    target: str | None,
    weight: str | None,
    metric: MetricName | None,
    decisions: DecisionOptions,
) -> tuple[Scores, Decision]:
    task = TaskType.REGRESSION if model.classes is None else TaskType.CLASSIFICATION
    if metric and metric.task != task:
        raise InputError(f"{metric} is for {metric.task}, but this model does {task}.")
    if decisions.are_given and model.classes is None:
        raise InputError("--positive and --cost are for classification, not regression.")
    features = FeatureReader(model, table, dialect)
    target = table.find(target) if target else features.find_target()
    weight = weight and table.find(weight)
    batches = [_predict_batch(model, rows) for rows in labelled_batches(features, target, weight)]
    features.note_exposure()
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    if not columns["weights"].any():
        raise InputError(f"Every weight in {quote(weight or features.exposure)} is zero.")
    method = f"against {quote(target)}"
    if model.exposure is not None:
        method += ", as rates" if features.exposure is None else ", as totals"
    decision = model.decision
    if model.classes is not None:
        totals = np.bincount(columns["y_true"], columns["weights"], len(model.classes))
        decision = decision.updated(decisions, model.classes, totals)
    scores = score(
        Predictions(
            columns["y_true"], columns["y_pred"], columns["weights"], loss_of(model.estimator)
        ),
        method,
        metric or model.metric or tuned_metric(model.estimator),
        has_probabilities=hasattr(model.estimator, "predict_proba"),
        labels=columns.get("labels"),
        exposure=columns.get("exposure"),
        decision=decision,
    )
    return scores, decision


def _predict_batch(model: SavedModel, rows: LabelledRows) -> dict[str, NDArray[Any]]:
    """The arguments of `score` for some rows."""
    with model.predicting():
        y_pred = predict_response(model.estimator, rows.X)
        labels = predict_labels(model.estimator, rows.X)
    batch = rows._asdict() | {"X": None, "y_pred": y_pred, "labels": labels}
    return {name: values for name, values in batch.items() if values is not None}
