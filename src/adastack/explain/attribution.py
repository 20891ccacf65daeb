"""Shapley values of a model: what each feature adds to each prediction."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_scalar

from adastack.explain.effects import effects_on, row_chunks, used_columns
from adastack.explain.formatting import MISSING
from adastack.explain.frames import cell_texts
from adastack.explain.models import (
    classes_of,
    encode,
    has_log_link,
    output_names,
    require_tree_sum,
)
from adastack.explain.scales import scaled_shapley_values
from adastack.explain.words import TellingWords, has_text
from adastack.losses import quantiles_of
from adastack.validation.metrics import loss_of, most_central, predict_labels

_ROUNDING = 1e-12  # an effect below this share of its row's largest is rounding error
_MOST_PASSES = 8  # finding so many of the largest, one by one, is quicker than sorting


def contributions(model: Any, X: Any, *, scale: str | None = None) -> NDArray[np.float64]:
    """Return the exact Shapley value of each feature in each row's score.

    These are the values of path-dependent TreeSHAP: a feature that is left out follows both
    branches of a split, in proportion to the weight that the tree was fitted with. A column and
    the features that a model derives from it, such as a date's weekday, count as one.

    Parameters
    ----------
    model : fitted AdaBoost, GradientBoosting or AutoBoost estimator
    X : array, sparse matrix or frame
    scale : {"score", "log_odds", "factor", "log"}, optional
        By default "factor" for a regressor on a log link, and "score" for any other model.

        - "score": a row sums to `decision_function`, or to a regressor's `predict`.
        - "log_odds": it sums to the log-odds of `predict_proba`. Above two classes, the softmax of
          those sums is `predict_proba`.
        - "factor": its product is `predict`, so a feature with no effect has 1.
        - "log": the logarithms of those factors.

    Returns
    -------
    values : ndarray of shape (n_rows, n_features + 1), or (n_rows, n_features + 1, n_outputs)
        The features are in the order of `fit`, and the baseline is last. Two classes have one
        score, that of the second; more classes, and several quantiles, have an output each. Where
        `predict` clips a row, its effects are shrunk in proportion. The array is dense even if X
        is sparse.

    Examples
    --------
    >>> from adastack import AdaBoostClassifier
    >>> X, y = [[1, 5], [2, 5], [3, 5], [4, 5]], ["no", "no", "no", "yes"]
    >>> model = AdaBoostClassifier().fit(X, y)
    >>> contributions(model, [[4, 5]]), model.decision_function([[4, 5]])
    (array([[ 3.,  0., -1.]]), array([2.]))
    """
    require_tree_sum(model, "contributions")
    scale = scale or ("factor" if has_log_link(model) else "score")
    values = scaled_shapley_values(model, encode(model, X), model.schema_.sources, scale)
    return values[:, :, 0] if values.shape[2] == 1 else values


def to_shap(model: Any, X: Any, *, scale: str = "score") -> Any:
    """Return `contributions` as a `shap.Explanation`, which the plots of `shap` take.

    It carries the names of the features and classes, and shows categories and dates as such. The
    parameters are those of `contributions`, and `shap` must be installed. The default scale is
    "score" on a log link too, since those plots add the values up.
    """
    import shap

    values, matrix = contributions(model, X, scale=scale), encode(model, X)
    data = matrix.toarray() if sparse.issparse(matrix) else model.schema_.column_values(matrix)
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
        output_names=output_names(model) if values.ndim == 3 else None,
    )


def reasons(
    model: Any, X: Any, *, top: int = 3, towards: Any = None, quantile: float | None = None
) -> pl.DataFrame:
    """Return the features that move each row's prediction most.

    Parameters
    ----------
    model : fitted AdaBoost, GradientBoosting or AutoBoost estimator
    X : array, sparse matrix or frame
    top : int, default=3
        The reasons for each row, or as many as there are features.
    towards : label, "up" or "down", optional
        List only the effects that push towards this class, whichever is predicted, or that push a
        regressor's prediction this way. Towards "default", they are a lender's adverse reasons.
        By default, the largest effects of either sign.
    quantile : float, optional
        Which of a regressor's several quantiles to explain: by default the nearest to the median.

    Returns
    -------
    table : polars.DataFrame
        One row for each of X, with the columns `reason_1` (a feature), `value_1` (its value, as
        text) and `effect_1`, then `reason_2` and so on, largest effect first. An effect is a
        contribution to the log-odds of the class `towards`, or else of the *predicted* class, or to
        a regressor's prediction. A feature with no effect is not listed, so a row with fewer
        reasons ends in nulls. On a log link, the columns are `factor_1` and so on in place of
        `effect_1`: what the prediction is multiplied by. A model that reads text also has `words_1`
        and so on: where the reason is a text, up to three of its words that point the same way as
        the effect.

    Examples
    --------
    >>> import polars as pl
    >>> from adastack import AdaBoostRegressor
    >>> X = pl.DataFrame({"size": ["S", "S", "L", "L"], "floor": [1, 2, 1, 2]})
    >>> model = AdaBoostRegressor(algorithm="gradient").fit(X, [10, 10, 30, 30])
    >>> reasons(model, X, top=1).row(2)
    ('size', 'L', 10.0)
    >>> reasons(model, X, top=1, towards="down").rows()[1:3]
    [('size', 'S', -10.0), (None, None, None)]
    """
    require_tree_sum(model, "reasons")
    check_scalar(top, "top", (int, np.integer), min_val=1)
    matrix = encode(model, X)
    outputs = np.full(matrix.shape[0], _output_of(model, quantile))
    direction = _direction(model, towards)
    if (classes := classes_of(model)) is not None:
        outputs[:] = predict_labels(model, X) if towards is None else classes.index(towards)
    features, largest = _largest_effects(model, matrix, top, outputs, direction)
    sizes, size_label = (np.exp(largest), "factor") if has_log_link(model) else (largest, "effect")
    cells = np.empty(features.shape, object)
    for position, places in _places_by_value(features.ravel()):
        rows, ranks = np.divmod(places, features.shape[1])
        cells[rows, ranks] = cell_texts(model.schema_, X, matrix, position, rows)
    names, columns = pl.Series(model.schema_.names), {}
    words = _words(model, outputs, features, cells, largest) if has_text(model) else None
    for rank in range(features.shape[1]):
        size, is_unused = pl.Series(sizes[:, rank]), pl.Series(largest[:, rank] == 0)
        parts = names.gather(features[:, rank]), pl.Series(cells[:, rank].tolist()), size
        for label, part in zip(("reason", "value", size_label), parts, strict=True):
            columns[f"{label}_{rank + 1}"] = part.set(is_unused, None)
        if words is not None:
            columns[f"words_{rank + 1}"] = pl.Series(words[:, rank].tolist(), dtype=pl.String)
    return pl.DataFrame(columns)


def _words(
    model: Any, outputs: NDArray[Any], features: NDArray[Any], cells: NDArray[Any], sizes: Any
) -> NDArray[Any]:
    """The telling words of each reason that is a text, and None for the others."""
    classes, words = classes_of(model), np.full(features.shape, None, object)
    for position in model.schema_.text_scores:
        rows, ranks = np.nonzero((features == position) & (sizes != 0))
        is_known = cells[rows, ranks] != MISSING
        if not is_known.any():
            continue
        telling, rows, ranks = TellingWords(model, position), rows[is_known], ranks[is_known]
        for key, places in _places_by_value(2 * outputs[rows] + (sizes[rows, ranks] > 0)):
            (output, is_towards), at = divmod(key, 2), (rows[places], ranks[places])
            direction = "up" if classes is None else str(classes[output])
            words[at] = telling.of_texts(cells[at].tolist(), direction, 1 if is_towards else -1)
    return words


def _places_by_value(values: NDArray[np.integer]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Yield each distinct value, and where it is."""
    order, counts = np.argsort(values, kind="stable"), np.bincount(values)
    stops = counts.cumsum()
    for value in np.flatnonzero(counts).tolist():
        yield value, order[stops[value] - counts[value] : stops[value]]


