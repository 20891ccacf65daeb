"""Score a saved model on a table, a batch of rows at a time."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from adastack.cli.arguments.choices import MetricName, TaskType
from adastack.cli.arguments.decision import DecisionOptions
from adastack.cli.arguments.dialect import Dialect
from adastack.cli.cells.categories import level_positions
from adastack.cli.messages import InputError, quote, some, working
from adastack.cli.prediction.features import FeatureReader
from adastack.cli.prediction.saved import SavedModel
from adastack.cli.results.decision import Decision
from adastack.cli.results.scores import Scores, score
from adastack.cli.tables import LINE, Table
from adastack.cli.training.target import note_unlabelled, read_rates, read_weights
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
    features.reader.link(target, model.target or target)
    weight = weight and table.find(weight)
    batches, unlabelled, n_rows = [], [], 0
    with working("Scoring") as reach:
        for rows in table.batches():
            n_rows += rows.height
            y_true = _read_target(features, rows, target)
            unlabelled.append(rows[LINE].filter(y_true.is_null()))
            rows = rows.filter(y_true.is_not_null())
            if rows.height:
                batches.append(_predict_batch(features, rows, y_true.drop_nulls(), weight))
            reach(table.share_read())
    note_unlabelled(table, target, pl.concat(unlabelled), n_rows)
    features.note_unknown_levels()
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


def _predict_batch(
    features: FeatureReader, rows: pl.DataFrame, y_true: pl.Series, weight: str | None
) -> dict[str, NDArray[Any]]:
    """The arguments of `score` for some rows. With an exposure, they are of rates."""
    reader, estimator, X = features.reader, features.model.estimator, features.read(rows)
    weights = read_weights(reader, rows, weight) if weight else np.ones(rows.height)
    batch = {"y_true": y_true.to_numpy(), "weights": weights}
    if features.exposure is not None:
        batch["y_true"], batch["exposure"] = read_rates(reader, rows, y_true, features.exposure)
        batch["weights"] = weights * batch["exposure"]
    with features.model.predicting():
        batch["y_pred"] = predict_response(estimator, X)
        if (labels := predict_labels(estimator, X)) is not None:
            batch["labels"] = labels
    return batch


def _read_target(features: FeatureReader, rows: pl.DataFrame, target: str) -> pl.Series:
    classes = features.model.classes
    if classes is None:
        return features.reader.numbers(rows, target)
    words = features.reader.words(rows, target, tuple(classes))
    positions = level_positions(words, classes)
    if len(unknown := (positions.is_null() & words.is_not_null()).arg_true()):
        label = quote(words[unknown[0]])
        raise InputError(
            f"{features.table.place(rows[LINE][unknown[0]])}: the model knows no class {label}, "
            f"only {some(map(quote, classes))}. "
            f"To leave such rows out, pass --missing {label}."
        )
    return positions.cast(pl.Int64)
