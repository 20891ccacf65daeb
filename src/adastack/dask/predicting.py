"""A fitted model over the partitions of a table: lazy predictions, and scores."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier

from adastack._utils.threads import thread_limit
from adastack.columns import encode_labels, encode_values
from adastack.dask.partitions import Collections, Partitions, by_rows, require_same_length
from adastack.dask.survey import encode_partition_weights


def predict_lazily(model: Any, method: str, X: Any) -> Any:
    """`model.method` on each partition: an array for an array, and for a frame one on its index."""
    X, empty = by_rows(X), _no_predictions(model, method)
    shared = dask.delayed(_Predictor(model, method, empty), traverse=False)
    if not isinstance(X, da.Array):
        meta = _framed(model, empty, X._meta.index)
        return X.map_partitions(_predict_frame, shared, meta=meta, enforce_metadata=False)
    if X.ndim != 2:
        raise ValueError(f"Expected 2D array, got {X.ndim}D array instead.")
    layout = {"chunks": (X.chunks[0], empty.shape[1:])} if empty.ndim == 2 else {"drop_axis": 1}
    return X.map_blocks(_predict_array, shared, meta=empty, **layout)


class _Predictor:
    """One of these goes to each worker, whatever the number of partitions."""

    def __init__(self, model: Any, method: str, empty: NDArray[Any]) -> None:
        self.model, self.method, self.empty = model, method, empty


def _predict_array(X: Any, predictor: _Predictor) -> NDArray[Any]:
    if not X.shape[0]:
        return predictor.empty
    with thread_limit(1):  # a worker runs a task on each of its threads
        return getattr(predictor.model, predictor.method)(X)


def _predict_frame(X: pd.DataFrame, predictor: _Predictor) -> pd.Series | pd.DataFrame:
    return _framed(predictor.model, _predict_array(X, predictor), X.index)


def _framed(model: Any, values: NDArray[Any], index: pd.Index) -> pd.Series | pd.DataFrame:
    if values.ndim == 2:
        return pd.DataFrame(values, index, columns=model.classes_)
    return pd.Series(values, index, dtype="str" if values.dtype.kind in "OU" else None)


def _no_predictions(model: Any, method: str) -> NDArray[Any]:
    if not is_classifier(model):
        return np.empty(0)
    if method == "predict":
        return model.classes_[:0]
    n_classes = len(model.classes_)
    return np.empty(0 if method == "decision_function" and n_classes == 2 else (0, n_classes))


class _Tally(NamedTuple):
    """Sums for accuracy or R squared. The spread is about the mean, so it loses no digits."""

    weight: float = 0.0
    error: float = 0.0
    mean: float = 0.0
    spread: float = 0.0

    def merge(self, other: "_Tally") -> "_Tally":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0.0
        spread = self.spread + other.spread + gap * gap * self.weight * share
        return _Tally(weight, self.error + other.error, self.mean + gap * share, spread)


def score_on_cluster(model: Any, partitions: Partitions) -> float:
    """Accuracy, or R squared."""
    tasks = dict.fromkeys(range(len(partitions)), partial(_tally, model))
    tallies: Sequence[_Tally] = partitions.client.gather(partitions.visit("score", tasks))
    total = reduce(_Tally.merge, tallies)
    if not total.weight:
        raise ValueError("There is no row with a weight above zero to score.")
    if is_classifier(model):
        return 1 - total.error / total.weight
    return 1 - total.error / total.spread if total.spread else float(not total.error)


def _tally(model: Any, inputs: Collections) -> _Tally:
    n_rows = require_same_length(inputs)
    weights = encode_partition_weights(inputs.sample_weight, n_rows)
    weights = np.ones(n_rows) if weights is None else weights
    if not (weight := float(weights.sum())):
        return _Tally()
    with thread_limit(1):
        predicted = model.predict(inputs.X)
    if is_classifier(model):
        classes, codes = encode_labels(inputs.y, n_rows)
        return _Tally(weight, float(weights @ (predicted != classes[codes])))
    y = encode_values(inputs.y, n_rows)
    mean = float(weights @ y) / weight
    return _Tally(
        weight, float(weights @ (y - predicted) ** 2), mean, float(weights @ (y - mean) ** 2)
    )