def _output_of(model: Any, quantile: float | None) -> int:
    """The position of a quantile among the model's, or of the one nearest to the median."""
    quantiles = quantiles_of(loss_of(model))
    if quantile is None:
        return most_central(quantiles)
    if quantile not in quantiles:
        predicted = f"the quantiles {list(quantiles)}" if quantiles else "no quantile"
        raise ValueError(f"quantile is {quantile!r}, but this model predicts {predicted}.")
    return quantiles.index(quantile)


def _direction(model: Any, towards: Any) -> int:
    """The sign of the effects that `towards` asks for, or 0 for both."""
    if towards is None:
        return 0
    classes = classes_of(model)
    if np.ndim(towards) or towards not in (classes or ("up", "down")):
        choices = f"one of the classes {classes}" if classes else "'up' or 'down' for a regressor"
        raise ValueError(f"towards must be {choices}. Got {towards!r} instead.")
    return 1 if classes or towards == "up" else -1


def _largest_effects(
    model: Any, matrix: Any, top: int, outputs: NDArray[Any], direction: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each row, the `top` features and their effects, which are 0 past the row's last reason.

    `outputs` has the position of each row's class or quantile, and `direction` the sign to keep.
    """
    matrix = matrix.tocsr() if sparse.issparse(matrix) else matrix
    columns = used_columns(model, at_least=top)
    shape = matrix.shape[0], min(top, len(columns))
    features, largest = np.empty(shape, np.intp), np.empty(shape)
    for output, own_rows in _places_by_value(outputs):
        for chunk in row_chunks(model, len(own_rows), len(columns)):
            rows = own_rows[chunk]
            values = effects_on(model, matrix[rows], columns, output)
            sizes = np.abs(values)
            is_left_out = sizes < _ROUNDING * sizes.max(axis=1, keepdims=True)
            is_left_out |= values * direction < 0
            sizes *= ~is_left_out
            order = _largest_first(sizes, shape[1])
            chosen = np.arange(len(rows))[:, np.newaxis], order
            features[rows] = columns[order]
            largest[rows] = np.where(is_left_out[chosen], 0, values[chosen])
    return features, largest


def _largest_first(sizes: NDArray[np.float64], top: int) -> NDArray[np.intp]:
    """The positions of each row's `top` sizes, the earlier of equals first. It spoils `sizes`."""
    if top > _MOST_PASSES:
        return np.argsort(-sizes, axis=1, kind="stable")[:, :top]
    order = np.empty((len(sizes), top), np.intp)
    for rank in range(top):
        order[:, rank] = sizes.argmax(axis=1)
        sizes[np.arange(len(sizes)), order[:, rank]] = -1
    return order
