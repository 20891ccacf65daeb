"""Finds likely label errors and outliers, by their out-of-fold predictions."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier

from adastack.boosting import AdaBoostClassifier, AdaBoostRegressor
from adastack.columns import encode_labels, encode_values, encode_weights, learn_schema
from adastack.columns.table import as_table
from adastack.explain.predictions import leak_free_folds, predict_out_of_fold
from adastack.losses import TweedieLoss
from adastack.validation.metrics import Predictions, covered, loss_of, unit_deviances
from adastack.validation.task import infer_task

_FEWEST_ROWS_TO_STOP_EARLY = 500
_LEAST_SHARE_OF_MEAN = 0.5  # so that a class gets turns where a weak model is never confident
_NORMAL_MAD = 0.6745  # a normal distribution's median absolute deviation, in standard deviations


def suspects(
    X: Any,
    y: Any,
    *,
    estimator: Any = None,
    task: str | None = None,
    cv: Any = 5,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
) -> pl.DataFrame:
    """Rank the rows as likely label errors or outliers.

    Each row is predicted out of fold, by a booster that was not fitted on it, since boosting
    memorises wrong labels too.

    Parameters
    ----------
    X : array, sparse matrix or frame
    y : array-like of shape (n_rows,)
    estimator : classifier or regressor, optional
        The model to copy for each fold. By default a booster that is robust to wrong labels.
    task : {"classification", "regression"}, optional
        By default it follows `estimator`, or else is inferred from the data as the command does.
        Give it where whole numbers could be either class codes or a quantity.
    cv : int, splitter or iterable of (train, test) indices, default=5
        A number gives shuffled folds that keep groups and copies of a row together. A time series
        is split forward in time, which leaves its earliest rows without a prediction.
    sample_weight, groups : array-like of shape (n_rows,), optional
    random_state : int, RandomState or None, default=0
        For the folds and the default booster.

    Returns
    -------
    table : polars.DataFrame
        Every row that a fold covers, most suspect first: its position `row`, counted from 0, the
        `given` label or value, the `predicted` one, and the `suspicion`. That is the probability
        that went to other classes than the given one, or the size of the residual in robust
        standard deviations. The residual is that of the estimator's own loss, such as a deviance.

        Classes are ranked each within itself, since every row of a rare class is improbable: the
        last column, `rank`, is 1 for the most suspect row of its class. First come the rows that
        are more typical of another class than of their own. The classes take turns among those, in
        proportion to their estimated numbers of wrong labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> suspects(X, y).row(0)[:3]
    (7, 2, 0)
    """
    n_rows = as_table(X).shape[0]
    classify = _is_classification(X, y, estimator, task)
    classes, y_true = encode_labels(y, n_rows) if classify else (None, encode_values(y, n_rows))
    if classes is not None and len(classes) < 2:
        raise ValueError(f"Every label in y is {classes.tolist()[0]!r}, so none stands out.")
    if estimator is None:
        estimator = _default_booster(n_rows, classify, random_state)
    cv, _ = leak_free_folds(estimator, X, y, cv, sample_weight, groups, random_state)
    y_pred, labels = predict_out_of_fold(estimator, X, y, cv, sample_weight, groups)
    weights, rows = encode_weights(sample_weight, n_rows), covered(y_pred)
    predictions = Predictions(y_true, y_pred, weights, loss_of(estimator)).take(rows)
    return rank_rows(rows, predictions, None if labels is None else labels[rows], classes)


def rank_rows(
    rows: NDArray[Any], predictions: Predictions, labels: Any, classes: Any
) -> pl.DataFrame:
    """The table of `suspects`, from held-out predictions. `labels` are positions in `classes`."""
    y_true, y_pred = predictions.y_true, predictions.y_pred
    if classes is None:
        errors = _residual_sizes(predictions)
        suspicion = errors / (np.median(errors) / _NORMAL_MAD or errors.mean() or 1.0)
        given, predicted = pl.Series(y_true), pl.Series(predictions.central)
    else:
        suspicion = 1 - y_pred[np.arange(len(y_true)), y_true]
        names = pl.Series(np.asarray(classes).tolist())
        given, predicted = names.gather(y_true), names.gather(labels)
    table = pl.DataFrame(
        {"row": rows, "given": given, "predicted": predicted, "suspicion": suspicion}
    )
    if classes is None:
        return table.sort("suspicion", descending=True, maintain_order=True)
    rank = pl.col("suspicion").rank("ordinal", descending=True).over("given").cast(pl.Int64)
    table = table.with_columns(rank=rank)
    n_errors = np.bincount(y_true, _is_confident_error(predictions), y_pred.shape[1])
    shares = n_errors.clip(max(1, _LEAST_SHARE_OF_MEAN * n_errors.mean()))
    places = (table["rank"].to_numpy() - 1) / shares[y_true]
    return table[np.lexsort((-suspicion, np.where(is_atypical(predictions), places, np.inf)))]


def is_atypical(predictions: Predictions) -> NDArray[np.bool_]:
    """Whether another class is a confident prediction, or likelier were all equally common."""
    y_true, y_pred, _, _ = predictions
    likelihoods = y_pred / y_pred.mean(axis=0).clip(np.finfo(np.float64).tiny)
    is_outdone = likelihoods[np.arange(len(y_true)), y_true] < likelihoods.max(axis=1)
    return is_outdone | _is_confident_error(predictions)


def _is_confident_error(predictions: Predictions) -> NDArray[np.bool_]:
    """Whether the likeliest class is another, and as probable as its own rows are on average.

    As in confident learning, these rows' number estimates that of a class's wrong labels.
    """
    y_true, y_pred, _, _ = predictions
    n_classes, likeliest = y_pred.shape[1], y_pred.argmax(axis=1)
    totals = np.bincount(y_true, y_pred[np.arange(len(y_true)), y_true], n_classes)
    usual = totals / np.bincount(y_true, minlength=n_classes).clip(1)
    return (likeliest != y_true) & (y_pred.max(axis=1) >= usual[likeliest])


def _residual_sizes(predictions: Predictions) -> NDArray[np.float64]:
    """Each row's error by the model's own loss: for a deviance, the size of the deviance residual.

    That allows for a variance that grows with the mean, and falls with the exposure.
    """
    y_true, y_pred, weights, loss = predictions
    if isinstance(loss, TweedieLoss):
        deviances = unit_deviances(y_true, y_pred, loss).clip(0)
        return np.sqrt(deviances if weights is None else deviances * weights)
    if loss and predictions.quantiles:
        return loss.pointwise(y_true, predictions.by_quantile)
    return np.abs(y_true - y_pred)


def _is_classification(X: Any, y: Any, estimator: Any, task: str | None) -> bool:
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression'. Got {task!r} instead.")
    if estimator is not None:
        if task and is_classifier(estimator) != (task == "classification"):
            raise ValueError(f"{type(estimator).__name__} is not an estimator for {task}.")
        return is_classifier(estimator)
    return (task or infer_task(y, _numeric_features(X))) == "classification"


def _numeric_features(X: Any) -> NDArray[Any] | None:
    schema, matrix = learn_schema(X)
    return None if sparse.issparse(matrix) else matrix[:, ~schema.is_categorical]


def _default_booster(n_rows: int, classify: bool, random_state: Any) -> Any:
    """A loss with bounded gradients, and leaves too large to fit a single wrong row."""
    is_large = n_rows >= _FEWEST_ROWS_TO_STOP_EARLY
    settings: dict[str, Any] = {
        "n_estimators": 300 if is_large else 40,
        "early_stopping": is_large,
        "learning_rate": 0.15,
        "max_depth": 6 if is_large else 3,
        "min_samples_leaf": int(np.clip(n_rows // 25, 1, 10)),
        "max_features": 0.5,
        "l2_regularization": 1.0,
        "max_bins": 255,
        "random_state": random_state,
    }
    if classify:
        # Uncalibrated, so that all folds' probabilities are on one scale.
        return AdaBoostClassifier(
            algorithm="logit", multi_strategy="multi_output_tree", probability="sklearn", **settings
        )
    return AdaBoostRegressor(algorithm="gradient", loss="huber", **settings)
