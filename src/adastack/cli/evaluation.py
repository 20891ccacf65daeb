"""Score a saved model on a table, a batch of rows at a time."""

import numpy as np
import polars as pl

from adastack.cli.choices import Metric, Task
from adastack.cli.dialect import Dialect
from adastack.cli.inputs import Inputs
from adastack.cli.messages import InputError, quote, some, working
from adastack.cli.saved import SavedModel
from adastack.cli.scores import Scores, score
from adastack.cli.tables import LINE, Table
from adastack.cli.tables.categories import level_positions
from adastack.cli.training.target import note_unlabelled, read_weights
from adastack.validation.metrics import Predictions, predict_response


def score_table(
    model: SavedModel,
    table: Table,
    dialect: Dialect,
    target: str | None,
    weight: str | None,
    metric: Metric | None,
) -> Scores:
    task = Task.REGRESSION if model.classes is None else Task.CLASSIFICATION
    if metric and metric.task != task:
        raise InputError(f"{metric} is for {metric.task}, but this model does {task}.")
    inputs = Inputs(model, table, dialect)
    target = table.find(target) if target else inputs.find_target()
    weight = weight and table.find(weight)
    parts, unlabelled, n_rows = [], [], 0
    with working("Scoring") as reach:
        for rows in table.batches():
            n_rows += rows.height
            truth = _read_truth(inputs, rows, target)
            unlabelled.append(rows[LINE].filter(truth.is_null()))
            rows = rows.filter(truth.is_not_null())
            if rows.height:
                weights = (
                    read_weights(inputs.reader, rows, weight) if weight else np.ones(rows.height)
                )
                X = inputs.read(rows)
                with model.predicting():
                    guesses = predict_response(model.estimator, X)
                parts.append((truth.drop_nulls().to_numpy(), guesses, weights))
            reach(table.share_read())
    note_unlabelled(table, target, pl.concat(unlabelled), n_rows)
    inputs.note_new_categories()
    answers = Predictions(*map(np.concatenate, zip(*parts, strict=True)))
    if not np.any(answers.weights):
        raise InputError(f"Every weight in {quote(weight)} is zero.")
    has_probabilities = hasattr(model.estimator, "predict_proba")
    return score(answers, f"against {quote(target)}", metric, has_probabilities=has_probabilities)


def _read_truth(inputs: Inputs, rows: pl.DataFrame, target: str) -> pl.Series:
    classes = inputs.model.classes
    if classes is None:
        return inputs.reader.numbers(rows, target)
    words = inputs.reader.words(rows, target, tuple(classes))
    positions = level_positions(words, classes)
    if len(unknown := (positions.is_null() & words.is_not_null()).arg_true()):
        label = quote(words[unknown[0]])
        raise InputError(
            f"{inputs.table.place(rows[LINE][unknown[0]])}: the model knows no class {label}, only "
            f"{some(map(quote, classes))}. To leave such rows out, pass --missing {label}."
        )
    return positions.cast(pl.Int64)
