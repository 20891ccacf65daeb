"""The unit of work: one estimator fitted on one fold, and what it predicts for the test rows."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import get_tags

from adastack.validation.data import Data, take_rows
from adastack.validation.fitting.fit import fit_model
from adastack.validation.fitting.introspection import unfitted_copy
from adastack.validation.fitting.outputs import predict_columns
from adastack.validation.fitting.thread_budget import within_budget


class EstimatorSpec(NamedTuple):
    """An estimator to cross-validate.

    Attributes
    ----------
    name : what an error calls it. If it is empty, errors pass unchanged.
    estimator : it is copied for each fold.
    method : the method that gives its predictions.
    fit_params : those that metadata routing chose, if it is on.
    refit_estimator : the estimator to fit on all rows afterwards. None for no such fit.
    """

    name: str
    estimator: Any
    method: str
    fit_params: dict[str, Any] | None = None
    refit_estimator: Any = None


class FitJob(NamedTuple):
    """A fit to make: on the fold numbered `fold`, or the refit if that is None."""

    spec: EstimatorSpec
    fold: int | None
    keep_model: bool = True

    @property
    def estimator(self) -> Any:
        return self.spec.refit_estimator if self.fold is None else self.spec.estimator


class FoldFit(NamedTuple):
    """A finished job. Predictions are laid out as `predict_columns` does.

    Attributes
    ----------
    model : the fitted estimator, or None if it was not to be kept.
    seen_classes : the classes that its columns stand for. None if its output needs no aligning.
    held_out : its predictions for the fold's test rows.
    test : its predictions for `Data.X_test`.
    seconds : the time of the fit and the predictions.
    """

    model: Any
    seen_classes: np.ndarray | None
    held_out: np.ndarray | None
    test: np.ndarray | None
    seconds: float


def run_job(
    job: FitJob,
    data: Data,
    train: np.ndarray | None,
    test: np.ndarray | None,
    n_threads: int | None,
) -> FoldFit:
    """Fit a copy of the estimator on the rows `train` (None is all), and predict any `test`."""
    start, spec = time.perf_counter(), job.spec
    estimator, rows, fit_params = unfitted_copy(job.estimator), data, spec.fit_params
    inputs = [None if test is None else take_rows(data.X, test), data.X_test]
    if train is not None:
        rows, fit_params = data.take(train), data.take_params(fit_params, train)
        if get_tags(estimator).input_tags.pairwise:  # a kernel has a column for each training row
            rows = replace(rows, X=rows.X[:, train])
            inputs = [X if X is None else X[:, train] for X in inputs]
    place = "all rows" if job.fold is None else f"fold {job.fold + 1}"
    naming = blame(f"Member {spec.name!r} failed on {place}") if spec.name else nullcontext()
    with naming, within_budget(estimator, n_threads):
        model, seen = fit_model(estimator, rows, fit_params)
        held_out, extra = (
            X if X is None else predict_columns(model, seen, spec.method, X, data.n_classes)
            for X in inputs
        )
        if held_out is not None and not np.isfinite(held_out).all():
            raise ValueError(f"{spec.method} returned NaN or infinity.")
    seconds = time.perf_counter() - start
    return FoldFit(model if job.keep_model else None, seen, held_out, extra, seconds)


@contextmanager
def blame(culprit: str) -> Iterator[None]:
    """Say who raised an error, and keep its type for the callers that catch it."""
    try:
        yield
    except Exception as error:
        if len(error.args) == 1 and str(error) == error.args[0]:
            error.args = (f"{culprit}: {error}",)
        else:
            error.add_note(f"{culprit}.")
        raise
