"""The unit of work: one member fitted on one fold, and what it predicts for the other rows."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import get_tags

from adastack.stacking.budget import within_budget
from adastack.stacking.fitting import fit_model
from adastack.stacking.outputs import predict_columns
from adastack.stacking.parts import unfitted_copy
from adastack.validation.data import Data, take_rows


class Member(NamedTuple):
    """An unfitted estimator, the method that gives its columns, and any routed fit parameters."""

    name: str
    estimator: Any
    method: str
    routed: dict[str, Any] | None = None


class Job(NamedTuple):
    """A fit to make: on the training rows of fold number `fold`, or on all rows if that is None."""

    member: Member
    fold: int | None
    keep_model: bool = True


class Fit(NamedTuple):
    """A finished job. `held_out` has the columns for the fold's test rows, `test` for X_test."""

    model: Any
    seen: np.ndarray | None
    held_out: np.ndarray | None
    test: np.ndarray | None
    seconds: float


def run_job(
    job: Job, data: Data, train: np.ndarray | None, test: np.ndarray | None, n_threads: int | None
) -> Fit:
    """Fit a copy of the member on `train` (None is all rows) and predict `test`."""
    start = time.perf_counter()
    member = job.member
    estimator, routed = unfitted_copy(member.estimator), member.routed
    rows, inputs = data, [None, data.X_test]
    if train is not None and test is not None:
        rows, routed = data.take(train), data.take_params(routed, train)
        inputs[0] = take_rows(data.X, test)
        if get_tags(estimator).input_tags.pairwise:  # a kernel has a column for each training row
            rows = replace(rows, X=rows.X[:, train])
            inputs = [X if X is None else X[:, train] for X in inputs]
    place = "all rows" if job.fold is None else f"fold {job.fold + 1}"
    with blame(f"Member {member.name!r} failed on {place}"), within_budget(estimator, n_threads):
        model, seen = fit_model(estimator, rows, routed)
        held_out, extra = (
            X if X is None else predict_columns(model, seen, member.method, X, data.n_classes)
            for X in inputs
        )
        if held_out is not None and not np.isfinite(held_out).all():
            raise ValueError(f"{member.method} returned NaN or infinity.")
    return Fit(
        model if job.keep_model else None, seen, held_out, extra, time.perf_counter() - start
    )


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
