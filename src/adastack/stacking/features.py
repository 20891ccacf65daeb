"""Out-of-fold features from one estimator, for stacks that are put together by hand."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from adastack.validation.data import Data
from adastack.validation.fitting.fit import require_weight_support
from adastack.validation.fitting.job import EstimatorSpec
from adastack.validation.fitting.outputs import average, choose_method
from adastack.validation.running.cross_validation import cross_validate
from adastack.validation.running.runner import FoldRunner
from adastack.validation.splitters.from_cv import folds_from_cv


def out_of_fold(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    X_test: Any = None,
    *,
    cv: Any = 5,
    method: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Predict each training row with a model that did not see it, and test rows with all models.

    Parameters
    ----------
    estimator : estimator
        A classifier or a regressor. It is copied for each fold.
    X, y : array-like
        The training rows and their target. Frames stay frames.
    X_test : array-like, optional
        Rows for every fold's model to predict.
    cv : int, splitter or iterable of (train, test) indices, default=5
        A number gives unshuffled folds, stratified for a classifier, that keep groups whole.
    method : {"auto", "predict_proba", "decision_function", "predict"}, default="auto"
        "auto" takes the first of the three that the estimator has.
    sample_weight, groups : array-like of shape (n_rows,), optional
        No group is ever on both sides of a fold.
    n_jobs : int, optional
        The number of folds to fit at once.

    Returns
    -------
    train : ndarray of shape (n_rows, n_columns)
        In the order of X; NaN where no fold covers a row, and the mean where several do. A
        regressor gives one column, or one for each quantile. Two classes give one, for the second
        in sorted order, and more give one each. A predicted label is a 1 in its class's column.
    test : ndarray of shape (n_test_rows, n_columns) or None
        The mean over the fold models: for labels, each class's share of the votes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> train, test = out_of_fold(DecisionTreeClassifier(), X[::2], y[::2], X[1::2])
    >>> train.shape, test.shape
    ((75, 3), (75, 3))
    """
    name = type(estimator).__name__
    spec = EstimatorSpec(name, estimator, choose_method(name, estimator, method))
    if sample_weight is not None:
        require_weight_support(name, estimator)
    classify = is_classifier(estimator)
    data = Data.checked(
        X, y, classify=classify, sample_weight=sample_weight, groups=groups, X_test=X_test
    )
    folds = folds_from_cv(cv, data)
    (result,) = cross_validate([spec], data, folds, FoldRunner(n_jobs), keep_models=False)
    tests = [fit.test for fit in result.fold_fits if fit.test is not None]
    return result.out_of_fold(folds, data.n_rows), average(tests) if tests else None
