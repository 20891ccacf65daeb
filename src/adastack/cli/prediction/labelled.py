"""Read a table that includes a saved model's target, a batch of rows at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from adastack.cli.cells.categories import level_positions
from adastack.cli.messages import InputError, quote, some, working
from adastack.cli.prediction.features import FeatureReader
from adastack.cli.tables import LINE
from adastack.cli.training.target import note_unlabelled, read_rates, read_weights


class LabelledRows(NamedTuple):
    """`y_true` has numbers, or positions in the classes. With an exposure it has rates, and the
    weights include the exposure.
    """

    X: Any
    y_true: NDArray[Any]
    weights: NDArray[np.float64]
    exposure: NDArray[np.float64] | None


def labelled_batches(
    features: FeatureReader, target: str, weight: str | None = None
) -> Iterator[LabelledRows]:
    """Yield the rows that have a target. `target` and `weight` are the table's own names."""
    table, reader = features.table, features.reader
    reader.link(target, features.model.target or target)
    unlabelled, n_rows = [], 0
    with working("Scoring") as reach:
        for rows in table.batches():
            n_rows += rows.height
            y_true = _read_target(features, rows, target)
            unlabelled.append(rows[LINE].filter(y_true.is_null()))
            if y_true.has_nulls():  # a new frame's columns would be parsed again
                rows = rows.filter(y_true.is_not_null())
            if rows.height:
                yield _read_batch(features, rows, y_true.drop_nulls(), weight)
            reach(table.share_read())
    note_unlabelled(table, target, pl.concat(unlabelled), n_rows)
    features.note_unknown_levels()


def _read_batch(
    features: FeatureReader, rows: pl.DataFrame, y_true: pl.Series, weight: str | None
) -> LabelledRows:
    reader, X = features.reader, features.read(rows)
    weights = read_weights(reader, rows, weight) if weight else np.ones(rows.height)
    if features.exposure is None:
        return LabelledRows(X, y_true.to_numpy(), weights, None)
    rates, exposure = read_rates(reader, rows, y_true, features.exposure)
    return LabelledRows(X, rates, weights * exposure, exposure)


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
