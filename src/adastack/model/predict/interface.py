"""What can be computed from an ensemble: raw predictions, leaves, stages and step functions."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from adastack.model.ensemble import Ensemble, Matrix
from adastack.model.predict.predictor import Predictor
from adastack.model.predict.steps import StepFunction

# A predictor's layouts are kept while its ensemble lives, without becoming part of that plain data.
_predictors: WeakKeyDictionary[Ensemble, Predictor] = WeakKeyDictionary()


def predictor_of(ensemble: Ensemble) -> Predictor:
    """Return the ensemble's cached predictor."""
    if (predictor := _predictors.get(ensemble)) is None:
        predictor = _predictors[ensemble] = Predictor(ensemble)
    return predictor


def predict(ensemble: Ensemble, X: Matrix, n_threads: int = 1) -> NDArray[np.float64]:
    """Return the raw predictions for `X`, of shape (rows, outputs), in Fortran order.

    `X` is a float32 or float64 array in any layout, or a CSR or CSC matrix. A row's result does
    not depend on `n_threads` or on the other rows. In a categorical column, whatever is no code
    counts as missing.
    """
    return predictor_of(ensemble).predict(X, n_threads).T


def apply(ensemble: Ensemble, X: Matrix) -> NDArray[np.int32]:
    """Return each row's leaf in each tree, counted from the tree's root: (rows, trees)."""
    return predictor_of(ensemble).leaves(X)


def staged_predict(ensemble: Ensemble, X: Matrix) -> Iterator[NDArray[np.float64]]:
    """Yield the raw predictions after each round, each time in a new array."""
    stops = np.searchsorted(ensemble.tree_round, np.arange(ensemble.n_rounds + 1)).tolist()
    if ensemble.combine == "median":
        yield from (each[:, None] for each in predictor_of(ensemble).staged_medians(X, stops[1:]))
        return
    X = X if isinstance(X, np.ndarray) else X.tocsc()  # each round reads a few columns
    raw, increments = ensemble.baseline, replace(ensemble, baseline=np.zeros(ensemble.n_outputs))
    for start, stop in pairwise(stops):
        raw = raw + predict(increments.take(slice(start, stop)), X)
        yield raw.copy("K")


def step_functions(ensemble: Ensemble) -> tuple[NDArray[np.float64], list[StepFunction]]:
    """Return a sum of stumps as a constant and one step function for each feature in use."""
    if ensemble.combine != "sum" or not ensemble.is_additive:
        raise ValueError("Only a sum of stumps has one step function for each feature.")
    steps = predictor_of(ensemble).steps
    return ensemble.baseline + steps.constant, steps.functions()
