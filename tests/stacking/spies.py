"""Learners that tell which rows they were fitted on. Column 0 of X is the row's number."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone

FITS = []


def numbered(n_rows):
    """X and y, both holding the row numbers."""
    return np.arange(n_rows, dtype=float).reshape(-1, 1), np.arange(n_rows, dtype=float)


def numbers(X):
    return np.asarray(X)[:, 0].astype(int).tolist()


def decode(prediction):
    """The rows that were seen by the `Spy` behind a prediction."""
    return {row for row in range(53) if int(prediction) >> row & 1}


class Spy(RegressorMixin, BaseEstimator):
    """Predicts the set of its training rows, as the bits of a number. Every fit goes in `FITS`."""

    def __init__(self, tag="spy"):
        self.tag = tag

    def fit(self, X, y, sample_weight=None, groups=None):
        self.X_, self.y_, self.weights_, self.groups_ = X, y, sample_weight, groups
        FITS.append(self)
        return self

    def predict(self, X):
        return np.full(len(X), float(sum(1 << row for row in numbers(self.X_))))


def fits_of(tag):
    return [spy for spy in FITS if spy.tag == tag]


def plain_loop(estimator, X, y, X_test, folds, method="predict"):
    """The slow, obvious out-of-fold matrix and fold-averaged test matrix."""
    train_rows, tests = [[] for _ in y], []
    for train, test in folds:
        predict = getattr(clone(estimator).fit(X[train], y[train]), method)
        for row, value in zip(test, predict(X[test]), strict=True):
            train_rows[row].append(value)
        tests.append(predict(X_test))
    blank = np.full(np.shape(tests[0][0]), np.nan)
    oof = np.array([np.mean(values, axis=0) if values else blank for values in train_rows])
    return oof.reshape(len(y), -1), np.mean(tests, axis=0).reshape(len(X_test), -1)
