"""Score a saved model on a table, a batch of rows at a time."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from adastack.cli.arguments.choices import MetricName, TaskType
from adastack.cli.arguments.dialect import Dialect
from adastack.cli.cells.categories import level_positions
from adastack.cli.messages import InputError, quote, some, working
from adastack.cli.prediction.features import FeatureReader
from adastack.cli.prediction.saved import SavedModel
from adastack.cli.results.scores import Scores, score
from adastack.cli.tables import LINE, Table
from adastack.cli.training.target import note_unlabelled, read_weights
from adastack.validation.metrics import Predictions, predict_response


def score_table(
    model: SavedModel,
    table: Table,
    dialect: Dialect,
    target: str | None,
    weight: str | None,
    metric: MetricName | None,
) -> Scores:
    task = TaskType.REGRESSION if model.classes is None else TaskType.CLASSIFICATION
    if metric and metric.task != task:
        raise InputError(f"{metric} is for {metric.task}, but this model does {task}.")
    features = FeatureReader(model, table, dialect)
    target = table.find(target) if target else features.find_target()
    features.reader.link(target, model.target or target)
    weight = weight and table.find(weight)
    parts, labels, unlabelled, n_rows = [], [], [], 0
    with working("Scoring") as reach:
        for rows in table.batches():
            n_rows += rows.height
            y_true = _read_target(features, rows, target)
            unlabelled.append(rows[LINE].filter(y_true.is_null()))
            rows = rows.filter(y_true.is_not_null())
            if rows.height:
                weights = (
                    read_weights(features.reader, rows, weight) if weight else np.ones(rows.height)
                )
                X = features.read(rows)
                with model.predicting():
                    y_pred = predict_response(model.estimator, X)
                    if model.classes is not None:
                        labels.append(_predict_labels(model, X))
                parts.append((y_true.drop_nulls().to_numpy(), y_pred, weights))
            reach(table.share_read())
    note_unlabelled(table, target, pl.concat(unlabelled), n_rows)
    features.note_unknown_levels()
    all_true, all_predicted, all_weights = map(np.concatenate, zip(*parts, strict=True))
    predictions = Predictions(all_true, all_predicted, all_weights)
    if not np.any(predictions.weights):
        raise InputError(f"Every weight in {quote(weight)} is zero.")
    has_probabilities = hasattr(model.estimator, "predict_proba")
    return score(
        predictions,
        f"against {quote(target)}",
        metric,
        has_probabilities=has_probabilities,
        labels=np.concatenate(labels) if labels else None,
    )


def _predict_labels(model: SavedModel, X: Any) -> NDArray[np.intp]:
    """The position of each predicted class. With a tuned threshold it is not the likeliest."""
    predicted = np.asarray(model.estimator.predict(X)).reshape(-1, 1)
    return (predicted == np.asarray(model.estimator.classes_)).argmax(axis=1)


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
