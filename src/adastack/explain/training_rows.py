"""Recognises a model's training rows, and encodes them as new rows would be.

Trees are fitted on cross-fitted target encodings and text scores, but the model keeps those of all
the training rows. By these, a training row carries its own label, as no new row does, and a column
of rare levels or words looks more important than it is.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adastack.auto.preparation.target_encoding import SMOOTHING_ROWS
from adastack.columns import CrossEncoding, Schema, TargetEncoding, TextScore
from adastack.columns.crosses import ColumnLevels
from adastack.columns.derived import SourceColumns
from adastack.columns.levels import MISSING
from adastack.columns.matching import UNKNOWN
from adastack.columns.table import as_table
from adastack.explain.frames import RowSample, column_of
from adastack.validation.metrics import covered, predict_response
from adastack.validation.splitters.k_fold import N_FOLDS

Encoding: TypeAlias = TargetEncoding | CrossEncoding

_LEAST_Z_SCORE = 3
# The variance of a score of rare words grows with its model's rows, of which a fold has fewer.
_GROWTH_OF_SCORES = (N_FOLDS / (N_FOLDS - 1)) ** 0.5


def sample_as_new_rows(model: Any, X: Any, limit: int) -> RowSample:
    """Sample X. If it is the training set, `matrix` gets the derived features that new rows have.

    Neither correction takes the labels. A target encoding becomes the mean of the leave-one-out
    encodings of its level, and text scores shrink to the size that they had out of fold.
    """
    sample, schema = RowSample(model, X, limit), model.schema_
    if not _has_training_size(model, sample):
        return sample
    derived = dict(enumerate(schema.derived, schema.n_features))
    if encodings := {at: each for at, each in derived.items() if isinstance(each, Encoding)}:
        columns = _source_columns(schema, X, encodings.values())
        for feature, encoding in encodings.items():
            if (counts := _training_counts(encoding, columns)) is not None:
                sample.matrix[:, feature] *= _leave_one_out_share(encoding, counts[sample.rows])
    for feature, score in derived.items():
        if isinstance(score, TextScore):
            sample.matrix[:, feature] *= _out_of_fold_share(score, sample.matrix[:, feature])
    return sample


def is_training_set(stack: Any, sample: RowSample) -> bool:
    """Whether a sample is of the rows that a stack was fitted on, in their order.

    Only then do its predictions correlate with the out-of-fold predictions that it has kept.
    """
    was_prefit = isinstance(getattr(stack, "cv", None), str)
    if was_prefit or not _has_training_size(stack, sample):
        return False
    kept = stack.oof_predictions_[sample.rows].reshape(len(sample.rows), -1)
    if hasattr(stack, "cv_score_"):
        y_pred = predict_response(stack, sample.X).reshape(kept.shape)
    else:  # a plain stack keeps its members' predictions, which `transform` puts first
        columns = stack.transform(sample.X)
        y_pred = np.column_stack([column_of(columns, at) for at in range(kept.shape[1])])
    return are_correlated(y_pred, kept)


def are_correlated(y_pred: NDArray[Any], out_of_fold: NDArray[Any]) -> bool:
    """Whether predictions rise with out-of-fold ones of the same shape, by more than chance."""
    if not len(rows := covered(out_of_fold)):
        return False
    first, second = (each[rows].reshape(len(rows), -1) for each in (y_pred, out_of_fold))
    first = first.astype(np.float64)
    products = ((first - first.mean(axis=0)) * (second - second.mean(axis=0))).sum(axis=1)
    return bool(products.sum() > _LEAST_Z_SCORE * np.linalg.norm(products))


def _has_training_size(model: Any, sample: RowSample) -> bool:
    kept = getattr(model, "oof_predictions_", None)
    return kept is not None and len(kept) == sample.n_rows_given


def _source_columns(schema: Schema, X: Any, encodings: Iterable[Encoding]) -> SourceColumns:
    table, values = as_table(schema.select(X)), list[Any]([None] * schema.n_features)
    for source in {source for each in encodings for source in each.sources}:
        values[source] = table.read(source, exact=True)
    return SourceColumns(values, [])


def _training_counts(encoding: Encoding, columns: SourceColumns) -> NDArray[np.intp] | None:
    """The rows that share each row's level, or None unless the levels are exactly those of fit."""
    n_levels = len(encoding.encodings)
    if isinstance(encoding, CrossEncoding):
        slots = columns.combinations(encoding.cross)
    else:
        codes = ColumnLevels(encoding.source, encoding.levels).read(
            columns.factorized(encoding.source)
        )
        slots = np.select([codes == UNKNOWN, codes == MISSING], [n_levels, n_levels + 1], codes)
    counts = np.bincount(slots, minlength=n_levels + 1)
    return counts[slots] if counts[:n_levels].all() and not counts[n_levels] else None


def _leave_one_out_share(encoding: Encoding, counts: NDArray[Any]) -> Any:
    """The mean of a level's leave-one-out encodings, as a share of its encoding.

    It is 0 for a level of one row, which to that row is a new level.
    """
    share = (counts - 1) / counts
    if encoding.label == "count":
        return share
    return share * (counts + SMOOTHING_ROWS) / (counts - 1 + SMOOTHING_ROWS)


def _out_of_fold_share(score: TextScore, values: NDArray[Any]) -> float:
    """The size of new rows' scores as a share of that of `values`, or 1 if it is no smaller.

    So new rows need not be told from training rows.
    """
    if score.out_of_fold_size is None:
        return 1.0
    size, expected = float(np.abs(values).mean()), score.out_of_fold_size * _GROWTH_OF_SCORES
    return expected / size if size > expected else 1.0
