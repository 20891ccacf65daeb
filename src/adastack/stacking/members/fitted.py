"""A stack's fitted members: cross-validated here, or fitted beforehand by the user."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from adastack.validation.data import Data
from adastack.validation.fitting.job import EstimatorSpec, blame
from adastack.validation.fitting.outputs import in_column_order, predict_columns
from adastack.validation.running.cross_validation import CVResult
from adastack.validation.splitters.folds import Fold


class FittedMember(NamedTuple):
    """A member ready for a stack.

    Attributes
    ----------
    models : new rows get the mean of their predictions.
    seen_classes : for each model, the classes that its columns stand for, or None if its output
        needs no aligning.
    oof : laid out as `predict_columns` does, with NaN where no fold tests a row.
    """

    name: str
    method: str
    models: list[Any]
    seen_classes: list[np.ndarray | None]
    oof: np.ndarray
    seconds: float

    @classmethod
    def from_cv(cls, result: CVResult, folds: Sequence[Fold], n_rows: int) -> Self:
        models = [fit.model for fit in result.final_fits]
        seen = [fit.seen_classes for fit in result.final_fits]
        oof = result.out_of_fold(folds, n_rows)
        return cls(result.spec.name, result.spec.method, models, seen, oof, result.seconds)

    @classmethod
    def from_prefit(cls, spec: EstimatorSpec, data: Data) -> Self:
        """Take a member that the user has fitted, on other rows."""
        start = time.perf_counter()
        with blame(f"Member {spec.name!r} failed with cv='prefit'"):
            check_is_fitted(spec.estimator)
            seen = _prefit_order(spec, data.n_classes)
            columns = predict_columns(spec.estimator, seen, spec.method, data.X, data.n_classes)
        seconds = time.perf_counter() - start
        return cls(spec.name, spec.method, [spec.estimator], [seen], columns, seconds)


def _prefit_order(spec: EstimatorSpec, n_classes: int) -> np.ndarray | None:
    """The classes of a member's columns, if it has them all but not in ascending order."""
    if spec.method == "predict" or not n_classes:
        return None
    order = in_column_order(spec.estimator, np.arange(n_classes))
    return order if (np.diff(order) < 0).any() else None
