"""The rows that boosting cannot fit when it has not seen them."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import is_classifier

from adastack.boosting import AdaBoostClassifier, AdaBoostRegressor
from adastack.columns import encode_labels, encode_values
from adastack.columns.table import as_table
from adastack.explain.answers import predict_out_of_fold
from adastack.validation.metrics import covered

_FEW_CLASSES = 20
_FEWEST_ROWS_TO_STOP_EARLY = 500
_NORMAL_MEDIAN_ERROR = 0.6745  # in standard deviations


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

    Each row is predicted by a booster that did not see it. One that had would have learnt its
    label, right or wrong.

    Parameters
    ----------
    X : array, sparse matrix or frame
    y : array-like of shape (n_rows,)
    estimator : classifier or regressor, optional
        The model to copy for each fold. By default a booster that wrong labels do little harm.
    task : {"classification", "regression"}, optional
        Needed only if y holds more than 20 different whole numbers, which could be either, or if
        its few whole numbers are a quantity.
    cv : int, splitter or iterable of (train, test) indices, default=5
        A number gives shuffled folds that keep groups whole.
    sample_weight, groups : array-like of shape (n_rows,), optional
    random_state : int, RandomState or None, default=0
        For the folds and the default booster.

    Returns
    -------
    table : polars.DataFrame
        Every row that a fold covers, most suspect first: its position `row`, counted from 0, the
        `given` label or value, the `predicted` one, and the `suspicion`. That is the probability
        that went to other classes than the given one, or the size of the residual in robust
        standard deviations.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> suspects(X, y).row(0)[:3]
    (7, 2, 0)
    """
    n_rows = as_table(X).shape[0]
    classify = _is_classification(y, n_rows, estimator, task)
    classes, truth = encode_labels(y, n_rows) if classify else (None, encode_values(y, n_rows))
    if classes is not None and len(classes) < 2:
        raise ValueError(f"Every label in y is {classes.tolist()[0]!r}, so none stands out.")
    if estimator is None:
        estimator = _default_booster(n_rows, classify, random_state)
    guesses = predict_out_of_fold(estimator, X, y, cv, sample_weight, groups, random_state)
    rows = covered(guesses)
    return rank_rows(rows, truth[rows], guesses[rows], classes)


def rank_rows(
    rows: NDArray[Any], truth: NDArray[Any], guesses: NDArray[Any], classes: Any
) -> pl.DataFrame:
    """The table of `suspects`, from guesses by models that did not see these rows."""
    if classes is None:
        errors = np.abs(truth - guesses)
        suspicion = errors / (np.median(errors) / _NORMAL_MEDIAN_ERROR or errors.mean() or 1.0)
        given, predicted = pl.Series(truth), pl.Series(guesses)
    else:
        suspicion = 1 - guesses[np.arange(len(truth)), truth]
        labels = pl.Series(np.asarray(classes).tolist())
        given, predicted = labels.gather(truth), labels.gather(guesses.argmax(axis=1))
    table = {"row": rows, "given": given, "predicted": predicted, "suspicion": suspicion}
    return pl.DataFrame(table).sort("suspicion", descending=True, maintain_order=True)


def _is_classification(y: Any, n_rows: int, estimator: Any, task: str | None) -> bool:
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression'. Got {task!r} instead.")
    if estimator is not None:
        if task and is_classifier(estimator) != (task == "classification"):
            raise ValueError(f"{type(estimator).__name__} is not an estimator for {task}.")
        return is_classifier(estimator)
    if task:
        return task == "classification"
    if np.asarray(y).dtype.kind not in "iuf":
        return True
    different = np.unique(encode_values(y, n_rows))
    is_whole = bool((different == different.round()).all())
    if is_whole and len(different) > _FEW_CLASSES:
        raise ValueError(
            f"y holds {len(different):,} different whole numbers, which could be classes or a "
            "quantity. Pass task='classification' or task='regression'."
        )
    return is_whole


def _default_booster(n_rows: int, classify: bool, random_state: Any) -> Any:
    """Rules whose pull is bounded, and leaves too large to be built around one wrong row."""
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
        return AdaBoostClassifier(algorithm="logit", multi_strategy="multi_output_tree", **settings)
    return AdaBoostRegressor(algorithm="gradient", loss="huber", **settings)
