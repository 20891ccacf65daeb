"""Permutation importance: how much a model's loss rises when one feature is shuffled."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier

from adastack.explain.effects import used_columns
from adastack.explain.frames import RowSample, column_of, with_columns, with_sparse_cells
from adastack.explain.models import has_only_trees
from adastack.validation.metrics import METRICS, Predictions, loss_of, predict_response

_STORED_CELLS_AT_ONCE = 1 << 20


def permutation_importance(
    model: Any, sample: RowSample, y_true: NDArray[Any], weights: Any, n_repeats: int
) -> tuple[NDArray[np.float64], str]:
    """Return each feature's rise in loss over `n_repeats` shuffles, and the name of the loss."""
    random, n_rows = np.random.default_rng(0), len(y_true)
    shuffled = np.concatenate([random.permutation(n_rows) for _ in range(n_repeats)])
    repeated = np.tile(np.arange(n_rows), n_repeats)
    X, y_true = sample.take(repeated), y_true[repeated]  # all repeats in each call of the model
    weights = None if weights is None else weights[repeated]
    unshuffled = Predictions(y_true, predict_response(model, X), weights, loss_of(model))
    gives_only_labels = is_classifier(model) and not hasattr(model, "predict_proba")
    metric = "accuracy" if gives_only_labels else unshuffled.defined_metric()

    def loss(y_pred: NDArray[Any]) -> float:
        value = unshuffled._replace(y_pred=y_pred).measure(metric)
        return 1 - value if metric == "accuracy" else value

    rises = np.zeros(sample.schema.n_features)
    features = used_columns(model) if has_only_trees(model) else np.arange(len(rises))
    baseline = loss(unshuffled.y_pred)
    if sparse.issparse(X):
        changes = _predict_sparse_changes(model, X, shuffled, features, unshuffled.y_pred)
    else:
        changes = _predict_changes(model, sample, repeated, shuffled, features, unshuffled.y_pred)
    for feature, y_pred in changes:
        rises[feature] = loss(y_pred) - baseline
    return rises, "error rate" if metric == "accuracy" else METRICS[metric].title


def _predict_changes(
    model: Any,
    sample: RowSample,
    repeated: NDArray[np.intp],
    shuffled: NDArray[np.intp],
    features: NDArray[np.intp],
    unshuffled: NDArray[Any],
) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield each feature that shuffling changes in the `repeated` rows, and the new predictions.

    In a flag, or a column with a common value, many rows get their own value back. They keep their
    `unshuffled` predictions. NaN never counts as the same, since it also stands for rare levels.
    """
    for feature in features.tolist():
        cells = sample.column(feature)
        if len(rows := np.flatnonzero(cells[shuffled] != cells[repeated])):
            values, y_pred = column_of(sample.X, feature)[shuffled[rows]], unshuffled.copy()
            changed = with_columns(sample.take(repeated[rows]), {feature: values})
            y_pred[rows] = predict_response(model, changed)
            yield feature, y_pred


def _predict_sparse_changes(
    model: Any,
    X: Any,
    shuffled: NDArray[np.intp],
    features: NDArray[np.intp],
    unshuffled: NDArray[Any],
) -> Iterator[tuple[int, NDArray[Any]]]:
    """As `_predict_changes`, for the CSR matrix X of the repeated rows.

    Shuffling a sparse column mostly swaps zeros, so many features' rows are predicted in one call.
    """
    before = X[:, features]
    after = before[shuffled]
    changes = (before != after).tocsc()  # one stored cell for each changed row of each feature
    n_changed, after = np.diff(changes.indptr), after.tocsc()
    batch_of = changes.indptr[:-1] // max(1, _STORED_CELLS_AT_ONCE // (X.nnz // X.shape[0] + 1))
    changing = np.flatnonzero(n_changed)
    if not len(changing):
        return
    for batch in np.split(changing, np.flatnonzero(np.diff(batch_of[changing])) + 1):
        rows = changes.indices[changes.indptr[batch[0]] : changes.indptr[batch[-1] + 1]]
        columns = batch.repeat(n_changed[batch])
        values = np.asarray(after[rows, columns]).ravel()
        changed = predict_response(model, with_sparse_cells(X[rows], features[columns], values))
        stops = n_changed[batch].cumsum()
        for column, start, stop in zip(batch, stops - n_changed[batch], stops, strict=True):
            y_pred = unshuffled.copy()
            y_pred[rows[start:stop]] = changed[start:stop]
            yield int(features[column]), y_pred
