"""Shapley values of a model: what each feature adds to each prediction."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_scalar

from adastack._utils.threads import thread_count
from adastack.explain.effects import effects, row_chunks, used_columns
from adastack.explain.frames import cell_texts
from adastack.explain.models import (
    classes_of,
    encode,
    require_tree_sum,
    scale_factor,
)
from adastack.explain.treeshap import shapley_values
from adastack.model.predict import predict

_ROUNDING = 1e-12  # an effect below this share of its row's largest is rounding error


def contributions(model: Any, X: Any, *, scale: str = "score") -> NDArray[np.float64]:
    """Return the exact Shapley value of each feature in each row's score.

    These are the values of path-dependent TreeSHAP: a feature that is left out follows both
    branches of a split, in proportion to the weight that the tree was fitted with. A column and
    the features that a model derives from it, such as a date's weekday, count as one.

    Parameters
    ----------
    model : fitted AdaBoost or AutoBoost estimator
    X : array, sparse matrix or frame
    scale : {"score", "log_odds"}, default="score"
        A row sums to `decision_function`, or to a regressor's `predict`; or to the log-odds of
        `predict_proba`. Above two classes, the softmax of those sums is `predict_proba`.

    Returns
    -------
    values : ndarray of shape (n_rows, n_features + 1), or (n_rows, n_features + 1, n_classes)
        The features are in the order of `fit`, and the baseline is last. Two classes have one
        score, that of the second. The array is dense even if X is sparse.

    Examples
    --------
    >>> from adastack import AdaBoostClassifier
    >>> X, y = [[1, 5], [2, 5], [3, 5], [4, 5]], ["no", "no", "no", "yes"]
    >>> model = AdaBoostClassifier().fit(X, y)
    >>> contributions(model, [[4, 5]]), model.decision_function([[4, 5]])
    (array([[ 3.,  0., -1.]]), array([2.]))
    """
    ensemble = require_tree_sum(model, "contributions")
    matrix, factor = encode(model, X), scale_factor(model, scale)
    values = shapley_values(ensemble, matrix, model.schema_.sources, thread_count(model.n_jobs))
    if factor != 1:
        values *= factor
    return values[:, :, 0] if values.shape[2] == 1 else values


def to_shap(model: Any, X: Any, *, scale: str = "score") -> Any:
    """Return `contributions` as a `shap.Explanation`, which the plots of `shap` take.

    It carries the names of the features and classes, and shows categories and dates as such. The
    parameters are those of `contributions`, and `shap` must be installed.
    """
    import shap

    values, matrix = contributions(model, X, scale=scale), encode(model, X)
    data = matrix.toarray() if sparse.issparse(matrix) else matrix[:, : model.schema_.n_features]
    as_text = [at for at, column in enumerate(model.schema_.columns) if column.kind != "number"]
    shown = data.astype(object) if as_text else data
    for position in as_text:
        shown[:, position] = cell_texts(model.schema_, X, matrix, position, slice(None))
    return shap.Explanation(
        values[:, :-1],
        base_values=values[:, -1],
        data=data,
        display_data=shown,
        feature_names=model.schema_.names,
        output_names=list(map(str, model.classes_)) if values.ndim == 3 else None,
    )


def reasons(model: Any, X: Any, *, top: int = 3) -> pl.DataFrame:
    """Return the features that move each row's prediction most.

    Parameters
    ----------
    model : fitted AdaBoost or AutoBoost estimator
    X : array, sparse matrix or frame
    top : int, default=3
        The reasons for each row, or as many as there are features.

    Returns
    -------
    table : polars.DataFrame
        One row for each of X, with the columns `reason_1` (a feature), `value_1` (its value, as
        text) and `effect_1`, then `reason_2` and so on, largest effect first. An effect is a
        contribution to the log-odds of the *predicted* class, or to a regressor's prediction. A
        feature with no effect is not listed, so a row with fewer reasons ends in nulls.

    Examples
    --------
    >>> import polars as pl
    >>> from adastack import AdaBoostRegressor
    >>> X = pl.DataFrame({"size": ["S", "S", "L", "L"], "floor": [1, 2, 1, 2]})
    >>> model = AdaBoostRegressor(algorithm="gradient").fit(X, [10, 10, 30, 30])
    >>> reasons(model, X, top=1).row(2)
    ('size', 'L', 10.0)
    """
    require_tree_sum(model, "reasons")
    check_scalar(top, "top", (int, np.integer), min_val=1)
    matrix = encode(model, X)
    features, largest = _largest_effects(model, matrix, top)
    cells = np.empty(features.shape, object)
    for position in np.unique(features).tolist():
        rows, ranks = np.nonzero(features == position)
        cells[rows, ranks] = cell_texts(model.schema_, X, matrix, position, rows)
    names, columns = pl.Series(model.schema_.names), {}
    for rank in range(features.shape[1]):
        effect = pl.Series(largest[:, rank])
        parts = names.gather(features[:, rank]), pl.Series(cells[:, rank].tolist()), effect
        for label, part in zip(("reason", "value", "effect"), parts, strict=True):
            columns[f"{label}_{rank + 1}"] = part.set(effect == 0, None)
    return pl.DataFrame(columns)


def _largest_effects(model: Any, matrix: Any, top: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each row, the `top` features and their effects on its prediction."""
    matrix = matrix.tocsr() if sparse.issparse(matrix) else matrix
    columns = used_columns(model, at_least=top)
    shape = matrix.shape[0], min(top, len(columns))
    features, largest = np.empty(shape, np.intp), np.empty(shape)
    for rows in row_chunks(model, len(features), len(columns)):
        values = _effects_on_prediction(model, matrix[rows], columns)
        order = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :top]
        features[rows], largest[rows] = columns[order], np.take_along_axis(values, order, axis=1)
    largest[np.abs(largest) < _ROUNDING * np.abs(largest[:, :1])] = 0
    return features, largest


def _effects_on_prediction(
    model: Any, matrix: Any, columns: NDArray[np.intp]
) -> NDArray[np.float64]:
    """The effects on each row's value, or on its predicted class, of shape (rows, columns)."""
    values = effects(model, matrix, columns)
    if classes_of(model) is None:
        return values[:, :, 0]
    raw = predict(model.ensemble_, matrix)
    if raw.shape[1] == 1:
        return values[:, :, 0] * np.where(raw > 0, 1.0, -1.0)
    return values[np.arange(len(values)), :, raw.argmax(axis=1)]
